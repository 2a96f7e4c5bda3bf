"""`--grow_to`, the verdict at a run's end, and training a finished run for longer."""

import json
import re
import shlex
import signal

import pytest
from helpers import (
    ROOT,
    TINY,
    assert_resumes_exactly,
    assert_same_run,
    config_of,
    played,
    same,
    start,
    summary_of,
    weights_of,
)

import marl_epc
from mappo_epc import Config
from marl_epc.cli import commands, train
from marl_epc.config.plan import plan_game
from marl_epc.envs import spec_of
from marl_epc.epc.crossing import cloned
from marl_epc.teams.comparison import steps_of
from marl_epc.training.budget import Budget
from marl_epc.training.evaluator import Evaluator
from marl_epc.training.jobs import Job
from marl_epc.training.trend import is_still_improving, trend
from marl_epc.workers import capacity

BOXES = dict(env="pettingzoo:examples.boxes", team_size_arg="n_agents")
LAYOUT = dict(entity_layout="3,N/2x3,N-1x2")
GUESS = dict(env="python:guess_env:Guess", team_size_arg="players")


def sizes_of(**options):
    return Config.from_options(options).team_sizes


def test_the_sizes_halve_down_to_a_small_team_that_the_environment_allows():
    assert sizes_of(**GUESS, grow_to=24) == [3, 6, 12, 24]
    assert [sizes_of(**GUESS, grow_to=n) for n in (2, 3, 4, 5)] == [[2], [3], [3, 4], [3, 5]]
    assert sizes_of(**GUESS, grow_to=4, num_agents=2) == [2, 4]
    assert sizes_of(**GUESS, grow_to=20, num_agents=4) == [4, 5, 10, 20]
    assert sizes_of(**BOXES, **LAYOUT, grow_to=24) == [4, 6, 12, 24]  # 3 robots have no 1.5 boxes
    assert sizes_of(**BOXES, entity_layout="3,N//2x3,N-1x2", grow_to=24) == [3, 6, 12, 24]
    assert sizes_of(grow_to=8) == [4, 8]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (GUESS | dict(sizes=[2, 4]), "takes the place of --sizes"),
        (GUESS | dict(stages=2), "takes the place of --sizes"),
        (GUESS | dict(total_steps=[100, 100]), "one value"),
        (GUESS | dict(episodes=10), "one value"),
        (GUESS | dict(num_agents=9), "more than --grow_to"),
        (dict(env="battle"), "two sides"),
        (dict(env=GUESS["env"]), "--team_size_arg"),
        (BOXES, "--entity_layout"),
    ],
)
def test_what_does_not_go_with_it_is_refused(options, message, in_tmp):
    with pytest.raises(marl_epc.UsageError, match=message):
        marl_epc.train("mappo", grow_to=8, **options)
    assert not list(in_tmp.iterdir())


def test_growing_freezes_the_scaling_unless_told_not_to_or_stuck():
    def freezes(fine_tuning="gentle", **options):
        return plan_game(Config.from_options(GUESS, options), 1, fine_tuning).config.freeze_scaling

    assert freezes(grow_to=6) and not freezes(sizes=[3, 6])
    assert not freezes(grow_to=6, freeze_scaling=False) and not freezes("bold", grow_to=6)


def test_a_later_layer_replaces_the_way_to_grow():
    stored = Config.from_options(GUESS, {"grow_to": 8}).origin.layers
    assert Config.from_options(*stored, {"grow_to": 12}).team_sizes == [3, 6, 12]
    fixed = Config.from_options(*stored, {"sizes": [2, 5]})
    assert fixed.team_sizes == [2, 5] and fixed.grow_to is None


def test_a_users_environment_gets_one_line_of_descent_with_shared_weights():
    own, asked = (Config(**GUESS, sizes=(2, 4), **more) for more in ({}, {"parallel_games": 2}))
    assert (own.games_in(0), own.games_in(1), own.share_parameters) == (1, 1, True)
    assert (asked.games_in(1), asked.share_parameters, Config().games_in(1)) == (3, False, 6)


