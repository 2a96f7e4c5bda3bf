import ast

import numpy as np
import pytest
from helpers import ONE_GAME, ROOT, config_of, summary_of, weights_of

import marl_epc
from marl_epc.envs import spec_of
from marl_epc.epc.crossing import choose_pairs, cross, source_seats
from marl_epc.epc.selection import by_fitness
from marl_epc.teams.genome import Genome
from marl_epc.training.game import Game
from marl_epc.training.jobs import Job
from marl_epc.utils.seeds import Purpose, derive_seed

CONFIG = config_of("mappo", stages=2)


def test_selection_keeps_the_fittest_and_never_the_diverged():
    assert by_fitness([-5, None, -1, -5, -9]) == [2, 0, 3, 4]
    assert by_fitness([None, -1]) == [1]


def test_pairs():
    every = [(4, 4), (4, 0), (4, 2), (0, 0), (0, 2), (2, 2)]
    assert choose_pairs([4, 0, 2], None, 0) == every
    samples = {tuple(choose_pairs([4, 0, 2], 4, seed)) for seed in range(9)}
    assert len(samples) > 1 and all(len(set(s)) == 4 and set(s) < set(every) for s in samples)


@pytest.mark.parametrize(
    ("env", "old", "new", "seating", "expected"),
    [
        ("pressureplate", 2, 4, "likeness", [0, 1, 0, 1]),
        ("pressureplate", 4, 8, "likeness", [0, 1, 2, 1, 2, 1, 2, 3]),
        ("pressureplate", 4, 8, "end_to_end", [0, 1, 2, 3, 0, 1, 2, 3]),
        ("pressureplate", 6, 3, "likeness", [0, 1, 5]),
        ("food_collection", 3, 6, "likeness", [0, 1, 2, 0, 1, 2]),
    ],
)
def test_seating(env, old, new, seating, expected):
    config = config_of("mappo", env=env)
    assert source_seats(spec_of(config, old).roles, spec_of(config, new), seating) == expected


def test_a_child_takes_half_its_seats_from_each_parent():
    roles = spec_of(CONFIG, 4).roles
    parents = [Genome(CONFIG, (0, 1, 2, 3), roles, {"w": np.arange(4) + base}) for base in (10, 20)]
    child, donors = cross([parents], CONFIG, spec_of(CONFIG, 8))
    assert (child.weights["w"].tolist(), donors) == ([10, 11, 12, 11, 22, 21, 22, 23], [[0, 1]])


def test_children_are_independent_of_parents_and_of_their_twins(tiny_run):
    path = tiny_run / "stage-0" / "game-0" / "best.npz"
    parent = Genome.read(path)
    child, _ = cross([[parent, parent]], parent.config, spec_of(parent.config, 4))
    game = Game(Job(parent.config, 1, 0, (0, 0), child))
    for name, values in weights_of(game).items():
        assert values == pytest.approx(parent.weights[name][[0, 1, 0, 1]])
    while not game.ending:
        game.iterate()
    for name, stored in weights_of(path).items():
        assert np.array_equal(parent.weights[name], stored)
        assert np.array_equal(child.weights[name], stored[[0, 1, 0, 1]])
    trained = weights_of(game)["policy.head.last.weight"]
    assert not np.array_equal(trained[0], trained[2])


def test_the_summary_accounts_for_every_game(tiny_run):
    summary = summary_of(tiny_run)
    first, second = (stage["games"] for stage in summary["stages"])
    assert [stage["num_agents"] for stage in summary["stages"]] == [2, 4]
    assert sorted(sorted(game["parents"]) for game in second) == [[0, 0], [0, 1], [1, 1]]
    assert [g["selected"] for g in sorted(second, key=lambda g: -g["fitness"])] == [
        True,
        True,
        False,
    ]
    assert summary["env_steps"] - summary["final_steps"] == sum(
        g["env_steps"] + g["evaluation_steps"] for g in first + second
    )
    assert summary["evaluation"]["mean_return"] not in [game["fitness"] for game in second]
    assert not list(tiny_run.rglob("state.npz"))


@pytest.mark.parametrize(
    ("options", "games"),
    [
        ({"parallel_games": 1}, [1, 1]),
        ({"pairs": 4, "seating": "end_to_end"}, [3, 4]),
        ({"parallel_games": 2, "share_parameters": True, "kan": True}, [2, 3]),
        ({"parallel_games": 1, "env": "food_collection", "num_agents": 3}, [1, 1]),
    ],
)
def test_kinds_of_curriculum(options, games, tmp_path):
    summary = marl_epc.train(CONFIG, run_dir=tmp_path, total_steps=[32, 64], **options)
    steps = [[game["env_steps"] for game in stage["games"]] for stage in summary["stages"]]
    assert steps == [[32] * games[0], [64] * games[1]]


def test_warm_start_at_another_size(tiny_run, tmp_path):
    algorithm = summary_of(tiny_run)["algorithm"].removesuffix("_epc")
    options = ONE_GAME[algorithm] | dict(num_agents=6, total_steps=8, warm_start=tiny_run)
    marl_epc.train(algorithm, run_dir=tmp_path, **options)
    name = "policy.head.hidden.0.weight"
    old, new = (weights_of(run / "team.npz")[name] for run in (tiny_run, tmp_path))
    assert new == pytest.approx(old[[0, 1, 2, 1, 2, 3]], abs=0.05)


def test_seeds_differ_in_every_coordinate():
    keys = [
        (run, stage, game, p)
        for run in (0, 1)
        for stage in (0, 1)
        for game in (0, 1)
        for p in Purpose
    ]
    assert len({derive_seed(*key) for key in keys}) == len(keys)


@pytest.mark.parametrize("package", ["marl_epc", "mappo_epc", "maddpg_epc"])
def test_imports_point_one_way(package):
    imported = set()
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = (
                    [node.module]
                    if isinstance(node, ast.ImportFrom)
                    else [n.name for n in node.names]
                )
                imported |= {name.split(".")[0] for name in names}
    assert {name for name in imported if name.endswith("_epc")} == {package, "marl_epc"}
