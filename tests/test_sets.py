"""A user's sets, and one agent's graph."""

import json

import numpy as np
import pytest
import torch
from habit_env import Tables
from helpers import config_of, onnx_of, played, same, weights_of

import marl_epc
from marl_epc.cli.commands import main
from marl_epc.envs import make_env, spec_of
from marl_epc.teams.team import Team

TABLES = dict(env=Tables, team_size_arg="size", total_steps=64, eval_every=64, eval_episodes=1)


def test_a_dicts_tables_are_sets_at_any_size(capsys):
    config = config_of("mappo", **TABLES)
    for size in (1, 4):
        entities = spec_of(config, size).inputs.entities
        assert [(e.count, e.width, e.flagged) for e in entities] == [(size - 1, 3, 0), (5, 3, 1)]
    seen = Tables(4).reset(seed=0)[0]["a_0"]
    team = Team(config, spec_of(config, 4), config.make_policy(spec_of(config, 4)))
    inputs = team.spec.team_inputs(team.codec.encode([seen] * 4, [None] * 4).observations[:, None])
    things = np.column_stack([seen["things"], seen["things_mask"]])
    expected = [seen["others"].ravel(), things.ravel(), np.eye(2)[seen["mode"]], seen["self"]]
    assert inputs[0, 0, :-6].tolist() == np.concatenate(expected).tolist()

    assert main(["check", "--env", "python:habit_env:Tables", "--team_size_arg", "size"]) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert "5 member(s) of 2 value(s), from things and things_mask" in text
    assert "Own values 4, from mode and self" in text
    assert not spec_of(config_of("mappo", **TABLES, dict_sets=False), 2).inputs.has_sets


@pytest.mark.parametrize("algorithm", ["mappo", "maddpg"])
def test_absent_rows_change_nothing(algorithm):
    games = [played(config_of(algorithm, **TABLES, env_args={"junk": x})) for x in (0, 1e6)]
    assert games[0].log.metrics and same(*map(weights_of, games))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (dict(entity_layout="2,5x2,5x1,N-1x3,2"), "would mix parts of others and self and things"),
        (dict(env_args={"mask_rows": 4}), "each of the 5 rows of things"),
    ],
)
def test_sets_that_would_be_cut_wrongly_are_refused(options, message):
    with pytest.raises(marl_epc.UsageError, match=message):
        spec_of(config_of("mappo", **TABLES | options), 2)
    assert (
        spec_of(config_of("mappo", **TABLES, entity_layout="2,N-1x3,2,5x2,5"), 3).inputs.own
        == 9 + 6
    )


def session(team, seat=None):
    return pytest.importorskip("onnxruntime").InferenceSession(onnx_of(team, True, seat))


@pytest.mark.parametrize("memory", ["none", "gru"])
def test_one_agents_graph_takes_any_batch_and_any_number_of_neighbours(memory, tmp_path):
    config = config_of("mappo", **TABLES, share_parameters=True, memory=memory)
    marl_epc.train(config, run_dir=tmp_path, quiet=True)
    graph = session(marl_epc.load_team(tmp_path))
    about = json.loads(graph.get_modelmeta().custom_metadata_map["inputs"])
    assert list(about) == [each.name for each in graph.get_inputs()]
    assert about["things"]["shape"] == ["batch", "things_rows", 2]
    for size in (1, 7, 70):
        team, seen = marl_epc.load_team(tmp_path, size), [*Tables(size).reset(seed=0)[0].values()]
        given = {key: np.array([x[key] for x in seen], np.float32) for key in seen[0]}
        given |= {"mode": np.eye(2, dtype=np.float32)[given["mode"].astype(int)]}
        given |= {"seat": np.arange(size), "masks": np.ones((size, 2), bool)}
        given |= {"memory": np.zeros((size, 8), np.float32)} if memory == "gru" else {}
        flat = team.codec.encode(seen, [None] * size).observations[:, None]
        expected = team.policy(torch.tensor(team.spec.team_inputs(flat)))[:, 0].detach()
        np.testing.assert_allclose(graph.run(["logits"], given)[0], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("options", "seat", "names"),
    [
        (dict(env="swarm", num_agents=5), None, ["observations"]),
        (dict(num_agents=3), None, ["observations", "seat"]),
        (
            dict(env="battle", num_agents=4, env_args={"features": "raw"}),
            2,
            ["observations", "seat"],
        ),
    ],
)
def test_one_agents_graph_of_a_built_in_game(options, seat, names):
    config = config_of("mappo", **options, share_parameters=True)
    spec = spec_of(config, config.num_agents)
    team = Team(config, spec, config.make_policy(spec))
    graph, seen = session(team, seat), make_env(config, spec.num_agents, 1, 0).view().observations
    assert [each.name for each in graph.get_inputs()] == names
    given = {"observations": seen[:, 0].copy(), "seat": np.arange(spec.num_agents)}
    (logits,) = graph.run(["logits"], {name: given[name] for name in names})
    expected = team.policy(torch.tensor(spec.team_inputs(seen)))[:, 0].detach()
    np.testing.assert_allclose(logits[seat:], expected[seat:], atol=1e-6)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("pretrained:pressureplate-4 --per_agent", "needs shared weights"),
        ("pretrained:grassland-10 --per_agent", "0 (wolf_0), 4 (sheep_0)"),
        ("pretrained:swarm --seat 1", "without --per_agent"),
    ],
)
def test_exports_that_cannot_be(words, message, tmp_path, capsys):
    assert main(["export", *words.split(), "--out", str(tmp_path / "a.onnx")]) == 2
    assert message in capsys.readouterr().err
