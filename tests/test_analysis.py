"""From a sweep to tables, comparisons, figures and exported teams."""

import csv
import json
import shutil

import numpy as np
import pytest
import torch
from helpers import ONE_GAME, ROOT, config_of, onnx_of, summary_of
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy import stats

import marl_epc
from mappo_epc import Config
from marl_epc.cli.commands import main
from marl_epc.envs import make_env, spec_of
from marl_epc.envs.episodes import Episodes
from marl_epc.plots import plot
from marl_epc.plots.fitting import clashes
from marl_epc.study.plan import read_study
from marl_epc.study.results import write_marl_eval
from marl_epc.teams.team import Team
from marl_epc.utils.statistics import difference, probability_of_improvement

HEAD = """seeds = [1, 2, 3]
[defaults]
num_envs = 8
total_steps = 96
rollout_steps = 4
max_steps = 4
eval_episodes = 2
hidden_dim = 8
"""
STUDY = (
    HEAD
    + """[conditions.epc]
sizes = [2, 3]
parallel_games = 2
[conditions."=scratch"]
sizes = [3]
sweep = { policy_lr = [0.001, 0.01], env_args.observations = ["live"] }
"""
)
SLOW, FAST = (f"=scratch+policy_lr={rate}+observations=live" for rate in (0.001, 0.01))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    (folder / "study.toml").write_text(STUDY)
    assert (
        main(
            [
                "study",
                str(folder / "study.toml"),
                "--folder",
                str(folder / "runs"),
                "--workers",
                "1",
            ]
        )
        == 0
    )
    return folder / "runs"


def returns(folder):
    return [summary_of(folder / f"seed-{seed}")["evaluation"]["mean_return"] for seed in (1, 2, 3)]


def test_a_sweep_has_a_row_per_run(home):
    rows = list(csv.DictReader((home / "runs.csv").read_text().splitlines()))
    assert [row["condition"] for row in rows[::3]] == ["epc", f"'{SLOW}", f"'{FAST}"]
    assert [row["policy_lr"] for row in rows[::3]] == ["0.008", "0.001", "0.01"]
    assert [float(row["mean_return"]) for row in rows[6:]] == returns(home / FAST)
    assert rows[8]["env_args.observations"] == "live" and "gamma" not in rows[0]


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ("sweep = { gamma = 0.9 }", "must be a list"),
        ("sweep = { gamma = [] }", "must be a list"),
        ("sweep = {}", "is empty"),
        ("sweep = [1]", "must be a table"),
        ("sweep = { gamma = [0.9, 0.90] }", "read alike"),
        ("sweep = { gamma = [1, 1.0] }", "same settings twice"),
        ("sweep = { gama = [0.9] }", "Did you mean"),
        ("sweep = { seed = [1, 2] }", "cannot be swept"),
        ("gamma = 0.5\nsweep = { gamma = [0.9] }", "both set and swept"),
        ("sizes = [2, 3]\nsweep = { num_agents = [4] }", "Keep one way"),
        ("total_steps = 99\nsweep = { episodes = [4] }", "total_steps"),
        (f"sweep = {{ num_envs = {[*range(1, 258)]} }}", "limit is 256"),
        ('sweep = { gamma = [0.9] }\n[conditions."a+gamma=0.9"]', "share the folder"),
    ],
)
def test_bad_sweeps(sweep, message, in_tmp):
    (in_tmp / "s.toml").write_text(f"{HEAD}[conditions.a]\n{sweep}")
    with pytest.raises(marl_epc.UsageError, match=message):
        read_study(in_tmp / "s.toml", None, {})


def test_a_sweep_keeps_the_arguments_that_are_set_beside_it(in_tmp):
    lines = 'env_args.features = "raw"\nsweep.env = ["grassland", "battle"]'
    (in_tmp / "s.toml").write_text(f"{HEAD}[conditions.a]\n{lines}")
    entries = read_study(in_tmp / "s.toml", None, {})[1]
    assert {entry.config.env_args["features"] for entry in entries} == {"raw"}
    grown = {"env": "pettingzoo:odd_env", "team_size_arg": "hunters", "growing_args": {"a": "N"}}
    config = Config.from_options(grown, {"growing_args": {"b": "2N"}})
    assert config.growing_args == {"a": "N", "b": "2N"}


def test_the_statistics_agree_with_scipy():
    a, b = np.random.default_rng(0).integers(5, size=(2, 7))
    assert difference(a, b, paired=True)[1:] == pytest.approx(
        stats.ttest_rel(a, b).confidence_interval()
    )
    welch = stats.ttest_ind(a, b[:4], equal_var=False).confidence_interval()
    assert difference(a, b[:4]) == pytest.approx((a.mean() - b[:4].mean(), *welch))
    assert probability_of_improvement(a, b[:4]) == pytest.approx(
        stats.mannwhitneyu(a, b[:4]).statistic / 28
    )


