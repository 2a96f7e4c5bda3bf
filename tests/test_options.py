"""Where values come from, what a game makes of them, and how a user finds out."""

import json
import re
import shutil

import pytest
import torch
from helpers import ONE_GAME, ROOT, TINY, config_of, played, read_config, summary_of

import marl_epc
from maddpg_epc import losses
from marl_epc.cli import commands as cli
from marl_epc.cli.train import main
from marl_epc.config import config_class
from marl_epc.config.plan import plan_game, possible_plans
from marl_epc.envs import spec_of
from marl_epc.epc import preflight
from marl_epc.epc.curriculum import Survivor, offspring
from marl_epc.nn.stacked import Linear, Seats
from marl_epc.nn.training import Optimiser
from marl_epc.records.rows import scalars
from marl_epc.study.plan import read_study
from marl_epc.teams.genome import Genome
from marl_epc.training.game import Game
from marl_epc.training.jobs import Job
from marl_epc.utils.options import options_of

MAPPO, MADDPG = config_class("mappo"), config_class("maddpg")
CROWD = dict(sizes=[3, 24], value_lr=0.008, rollout_steps=16, fine_tuning="bold")


def test_explain_names_each_source_and_writes_nothing(in_tmp, capsys):
    (in_tmp / "my.toml").write_text("lr_decay = 0.5\ngamma = 0.7")
    words = [
        "--config",
        "my.toml",
        "--sizes",
        "3",
        "24",
        "--value_lr",
        "0.008",
        "--gamma",
        "0.6",
        "--explain",
    ]
    assert main(MAPPO, "mappo_epc", [*words, "--json"]) == 0
    first, last = json.loads(capsys.readouterr().out)["stages"]
    assert first["options"].keys() == options_of(MAPPO).keys() and last["num_agents"] == 24
    assert first["options"]["value_lr"] == {"value": 0.008, "source": "flag"}
    sources = {name: each["source"] for name, each in first["options"].items()}
    assert [sources[name] for name in ("gamma", "lr_decay", "shake", "value_clip")] == [
        "flag",
        "file my.toml",
        "task pressureplate",
        "default",
    ]
    assert last["options"]["soften"]["value"] == 1
    assert "gentle" in last["options"]["soften"]["source"]
    assert last["if_bold"]["soften"]["value"] == 0.6

    assert main(MAPPO, "mappo_epc", words) == 0
    text = capsys.readouterr().out
    assert re.search(r"--soften 1 .* from 0.6 \(default\)", text) and "--value_clip" not in text
    assert [path.name for path in in_tmp.iterdir()] == ["my.toml"]
    assert main(MAPPO, "mappo_epc", ["--json"]) == 2


@pytest.mark.parametrize(
    ("options", "name", "source"),
    [
        (dict(preset="paper"), "gamma", "preset paper"),
        (dict(num_agents=5, stages=1), "team_reward", "task pressureplate, crowded"),
        (dict(env="pettingzoo:odd_env"), "agents_at_once", "own environment"),
        (dict(episodes=30), "num_envs", "as many copies"),
    ],
)
def test_the_other_sources(options, name, source):
    entry = marl_epc.train("mappo", **options, explain=True)["stages"][0]["options"][name]
    assert entry["source"].startswith(source)


@pytest.mark.parametrize("mode", ["adaptive", "gentle", "bold"])
@pytest.mark.parametrize("algorithm", ["mappo", "maddpg"])
def test_settings_are_what_the_learner_got_and_explain_foretold(algorithm, mode, tmp_path, capsys):
    options = TINY[algorithm] | dict(
        sizes=[2, 8], parallel_games=1, total_steps=8, fine_tuning=mode
    )
    summary = marl_epc.train(algorithm, **options, run_dir=tmp_path)
    (game,), output = summary["stages"][1]["games"], capsys.readouterr().out
    assert game["fine_tuning"] == mode or mode == "adaptive"
    assert ("carries on learning" in output) == (mode != "bold")
    assert "expect it to learn little" in output

    parent = Genome.read(tmp_path / "stage-0/game-0/best.npz")
    (job,) = offspring(parent.config, 1, {0: Survivor(parent, {})})
    got, stored = Game(job).learner.config.identity(), parent.config.identity()
    differences = {name: value for name, value in got.items() if value != stored[name]}
    if mode in ("bold", "gentle"):  # each has no use for one of these
        del differences["soften" if mode == "gentle" else "kin_pooling"]
    assert game["settings"] == differences

    stage = marl_epc.train(algorithm, **options, explain=True)["stages"][1]
    told = stage["options"] | (stage.get("if_bold", {}) if game["fine_tuning"] == "bold" else {})
    for name, value in game["settings"].items():
        assert told[name]["value"] == value and told[name]["source"] != "keyword"


