"""What a user deploys acts as the team does."""

import itertools
import re

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from gymnasium import spaces
from helpers import ROOT, config_of, onnx_of
from torch import nn
from twin_env import Shown

import marl_epc
from marl_epc.cli.commands import main
from marl_epc.deploy.export import OPSET, exported
from marl_epc.envs import spec_of
from marl_epc.teams.team import Team

SEEN, ACTED = ("vector", "dict", "sets", "picture", "screen"), ("choice", "parts", "box", "whole")
EXTRAS = (
    {},
    {"kan": True},
    {"frame_stack": 3},
    {"memory": "gru", "frame_stack": 2},
    {"memory": "gru"},
)
TABLE = [  # The cases are exported whole or for one agent, by turns.
    (
        algorithm,
        acted,
        seen,
        (index + turn) % 2 == 1,
        EXTRAS[index % 5 - index // 5] if algorithm == "mappo" else {},
    )
    for turn, algorithm in enumerate(("mappo", "maddpg", "qmix"))
    for index, (acted, seen) in enumerate(itertools.product(ACTED, SEEN))
    if algorithm != "qmix" or acted == "choice"
]


def untrained(config, size):
    torch.manual_seed(0)
    policy = config.build_policy(spec := spec_of(config, size))
    for weights in policy.parameters():
        weights.data += 0.1 * torch.randn_like(weights)
    return Team(config, spec, policy, 0)


def shown(algorithm, size=4, options=None, **arguments):
    own = dict(env=Shown, env_args=arguments, team_size_arg="size", num_agents=size)
    return untrained(config_of(algorithm, **own | (options or {})), size)


def session_of(graph):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(graph, options)


def assert_takes_no_rows(session):
    types = {"tensor(float)": np.float32, "tensor(bool)": bool, "tensor(int64)": np.int64}
    given = {
        each.name: np.ones(
            [0, *(n if isinstance(n, int) else 3 for n in each.shape[1:])], types[each.type]
        )
        for each in session.get_inputs()
    }
    assert all(len(each) == 0 for each in session.run(None, given))


def fed(session, space, seen, seats, memory):
    """By the documented inputs alone."""
    inputs = {each.name: each for each in session.get_inputs()}
    if "observations" in inputs:
        given = {"observations": np.float32([spaces.flatten(space, each) for each in seen])}
    else:
        given = {key: np.float32([each[key] for each in seen]) for key in space}
    if "memory" in inputs:
        given["memory"] = (
            memory[0] if memory else np.zeros((len(seen), inputs["memory"].shape[1]), "f")
        )
    return given | ({"seat": np.array(seats)} if "seat" in inputs else {})


@pytest.mark.parametrize(("algorithm", "acted", "seen", "per_agent", "options"), TABLE, ids=str)
def test_the_graph_acts_as_the_team(algorithm, acted, seen, per_agent, options):
    team = shown(
        algorithm, options=options | {"share_parameters": per_agent}, seen=seen, acted=acted
    )
    session, memory = session_of(onnx_of(team, per_agent, 2 if per_agent else None)), []
    space, seats = Shown(1, seen=seen).space, [2, 3] if per_agent else [0, 1, 2, 3]
    space.seed(0)
    for _ in range(4):
        observations = [space.sample() for _ in range(4)]
        given = fed(session, space, [observations[seat] for seat in seats], seats, memory)
        given |= (
            {} if team.spec.box else {"masks": np.ones((len(seats), team.spec.num_actions), bool)}
        )
        actions, _, *memory = session.run(None, given)
        expected = team.act(observations, greedy=True)
        np.testing.assert_allclose(actions, [expected[seat] for seat in seats], atol=1e-4)
    if per_agent:
        assert_takes_no_rows(session)


@pytest.mark.parametrize("acted", ACTED)
@pytest.mark.parametrize(("seat", "seats"), [(0, range(4)), (2, range(4, 8))])
def test_samples_are_of_the_kinds_own_space_in_a_larger_team_and_can_be_repeated(
    acted, seat, seats
):
    team, large = shown("mappo", seen="sets", acted=acted), Shown(1, 8, "sets", acted)
    graph, seats, draws = onnx_of(team, True, seat, greedy=False), [*seats] * 10, []
    for _ in range(2):
        onnxruntime.set_seed(5)
        large.space.seed(0)
        given = fed(
            session := session_of(graph), large.space, [large.space.sample()] * 40, seats, []
        )
        given |= {} if team.spec.box else {"masks": np.ones((40, team.spec.num_actions), bool)}
        draws += [session.run(["actions"], given)[0] for _ in range(2)]
    own = large.action_space(large.possible_agents[seats[0]])
    assert all(own.contains(each.astype(own.dtype)) for each in draws[0])
    assert acted == "box" or (draws[0] % 1 == 0).all()
    assert np.array_equal(draws[:2], draws[2:]) and not np.array_equal(*draws[:2])


@pytest.mark.parametrize("per_agent", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        dict(env="spread", num_agents=3),
        dict(env="spread", num_agents=3, env_args={"actions": "continuous", "features": "raw"}),
        dict(env="food_collection", num_agents=4, frame_stack=2),
        dict(env="battle", num_agents=4),
        dict(env="fleet", num_agents=9),
        dict(num_agents=3, kan=True, spline_order=2),
        dict(env="python:habit_env:Alternate", memory="gru", frame_stack=2),
        dict(env="pettingzoo:odd_env", scaling="bounds"),
    ],
    ids=str,
)
def test_derived_features_and_turns_pass_the_exports_own_check(options, per_agent):
    config = config_of("mappo", **options, share_parameters=True)
    graph = onnx_of(untrained(config, config.num_agents), per_agent, 1 if per_agent else None)
    assert onnx.load_from_string(graph).opset_import[0].version == OPSET
    assert session_of(graph).get_outputs()[0].name == "actions"
    if per_agent:
        assert_takes_no_rows(session_of(graph))