def curve(returns, success=None, noise=1.0, episodes=100):
    evaluation = dict(episodes=episodes, std_return=noise, mean_length=10.0)
    rates = success or [None] * len(returns)
    return [
        {"step": 100 * step, "train": evaluation | {"mean_return": x, "success_rate": rate}}
        for step, (x, rate) in enumerate(zip(returns, rates, strict=True), 1)
    ]


RANDOM = curve([0.0])[0]["train"]


def test_the_elasticity_is_the_share_gained_for_a_share_more_training():
    rows = curve([5.0, 8.0, 10.0])  # a fifth of the gain came between steps 200 and 300
    assert trend(rows, RANDOM, 0).elasticity == pytest.approx(0.2 / 0.405465)
    assert trend(rows, RANDOM, 700).elasticity == pytest.approx(0.2 / 0.105361, 1e-4)
    for each, verdict in [
        (rows, True),
        (curve([5.0, 8.0, 10.0], noise=15), None),
        (curve([5.0, 9.9, 10.0]), False),
        (curve([0.0, 0.1, -0.1]), False),
    ]:
        assert is_still_improving(trend(each, RANDOM, 0), RANDOM) is verdict
    assert trend(curve([5.0, 8.0, 10.0], episodes=3), RANDOM, 0) is None


@pytest.mark.parametrize(
    ("rows", "goes_on", "words"),
    [
        (curve([5.0, 8.0, 10.0]), True, "still improving"),
        (curve([9.0, 10.0, 10.0], [0.2, 0.5, 0.8]), True, "still improving"),
        (curve([9.0, 10.0, 10.0], noise=0.1), False, "levelled off"),
        (curve([9.0, 10.0, 10.0]), True, "may still be improving"),
        (curve([9.0, 10.0, 10.0], [0, 0, 0]), True, "does not succeed"),
        (curve([0.0, 0.0, 0.0]), True, "no better than random"),
        ([], True, "too few episodes"),
    ],
)
def test_a_review_extends_the_budget_or_makes_it_final(rows, goes_on, words):
    config = Config.from_options(GUESS, {"grow_to": 2})
    budget = Budget(Job(config, 0, 0), plan_game(config, 0, None))
    first, steps = budget.steps, int(0.7 * budget.steps)
    assert budget.is_due(steps) and not budget.is_due(steps // 2)
    laps = budget.laps(steps)
    assert words in budget.review(steps, rows, RANDOM)
    assert (budget.steps > first, budget.is_final) == (goes_on, not goes_on)
    assert budget.laps(steps) == pytest.approx(laps)


def test_a_team_that_learns_nothing_is_given_up_after_the_usual_budget():
    config = Config.from_options(GUESS, {"grow_to": 2})
    budget = Budget(Job(config, 0, 0), plan := plan_game(config, 0, None))
    while not budget.is_final:
        budget.review(budget.steps, curve([0.0, 0.0, 0.0]), RANDOM)
    assert plan.steps <= budget.steps <= 1.3 * plan.steps


def test_a_flat_and_noisy_curve_gets_the_usual_budget_and_no_more():
    config = Config.from_options(GUESS, {"grow_to": 2})
    budget = Budget(Job(config, 0, 0), plan_game(config, 0, None))
    for _ in range(30):
        words = budget.review(budget.steps, curve([10.0] * 3), RANDOM)
    assert "levelled off" in words and 1 <= budget.steps / budget.patience < 1.26


def test_a_small_team_with_a_flat_and_noisy_curve_makes_way_for_the_next():
    config = Config.from_options(GUESS, {"grow_to": 6})
    budget = Budget(Job(config, 0, 0), plan_game(config, 0, None))
    assert "levelled off" in budget.review(budget.steps, curve([10.0] * 3), RANDOM)
    assert budget.is_final and budget.steps < budget.patience


@pytest.mark.parametrize("algorithm", ["mappo", "maddpg", "qmix"])
@pytest.mark.parametrize("parallel_games", [1, 2])
def test_total_steps_caps_the_whole_run(algorithm, parallel_games, tmp_path):
    options = dict(grow_to=6, total_steps=500, num_envs=8, eval_episodes=4, workers=1)
    summary = marl_epc.train(
        algorithm, **GUESS, **options, parallel_games=parallel_games, run_dir=tmp_path, quiet=True
    )
    spent = sum(s["num_agents"] * g["env_steps"] for s in summary["stages"] for g in s["games"])
    assert 0.9 * 500 < spent / 6 <= 500


@pytest.fixture(scope="module")
def grown(tmp_path_factory):
    run = tmp_path_factory.mktemp("grown") / "run"
    process = start("-m", "mappo_epc", *GROW, "--run_dir", run)
    return run, process.communicate()[0]


GROW = ["--env", GUESS["env"], "--team_size_arg", "players", "--grow_to", "6"]


def test_a_run_stops_by_itself_and_says_why(grown):
    run, output = grown
    summary = summary_of(run)
    assert [stage["num_agents"] for stage in summary["stages"]] == [3, 6]
    assert summary["evaluation"]["right"] > 0.95 and summary["still_improving"] is False
    assert output.count("has levelled off") == 2 and "try the clone with 6 agents" in output
    assert re.search(r"sampled: .*right (1|0\.9)", output) and "return is level" in output


@pytest.mark.parametrize(("stage", "is_thorough"), [(0, False), (1, True)])
def test_only_the_final_play_off_plays_many_episodes(grown, stage, is_thorough):
    config = Config.from_options(GUESS, {"grow_to": 6, "eval_episodes": 1000, "num_envs": 8})
    job, plan = Job(config, stage, 0), plan_game(config, stage, None)
    budget = Budget(job, plan)
    budget.steps = 10_000
    team = marl_epc.load_team(grown[0])
    steps = steps_of(Evaluator(job, plan, budget).fitness(team))
    assert steps == pytest.approx(1000 if is_thorough else 150, abs=20)


def test_a_killed_run_resumes_to_the_same_weights(grown, tmp_path):
    run = tmp_path / "run"
    process = start("-m", "mappo_epc", *GROW, "--run_dir", run, "--checkpoint_seconds", 0)
    for line in process.stdout:
        if "stage 0 game 0 has levelled off" in line:
            process.send_signal(signal.SIGKILL)
    process.communicate()
    assert not (run / "summary.json").exists()
    marl_epc.resume(run, quiet=True, checkpoint_seconds=30)
    assert_same_run(run, grown[0])


def test_frozen_scaling_stays_frozen_after_a_resume():
    drones = dict(env="python:examples.drones:Drones", team_size_arg="drones")
    config = config_of("mappo", **drones, stages=2, total_steps=96, freeze_scaling=True)
    clone = cloned(played(config).genome(), config, spec_of(config, config.team_sizes[1]))
    assert_resumes_exactly(config, 1, clone)


def test_a_run_that_was_cut_short_goes_on_with_the_command_that_it_prints(in_tmp, capsys):
    options = dict(total_steps=6000, num_envs=64, rollout_steps=4, policy_lr=1e-4, lr_decay=1)
    summary = marl_epc.train("mappo", **GUESS, stages=1, **options, run_dir="my run")
    output = capsys.readouterr().out
    assert summary["still_improving"] is True and "still improving" in output
    assert commands.main(shlex.split(re.search(r"marl_epc (extend .*)", output)[1])) == 0
    longer = summary_of(in_tmp / "my run-longer")
    assert [stage["games"][0]["env_steps"] for stage in longer["stages"]] == [6016, 6016]
    assert longer["evaluation"]["right"] > summary["evaluation"]["right"] + 0.05


def test_a_run_with_a_budget_in_episodes_also_prints_a_command_that_works(in_tmp, capsys):
    marl_epc.train("mappo", **GUESS, stages=1, episodes=4, run_dir="run")
    command = re.search(r"marl_epc (extend .*)", capsys.readouterr().out)[1]
    assert commands.main(shlex.split(command)) == 0
    assert len(summary_of(in_tmp / "run-longer")["stages"]) == 2


def test_a_run_that_failed_says_so(in_tmp, capsys):
    blind = dict(env_args={"blind": True}, total_steps=20_000)
    summary = marl_epc.train("mappo", **GUESS, stages=1, **blind)
    output = capsys.readouterr().out
    assert not summary["still_improving"] and "no better than random play." in output
    assert "export" not in output


def test_a_very_short_run_cannot_tell(tiny_run):
    assert json.loads((tiny_run / "summary.json").read_text())["still_improving"] is None


def test_extend_without_sizes_trains_only_the_final_team(tiny_run, tmp_path):
    summary = marl_epc.extend(tiny_run, run_dir=tmp_path / "new", total_steps=8, quiet=True)
    *_, before, added = summary["stages"]
    assert added["num_agents"] == 4 and len(before["games"]) == 3
    assert [set(game["parents"]) for game in added["games"]] == [{before["winner"]}]
    with pytest.raises(marl_epc.UsageError, match="either --sizes"):
        marl_epc.extend(tiny_run, run_dir=tmp_path / "other")


def test_a_grown_run_can_be_extended(grown, tmp_path):
    summary = marl_epc.extend(grown[0], [7], tmp_path / "new", 512, quiet=True)
    assert summary["stages"][:2] == summary_of(grown[0])["stages"] and summary["num_agents"] == 7


def test_resume_with_a_budget_points_to_extend(tiny_run, capsys):
    assert commands.main(["resume", str(tiny_run), "--total_steps", "9"]) == 2
    assert f"marl_epc extend {tiny_run} --total_steps N" in capsys.readouterr().err


def test_check_ends_with_a_command_that_is_accepted(capsys):
    words = ["check", "--env", BOXES["env"], "--team_size_arg", "n_agents", "--grow_to", "12"]
    assert commands.main(words) == 2
    advice = capsys.readouterr().err
    assert "3.5 N + 1 values" in advice and advice.rstrip().endswith("LAYOUT --grow_to 12")
    assert commands.main([*words[:-2], "--sizes", "2", "4", "4"]) == 2
    assert "3.5 N + 1 values" in capsys.readouterr().err
    assert commands.main([*words, "--entity_layout", LAYOUT["entity_layout"]]) == 0
    last = shlex.split(capsys.readouterr().out.splitlines()[-1])
    assert last[:3] == ["python", "-m", "mappo_epc"] and last[-2:] == ["--grow_to", "12"]
    assert train.main(Config, "mappo_epc", [*last[3:], "--explain"]) == 0


def test_a_module_with_one_class_needs_no_factory_and_gets_a_fitting_example(in_tmp, capsys):
    source = (ROOT / "examples/boxes.py").read_text().replace("parallel_env = Boxes", "")
    (in_tmp / "one_box.py").write_text(source.replace("n_agents // 2", "1"))
    assert (
        commands.main(["check", "--env", "pettingzoo:one_box", "--team_size_arg", "n_agents"]) == 2
    )
    assert "For example, 6,N-1x2 is 6 plain values" in capsys.readouterr().err
    (in_tmp / "two_classes.py").write_text(source + "class Crates(Boxes): ...")
    assert commands.main(["check", "--env", "pettingzoo:two_classes"]) == 2
    assert "--env python:two_classes:CLASS" in capsys.readouterr().err


def test_one_team_steps_a_slow_environment_on_the_idle_cores(tmp_path, monkeypatch):
    options = TINY["mappo"] | BOXES | LAYOUT | dict(stages=1, parallel_games=1, workers=2)
    marl_epc.train("mappo", **options, run_dir=tmp_path / "alone", quiet=True)
    config = config_of("mappo", **options)
    assert capacity.spare_cores(config, 0) == 0  # it is over too soon

    monkeypatch.setattr(capacity, "SLOW_SECONDS", 0)
    monkeypatch.setattr(capacity, "WORKER_SECONDS", 1e-9)
    started, remote = [], marl_epc.envs.adapters.copies.Remote
    monkeypatch.setattr(
        "marl_epc.envs.adapters.copies.Remote", lambda *given: started.append(1) or remote(*given)
    )
    marl_epc.train("mappo", **options, run_dir=tmp_path / "spread", quiet=True)
    assert len(started) == 1 + 2  # one for the trial
    assert same(*(weights_of(tmp_path / name / "team.npz") for name in ("alone", "spread")))

    monkeypatch.setattr("examples.boxes.PUSHES", 1)  # which another process would not see
    monkeypatch.setattr("examples.boxes.REACH", 9)
    assert capacity.spare_cores(config, 0) == 0
