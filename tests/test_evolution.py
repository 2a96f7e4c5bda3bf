"""Fine-tuning, selection, mutated options, and curricula of any shape."""

import dataclasses
import json
import math
import re
import shutil

import numpy as np
import pytest
import torch
from helpers import (
    ROOT,
    TINY,
    assert_same_run,
    config_of,
    same,
    summary_of,
    toy,
    weights_of,
)
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import marl_epc
from marl_epc.cli.commands import main
from marl_epc.config import config_class
from marl_epc.envs import make_env, spec_of
from marl_epc.envs.adapters.sizes import count_for
from marl_epc.envs.episodes import Episodes
from marl_epc.epc.crossing import cloned
from marl_epc.epc.curriculum import Survivor, offspring
from marl_epc.epc.hyperparameters import first_options, inherited_options
from marl_epc.epc.preflight import checked
from marl_epc.epc.selection import race, ranking
from marl_epc.formats import proven_options
from marl_epc.nn.stacked import Linear, Seats
from marl_epc.nn.training import Optimiser
from marl_epc.plots import plot
from marl_epc.teams.comparison import lead, pooled
from marl_epc.teams.evaluation import summarise
from marl_epc.teams.genome import Genome
from marl_epc.training.checkpoint import restore, saved_state
from marl_epc.training.game import Game
from marl_epc.training.jobs import Job
from marl_epc.training.replay import ReplayBuffer
from marl_epc.training.shaking import has_stalled
from marl_epc.utils import storage
from marl_epc.utils.compute import torch_settings


@pytest.fixture(autouse=True)
def one_thread():
    with torch_settings(1):
        yield


@pytest.fixture(scope="module")
def solved(tmp_path_factory):
    """A team of two that has learned its level."""
    path = tmp_path_factory.mktemp("solved")
    marl_epc.train("mappo", stages=1, total_steps=100_000, run_dir=path, quiet=True)
    return path


def heir(solved, size, once_succeeded=True, **options):
    base = dict(num_agents=size, stages=1, warm_start=solved, total_steps=40_000)
    config = config_class("mappo").from_options(base, options)
    clone = cloned(Genome.read(solved / "team.npz"), config, spec_of(config, size))
    return Game(Job(config, 0, 0, (), clone, once_succeeded=once_succeeded))


def evaluation(mean, success=None, deviation=1.0, episodes=16):
    return dict(
        episodes=episodes,
        success_rate=success,
        mean_return=mean,
        std_return=deviation,
        mean_length=10.0,
    )


def result(mean, success=None, deviation=1.0):
    played = evaluation(mean, success, deviation)
    return dict(fitness=mean, evaluation=played, env_steps=100_000, evaluation_steps=10_000)


def test_a_good_clone_is_treated_gently_and_a_bad_one_boldly(solved):
    good, bad = heir(solved, 2), heir(solved, 4)
    assert good.playoff.clone_result["success_rate"] > 0.9
    assert bad.playoff.clone_result["success_rate"] == 0
    assert same(weights_of(good), good.job.start.weights)
    assert (good.plan.along_schedules(0), bad.plan.along_schedules(0)) == (0.5, 0)
    assert good.plan.along_schedules(1) == 1
    assert heir(solved, 4, once_succeeded=False).plan.fine_tuning == "gentle", (
        "no evidence that it is stuck"
    )
    name = "policy.head.last.weight"
    assert weights_of(bad)[name] == pytest.approx(0.6 * bad.job.start.weights[name])
    for size, mode in ((4, "gentle"), (2, "bold")):
        assert heir(solved, size, fine_tuning=mode).plan.fine_tuning == mode


def test_a_gentle_game_resumes_exactly(solved):
    whole, resumed = (heir(solved, 2, total_steps=8000, fine_tuning="gentle") for _ in range(2))
    whole.iterate()
    resumed.set_up_learner("bold")  # as if it had been judged otherwise this time
    restore(resumed, storage.unpack("game state", storage.pack("game state", saved_state(whole))))
    for game in (whole, resumed):
        while not game.ending:
            game.iterate()
    assert same(weights_of(whole), weights_of(resumed))
    assert whole.evaluator.steps == resumed.evaluator.steps


