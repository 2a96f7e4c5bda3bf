"""Swarm's compiled loops against its rules written out over all pairs, and teams of a thousand."""

import dataclasses
import json
import tracemalloc

import numpy as np
import pytest
import torch
from helpers import assert_same_run, config_of, summary_of
from pettingzoo.test import parallel_api_test

import marl_epc
from mappo_epc.losses import standardised
from marl_epc.cli.commands import main
from marl_epc.config import config_class
from marl_epc.config.plan import plan_game
from marl_epc.envs import make_env, spec_of
from marl_epc.envs.episodes import Episodes
from marl_epc.envs.registry import make_built_in
from marl_epc.nn.kernels import plain_torch
from marl_epc.nn.stacked import MLP, Seats
from marl_epc.plots import plot
from marl_epc.training.replay import ReplayBuffer
from marl_epc.utils import storage
from marl_epc.utils.compute import torch_settings

THRUSTS = 5 * np.array([[0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]])


def gaps(points, others):
    return np.linalg.norm(points[:, None].astype(float) - others, axis=-1)


def sight(place, others):
    offsets = (others - place)[np.argsort(gaps(place[None], others)[0])[:4]]
    rows = np.column_stack([offsets, np.full(len(offsets), 0.5)])
    rows = 2 * rows / (0.5 + np.linalg.norm(offsets, axis=1, keepdims=True))
    return np.pad(rows.ravel(), (0, 12 - rows.size))


@pytest.mark.parametrize(("size", "spread"), [(2, 1), (5, 0.3), (40, 1), (150, 1), (150, 4)])
def test_a_step_is_as_the_rules_say(size, spread):
    """With `spread`, agents start in a heap, or far outside the landmarks' square."""
    env, rng = make_built_in("swarm", {}, size, 2, 0), np.random.default_rng(size)
    env.positions *= spread
    for _ in range(4):
        before, speeds, marks = env.positions[1].copy(), env.velocities[1].copy(), env.food[1]
        actions = rng.integers(5, size=(size, 2))
        rewards = env.step(actions).rewards[:, 1]

        apart = gaps(before, before) + np.diag(np.full(size, np.inf))
        pushes = 0.1 * np.logaddexp(0, 1000 * (0.2 - apart)) / apart
        force = THRUSTS[actions[:, 1]] + (pushes[..., None] * (before[:, None] - before)).sum(1)
        np.testing.assert_allclose(env.velocities[1], 0.75 * speeds + 0.1 * force, atol=1e-4)
        now = env.positions[1]
        np.testing.assert_allclose(now, before + 0.1 * env.velocities[1], atol=1e-5)

        covers, merits = gaps(now, marks) < 0.25, []
        open_marks = marks[~covers.any(axis=0)]
        for seat, seen in enumerate(env.view().observations[:, 1]):
            taken = np.delete(covers, seat, axis=0).any(axis=0)
            flags = taken[np.argsort(gaps(now[[seat]], marks)[0])[:4]]
            groups = marks, open_marks, np.delete(now, seat, axis=0)
            parts = [sight(now[seat], each) for each in groups]
            parts += [np.pad(flags, (0, 4 - len(flags))), env.velocities[1, seat]]
            np.testing.assert_allclose(seen, np.concatenate(parts), atol=1e-5)

            needed = (covers[seat] & ~taken).sum()
            merits.append(needed - ((gaps(before[[seat]], marks)[0] < 0.25) & ~taken).sum())
            if not needed and len(open_marks):
                old, new = gaps(np.stack([before[seat], now[seat]]), open_marks)
                merits[-1] += old[new.argmin()] - new.min()
        np.testing.assert_allclose(rewards - rewards.mean(), merits - np.mean(merits), atol=1e-4)
        assert rewards.sum() == pytest.approx(-len(open_marks), abs=1e-3)


def test_the_wrapper_starts_where_it_is_told_and_coverage_is_of_the_last_five_steps():
    env = marl_epc.parallel_env("swarm", num_agents=2)
    start = {"positions": [[0, 0], [9, 9]], "velocities": [[0, 0]] * 2, "food": [[0.15, 0], [0, 0]]}
    env.reset(options=start)
    assert env.state().tolist() == pytest.approx([0, 0, 9, 9, 0.15, 0, 0, 0])
    assert env.state() in env.state_space
    for step in range(70):  # in the last three it goes 0.05, 0.1375 and 0.253 to the left
        *_, cut, infos = env.step({"agent_0": int(step > 66), "agent_1": 0})
    assert cut["agent_0"] and infos["agent_0"]["coverage"] == pytest.approx(
        (1 + 1 + 1 + 0.5 + 0) / 5
    )
    parallel_api_test(marl_epc.parallel_env("swarm", num_agents=5), 80)


def test_the_square_keeps_its_density_and_a_word_has_a_landmark_for_each_agent():
    for size, half in ((100, 3), (400, 6)):
        env = make_built_in("swarm", {}, size, 9, 0)
        assert half - 0.1 < min(abs(env.food).max(), abs(env.positions).max()) <= half
    marks = make_built_in("swarm", {"word": "HI"}, 300, 1, 0).food[0]
    assert (gaps(marks, marks) + np.eye(300)).min() > 0.45
    with pytest.raises(marl_epc.UsageError, match="visible letters"):
        make_built_in("swarm", {"word": "x" * 41}, 9, 1, 0)


