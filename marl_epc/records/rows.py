"""Metrics as flat rows, for tables and other tools."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from marl_epc.config import Config
from marl_epc.records.finding import find_runs


def scalars(row: Mapping[str, Any]) -> Iterator[tuple[str, float]]:
    """A row of metrics under its TensorBoard tags."""
    yield "speed/steps_per_second", row["steps_per_second"]
    yield from ((f"speed/{name}_share", x) for name, x in row.get("time_shares", {}).items())
    for group in ("train", "eval", "learner"):
        for name, value in row.get(group, {}).items():
            if value is None or isinstance(value, dict) or name in ("episodes", "std_return"):
                continue
            tag = f"{group}/{name.removeprefix('mean_')}"
            yield tag, sum(value) / len(value) if isinstance(value, list) else value
            if isinstance(value, list) and group != "eval":
                yield from ((f"{name}/agent_{seat:02}", each) for seat, each in enumerate(value))
        for side, figures in row.get(group, {}).get("sides", {}).items():
            for name, value in figures.items():
                if name != "std_return":
                    yield f"{group}/{side}/{name.removeprefix('mean_')}", value


def flat_row(config: Config, stage: int, game: int, row: Mapping[str, Any]) -> dict[str, Any]:
    place = {
        "seed": config.seed,
        "stage": stage,
        "game": game,
        "num_agents": config.team_sizes[stage],
    }
    return place | {key: row[key] for key in ("step", "seconds", "episodes")} | dict(scalars(row))


def load_metrics(path: str | Path, *, trust: bool = False) -> list[dict[str, Any]]:
    """Every logged row of a run, or of all in a folder or a zip file, for `pandas.DataFrame`.

    A row has its `run`, `condition`, `seed`, `stage`, `game` and `num_agents`; the game's `step`,
    `seconds` and `episodes`; and the measures, named as in TensorBoard.
    """
    rows = []
    for folder in find_runs([path], trust):
        config, home = folder.read_config(), folder.path.resolve()
        condition = home.parent.name if home.name.startswith("seed-") else home.name
        for stage in range(config.stages):
            for game in range(config.games_in(stage)):
                if folder.has_metrics(stage, game):
                    rows += [
                        {"run": str(folder.path), "condition": condition}
                        | flat_row(config, stage, game, row)
                        for row in folder.read_metrics(stage, game)
                    ]
    return rows
