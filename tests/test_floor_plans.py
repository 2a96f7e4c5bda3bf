"""The fleet's floor plans, as people write and save them."""

import textwrap

import numpy as np
import pytest
from helpers import config_of

import marl_epc
from marl_epc.cli.commands import main
from marl_epc.envs import footprint
from marl_epc.envs.fleet import lanes, loops
from marl_epc.envs.fleet.env import Fleet
from marl_epc.envs.fleet.floors import parse_floor
from marl_epc.envs.fleet.spec import Arguments
from marl_epc.migrations import migrated_options

ROOM = "....\n....\n..#.\n"
MOVING_AI = "type octile\nheight 3\nwidth 4\nmap\n.G..\nS...\n..@.\n"
YAML = '"a": |-\n  ....\n  ....\n  ..#.\n'
EVALUATE = ["evaluate", "pretrained:fleet", "--num_agents", "2", "--max_steps", "3", "--env_args"]


@pytest.mark.parametrize("text", [ROOM, MOVING_AI])
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode(),
        lambda text: text.replace("\n", " \r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.rstrip().encode(),
        lambda text: f"\n{text}\n\n".encode(),
        lambda text: textwrap.indent(text, "\t").encode(),
    ],
)
def test_a_floor_plan_as_people_save_it(text, saved, tmp_path):
    (tmp_path / "floor.map").write_bytes(saved(text))
    floor = Arguments(map=str(tmp_path / "floor.map")).floor_for(11)
    assert [*map("".join, floor.cells)] == ROOM.split()


@pytest.mark.parametrize(
    ("text", "robots", "message"),
    [
        ("....\n..x.\n", 2, "line 2: 'x' is no cell"),
        ("\n....\n...\n", 2, "line 3: this row has 3"),
        (f"{ROOM}\n{ROOM}", 2, "line 4: a blank line"),
        (MOVING_AI * 2, 2, "line 8: the map has 10 rows"),
        ("  ....\n....\n", 2, "line 2: this row has another indent"),
        ("@@@@\n@..@\n@@@@\n", 2, "@ may be a wall or a start"),
        ("..E#E\n", 1, "the E in column 5 is a goal that none can reach"),
        ("..E#@..\n", 1, "cannot reach a station and another goal"),
        (MOVING_AI.replace("height 3", "height 4"), 2, "line 7: the map has 3 rows"),
        (MOVING_AI.replace("width 4", "width four"), 2, "line 3: the header"),
        ("@$$#$\n", 1, "line 1: the . in column 5 is a goal that none can reach"),
        (ROOM, 12, "11 cells"),
    ],
)
def test_a_bad_floor_is_refused(text, robots, message):
    with pytest.raises(marl_epc.UsageError, match=message):
        marl_epc.parallel_env("fleet", robots, map=text)


@pytest.mark.parametrize(
    ("text", "goals"),
    [
        (MOVING_AI.replace(".G..", ".GE."), [[1, 0]]),  # the League of Robot Runners'
        ("..$E\n", [[0, 2]]),
        (".!.E\n", [[0, 0], [0, 2]]),
        ("@!E\n", [[0, 0], [0, 1]]),
    ],
)
def test_the_goals_that_alternate_with_stations(text, goals):
    floor = parse_floor(text, "it")
    assert np.argwhere(floor.goals).tolist() == goals and floor.stations.sum() == 1


def test_a_header_says_that_the_ats_are_starts_and_a_run_keeps_it():
    floor = parse_floor("Type POGEMA\n@@..\n", "it")
    assert floor.starts.all() and floor.drawing() == "type pogema\n@@..\n"


@pytest.mark.parametrize(
    ("stored", "rows"),
    [(" @@..\n\n....", ["@@..", "...."]), (MOVING_AI.replace("\n", "\n\n"), ROOM.split())],
)
def test_a_stored_runs_floor_is_read_as_it_was(stored, rows):
    options = migrated_options({"env": "fleet", "env_args": {"map": stored}}, "", 4, set())
    assert [*map("".join, Arguments(**options["env_args"]).floor_for(1).cells)] == rows


def test_a_yaml_file_plays_if_its_map_is_clear(in_tmp, capsys):
    (in_tmp / "one.yaml").write_text(YAML)
    (in_tmp / "two.yml").write_text(YAML + "7: |-\n  @@..\n")
    (in_tmp / "bad.yaml").write_text("a: [1")
    assert Arguments(map="one.yaml").floor_for(1).drawing() == ROOM
    assert Arguments(map="two.yml:7").floor_for(1).starts.all()
    assert main([*EVALUATE, "map=two.yml:a"]) == 0
    for name, message in {
        "two.yml": "two.yml:7",
        "two.yml:b": "no map",
        "bad.yaml": "YAML",
    }.items():
        assert main([*EVALUATE, f"map={name}"]) == 2 and message in capsys.readouterr().err


def test_a_file_with_the_name_of_a_kind_of_floor_is_not_ignored(in_tmp, capsys):
    (in_tmp / "warehouse").write_text(ROOM)
    assert main([*EVALUATE, "map=warehouse"]) == 2 and "./warehouse" in capsys.readouterr().err
    assert main([*EVALUATE, "map=./warehouse"]) == 0
    with pytest.raises(marl_epc.UsageError, match="generated floors, or the file"):
        marl_epc.parallel_env("fleet", 2, map="warehouse")
    with pytest.raises(marl_epc.UsageError, match="generated floors, or the file"):
        marl_epc.train(config_of("mappo", env="fleet", env_args={"map": "warehouse"}))


def test_a_large_floors_lanes_take_few_searches_and_show_progress(monkeypatch, capsys):
    goals, estimate = [], loops.estimate_traffic
    monkeypatch.setattr(loops, "estimate_traffic", lambda *x: (goals.extend(x[0]), estimate(*x)))
    Fleet(10, 1, 0, Arguments(map=("." * 260 + "\n") * 260)).view()
    assert len(goals) == 24 and capsys.readouterr().err.endswith("Laying lanes: 100%\n")


def test_lanes_are_laid_once_for_a_run(tmp_path):
    lanes.tolls_of.cache_clear()
    config = config_of("mappo", env="fleet", env_args={"map": ROOM}, total_steps=32)
    marl_epc.train(config, run_dir=tmp_path, quiet=True)
    assert lanes.tolls_of.cache_info().misses == 1 < lanes.tolls_of.cache_info().hits


def test_too_many_robots_are_refused_in_python_too(monkeypatch):
    monkeypatch.setattr(footprint, "available_memory", lambda: 2**26)
    with pytest.raises(marl_epc.UsageError, match="Lower --num_agents"):
        marl_epc.parallel_env("fleet", 5000, map=("." * 100 + "\n") * 100)


def test_a_run_keeps_its_floor_and_can_move_to_a_larger_one(in_tmp):
    (in_tmp / "floor.map").write_text(MOVING_AI)
    config = config_of("mappo", env="fleet", env_args={"map": "floor.map"}, total_steps=32)
    marl_epc.train(config, run_dir="run", quiet=True)
    (in_tmp / "floor.map").unlink()
    assert marl_epc.load_team("run").config.env_args == {"map": ROOM}
    larger = ["evaluate", "run", "--num_agents", "20", "--episodes", "1", "--env_args", "map=mixed"]
    assert main(larger) == main([*larger, "--env", "fleet"]) == 0