def test_the_packaged_team_covers_at_any_size(capsys, tmp_path):
    words = [
        "--episodes",
        "2",
        "--env_args",
        "word=None",
        "--num_agents",
        "8",
        "1000",
        "pretrained:swarm",
        "--json",
    ]
    assert main(["evaluate", *words]) == 0
    results = json.loads(capsys.readouterr().out)
    assert [(each["num_agents"], each["coverage"] > 0.97) for each in results] == [
        (8, True),
        (1000, True),
    ]
    words = ["--num_agents", "300", "--env_args", "word=A", "--max_steps", "3"]
    assert main(["replay", "pretrained:swarm", *words, "--out", str(tmp_path / "a.gif")]) == 0


def test_a_swarm_learns(tmp_path):
    """Random play covers about a quarter."""
    options = dict(env="swarm", sizes=[100], total_steps=8000, agents_at_once=500, eval_episodes=4)
    summary = marl_epc.train("mappo", **options, eval_every=8000, run_dir=tmp_path, quiet=True)
    assert summary["evaluation"]["coverage"] > 0.7


@pytest.fixture(scope="module")
def thousand(tmp_path_factory):
    home = tmp_path_factory.mktemp("thousand")
    options = dict(env="swarm", sizes=[8, 1000], parallel_games=1, total_steps=[128, 32])
    options |= dict(max_steps=6, rollout_steps=4, eval_episodes=2, eval_every=128, quiet=True)
    marl_epc.train("mappo", **options, run_dir=home / "whole")

    def stop(row):
        if row["stage"]:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        marl_epc.train(
            "mappo", **options, run_dir=home / "cut", checkpoint_seconds=0, callback=stop
        )
    return home


def test_a_thousand_agents_resume_exactly_and_leave_no_row_each(thousand):
    marl_epc.resume(thousand / "cut", quiet=True)
    assert_same_run(thousand / "whole", thousand / "cut")
    assert summary_of(thousand / "whole")["stages"][1]["games"][0]["settings"]["num_envs"] == 2
    assert storage.unpack("team", thousand / "whole/team.npz")["repeats"] == [1000]
    assert len(marl_epc.load_metrics(thousand / "whole")[-1]) < 30
    assert (thousand / "whole/summary.json").stat().st_size < 4000


def test_transfer_and_curves_name_the_team_sizes(thousand):
    run, out = thousand / "whole", thousand / "a.png"
    figure = plot([run], out, "transfer", num_agents=[4, 8, 99], episodes=2)
    lines = [each.lines[0] for each in figure.axes[0].containers]
    assert [list(line.get_xdata()) for line in lines] == [[4, 8, 99]] * 2
    first = marl_epc.evaluate(marl_epc.load_team(run / "stage-0/game-0", 99), 2)
    assert lines[0].get_ydata()[2] == pytest.approx(first["coverage"])
    assert {text.get_text() for text in plot([run], out, phase="eval").axes[0].texts} == {
        "8",
        "1000",
    }


def test_memory_grows_no_faster_than_the_team():
    def peak(size):
        tracemalloc.start()
        config = config_class("mappo").from_options({"env": "swarm", "sizes": [size]})
        team = marl_epc.load_team("pretrained:swarm", size)
        learner = config.make_learner(team.spec, 1, 1, 0)
        team.decide(make_env(config, size, 1, 0).view())
        held = sum(each.nbytes for each in learner.value_scale.buffers())
        held += tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return held

    peak(100)  # imports and compiles
    assert peak(4096) < 5 * peak(1024)


def test_copies_are_counted_in_agents_unless_they_are_given():
    def copies(**options):
        return plan_game(config_class("mappo").from_options(options), 0, None).config.num_envs

    assert [copies(env="battle", sizes=[size]) for size in (64, 128)] == [128, 64]
    assert [copies(env="swarm", sizes=[size]) for size in (16, 100, 4096)] == [128, 20, 1]
    assert copies(env="swarm", sizes=[100], num_envs=50) == 50


def test_what_does_not_scale_is_refused(in_tmp):
    with pytest.raises(marl_epc.UsageError, match="with whose square MADDPG grows"):
        marl_epc.train("maddpg", env="swarm", num_agents=4096)
    with pytest.raises(marl_epc.UsageError, match="features=raw"):
        marl_epc.train("mappo", env="spread", sizes=[200])


def test_a_large_teams_pooled_sums():
    values, sets = torch.tensor([[1.0, 99], [3, 99], [5, 9]]), torch.tensor([0, 0, 1])
    result = standardised(values, values < 99, sets)
    assert result[values < 99].tolist() == pytest.approx([-1, 1, -1, 1], abs=1e-5)
    network, x = MLP(Seats((0,) * 70), (5, 9, 2)), torch.randn(70, 3, 5)
    with torch_settings(1):
        fast = network(x)
        with plain_torch():
            torch.testing.assert_close(fast, network(x))


def test_replay_keeps_seats_beyond_a_byte_apart():
    config = config_of("maddpg", env="pettingzoo:toy_env", team_size_arg="size", num_agents=300)
    spec = spec_of(config, 300)
    seats = []
    noting = dataclasses.replace(spec, features=lambda seen, given: seats.append(given) or seen)
    replay = ReplayBuffer(noting, 1, 1, 0)
    replay.add(Episodes(make_env(config, 300, 1, 0), 9).step(np.zeros((300, 1), int)))
    replay.sample(1, 1, 0.9, "cpu")
    assert seats[0].tolist() == list(range(300))