def test_compare_pairs_shared_seeds_and_knows_when_there_are_too_few(home, tmp_path, capsys):
    assert main(["compare", str(home / "epc"), str(home / FAST), "--json"]) == 0
    result, (a, b) = json.loads(capsys.readouterr().out), map(returns, (home / "epc", home / FAST))
    assert result["paired"] and result["difference"] == pytest.approx(np.mean(a) - np.mean(b))
    assert [result["low"], result["high"]] == pytest.approx(
        stats.ttest_rel(a, b).confidence_interval()
    )
    short = shutil.copytree(home / FAST, tmp_path / "short")
    (short / "seed-3/summary.json").unlink()
    assert main(["compare", str(home / "epc"), str(short)]) == 0
    text = capsys.readouterr().out
    assert "Too few seeds" in text and "Welch" in text and "Seeds 3 of" in text
    assert main(["compare", str(home), str(short)]) == 2


def test_the_callback_gets_the_rows_that_load_metrics_gives(tmp_path, home):
    told = []
    marl_epc.train("mappo", **ONE_GAME["mappo"], callback=told.append, run_dir=tmp_path, quiet=True)
    loaded = marl_epc.load_metrics(tmp_path)
    assert len(told) == len(loaded) > 5
    assert told[-1] == pytest.approx({key: loaded[-1][key] for key in told[-1]}, rel=1e-4)
    rows = marl_epc.load_metrics(home)
    assert len({(row["condition"], row["seed"]) for row in rows}) == 9
    assert all(isinstance(value, str | int | float) for row in rows for value in row.values())


def test_curves_show_what_evolution_costs(home, tmp_path):
    def end(**options):
        figure = plot([home / "epc/seed-1"], tmp_path / "a.png", **options)
        return figure.axes[0].lines[-1].get_xdata()[-1]

    summary = summary_of(home / "epc/seed-1")
    seconds = sum(game["seconds"] for stage in summary["stages"] for game in stage["games"])
    assert end() == summary["env_steps"] - summary["final_steps"]
    assert end(x="steps_per_game") == 2 * 96
    assert end(x="seconds", phase="eval") == pytest.approx(seconds, rel=1e-3)
    figure = plot(
        [home], tmp_path / "b.pdf", measure=["entropy", "length"], labels="ABC", size=(3.3, 5)
    )
    assert [text.get_text() for text in figure.legends[0].texts] == ["A", "B", "C"]
    assert "B (3 seeds, 3 agents); C (3 seeds, 2 to 3 agents)" in figure.get_label()
    assert figure.axes[0].get_ylabel() == "entropy" and figure.get_figwidth() == 3.3


@pytest.mark.parametrize("kind", ["curves", "sizes", "tree", "transfer"])
def test_a_figure_fits_a_column_and_its_caption_is_drawn_only_if_asked(home, kind, capsys):
    def drawn():
        return " ".join(" ".join(t.get_text().split()) for t in figure.findobj(Text))

    runs = [home if kind in ("curves", "sizes") else home / "epc/seed-1"]
    options = {"size": (3.3, 2.5)} | ({"episodes": 2} if kind == "transfer" else {})
    figure = plot(runs, home.parent / "a.png", kind, **options)
    assert not clashes(figure) and figure.get_label() not in drawn()
    assert capsys.readouterr() == (f"Caption: {figure.get_label()}\n", "")
    assert min(text.get_fontsize() for text in figure.findobj(Text)) > 5
    figure = plot(runs, home.parent / "a.png", kind, caption=True)
    assert not clashes(figure) and figure.get_label()[:30] in drawn()
    assert not capsys.readouterr().out


def test_text_that_overlaps_or_is_cut_off_is_found():
    figure = Figure((2, 2))
    a, b, _, d = (
        figure.text(x, y, "word") for x, y in [(0, 0.1), (0.1, 0.1), (0, 0.8), (0.9, 0.5)]
    )
    figure.draw_without_rendering()
    assert clashes(figure) == [(d,), (a, b)]


def test_the_default_curve_is_per_agent(home, tmp_path):
    usual, whole = (
        plot([home / "epc"], tmp_path / "a.png", measure=each).axes[-1].lines
        for each in (None, "return")
    )
    for agents, shared, total in zip((2, 2, 3, 3), usual, whole, strict=True):  # smooth and raw
        assert agents * shared.get_ydata() == pytest.approx(total.get_ydata())


def test_training_curves_are_smoothed_over_their_raw_values(home, tmp_path):
    smooth, faint, *_ = plot([home / "epc"], tmp_path / "a.png").axes[-1].lines
    raw, _ = plot([home / "epc"], tmp_path / "a.png", smooth=0).axes[-1].lines
    assert faint.get_ydata() == pytest.approx(raw.get_ydata()) and smooth.get_marker() == "None"
    assert np.diff(smooth.get_ydata(), 2).std() < np.diff(raw.get_ydata(), 2).std() / 2
    assert main(["plot", str(home / "epc"), "--out", str(tmp_path / "a.png"), "--smooth", "2"]) == 2