class Fickle(nn.Linear):
    calls = itertools.count()

    def forward(self, inputs):
        return super().forward(inputs) + next(self.calls)


def test_a_graph_that_differs_from_its_team_is_refused():
    with pytest.raises(marl_epc.UsageError, match="does not act as the team"):
        onnx_of(shown("mappo", options={"actor_network": f"{__name__}:Fickle"}))


@pytest.mark.parametrize(
    ("name", "way", "episodes"),
    [
        ("pressureplate-4", "(?:greedy|sampled)", 20),
        ("pressureplate-24", "sampled", 12),
        ("food-collection-12", "(?:greedy|sampled)", 30),
        ("grassland-10", "(?:greedy|sampled)", 30),
        ("swarm", "(?:greedy|sampled)", 6),
        ("fleet", "(?:greedy|sampled)", 4),
    ],
)
def test_a_packaged_team_earns_what_export_prints(name, way, episodes, in_tmp, capsys):
    assert (
        main(["export", f"pretrained:{name}", "--out", "a.onnx", "--episodes", str(episodes)]) == 0
    )
    printed = re.search(rf"are {way}: (.*)\n.*error is (\S+)\.", capsys.readouterr().out)
    promised = sum(map(float, re.findall(r"return (\S+),", printed[1])))
    team, returns = marl_epc.load_team(f"pretrained:{name}"), np.zeros(episodes)
    env = marl_epc.parallel_env(team.config.env, team.num_agents, **team.config.env_args)
    onnxruntime.set_seed(0)
    session, names = session_of("a.onnx"), env.possible_agents
    for episode in range(episodes):
        seen, infos = env.reset(seed=episode)
        while env.agents:
            given = {"observations": np.array([seen[each] for each in names])}
            if "action_mask" in infos[env.agents[0]]:
                given["masks"] = np.array([infos[each]["action_mask"] for each in names], bool)
            actions = dict(zip(names, session.run(["actions"], given)[0], strict=True))
            news, rewards, _, _, infos = env.step(actions)
            seen, returns[episode] = seen | news, returns[episode] + sum(rewards.values())
    error = np.hypot(float(printed[2]), returns.std(ddof=1) / episodes**0.5)
    assert abs(returns.mean() - promised) <= 2 * error


@pytest.mark.parametrize(
    ("greedy", "episodes", "expected"), [(128, 100, False), (200, 100, True), (900, 1, False)]
)
def test_greedy_is_chosen_only_where_it_is_clearly_better(greedy, episodes, expected, monkeypatch):
    def play(team, count, seed, is_greedy):
        returns = (greedy if is_greedy else 100) + 300 * (-1) ** np.arange(count)
        return {"return": returns, "length": np.ones(count)}

    monkeypatch.setattr("marl_epc.deploy.export.play", play)
    assert exported(shown("mappo"), episodes, None, False, None).greedy == expected


def test_a_team_is_scored_on_the_users_floor_and_one_episode_claims_no_error(in_tmp, capsys):
    (in_tmp / "floor.map").write_text("....\n....\n")
    words = "export pretrained:fleet --per_agent --out a.onnx --episodes 1 --num_agents 2"
    assert main([*words.split(), "--env_args", "map=floor.map", "--max_steps", "9"]) == 0
    printed = capsys.readouterr().out
    assert "length 9.0" in printed and "standard error" not in printed and "opset 13" in printed


def test_an_unfinished_run_says_so(in_tmp, capsys):
    run = str(ROOT / "tests/stored_runs/v4-fleet-stopped")
    for words in (["evaluate"], ["export", "--out", "a.onnx"]):
        assert main([*words, run, "--episodes", "1"]) == 0
        assert re.search("unfinished.*stage 1, with 6 agents", capsys.readouterr().err)


@pytest.mark.parametrize("env", ["python:twin_env:Shown", "python:habit_env:Alternate", "fleet"])
def test_a_mask_that_allows_nothing_is_read_as_the_team_reads_it(env):
    size = 2 if "Alternate" in env else 4
    team = untrained(config_of("mappo", env=env, num_agents=size, memory="gru"), size)
    session, rng = session_of(onnx_of(team)), np.random.default_rng(0)
    memory = np.zeros((size, 8), "f")
    for _ in range(3):
        seen = rng.random((size, team.spec.observation.size), "f")
        masks = np.zeros((size, team.spec.num_actions), bool)
        given = {"observations": seen, "masks": masks, "memory": memory}
        actions, _, memory = session.run(None, given)
        infos = [{"action_mask": mask} for mask in masks]
        expected = team.act(seen, greedy=True, infos=infos)
        assert team.spec.turn_based or actions.tolist() == expected  # with turns, they wait
        np.testing.assert_allclose(memory, team.memory[:, 0], atol=1e-5)