def test_the_inherited_critic_keeps_its_scale(solved):
    def first_value(game):
        with torch.no_grad():
            return (
                game.learner.value_of(torch.as_tensor(game.episodes.view.state)).sum(dim=0).mean()
            )

    truth = summary_of(solved)["evaluation"]["mean_return"]
    whole, bare = heir(solved, 2), heir(solved, 2)
    for moments in bare.learner.value_scale.buffers():
        moments *= not moments.is_floating_point()
    assert abs(first_value(whole) - truth) < abs(first_value(bare) - truth) / 2


@pytest.mark.parametrize(("keep", "kept"), [("playoff", "inherited"), ("last", "last")])
def test_training_that_does_harm_is_undone(keep, kept, solved, tmp_path):
    ruin = dict(
        entropy_coef=100, entropy_decay=1, policy_lr=0.1, target_kl_div=100, fine_tuning="bold"
    )
    options = dict(stages=1, warm_start=solved, total_steps=20_000, eval_every=10**6, keep=keep)
    summary = marl_epc.train("mappo", **options, **ruin, run_dir=tmp_path, quiet=True)
    (game,) = summary["stages"][0]["games"]
    assert game["kept"] == kept and (game["fitness"] == game["start_fitness"]) == (
        keep == "playoff"
    )
    assert same(*(weights_of(run / "team.npz") for run in (solved, tmp_path))) == (
        keep == "playoff"
    )


@pytest.mark.parametrize("algorithm", ["mappo", "maddpg"])
def test_only_the_critics_learn_during_the_warm_up(algorithm):
    game = Game(Job(config_of(algorithm, critic_warm_up=0.5), 0, 0))
    before = {name: values.copy() for name, values in weights_of(game).items()}

    def changed():
        return {k.split(".")[0] for k, v in weights_of(game).items() if (v != before[k]).any()}

    while game.progress < 0.5:
        game.iterate()
    assert changed() == {"critic"}
    while not game.ending:
        game.iterate()
    assert changed() == {"critic", "policy"}


def test_only_near_copies_pool_their_gradients():
    layer = Linear(Seats((0, 1, 2)), 2, 1, bias=False)
    layer.weight.data = torch.tensor([[1.0, 0], [0, 1], [1, 0.1]]).unsqueeze(-1)
    optimiser = Optimiser(layer, 0.1, max_grad_norm=100)
    optimiser.pool_kin(0.5)
    optimiser.step(layer(torch.tensor([[[1.0, 0]], [[2, 0]], [[5, 0]]])))
    assert layer.weight.grad[:, 0, 0].tolist() == pytest.approx([2, 2, 4])


def test_gradients_are_pooled_in_gentle_games_alone(solved):
    gentle, bold = (heir(solved, 4, fine_tuning=mode) for mode in ("gentle", "bold"))
    assert gentle.learner.optimisers["policy"].mixing[0].tolist() == pytest.approx([0.6, 0, 0.4, 0])
    assert bold.learner.optimisers["policy"].mixing is None


def test_training_is_thrown_away_only_after_a_second_look(monkeypatch):
    def playoff(truth, **first):
        game = Game(Job(config_of("mappo", eval_episodes=100), 0, 0))
        monkeypatch.setattr(
            game.evaluator, "_play", lambda name, count, _: truth[name] | {"episodes": count}
        )
        return game.playoff.winner({name: name for name in truth}, truth | first)

    level = {"last": evaluation(0), "inherited": evaluation(0)}
    assert playoff(level, inherited=evaluation(0.6, episodes=8)) == "last"
    assert playoff(level | {"inherited": evaluation(0.4)}) == "inherited"
    assert playoff({"last": evaluation(0), "best": evaluation(0.3)}) == "last"  # 0.8 errors ahead
    assert playoff({"last": evaluation(9, 0), "best": evaluation(0, 0.5)}) == "best"
    assert playoff({"last": evaluation(0, 0.5), "inherited": evaluation(9, 0)}) == "last"
    assert playoff({"last": evaluation(9, 0), "inherited": evaluation(0, 1 / 16)}) == "last"


def test_pooling_equals_playing_together():
    rng = np.random.default_rng(0)
    scores = {name: rng.random(30) for name in ("return", "length", "success")} | {
        "seat": rng.random((2, 30))
    }
    first, second = (
        summarise({k: v[..., part] for k, v in scores.items()}) for part in np.s_[:8, 8:]
    )
    for name, value in summarise(scores).items():
        assert pooled(first, second)[name] == pytest.approx(value)
    assert lead(evaluation(5, None, 12, 17), evaluation(0, None, 16, 17)) == 1