def test_score_against_team_size(home, tmp_path, capsys):
    line = plot([home / "epc"], tmp_path / "a.png", "sizes", measure="return").axes[0].lines[0]
    assert list(line.get_xdata()) == [2, 3]
    assert line.get_ydata()[1] == pytest.approx(np.mean(returns(home / "epc")))
    for flags in (
        ["--measure", "retrun"],
        ["--labels", "one"],
        ["--kind", "sizes", "--x", "seconds"],
    ):
        assert main(["plot", str(home), "--out", str(tmp_path / "b.png"), *flags]) == 2
    assert "Did you mean return" in capsys.readouterr().err


def test_marl_eval_gets_the_final_size_at_the_steps_where_it_draws_them(home):
    task = json.loads((home / "marl-eval.json").read_text())["pressureplate"]["3_agents"]
    runs = [run for condition in task.values() for run in condition.values()]
    (steps,) = {tuple(point.get("step_count") for point in run.values()) for run in runs}
    assert len(runs) == 9 and steps == (None, *range(48, 481, 48), None)
    curriculum = [point["return"] for point in task["epc"]["seed_1"].values()]
    assert curriculum[:5] == [runs[-1]["step_0"]["return"]] * 5  # none from the teams of two
    assert curriculum[10] != curriculum[0]


def test_marl_eval_gets_the_same_names_of_runs_in_all_conditions(home, tmp_path):
    entries = read_study(home.parent / "study.toml", str(home), {})[1]
    write_marl_eval(tmp_path, [e for e in entries if e.config.seed != 1 + (e.condition == "epc")])
    task = json.loads((tmp_path / "marl-eval.json").read_text())["pressureplate"]["3_agents"]
    assert [list(runs) for runs in task.values()] == [["run_0", "run_1"]] * 3


def untrained(**options):
    config = config_of("mappo", **options)
    spec = spec_of(config, config.num_agents)
    team = Team(config, spec, config.make_policy(spec))
    team.policy.head.scale_output(100)
    return team


@pytest.mark.parametrize(
    "make",
    [
        lambda: marl_epc.load_team("pretrained:pressureplate-4"),
        lambda: untrained(
            env="grassland", num_agents=5, env_args={"features": "raw"}, share_parameters=True
        ),
        lambda: untrained(env="pettingzoo:examples.corridor", memory="gru", share_parameters=True),
    ],
    ids=["table", "sets", "masks and memory"],
)
def test_an_exported_team_acts_as_the_original(make):
    runtime, team = pytest.importorskip("onnxruntime"), make()
    if team.policy.scaler:
        team.policy.scaler.observe(torch.randn(2, 9, team.spec.inputs.size), None)
    session = runtime.InferenceSession(onnx_of(team), providers=["CPUExecutionProvider"])
    stream = Episodes(make_env(team.config, team.num_agents, 1, 0), 25)
    memory, names = np.zeros((2, 8), np.float32), [each.name for each in session.get_inputs()]
    for _ in range(40):
        view = stream.view
        # The corridor declares its two keys of five values each in the reverse of our order.
        seen = np.roll(view.observations[:, 0], 5 * team.config.is_external, axis=1)
        given = {"observations": seen, "memory": memory}
        given |= {} if view.masks is None else {"masks": view.masks[:, 0]}
        actions, _, *rest = session.run(None, {name: given[name] for name in names})
        assert actions.tolist() == team.decide(view, greedy=True)[:, 0].tolist()
        step = stream.step(actions[:, None])
        team.follow(step)
        memory = rest[0] * ~(step.terminated | step.truncated) if rest else memory


def test_the_pretrained_teams_are_small_and_good(capsys):
    assert sum(file.stat().st_size for file in (ROOT / "marl_epc/pretrained").iterdir()) < 3e6
    for name, measure in [
        ("pressureplate-4", "success_rate"),
        ("pressureplate-24", "success_rate"),
        ("food-collection-12", "coverage"),
    ]:
        assert marl_epc.evaluate(marl_epc.load_team(f"pretrained:{name}"), 8)[measure] > 0.8
    assert main(["replay", "pretrained:../formats"]) == 2
    assert "Choose from: fleet, food-collection-12" in capsys.readouterr().err


def test_the_notebook_runs(in_tmp):
    scope = {}
    for cell in json.loads((ROOT / "examples/tour.ipynb").read_text())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), scope)
    assert scope["summary"]["evaluation"]["success_rate"] > 0.9
    assert (in_tmp / "curves.png").exists() and (in_tmp / "team.gif").read_bytes()[:3] == b"GIF"
