"""Find the teams and runs that a path stands for."""

import math
from collections.abc import Sequence
from pathlib import Path

from marl_epc.errors import UsageError
from marl_epc.formats import BEST, CONFIG, METRICS, TEAM, run_around
from marl_epc.records.integrity import read_team
from marl_epc.records.run_folder import RunFolder
from marl_epc.teams.genome import Genome
from marl_epc.utils.textfiles import user_path

PRETRAINED = "pretrained:"


def _pretrained(name: str) -> Path:
    teams = {file.stem: file for file in sorted(Path(__file__).parents[1].glob("pretrained/*.npz"))}
    if name not in teams:
        raise UsageError(
            f"No team {name!r} comes with the package. Choose from: {', '.join(teams)}."
        )
    return teams[name]


def find_team(path: Path) -> Genome:
    """The team in a file or a game's folder; of a run, the final one or the best so far."""
    if str(path).lower().startswith(PRETRAINED):
        return Genome.read(_pretrained(str(path)[len(PRETRAINED) :].strip().lower()))
    path = user_path(path)
    if path.is_file() or (path / BEST).exists():
        file = path if path.is_file() else path / BEST
        run = run_around(file)
        if run is None or (run == file.absolute().parent and file.name != TEAM):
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


def find_runs(paths: Sequence[str | Path]) -> list[RunFolder]:
    """These run folders, and those up to two levels below any that is not one."""
    found: dict[Path, RunFolder] = {}
    for path in (user_path(each) for each in paths):
        below = sorted(
            each.parent for depth in ("*", "*/*") for each in path.glob(f"{depth}/{CONFIG}")
        )
        for run in [path] if (path / CONFIG).exists() or not below else below:
            found[run.resolve()] = RunFolder(run)
            found[run.resolve()].read_config()
    return list(found.values())
