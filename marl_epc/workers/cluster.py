"""Train teams on a Ray cluster, with one Ray actor (a remote process) per worker."""

import contextlib
import logging
import os
import secrets
import site
import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

from marl_epc.config import Config
from marl_epc.errors import UsageError
from marl_epc.training.jobs import Report, Request
from marl_epc.workers.capacity import local_workers

START_SECONDS = 120
"""How many seconds a Ray actor may take to find resources and start, before we count it as lost."""

_HOME = "USERPROFILE" if os.name == "nt" else "HOME"
_TOKEN = secrets.token_hex(32)  # one per process, since Ray keeps the first that it reads


@contextlib.contextmanager
def _blank_cluster_config(home: str) -> Iterator[None]:
    """Give processes started within the `with` block the home folder `home`, and put an empty Ray
    cluster config in it.

    A Ray head node that finds no such config asks the cloud providers' metadata addresses where it
    is running, even with usage statistics off (`get_cluster_config_to_report` in Ray's
    `usage_lib`).
    """
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    changes = {_HOME: home, "PYTHONUSERBASE": site.getuserbase()}
    if not {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"} & set(os.environ):
        # Ray looks for its token in the home folder, and the workers get the real one back.
        own = Path.home() / ".ray" / "auth_token"
        changes |= {"RAY_AUTH_TOKEN_PATH": str(own)} if own.exists() else {"RAY_AUTH_TOKEN": _TOKEN}
    before = {name: os.environ[name] for name in changes if name in os.environ}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name in changes:
            del os.environ[name]
        os.environ.update(before)


def _connect(address: str, cpus: int, home: str) -> ModuleType:
    """Connect to the Ray cluster at `address`, and return the `ray` module.

    The address "local" starts a private cluster with `cpus` CPUs that listens only on the loopback
    interface, and uses `home` as its temporary home folder.
    """
    local = address == "local"
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if local:
        # Read when Ray is imported. With clusters off, every server binds the loopback address.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        os.environ.setdefault("RAY_worker_niceness", "0")
    try:
        import ray
    except ImportError:
        raise UsageError(
            '--ray_address needs Ray. In the project\'s folder, run: pip install ".[ray]"'
        ) from None
    if ray.is_initialized():
        raise UsageError(
            "--ray_address: this process is connected to Ray. Call ray.shutdown() first."
        )
    settings: dict[str, Any] = {"logging_level": logging.ERROR}
    if os.getcwd() not in map(os.path.abspath, sys.path):
        # Ray has its workers import from the working folder, unless the job is marked like this.
        settings["job_config"] = ray.job_config.JobConfig(_client_job=True)
    if local:
        ray._private.ray_constants.ENABLE_RAY_CLUSTER = False  # in case it was imported before
        path = os.pathsep.join(os.path.abspath(entry) for entry in sys.path)
        settings |= {
            "num_cpus": cpus,
            "include_dashboard": False,
            "_node_ip_address": "127.0.0.1",
            "resources": {"TPU": 0},  # a TPU would be looked up at a metadata address too
            "runtime_env": {"env_vars": {"PYTHONPATH": path, _HOME: os.path.expanduser("~")}},
        }
    try:
        if address not in ("local", "auto"):  # Ray itself would retry for minutes
            parts = urlsplit(address if "://" in address else f"//{address}")
            if not (parts.hostname and parts.port):
                raise ValueError("it is not HOST:PORT")
            socket.create_connection((parts.hostname, parts.port), timeout=5).close()
        with _blank_cluster_config(home) if local else contextlib.nullcontext():
            ray.init(address, **settings)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"--ray_address {address} cannot be used: {error}. Start the cluster, or use 'local'."
        ) from None
    return ray


class Cluster:
    """An executor that sends training requests to Ray actors, one for each worker slot.

    It uses only resources that are free when it is created, and at most `most_games` workers. Ray
    ends the actors when this process ends.
    """

    def __init__(self, config: Config, most_games: int):
        cpus = local_workers(config, most_games) * config.threads
        self.home = tempfile.TemporaryDirectory()
        self.ray = ray = _connect(str(config.ray_address), cpus, self.home.name)
        from marl_epc.training.worker import Worker

        # Ray lets an actor wait for room for ever, so only what others leave free counts.
        free, gpus = ray.available_resources(), int(config.device == "cuda")
        room = int(free.get("CPU", 0)) // config.threads
        room = min(room, int(free.get("GPU", 0))) if gpus else room
        if not room:
            self.close()
            raise UsageError(
                "--ray_address: the cluster has no room for a game. Wait for its other jobs to "
                "end, or add a node."
            )
        self.slots = min(config.workers or room, room, most_games)
        self.actor = ray.remote(num_cpus=config.threads, num_gpus=gpus)(Worker)
        self.workers: dict[int, Any] = {}  # the actor in each slot
        self.starting: dict[int, tuple[Any, float]] = {}  # a new actor's ready signal and deadline
        self.pending: dict[Any, int] = {}  # the slot of each answer that is still to come

    def submit(self, slot: int, request: Request) -> None:
        if slot not in self.workers:
            self.workers[slot] = worker = self.actor.remote()
            self.starting[slot] = worker.__ray_ready__.remote(), time.monotonic() + START_SECONDS
        self.pending[self.workers[slot].advance.remote(request)] = slot

    def wait(self) -> tuple[int, Report | None]:
        while not (answers := self.ray.wait(list(self.pending), timeout=1)[0]):
            if (slot := self._overdue()) is not None:
                self.pending = {
                    answer: each for answer, each in self.pending.items() if each != slot
                }
                self.ray.kill(self.workers.pop(slot))
                return slot, None
        slot = self.pending.pop(answers[0])
        self.starting.pop(slot, None)
        try:
            return slot, self.ray.get(answers[0])
        except self.ray.exceptions.RayError:
            self.ray.kill(self.workers.pop(slot))
            return slot, None

    def _overdue(self) -> int | None:
        """Find a worker slot whose Ray actor has not started in time, or None if there is none.
        That happens when other jobs have taken the cluster's free resources meanwhile."""
        for slot, (ready, deadline) in list(self.starting.items()):
            if time.monotonic() > deadline:
                del self.starting[slot]
                if not self.ray.wait([ready], timeout=0)[0]:
                    return slot
        return None

    def close(self) -> None:
        self.ray.shutdown()
        self.home.cleanup()