def test_the_presets_keep_their_values_as_the_team_grows():
    for cls in (MAPPO, MADDPG):
        for preset in ("paper", "original")[: 1 + (cls is MAPPO)]:
            plans = possible_plans(cls.from_options({"preset": preset, "sizes": [3, 24]}), 1)
            assert {name for plan in plans for name in plan.settings} <= {
                "soften",
                "kin_pooling",
                "num_envs",
            }


def test_a_tasks_tuning_stays_with_it_however_the_config_is_made():
    own = MAPPO.from_options(CROWD, {"env": "pettingzoo:toy_env", "team_size_arg": "size"})
    assert own.shake == 1 and own.critic == "pooled"
    direct = MAPPO(sizes=(3, 24))
    assert direct.shake == 0.05


def test_the_memory_check_knows_the_last_stage(monkeypatch):
    config = MAPPO.from_options(CROWD, {"workers": 1})
    as_given = sum(config.memory_bytes(spec_of(config, 24), 1).values())
    monkeypatch.setattr(preflight, "available_memory", lambda: as_given + preflight.PROCESS_BYTES)
    preflight.checked(config)
    with pytest.raises(marl_epc.UsageError, match="Stage 1 needs"):
        preflight.checked(MAPPO.from_options(CROWD, {"workers": 1, "rollout_steps": 17}))


def test_a_given_buffer_size_is_kept_and_the_default_is_limited_in_the_open():
    def plan(**options):
        game = dict(env="grassland", num_agents=40, total_steps=2_000_000)
        return plan_game(MADDPG.from_options(game, options), 0, None)

    for size in (999_999, 1_000_000):
        given = plan(buffer_size=size)
        assert given.config.capacity(given.spec, given.steps) == size
        assert "buffer_size" not in given.settings
    assert plan().settings["buffer_size"] == 9_407


def test_a_files_env_args_survive_the_case_of_env_and_are_not_dropped_in_silence(in_tmp, capsys):
    (in_tmp / "my.toml").write_text('env_args = { observations = "live" }')
    config = read_config(MAPPO, "x", ["--config", "my.toml", "--env", "PressurePlate"], {})
    assert config.env_args == {"observations": "live"}
    assert main(MAPPO, "x", ["--config", "my.toml", "--env", "spread", "--explain"]) == 0
    assert "file my.toml are for pressureplate" in capsys.readouterr().out


