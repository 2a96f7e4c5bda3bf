"""Find the teams and runs that a path stands for."""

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
    teams = {file.stem: file for file in sorted(Path(__file__).parents[1].glob("pretrained/*.npz"))}
    if name not in teams:
        raise UsageError(
            f"No team {name!r} comes with the package. Choose from: {', '.join(teams)}."
        )
    return teams[name]


def find_team(path: Path, trust: bool = False) -> Genome:
    """The team in a file or a game's folder; of a run, the final one or the best so far."""
    with consenting(trust):
        return _stored_team(path).finite(path)


def _stored_team(path: Path) -> Genome:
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

    for stage in reversed(range(config.stages)):
        saved = [
            game
            for game in range(config.games_in(stage))
            if all((folder.game(stage, game) / name).exists() for name in (BEST, METRICS))
        ]
        if saved:
            returns = [best_return(stage, game) for game in saved]
            return read_team(folder.game(stage, saved[returns.index(max(returns))]) / BEST, config)
    raise folder.unfinished("has no checkpoint yet")


def unfinished_note(path: Path, team: Genome) -> str | None:
    """Words on which team `find_team` took, if the path is a run that has not finished."""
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
    zipped = (each for each in (path, *path.parents) if each.suffix.lower() == ".zip")
    return next((each for each in zipped if each.is_file()), None)


def _runs_at(path: Path) -> Sequence[RunFolder]:
    if file := _archive_around(path):
        runs = Archive(file).runs()
        if inside := [run for run in runs if run.path.is_relative_to(path)]:
            return inside
        # The paths that differ from this one at the first part that the archive lacks.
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
    """These run folders, and those up to two levels below any that is not one.

    A path may lead to a zip file or into one. A folder with no runs stands for its zip files.
    """
    found = {run.path.resolve(): run for path in paths for run in _runs_at(user_path(path))}
    for run in found.values():
        with consenting(trust):
            run.read_config()
        if run.finished:
            check_records(run)
    return list(found.values())
