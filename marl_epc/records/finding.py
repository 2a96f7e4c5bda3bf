"""Find the trained team, or the runs, that a path from the user refers to."""

import math
from collections.abc import Sequence
from pathlib import Path

from marl_epc.errors import UsageError
from marl_epc.formats import BEST, CONFIG, METRICS, TEAM, run_around
from marl_epc.records.archive import Archive
from marl_epc.records.integrity import check_records, read_team
from marl_epc.records.run_folder import RunFolder
from marl_epc.teams.genome import Genome
from marl_epc.trust import PRETRAINED, consenting
from marl_epc.utils.textfiles import user_path


def _pretrained(name: str) -> Path:
    """Return the file of the trained team that comes with the package under this name."""
    teams = {file.stem: file for file in sorted(Path(__file__).parents[1].glob("pretrained/*.npz"))}
    if name not in teams:
        raise UsageError(
            f"No team {name!r} comes with the package. Choose from: {', '.join(teams)}."
        )
    return teams[name]


def find_team(path: Path, trust: bool = False) -> Genome:
    """Read the trained team that `path` refers to: a team file, a `stage-S/game-G` folder, a run
    folder, or `pretrained:NAME`.

    For a run folder this is the final team, or the best so far if the run is unfinished. `trust`
    allows the files to name code that the user has not trained with.
    """
    with consenting(trust):
        return _stored_team(path).finite(path)


def _stored_team(path: Path) -> Genome:
    """Read the team in a team file, a `stage-S/game-G` folder, a run folder, or `pretrained:NAME`.
    An unfinished run gives the best-evaluated team of the latest stage that has saved any."""
    if str(path).lower().startswith(PRETRAINED):
        return Genome.read(_pretrained(str(path)[len(PRETRAINED) :].strip().lower()))
    path = user_path(path)
    if _archive_around(path):
        raise UsageError(
            f"{path} is archived, and no team is read from a zip file. Unzip it or, if it has no "
            f"{TEAM}, train it again from its {CONFIG}."
        )
    if path.is_file() or ((path / BEST).exists() and not (path / CONFIG).exists()):
        file = path if path.is_file() else path / BEST
        run = run_around(file)
        if run is None or (run == file.absolute().parent and file.name not in (TEAM, BEST)):
            return Genome.read(file)
        return read_team(file.absolute(), RunFolder(run).read_config())
    folder = RunFolder(path)
    config = folder.read_config()
    if folder.finished:
        return read_team(path / TEAM, config)

    def best_return(stage: int, game: int) -> float:
        rows = folder.read_metrics(stage, game)
        returns = (row["eval"]["mean_return"] for row in rows if "eval" in row)
        return max(filter(math.isfinite, returns), default=-math.inf)

    def is_saved(stage: int, game: int) -> bool:
        return all((folder.game(stage, game) / name).exists() for name in (BEST, METRICS))

    for stage in reversed(range(config.stages)):
        if saved := [game for game in range(config.games_in(stage)) if is_saved(stage, game)]:
            best = max(saved, key=lambda game: best_return(stage, game))
            return read_team(folder.game(stage, best) / BEST, config)
    raise folder.unfinished("has no checkpoint yet")


def unfinished_note(path: Path, team: Genome) -> str | None:
    """If `path` is a run that has not finished, write a warning that `team`, which was read from
    it, is only its best team so far. Otherwise return None."""
    folder = RunFolder(path)
    if not (folder.path / CONFIG).exists() or folder.finished:
        return None
    sizes = team.config.team_sizes
    stage = team.place[0] if team.place else sizes.index(team.num_agents)
    return (
        f"{folder.path} is unfinished. This is its best team so far, from stage {stage}, with "
        f"{team.num_agents} agents; the run is to end with {sizes[-1]}, in stage {len(sizes) - 1}."
    )


def _archive_around(path: Path) -> Path | None:
    """Return the zip file that `path` names or leads into, or None if there is none."""
    zipped = (each for each in (path, *path.parents) if each.suffix.lower() == ".zip")
    return next((each for each in zipped if each.is_file()), None)


def _runs_at(path: Path) -> Sequence[RunFolder]:
    """List the runs at `path`: the run itself, those up to two folders below it, or those in the
    zip files that it names, leads into or holds."""
    if file := _archive_around(path):
        runs = Archive(file).runs()
        if inside := [run for run in runs if run.path.is_relative_to(path)]:
            return inside
        # Find the first part of the path that the archive lacks, and offer what it has there.
        home = next((p for p in path.parents if any(r.path.is_relative_to(p) for r in runs)), file)
        known = {r.path.relative_to(home).parts[:1] for r in runs if r.path.is_relative_to(home)}
        names = sorted(name for parts in known for name in parts)
        if path == file or not names:
            raise UsageError(f"{path} holds no run. Check the path.")
        lacking = path.relative_to(home).parts[0]
        choice = ", ".join(names[:20]) + ", ..." * (len(names) > 20)
        raise UsageError(f"{path} holds no run. Choose from: {choice}; {home} has no {lacking}.")
    if (path / CONFIG).exists():
        return [RunFolder(path)]
    below = sorted(each.parent for depth in ("*", "*/*") for each in path.glob(f"{depth}/{CONFIG}"))
    if below:
        return [RunFolder(each) for each in below]
    archived = [run for file in sorted(path.glob("*.zip")) for run in Archive(file).runs()]
    return archived or [RunFolder(path)]


def find_runs(paths: Sequence[str | Path], trust: bool = False) -> list[RunFolder]:
    """Find and check all runs at these paths. Each path may be a run folder, a folder with runs up
    to two levels below it, a zip file of runs, or a path into one. A folder with no runs stands for
    the zip files in it.

    `trust` allows the runs to name code that the user has not trained with.
    """
    found = {run.path.resolve(): run for path in paths for run in _runs_at(user_path(path))}
    for run in found.values():
        with consenting(trust):
            run.read_config()
        if run.finished:
            check_records(run)
    return list(found.values())
