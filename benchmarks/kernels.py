"""What each compiled kernel saves in real training: python -m benchmarks.kernels"""

import contextlib
import statistics
import time
from types import SimpleNamespace
from typing import Any
from unittest import mock

from marl_epc.config import config_class
from marl_epc.nn import kernels
from marl_epc.training.game import Game
from marl_epc.training.jobs import Job
from marl_epc.utils.compute import torch_settings

ROUNDS, SECONDS = 7, 0.4
_FOOD = {"env": "food_collection", "num_agents": 12, "embed_dim": 16, "num_envs": 64}
_ROBOTS = {"env": "python:benchmarks.robots:Robots", "team_size_arg": "robots", "num_agents": 12}
_RUNS: dict[str, tuple[str, dict[str, Any]]] = {
    "PressurePlate 4, MAPPO": ("mappo", {"num_agents": 4}),
    "PressurePlate 16, MAPPO": ("mappo", {"num_agents": 16}),
    "PressurePlate 4, KAN": ("mappo", {"num_agents": 4, "kan": True}),
    "PressurePlate 8, MADDPG": ("maddpg", {"num_agents": 8}),
    "Food Collection 12, MAPPO": ("mappo", _FOOD),
    "Food Collection 12, MADDPG": ("maddpg", _FOOD),
    "Swarm 64, MAPPO": ("mappo", {"env": "swarm", "num_agents": 64}),
    "Robots 12, MAPPO": ("mappo", _ROBOTS),
}
KERNELS = {
    "Layers": ("marl_epc.nn.stacked", list(_RUNS)),
    "Sets": ("marl_epc.nn.entities", ["Food Collection 12, MAPPO", "Food Collection 12, MADDPG"]),
    "Attention": (
        "marl_epc.nn.attention",
        ["PressurePlate 8, MADDPG", "Food Collection 12, MADDPG"],
    ),
    "Splines": ("marl_epc.nn.kan", ["PressurePlate 4, KAN"]),
    "Nearness": ("marl_epc.nn.nearness", ["Robots 12, MAPPO"]),
}
"""The module that calls each, and the runs in which it is timed."""


def seconds_per_step(game: Game, caller: str | None) -> float:
    """With the kernel that this module calls switched off."""
    refusing = SimpleNamespace(**vars(kernels) | {"can_run_on": lambda *_: False})
    with mock.patch(f"{caller}.kernels", refusing) if caller else contextlib.nullcontext():
        steps, started = game.episodes.steps, time.process_time()
        while time.process_time() - started < SECONDS:
            game.iterate()
        return (time.process_time() - started) / (game.episodes.steps - steps)


def saving(caller: str, algorithm: str, options: dict[str, Any]) -> float:
    """On and off take turns, so that a slow spell hits both alike. The first round warms up."""
    endless = {"stages": 1, "total_steps": 10**9, "eval_every": 10**9}
    game = Game(Job(config_class(algorithm).from_options(options, endless), 0, 0))
    while not game.log.metrics:
        game.iterate()
    ratios = [
        seconds_per_step(game, None) / seconds_per_step(game, caller) for _ in range(ROUNDS + 1)
    ]
    return 1 - statistics.median(ratios[1:])


def main() -> None:
    print("| Kernel | Run | Time saved |\n|---|---|---|")
    with torch_settings(1):
        for kernel, (caller, runs) in KERNELS.items():
            for run in runs:
                print(f"| {kernel} | {run} | {saving(caller, *_RUNS[run]):.0%} |", flush=True)


if __name__ == "__main__":
    main()
