"""Refuse a run folder whose files contradict each other, as when its config.json was edited or a
file was copied in from another run."""

import math
from collections.abc import Sequence
from pathlib import Path

from marl_epc import formats
from marl_epc.config import Config
from marl_epc.errors import UsageError
from marl_epc.formats import BEST, CONFIG, LATEST, RESULT, STAGE, STATE, SUMMARY, TEAM
from marl_epc.records.run_folder import RunFolder
from marl_epc.teams.genome import Genome
from marl_epc.utils.storage import unpack


def _stray(path: Path, reason: str) -> UsageError:
    """Make the error for a file that lies in a run folder but was not written there by that run."""
    return UsageError(f"{path} does not belong here: {reason}. Put the run's own file back.")


def _check_owner(path: Path, stored: Config, place: Sequence[int] | None, config: Config) -> None:
    """Raise a `UsageError` unless the checkpoint at `path` belongs where it lies. The config
    `stored` in it must match the run's `config`, and `place`, the stage and game indices stored in
    it, must match its folder."""
    if difference := formats.first_difference(stored, config):
        name, theirs, ours = difference
        raise UsageError(
            f"{path} was written with {name} = {theirs!r}, but the run's {CONFIG} says {ours!r}. "
            f"Put back whichever was changed; other settings need a new run, with --warm_start."
        )
    if place and path.name != TEAM and not path.match("stage-{}/game-{}/*".format(*place)):
        raise _stray(path, "it is from stage {}, game {}".format(*place))


def read_team(path: Path, config: Config) -> Genome:
    """Read a team file in the folder of the run with this `config`. Raise a `UsageError` if the
    file's options, stage or team size show that the run did not write it there."""
    genome = Genome.read(path)
    _check_owner(path, genome.config, genome.place, config)
    stages = (stage for stage in range(config.stages) if path.match(f"stage-{stage}/game-*/*"))
    size = config.team_sizes[next(stages, -1)]
    if genome.num_agents != size:
        raise _stray(path, f"it holds {genome.num_agents} agents, not {size}")
    return genome


def check_checkpoints(folder: RunFolder) -> None:
    """Raise a `UsageError` if any checkpoint or result that this run would resume from is damaged,
    or comes from another run or another place in this one."""
    config = folder.read_config()
    for stage in range(config.stages):
        for game in range(config.games_in(stage)):
            _check_game(folder, config, stage, game)
        record, first = folder.read_stage(stage), folder.read_result(stage, 0)
        if record and not (first and first["seconds"] == record["games"][0]["seconds"]):
            raise _stray(folder.stage(stage) / STAGE, "it does not fit the games' results")


def _check_game(folder: RunFolder, config: Config, stage: int, game: int) -> None:
    """Raise a `UsageError` unless the files in the folder `stage-S/game-G` all come from the
    training of that one team.

    Results, and checkpoints of format 1, do not say which team they are for. So we compare the
    training times in them with those in the logged metrics, which serve as a fingerprint.
    """
    path, result = folder.game(stage, game), folder.read_result(stage, game)
    for name in (LATEST, BEST):
        if (path / name).exists():
            read_team(path / name, config)
    rows = folder.read_metrics(stage, game) if folder.metrics_file(stage, game).exists() else []
    if (path / STATE).exists():
        state = formats.upgrade(formats.GameState, unpack("game state", path / STATE), path / STATE)
        saved = state["rows"]
        if state["settings"]:
            stored = formats.config_from(state["settings"], state["format_version"], path / STATE)
            _check_owner(path / STATE, stored, state["place"], config)
        elif rows and saved and not _same_time(rows[0]["seconds"], saved[0]["seconds"]):
            raise _stray(path / STATE, "the game's metrics are those of another")
    seconds = result["seconds"] if result and result["fitness"] is not None else None
    if seconds is not None and rows and not _same_time(rows[-1]["seconds"], seconds):
        raise _stray(path / RESULT, "the game's metrics are those of another")


def missing_metrics(folder: RunFolder) -> list[str]:
    """Return a list with one warning if a finished run lacks the metrics file of any team that it
    trained, and otherwise an empty list."""
    stages = folder.read_summary()["stages"] if folder.finished else []
    games = [(number, game) for number, x in enumerate(stages) for game in range(len(x["games"]))]
    lacking = sum(not folder.has_metrics(*place) for place in games)
    words = f"{folder.path} lacks the metrics of {lacking} of its {len(games)} games."
    return [words] if lacking else []


def check_records(folder: RunFolder) -> None:
    """Raise a `UsageError` unless a finished run's summary.json agrees with its config.json, and
    with the training times recorded for the winners of its first and last stages."""
    config, summary = folder.read_config(), folder.read_summary()
    stages = summary["stages"]
    fits = summary["algorithm"] == config.algorithm
    fits &= summary.get("seed", config.seed) == config.seed
    fits &= [stage["num_agents"] for stage in stages] == config.team_sizes
    for number in {0, len(stages) - 1} if fits else ():
        game = stages[number].get("winner", 0)
        if result := folder.read_result(number, game):
            seconds = [result["seconds"]]
        else:
            rows = folder.read_metrics(number, game) if folder.has_metrics(number, game) else []
            seconds = [row["seconds"] for row in rows[-1:]]
        in_summary = [each["seconds"] for each in stages[number]["games"][game : game + 1]]
        fits &= bool(in_summary) and all(_same_time(each, in_summary[0]) for each in seconds)
    if not fits:
        raise _stray(folder.path / SUMMARY, f"it does not fit {CONFIG} and the games' results")


def check_summary(folder: RunFolder) -> None:
    """Raise a `UsageError` unless a finished run's summary.json and final team belong with the rest
    of its folder."""
    check_records(folder)
    if (folder.path / TEAM).exists():
        read_team(folder.path / TEAM, folder.read_config())


def _same_time(first: float, second: float) -> bool:
    """Whether two recorded times, in seconds, are equal but for the rounding in metrics files."""
    return math.isclose(first, second, rel_tol=1e-4)  # metrics are stored to five digits