def test_a_warm_start_changes_no_value_that_was_given(tmp_path):
    options = ONE_GAME["maddpg"] | dict(env="pettingzoo:odd_env", total_steps=8, eval_episodes=1)
    marl_epc.train("maddpg", **options, scaling="bounds", run_dir=tmp_path, quiet=True)
    again = options | dict(warm_start=tmp_path, explain=True)
    told = marl_epc.train("maddpg", **again | dict(hidden_dim=9))["stages"][0]["options"]
    assert told["hidden_dim"]["value"] == 9 and "--warm_start" in told["scaling"]["source"]
    told = marl_epc.train("maddpg", **again, scaling="data")["stages"][0]["options"]
    assert told["scaling"] == {"value": "data", "source": "keyword"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (dict(env="battle", shake=0.3), "--shake has no effect"),
        (dict(entropy_coef=0, barrier=0.9), "--barrier has no effect"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(marl_epc.UsageError, match=message):
        MAPPO.from_options(options)


def test_a_learner_that_lacks_a_dependency_says_so(in_tmp, monkeypatch):
    (in_tmp / "needy_epc.py").write_text("import not_installed_here")
    monkeypatch.syspath_prepend(in_tmp)
    with pytest.raises(marl_epc.UsageError, match=r"needy_epc cannot be imported.*not_installed"):
        config_class("needy")
    with pytest.raises(marl_epc.UsageError, match="no learner called"):
        config_class("absent")


@pytest.mark.parametrize("cls", [MAPPO, MADDPG])
def test_help_fits_two_screens_and_help_all_describes_everything(cls, capsys):
    texts = []
    for flag in ("--help", "--help_all"):
        with pytest.raises(SystemExit):
            main(cls, cls.algorithm, [flag])
        texts.append(capsys.readouterr().out)
    lines = texts[0].splitlines()
    assert len(lines) <= 48 and max(map(len, lines)) <= 80
    assert set(options_of(cls)) <= set(re.findall(r"^  --(\w+)", texts[1], re.MULTILINE))


def test_a_study_begun_in_format_2_goes_on_with_its_preset(in_tmp):
    shutil.copytree(ROOT / "tests/stored_runs/v2-paper-finished", in_tmp / "runs/my/a/seed-0")
    options = dict(algorithm="maddpg", preset="paper", sizes=[2, 3], share_parameters=True)
    options |= dict(num_envs=4, eval_episodes=2, max_steps=8, hidden_dim=4, parallel_games=1)
    options |= dict(eval_every=48, total_steps=96, embed_dim=2, batch_size=8, update_every=16)
    options |= dict(env_args={"sensor_range": 0})
    (in_tmp / "my.json").write_text(json.dumps({"seeds": [0, 1], "conditions": {"a": options}}))
    assert cli.main(["study", "my.json", "--workers", "1"]) == 0
    assert marl_epc.load_team("runs/my/a/seed-1").config.update_rule == "scaled"


def test_the_diagnostics_are_logged(tiny_run):
    assert json.loads((tiny_run / "config.json").read_text())["versions"]["numba"]
    tags = marl_epc.load_metrics(tiny_run)[-1]
    shares = [tags[f"speed/{name}_share"] for name in ("environment", "acting", "learning")]
    assert min(shares) > 0 and sum(shares) == pytest.approx(1, abs=1e-3)
    if summary_of(tiny_run)["algorithm"] == "mappo_epc":
        assert tags["learner/explained_variance"] <= 1
        tight, loose = (
            dict(scalars(played(config_of("mappo", ppo_clip_val=clip)).log.rows[-1]))
            for clip in (1e-5, 9)
        )
        assert tight["learner/clip_fraction"] > 0.4 and loose["learner/clip_fraction"] == 0


def test_the_authors_penalty_and_clip():
    logits, masks = torch.tensor([[1.0, 3, -1e9]]), torch.tensor([[True, True, False]])
    assert losses.mean_squared_logit(logits, masks).item() == 5
    layer = Linear(Seats((0,)), 1, 1)
    optimiser = Optimiser(layer, 0.1, max_grad_norm=2)
    optimiser.clips_each_tensor = True
    optimiser.step(layer(torch.full((1, 1, 1), 100.0)))
    assert [each.grad.item() for each in layer.parameters()] == [2, 1]


def test_the_penalty_holds_the_logits_down():
    def size(penalty):
        options = dict(update_every=8, learning_rate=0.05, entropy_coef=0, logit_penalty=penalty)
        game = played(config_of("maddpg", **options))
        inputs = torch.as_tensor(game.spec.team_inputs(game.episodes.view.observations))
        return game.learner.policy(inputs).abs().mean()

    assert size(10) < size(0) / 5


def test_learning_waits_for_its_start():
    game = Game(Job(config_of("maddpg", learning_starts=100, update_every=8), 0, 0))
    while not game.log.metrics:
        game.iterate()
    assert game.episodes.steps == 104


def test_the_authors_targets_start_apart_and_are_inherited(tmp_path):
    options = TINY["maddpg"] | dict(update_rule="plain", parallel_games=1, keep="last", tau=0.01)
    name = "critic.from_own.weight"
    fresh = Game(Job(config_of("maddpg", **options), 0, 0)).learner
    assert not torch.allclose(fresh.targets.state_dict()[name], fresh.networks.state_dict()[name])
    marl_epc.train("maddpg", **options, seating="end_to_end", run_dir=tmp_path, quiet=True)
    parent = Genome.read(tmp_path / "stage-0/game-0/best.npz")
    (job,) = offspring(parent.config, 1, {0: Survivor(parent, {})})
    inherited = Game(job).learner.targets.state_dict()[name].numpy()
    assert (inherited == parent.statistics[f"target.{name}"][[0, 1, 0, 1]]).all()
    assert (inherited != job.start.weights[name]).any()


@pytest.mark.parametrize("given", [{"buffer_size": 1_000_000}, {"preset": "original"}])
def test_a_study_begun_in_format_2_keeps_the_values_that_have_changed_since(given, in_tmp):
    options = {"stages": 2, "total_steps": 9, "embed_dim": 2} | given
    stored = MADDPG.from_options(options).as_options() | {
        "format_version": 2,
        "algorithm": "maddpg",
    }
    stored |= {"buffer_gb": None} if "buffer_size" in given else {}
    (in_tmp / "runs/my/a/seed-0").mkdir(parents=True)
    (in_tmp / "runs/my/a/seed-0/config.json").write_text(json.dumps(stored))
    study = {"seeds": [0], "conditions": {"a": options | {"algorithm": "maddpg"}}}
    (in_tmp / "my.json").write_text(json.dumps(study))
    (entry,) = read_study(in_tmp / "my.json", None, {})[1]
    assert entry.config.buffer_gb == (0.6 if "buffer_size" in given else stored["buffer_gb"])
