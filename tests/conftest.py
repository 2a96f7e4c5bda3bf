import gc
import os
import signal
import tempfile

import pytest
import torch
from helpers import TINY

import marl_epc

# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Or each process that a test starts would compile the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# What the tests train with must not be trusted afterwards, nor the reverse.
_DATA = tempfile.TemporaryDirectory()
os.environ |= dict.fromkeys(("XDG_DATA_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"), _DATA.name)
# As in a run. Threads that wait for each other crawl while the other tests hold the cores.
torch.set_num_threads(1)


def pytest_collection_finish():
    """Keep the garbage collector from searching the imported libraries again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def no_films(request, monkeypatch):
    """Filming each stage's winner takes longer than most tests' training. `tiny_run` has its films,
    and so has a test that is marked `films`."""
    if not request.node.get_closest_marker("films"):
        monkeypatch.setattr("marl_epc.teams.video.preview", lambda team, seed: [])


@pytest.fixture(scope="session", params=["mappo", "maddpg"])
def tiny_run(request, tmp_path_factory):
    """A finished two-stage run of each learner. Tests must not change it."""
    path = tmp_path_factory.mktemp(request.param) / "run"
    marl_epc.train(request.param, run_dir=path, quiet=True, **TINY[request.param])
    return path


@pytest.fixture
def in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path
