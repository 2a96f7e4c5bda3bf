"""Flatten logged metrics into rows of named numbers, for TensorBoard, pandas and callbacks."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from marl_epc.config import Config
from marl_epc.records.finding import find_runs
from marl_epc.utils.storage import JsonObject, JsonValue


def scalars(row: Mapping[str, JsonValue]) -> Iterator[tuple[str, float]]:
    """Yield each number in a row of logged metrics with its TensorBoard tag, such as
    "train/return". A metric with a value for each agent yields its mean, and outside evaluations
    each agent's value too."""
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
        for side, metrics in row.get(group, {}).get("sides", {}).items():
            for name, value in metrics.items():
                if name != "std_return":
                    yield f"{group}/{side}/{name.removeprefix('mean_')}", value


def flat_row(config: Config, stage: int, game: int, row: Mapping[str, JsonValue]) -> JsonObject:
    """Flatten a row of logged metrics into a dict of numbers, named as in TensorBoard. The dict
    also says where the row is from: the run's seed, the stage, and `game`, the team's index in that
    stage."""
    place = dict(seed=config.seed, stage=stage, game=game, num_agents=config.team_sizes[stage])
    return place | {key: row[key] for key in ("step", "seconds", "episodes")} | dict(scalars(row))


def load_metrics(path: str | Path, *, trust: bool = False) -> list[JsonObject]:
    """Load all logged metrics of a run, or of all runs in a folder or a zip file, as a list of
    dicts that `pandas.DataFrame` accepts.

    Each dict says where it is from, under `run`, `condition`, `seed`, `stage`, `game` (the team's
    index in its stage) and `num_agents`. It has that team's `step`, `seconds` and `episodes` so
    far, and the metrics under their TensorBoard tags. `trust` allows the runs to name code that you
    have not trained with.
    """
    rows = []
    for folder in find_runs([path], trust):
        config, home = folder.read_config(), folder.path.resolve()
        condition = home.parent.name if home.name.startswith("seed-") else home.name
        about = {"run": str(folder.path), "condition": condition}
        for stage in range(config.stages):
            for game in range(config.games_in(stage)):
                logged = folder.read_metrics(stage, game) if folder.has_metrics(stage, game) else []
                rows += [about | flat_row(config, stage, game, row) for row in logged]
    return rows
