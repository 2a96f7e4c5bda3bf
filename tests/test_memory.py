import sys
import tracemalloc
import weakref

import numpy as np
import pytest
from helpers import config_of
from PIL import Image, ImageSequence

import marl_epc
from marl_epc.cli.commands import main
from marl_epc.envs.registry import make_built_in
from marl_epc.epc.preflight import checked
from marl_epc.teams import video
from marl_epc.utils import machine

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


@linux
@pytest.mark.parametrize(
    ("membership", "file"),
    [("0::/pod/job", "pod/memory.max"), ("4:memory:/job", "memory/memory.limit_in_bytes")],
)
def test_a_containers_limit_counts(membership, file, tmp_path, monkeypatch):
    (tmp_path / "cgroup").write_text(membership)
    (tmp_path / file).parent.mkdir()
    (tmp_path / file).write_text(f"{2**28}\n")
    monkeypatch.setattr(machine, "_MEMBERSHIPS", tmp_path / "cgroup")
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    with pytest.raises(marl_epc.UsageError, match=r"container has 0\.2 GB"):
        checked(config_of("mappo"))


@linux
def test_ulimit_counts(monkeypatch):
    monkeypatch.setattr("resource.getrlimit", lambda _: (2 * 2**30, -1))
    checked(config_of("maddpg"))
    with pytest.raises(marl_epc.UsageError, match=r"ulimit allows a process 2\.0 GB"):
        checked(config_of("maddpg", total_steps=4e6, buffer_size=4e6))


def test_a_tall_wide_level_takes_little_memory():
    grid = np.full((256, 64), ".")
    grid[0, 0], grid[-1, :8] = "G", "A"
    for wall in range(252, 224, -4):
        grid[wall], grid[wall, 2], grid[wall + 1, -1] = "#", "D", "P"
    arguments = {"level": "\n".join(map("".join, grid))}
    make_built_in("pressureplate", arguments, 8, 1, 0)  # the level's own check is slow to trace
    tracemalloc.start()
    env = make_built_in("pressureplate", arguments, 8, 1, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150 * 2**20 and max(env.picture().shape) <= 1400


def test_a_recording_holds_only_a_few_frames_and_loses_none(tiny_run, tmp_path, monkeypatch):
    expected = [scene.picture() for scene in video.episode(marl_epc.load_team(tiny_run), 0)]
    drawn, held, draw = [], [], video.Scene.picture

    def counted(scene):
        picture = draw(scene)
        drawn.append(weakref.ref(picture))
        held.append(sum(each() is not None for each in drawn))
        return picture

    monkeypatch.setattr(video.Scene, "picture", counted)
    assert main(["replay", str(tiny_run), "--out", str(tmp_path / "play.gif")]) == 0
    assert max(held) <= 6 < len(expected)
    with Image.open(tmp_path / "play.gif") as gif:
        for frame, original in zip(ImageSequence.Iterator(gif), expected, strict=True):
            error = np.abs(np.asarray(frame.convert("RGB"), int) - np.asarray(original))
            assert error.max() < 90 and error.mean() < 3