def test_a_team_that_succeeds_outranks_one_that_never_does():
    results = [result(-1, 0.0), result(-9, 0.4), dict(fitness=None), result(-5, 0.1)]
    assert ranking(config_of("mappo"), results) == [3, 1, 0]
    assert ranking(config_of("mappo", selection="even"), results) == [0, 3, 1]


def test_the_race_plays_the_contenders_within_the_allowance_and_corrects_luck():
    truth, plays = [0.0, 0.4, -9.0], []

    def play(game, episodes, seed):
        plays.append((game, seed))
        return evaluation(truth[game], episodes=episodes)

    config, lucky = config_of("mappo", eval_episodes=1000), [result(0.5), result(0.2), result(-9)]
    raced = race(config, 0, lucky, play)
    assert ranking(config, lucky)[0] == 0 and ranking(config, raced)[0] == 1
    assert [game for game, _ in plays] == [0, 1] and plays[0][1] == plays[1][1]
    assert 30_000 < sum(each["evaluation_steps"] for each in raced) <= 45_000
    assert race(dataclasses.replace(config, selection="even"), 0, lucky, play) == lucky


def test_evaluations_take_at_most_their_share(solved, tmp_path):
    options = dict(sizes=[2], parallel_games=2, warm_start=solved, total_steps=60_000, workers=1)
    games = marl_epc.train("mappo", **options, run_dir=tmp_path, quiet=True)["stages"][0]["games"]
    assert (
        0.05
        < sum(g["evaluation_steps"] for g in games) / sum(g["env_steps"] for g in games)
        <= 0.15
    )


@pytest.mark.parametrize("seed", range(4))
def test_the_best_team_is_bred_for_both_halves(seed):
    config = config_of("mappo", stages=2, seed=seed)
    roles = spec_of(config, 2).roles
    survivors = {
        g: Survivor(Genome(config, (0, 1), roles, {"w": np.full(2, g)}), {}) for g in (5, 0, 2)
    }
    children = [job.start.weights["w"].tolist() for job in offspring(config, 1, survivors)]
    assert sorted(child.index(5) for child in children if child.count(5) == 2) == [0, 2]
    jobs = offspring(dataclasses.replace(config, crossing="fitter_first"), 1, survivors)
    assert [job.parents for job in jobs] == [(5, 5), (5, 0), (5, 2), (0, 0), (0, 2), (2, 2)]


@pytest.mark.parametrize("seed", range(5))
def test_first_options_spread_widely_and_children_stay_near_their_parents(seed):
    names = ["policy_lr", "gamma", "team_reward", "entropy_coef"]
    config = config_of(
        "mappo",
        stages=2,
        first_games=6,
        mutate=names,
        policy_lr=5e-5,
        gamma=1,
        entropy_coef=0,
        seed=seed,
    )
    games = first_options(config)
    rates = sorted(game["policy_lr"] for game in games)
    assert games[0] == {name: getattr(config, name) for name in names}
    assert rates[0] < 5e-5 and rates[-1] > 5e-3
    children = [inherited_options(config, games[:1], 1, game) for game in range(40)]
    steps = [math.log(child["policy_lr"] / 5e-5) for child in children]
    assert abs(np.median(steps)) < 0.6 < np.std(steps) < 1.4
    for options in games + children:
        dataclasses.replace(config, **options)  # raises unless all are valid


def test_settings_whose_training_was_thrown_away_are_not_handed_on():
    first = [dict(kept="last", parents=[], options={"gamma": value}) for value in (0.7, 0.8)]
    second = [
        dict(kept=kept, parents=[1, 0], options={"gamma": 0.9}) for kept in ("inherited", "best")
    ]
    assert [proven_options([first, second], game)["gamma"] for game in (0, 1)] == [0.8, 0.9]
    alone = config_of("mappo", stages=2, parallel_games=1, first_games=2, mutate="gamma")
    assert inherited_options(alone, [{"gamma": 0.8}], 1, 0) == {"gamma": 0.8}


