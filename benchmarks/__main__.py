"""Measure speed beside the released commit, on an idle machine, for docs/speed.md."""

import argparse
import json
import statistics
from pathlib import Path

from benchmarks import measures, peer, training
from marl_epc.utils.compute import torch_settings


def row(figure: str, ours: str, beside: str = "") -> None:
    print(f"| {figure} | {ours} | {beside} |", flush=True)


def solving(command: str, name: str, seeds: int) -> float:
    times, successes = zip(*measures.time_to_solve(command, range(seeds)), strict=True)
    each = ", ".join(f"{t:.1f} s ({s:.0%})" for t, s in zip(times, successes, strict=True))
    median = statistics.median(times)
    row(f"Whole command to 95% success, {name} 4p", f"median {median:.1f} s", f"by seed: {each}")
    return median


def beside_the_release(rounds: int, seeds: int) -> None:
    with training.released_copy() as released:
        for name, task in training.TASKS.items():
            ours, theirs = training.rates([training.ROOT, released], *task, rounds)
            row(
                f"{name}, steps/s",
                f"{ours:,.0f}",
                f"{ours / theirs:.2f} times {training.RELEASED}'s {theirs:,.0f}",
            )
    (rate,) = training.rates([training.ROOT], "mappo", training.LIKE_JAXMARL, rounds)
    row("Spread 3, IPPO like JaxMARL's, steps/s", f"{rate:,.0f}")
    spreading("Spread 3, whole command", seeds)


def spreading(figure: str, seeds: int, *flags: str) -> None:
    times, returns = zip(*measures.time_to_spread(range(1000, 1000 + seeds), *flags), strict=True)
    each = ", ".join(f"{value:.1f}" for value in returns)
    row(figure, f"median {statistics.median(times):.1f} s", f"returns in mpe2: {each}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--short", action="store_true", help="the first rows, in about two minutes")
    parser.add_argument("--peer_venv", type=Path, default=Path(".venv-peer"), help="made if absent")
    parser.add_argument("--peer_seconds", type=float, help="default: 100 times our time to solve")
    parser.add_argument("--seeds", type=int, default=5, help="for the times to solve")
    parser.add_argument("--peer_record", type=Path, help="write the peer's result here, as JSON")
    arguments = parser.parse_args()
    print("| Figure | Ours | Beside |\n|---|---|---|")
    beside_the_release(7 if arguments.short else 21, arguments.seeds)
    if arguments.short:
        return
    unaided = "--env_args", "features=raw", "--total_steps", "150000"
    spreading("The same with no distances added", arguments.seeds, *unaided)
    python = peer.interpreter(arguments.peer_venv)
    with torch_settings(1):
        peak = measures.matrix_rate()
        row("Matrix rate, float32, one core", f"{peak / 1e9:.0f} GFLOPS")
        ours, theirs = measures.environment_rate(), peer.environment_rate(python)
        row(
            "Environment steps/s, 4p, 1,024 copies, one core",
            f"{ours:,.0f}",
            f"{ours / theirs:.0f} times the reference's {theirs:,.0f}",
        )
        ours, theirs = measures.kan_seconds()
        row(
            "KAN layer 64 x 64, batch 4,096, forward and backward, one core",
            f"{ours * 1e3:.0f} ms",
            f"{theirs / ours:.1f} times as fast as Cox-de Boor's {theirs * 1e3:.0f} ms",
        )
        rates = {}
        for name, size in (("MAPPO", 4), ("MAPPO", 16), ("MADDPG", 4)):
            rates[name, size], flops = measures.training_rate(name, num_agents=size)
            row(
                f"{name} training steps/s, {size}p, one core",
                f"{rates[name, size]:,.0f}",
                f"{flops / peak:.0%} of the matrix rate",
            )
        row(
            "Cost per MAPPO step, 16p over 4p",
            f"{rates['MAPPO', 4] / rates['MAPPO', 16]:.1f} times",
        )
    with torch_settings(2):
        rate, _ = measures.training_rate("maddpg", preset="original", update_every=128)
        row("One MADDPG update, `--preset original`, two cores", f"{128 / rate:.2f} s")
    row(
        "Two workers against one, whole command, four games",
        f"{measures.two_worker_speedup():.2f} times",
    )
    solving("maddpg_epc", "MADDPG", arguments.seeds)
    solved = solving("mappo_epc.mappo", "MAPPO", arguments.seeds)

    seconds = arguments.peer_seconds or 100 * solved
    rival = peer.train(python, seconds)
    if arguments.peer_record:
        record = {"seconds": seconds} | rival._asdict()
        arguments.peer_record.write_text(json.dumps(record, indent=1) + "\n")
    ratio = rates["MAPPO", 4] / rival.steps_per_second
    row(
        "MAPPO 4p on one core, over the peer's on two",
        f"{ratio:.0f} times",
        f"the peer: {rival.steps_per_second:,.0f} steps/s",
    )
    reached = f"return {rival.mean_return:,.0f}, length {rival.mean_length:.0f} of 500"
    row(f"The peer after {seconds:.0f} s", "", f"{rival.steps:,} steps, {reached}")


if __name__ == "__main__":
    main()
