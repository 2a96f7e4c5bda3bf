"""This project's figures. Each function measures on a machine that is otherwise idle."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

import marl_epc
from marl_epc.config import config_class
from marl_epc.envs.episodes import Episodes
from marl_epc.envs.registry import make_built_in
from marl_epc.nn.kan import KANLinear
from marl_epc.nn.kernels import plain_torch
from marl_epc.nn.stacked import Seats
from marl_epc.training.game import Game
from marl_epc.training.jobs import Job


def seconds_per_call(function: Callable[[], object], seconds: float = 2) -> float:
    """The median over at least three calls, after one to warm up."""
    function()
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        started = time.perf_counter()
        function()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def matrix_rate() -> float:
    """Floating-point operations per second in a large float32 product."""
    matrix = torch.randn(1024, 1024)
    return 2 * 1024**3 / seconds_per_call(lambda: matrix @ matrix)


def environment_rate(copies: int = 1024) -> float:
    """Steps per second of 4 agents at random, with observations, rewards and resets."""
    stream = Episodes(make_built_in("pressureplate", {}, 4, copies, 0), 100)
    actions = np.random.default_rng(0).integers(5, size=(100, 4, copies))
    return 100 * copies / seconds_per_call(lambda: [stream.step(each) and None for each in actions])


def kan_seconds() -> tuple[float, float]:
    """Forward and backward at 64 x 64, batch 4096: ours, and by the Cox-de Boor recursion."""
    layer = KANLinear(Seats((0,)), 64, 64)
    x = (torch.rand(1, 4096, 64) * 2 - 1).requires_grad_()
    knots = torch.linspace(-2.2, 2.2, 12)

    def by_recursion() -> torch.Tensor:
        offsets = x[0, :, :, None] - knots
        basis = ((offsets[..., :-1] >= 0) & (offsets[..., 1:] < 0)).float()
        for degree in (1, 2, 3):
            rising = offsets[..., : -degree - 1] * basis[..., :-1]
            basis = (rising - offsets[..., degree + 1 :] * basis[..., 1:]) / (0.4 * degree)
        weights = (layer.spline_weight[0] * layer.spline_scaler).transpose(0, 1).flatten(0, 1)
        return torch.nn.functional.silu(x) @ layer.base_weight + basis.flatten(1) @ weights

    torch.testing.assert_close(layer(x), by_recursion(), atol=1e-4, rtol=0)
    return (
        seconds_per_call(lambda: layer(x).square().sum().backward()),
        seconds_per_call(lambda: by_recursion().square().sum().backward()),
    )


def training_rate(algorithm: str, **options: Any) -> tuple[float, float]:
    """Steps per second of collecting and updating, and the rate of its matrix operations."""
    endless = {"stages": 1, "total_steps": 10**9, "eval_every": 10**9}
    game = Game(Job(config_class(algorithm).from_options(options, endless), 0, 0))
    while not game.log.metrics:
        game.iterate()
    before = game.episodes.steps
    with FlopCounterMode(display=False) as counter, plain_torch():
        game.iterate()
    steps, seconds = game.episodes.steps - before, seconds_per_call(game.iterate, 4)
    return steps / seconds, counter.get_total_flops() / seconds


def whole_command(*words: str) -> tuple[float, dict[str, Any]]:
    """The seconds that `python -m ...` takes from start to exit, and its summary."""
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        command = [sys.executable, "-m", *words, "--run_dir", folder]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - started, json.loads(Path(folder, "summary.json").read_text())


def time_to_solve(command: str, seeds: range) -> list[tuple[float, float]]:
    """Per seed, the seconds until an evaluation shows 95%, and the success on fresh episodes."""
    stop = ["--num_agents", "4", "--stop_at_success", "0.95"]
    runs = [whole_command(command, *stop, "--seed", str(seed)) for seed in seeds]
    return [(seconds, summary["evaluation"]["success_rate"]) for seconds, summary in runs]


def time_to_spread(seeds: range, *flags: str) -> list[tuple[float, float]]:
    """Per seed, the seconds of the example's whole command, and its team's return in mpe2."""
    results = []
    for seed in seeds:
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", "mappo_epc", "--config", "examples/tasks/spread.toml"]
            started = time.perf_counter()
            subprocess.run(
                [*command, *flags, "--seed", str(seed), "--run_dir", folder],
                check=True,
                stdout=subprocess.DEVNULL,
            )
            seconds, team = time.perf_counter() - started, marl_epc.load_team(folder)
        scores = marl_epc.evaluate(team, env="pettingzoo:mpe2.simple_spread_v4")
        results.append((seconds, scores["mean_return"]))
    return results


def two_worker_speedup() -> float:
    """Of a whole command that trains four games of four agents."""
    words = [
        "mappo_epc.mappo",
        "--num_agents",
        "4",
        "--parallel_games",
        "4",
        "--total_steps",
        "600000",
    ]
    one, two = (whole_command(*words, "--workers", count)[0] for count in "12")
    return one / two