def test_mutated_options_are_used_inherited_and_shown(tmp_path, capsys):
    options = TINY["mappo"] | dict(first_games=3, mutate=["policy-lr"], total_steps=64)
    summary = marl_epc.train("mappo", **options, run_dir=tmp_path)
    first, last = summary["stages"]
    assert [game["selected"] for game in first["games"]].count(True) == 2 < len(first["games"])
    assert [game["start_fitness"] is None for game in first["games"] + last["games"]] == [
        True
    ] * 3 + [False] * 3
    value = last["games"][last["winner"]]["options"]["policy_lr"]
    output = capsys.readouterr().out
    assert (
        float(re.search(r"--policy_lr (\S+)\n$", output)[1]) == value
        and output.count(f"{value:g}") > 1
    )
    events = EventAccumulator(str(tmp_path / f"stage-1/game-{last['winner']}")).Reload()
    assert events.Scalars("options/policy_lr")[0].value == pytest.approx(value)
    tree = plot([tmp_path], tmp_path / "tree.svg", "tree")
    assert any(f"policy_lr {value:g}" in text.get_text() for text in tree.axes[0].texts)

    alone = Game(Job(config_of("mappo", total_steps=64, **first["games"][1]["options"]), 0, 1))
    while not alone.ending:
        alone.iterate()
    assert same(weights_of(alone), weights_of(tmp_path / "stage-0/game-1/latest.npz"))


def test_extending_a_run_equals_planning_it_so(tiny_run, tmp_path, capsys):
    name = summary_of(tiny_run)["algorithm"].removesuffix("_epc")
    before = {path: path.read_bytes() for path in tiny_run.rglob("*") if path.is_file()}
    words = ["extend", str(tiny_run), "--sizes", "5", "5", "--total_steps", "32", "--run_dir"]
    assert main([*words, str(tiny_run / "inside")]) == 2
    assert main([*words, str(tmp_path / "new")]) == 0
    assert before == {path: path.read_bytes() for path in tiny_run.rglob("*") if path.is_file()}
    steps = [TINY[name]["total_steps"]] * 2 + [32] * 2
    options = TINY[name] | dict(sizes=[2, 4, 5, 5], stages=4, total_steps=steps)
    marl_epc.train(name, **options, run_dir=tmp_path / "planned", quiet=True)
    assert_same_run(tmp_path / "planned", tmp_path / "new")
    stages = summary_of(tmp_path / "new")["stages"]
    assert [stage["num_agents"] for stage in stages] == [2, 4, 5, 5]
    assert stages[:2] == summary_of(tiny_run)["stages"]
    assert main(["plot", str(tmp_path / "new"), "--out", str(tmp_path / "curves.svg")]) == 0


def test_a_run_of_format_1_can_be_extended(tmp_path):
    stored = ROOT / "tests/stored_runs/v1-food-finished"
    summary = marl_epc.extend(stored, [7], tmp_path, quiet=True)
    assert [stage["num_agents"] for stage in summary["stages"]] == [3, 6, 7]


def test_later_layers_replace_the_way_in_which_sizes_are_given():
    def sizes(*layers):
        return config_class("mappo").from_options(*layers).team_sizes

    assert sizes({"stages": 1, "num_agents": 6}, {"sizes": ["2", "3", "3"]}) == [2, 3, 3]
    assert sizes({"sizes": [2, 3]}, {"preset": "paper"}) == [2, 3]
    assert sizes({"sizes": [2, 3, 5]}, {"num_agents": 8, "stages": 1}) == [8]


def test_counts():
    assert [count_for(text, 5) for text in (3, "n", "2N+4", "2*N", "N/2", "N - 1")] == [
        3,
        5,
        14,
        10,
        3,
        4,
    ]
    assert [count_for(text, 5) for text in ("N/0", "M", "N*N", "", -1)] == [None] * 5


def test_other_arguments_grow_with_the_team(tmp_path):
    options = toy(
        tmp_path,
        team_size_arg="size",
        growing_args=["length=2N-1"],
        parallel_games=1,
        total_steps=32,
    )
    summary = marl_epc.train(
        "mappo", **options | dict(sizes=[2, 3], stages=2), run_dir=tmp_path / "run"
    )
    assert [s["games"][0]["evaluation"]["mean_length"] for s in summary["stages"]] == [3, 5]
    assert (
        marl_epc.evaluate(marl_epc.load_team(tmp_path / "run", num_agents=4), 1)["mean_length"] == 7
    )


def test_the_papers_preset():
    cls, paper = config_class("maddpg"), {"preset": "paper", "env": "food_collection"}
    config = checked(cls.from_options(paper, {"buffer_size": 2000, "workers": 1}))
    assert config.team_sizes == [3, 6, 12, 24] and config.env_args["features"] == "raw"
    assert [config.games_in(stage) for stage in range(4)] == [6] * 4 and config.survivors == 3
    assert [config.steps_for(s, spec_of(config, 3)) for s in (0, 1)] == [1_300_000, 520_000]
    assert (config.learning_rate, config.tau, config.batch_size, config.update_every) == (
        0.01,
        0.01,
        1024,
        100,
    )
    assert cls.from_options(paper, {"parallel_games": 1}).games_in(0) == 1
    assert cls.from_options(paper, {"stages": 1, "total_steps": 9}).stages == 1


