"""Training speed on one core, beside the released commit's."""

import contextlib
import io
import json
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

RELEASED = "d24c6b3"
ROOT = Path(__file__).parent.parent
_FOOD = {"env": "food_collection", "num_agents": 12, "embed_dim": 16, "num_envs": 64}
TASKS: dict[str, tuple[str, dict[str, Any]]] = {
    "Food Collection 12, MAPPO": ("mappo", _FOOD),
    "Food Collection 12, MADDPG": ("maddpg", _FOOD),
    "Food Collection 12, MADDPG, shared weights": ("maddpg", _FOOD | {"share_parameters": True}),
    "PressurePlate 4, MAPPO": ("mappo", {"num_agents": 4}),
    "PressurePlate 16, MAPPO": ("mappo", {"num_agents": 16}),
    "PressurePlate 8, MADDPG": ("maddpg", {"num_agents": 8}),
    "PressurePlate 4, KAN": ("mappo", {"num_agents": 4, "kan": True}),
}
LIKE_JAXMARL = {
    "env": "spread",
    "env_args": {"features": "flat"},
    "num_agents": 3,
    "critic": "local",
    "share_parameters": True,
    "hidden_dim": 64,
    "num_envs": 16,
    "rollout_steps": 128,
    "minibatches": 4,
    "max_policy_train_iters": 4,
    "value_train_iters": 4,
    "target_kl_div": 1e9,
}
"""The network, batch and passes of its feed-forward IPPO."""


@contextlib.contextmanager
def released_copy() -> Iterator[Path]:
    command = ["git", "archive", RELEASED, "marl_epc", "mappo_epc", "maddpg_epc", "qmix_epc"]
    archive = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
    with (
        tempfile.TemporaryDirectory() as folder,
        tarfile.open(fileobj=io.BytesIO(archive)) as files,
    ):
        files.extractall(folder, filter="data")
        yield Path(folder)


def rates(copies: list[Path], algorithm: str, options: dict[str, Any], rounds: int) -> list[float]:
    """Each copy's median steps per second. They take turns, so that a slow spell hits all alike."""
    command = [sys.executable, f"{ROOT}/benchmarks/rate.py", json.dumps([algorithm, options])]
    pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}

    def measured(process: Any) -> float:
        print(0.5, file=process.stdin, flush=True)
        return float(process.stdout.readline())

    with contextlib.ExitStack() as stack:
        processes = [
            stack.enter_context(
                subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(copy)}, **pipes)
            )
            for copy in copies
        ]
        table = [[*map(measured, processes)] for _ in range(rounds + 1)][1:]  # one to warm up
    return [statistics.median(column) for column in zip(*table, strict=True)]
