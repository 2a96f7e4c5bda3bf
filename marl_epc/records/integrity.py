"""Refuse a run folder whose files do not belong together."""

import math
from collections.abc import Sequence
from pathlib import Path

from marl_epc.config import Config
from marl_epc.errors import UsageError
from marl_epc.formats import (
    BEST,
    CONFIG,
    LATEST,
    RESULT,
    STAGE,
    STATE,
    SUMMARY,
    TEAM,
    GameState,
    config_from,
    first_difference,
    upgrade,
)
from marl_epc.records.run_folder import RunFolder
from marl_epc.teams.genome import Genome
from marl_epc.utils.storage import unpack


def _stray(path: Path, reason: str) -> UsageError:
    return UsageError(f"{path} does not belong here: {reason}. Put the run's own file back.")


def _check_owner(path: Path, stored: Config, place: Sequence[int] | None, config: Config) -> None:
    if difference := first_difference(stored, config):
        name, theirs, ours = difference
        raise UsageError(
            f"{path} was written with {name} = {theirs!r}, but the run's {CONFIG} says {ours!r}. "
            f"Put back whichever was changed; other settings need a new run, with --warm_start."
        )
    if place and path.name != TEAM and not path.match("stage-{}/game-{}/*".format(*place)):
        raise _stray(path, "it is from stage {}, game {}".format(*place))


def read_team(path: Path, config: Config) -> Genome:
    """A team in a run's folder, if that run wrote it there."""
    genome = Genome.read(path)
    _check_owner(path, genome.config, genome.place, config)
    sizes = enumerate(config.team_sizes)
    size = next(
        (n for stage, n in sizes if path.match(f"stage-{stage}/game-*/*")), config.team_sizes[-1]
    )
    if genome.num_agents != size:
        raise _stray(path, f"it holds {genome.num_agents} agents, not {size}")
    return genome


def check_checkpoints(folder: RunFolder) -> None:
    """All that a resumed run would go on from."""
    config = folder.read_config()
    for stage in range(config.stages):
        for game in range(config.games_in(stage)):
            _check_game(folder, config, stage, game)
        record, first = folder.read_stage(stage), folder.read_result(stage, 0)
        if record and not (first and _same(first["seconds"], record["games"][0]["seconds"])):
            raise _stray(folder.stage(stage) / STAGE, "it does not fit the games' results")


def _check_game(folder: RunFolder, config: Config, stage: int, game: int) -> None:
    """Results, and checkpoints of format 1, do not name their game. But the times at which it
    logged its rows are as good as a fingerprint."""
    path, result = folder.game(stage, game), folder.read_result(stage, game)
    for name in (LATEST, BEST):
        if (path / name).exists():
            read_team(path / name, config)
    rows = folder.read_metrics(stage, game) if folder.metrics_file(stage, game).exists() else []
    if (path / STATE).exists():
        state = upgrade(GameState, unpack("game state", path / STATE), path / STATE)
        if state["settings"]:
            stored = config_from(state["settings"], state["format_version"], path / STATE)
            _check_owner(path / STATE, stored, state["place"], config)
        elif rows and state["rows"] and not _same(rows[0]["seconds"], state["rows"][0]["seconds"]):
            raise _stray(path / STATE, "the game's metrics are those of another")
    if (
        result
        and result["fitness"] is not None
        and rows
        and not _same(rows[-1]["seconds"], result["seconds"])
    ):
        raise _stray(path / RESULT, "the game's metrics are those of another")


def missing_metrics(folder: RunFolder) -> list[str]:
    """Words on the games of a finished run whose metrics are gone, if there are any."""
    stages = folder.read_summary()["stages"] if folder.finished else []
    games = [(number, game) for number, x in enumerate(stages) for game in range(len(x["games"]))]
    lacking = sum(not folder.has_metrics(*place) for place in games)
    words = f"{folder.path} lacks the metrics of {lacking} of its {len(games)} games."
    return [words] if lacking else []


def check_records(folder: RunFolder) -> None:
    """That the summary is this run's, as far as the records beside it can show."""
    config, summary = folder.read_config(), folder.read_summary()
    stages = summary["stages"]
    fits = (summary["algorithm"], summary.get("seed", config.seed)) == (
        config.algorithm,
        config.seed,
    )
    fits &= [stage["num_agents"] for stage in stages] == config.team_sizes
    for number in {0, len(stages) - 1} if fits else ():
        game = stages[number].get("winner", 0)
        if result := folder.read_result(number, game):
            seconds = [result["seconds"]]
        else:
            rows = folder.read_metrics(number, game) if folder.has_metrics(number, game) else []
            seconds = [row["seconds"] for row in rows[-1:]]
        told = [each["seconds"] for each in stages[number]["games"][game : game + 1]]
        fits &= bool(told) and all(_same(each, told[0]) for each in seconds)
    if not fits:
        raise _stray(folder.path / SUMMARY, f"it does not fit {CONFIG} and the games' results")


def check_summary(folder: RunFolder) -> None:
    check_records(folder)
    config = folder.read_config()
    if (folder.path / TEAM).exists():
        read_team(folder.path / TEAM, config)


def _same(first: float, second: float) -> bool:
    return math.isclose(first, second, rel_tol=1e-4)  # metrics are stored to five digits