@pytest.mark.parametrize("algorithm", ["mappo", "maddpg"])
def test_the_papers_procedure_copies_weights_unchanged_and_judges_the_last(algorithm, tmp_path):
    options = TINY[algorithm] | dict(preset="paper", total_steps=64, parallel_games=1)
    marl_epc.train(algorithm, **options, run_dir=tmp_path, quiet=True)
    parent = Genome.read(tmp_path / "stage-0/game-0/best.npz")
    assert same(parent.weights, weights_of(tmp_path / "stage-0/game-0/latest.npz"))
    (job,) = offspring(parent.config, 1, {0: Survivor(parent, {})})
    assert same(weights_of(Game(job)), {k: v[[0, 1, 0, 1]] for k, v in parent.weights.items()})


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ({}, 9_407),
        ({"buffer_gb": 0.1}, 1_567),
        ({"buffer_gb": 1e-6}, 256),
        ({"buffer_size": 20_000}, 20_000),
        ({"buffer_size": 20_000, "buffer_gb": 0.1}, 1_567),
        ({"preset": "paper"}, 50_000),
    ],
)
def test_replay_is_limited_by_its_bytes(options, steps):
    # 40 agents x (2 observations x 212 values x 4 bytes + 16) = 68,480 bytes a step.
    game = {"env": "grassland", "num_agents": 40, "stages": 1, "batch_size": 256}
    config = type(config_of("maddpg")).from_options(game | options)
    assert config.make_learner(spec_of(config, 40), 1, 50_000, 0).replay.length == steps


def test_recency_favours_new_steps():
    config = config_of("maddpg")
    stream = Episodes(make_env(config, 2, 1, 0), 1000)
    buffers = [ReplayBuffer(stream.env.spec, 100, 1, 0, recency) for recency in (1, 3)]
    for time in range(130):
        step = stream.step(np.zeros((2, 1), int))._replace(
            rewards=np.full((2, 1), time, np.float32)
        )
        for buffer in buffers:
            buffer.add(step)
    for buffer, mean_age in zip(buffers, (49.5, 24.5), strict=True):
        ages = 129 - buffer.sample(4000, 1, 0.9, "cpu").rewards[0]
        assert (ages.min(), ages.max()) == (0, 99) and ages.mean() == pytest.approx(mean_age, abs=2)


def test_a_game_is_shaken_only_when_it_stalls_without_success(monkeypatch):
    def stalled(returns, success=0.0):
        return has_stalled([{"train": evaluation(each, success)} for each in returns], len(returns))

    assert stalled([-900, -400, -390]) and not stalled([-900, -400, -300])
    assert not stalled([-900, -400, -500]), "as after a shake"
    assert not stalled([-900, -400, -390], 0.1) and not stalled([-900, -400, -390], None)
    monkeypatch.setattr("marl_epc.training.shaking.has_stalled", lambda *_: True)
    usual, shaken = (Game(Job(config_of("mappo", shake=factor), 0, 0)) for factor in (1, 0.25))
    for game in (usual, shaken):
        game.iterate()
    for name, values in weights_of(usual).items():
        assert weights_of(shaken)[name] == pytest.approx(values * (0.25 if ".last." in name else 1))


def test_a_study_begun_in_format_1_goes_on_with_its_defaults(in_tmp):
    stored = ROOT / "tests/stored_runs/v1-kan-finished"
    shutil.copytree(stored, in_tmp / "runs/my/a/seed-0")
    options = dict(
        num_envs=4,
        eval_episodes=2,
        max_steps=8,
        hidden_dim=4,
        parallel_games=1,
        eval_every=48,
        total_steps=96,
        kan=True,
        rollout_steps=4,
        env_args={"sensor_range": 0},
    )
    (in_tmp / "my.json").write_text(json.dumps({"seeds": [0, 1], "conditions": {"a": options}}))
    assert main(["study", "my.json", "--workers", "1"]) == 0
    assert (
        json.loads((in_tmp / "runs/my/a/seed-1/config.json").read_text())["fine_tuning"] == "bold"
    )
