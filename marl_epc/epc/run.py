"""Start and resume runs."""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from marl_epc.config import Config, config_class
from marl_epc.config.execution import EXECUTION_OPTIONS
from marl_epc.epc.explanation import explanation
from marl_epc.epc.preflight import (
    check_disk,
    check_memory,
    check_networks,
    check_same_networks,
    checked,
    most_games,
    prepared,
    warm_start_team,
)
from marl_epc.epc.recorded import curriculum
from marl_epc.errors import RunError, UsageError
from marl_epc.formats import CONFIG, WARM_START
from marl_epc.records.integrity import check_checkpoints, check_summary
from marl_epc.records.progress import Callback, Progress
from marl_epc.records.run_folder import RunFolder
from marl_epc.teams.genome import Genome
from marl_epc.trust import consenting, remember
from marl_epc.utils.storage import write_atomically
from marl_epc.utils.textfiles import read_table
from marl_epc.workers.executors import make_executor
from marl_epc.workers.scheduler import play_all


def train(
    algorithm: str | Config,
    *,
    quiet: bool = False,
    callback: Callback | None = None,
    explain: bool = False,
    trust: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Train "mappo", "maddpg" or "qmix" with options named like the flags, or train a `Config`.

    `callback` gets each row of metrics as it is logged, flat as from `load_metrics`. Returns the
    run's summary, with its folder under "run_dir". With `explain` it trains nothing, and returns
    what `--explain --json` prints.
    """
    if not (callback is None or callable(callback)):
        raise UsageError(f"callback must be a function that takes a row, not {callback!r}.")
    cls, layers = (
        (type(algorithm), algorithm.origin.layers)
        if isinstance(algorithm, Config)
        else (config_class(algorithm), [])
    )
    with consenting(trust):
        config = prepared(cls, *layers, options)
    return explanation(config) if explain else start_run(config, quiet, callback)


def start_run(
    config: Config, quiet: bool = False, callback: Callback | None = None
) -> dict[str, Any]:
    """Train a `prepared` config in a new folder."""
    check_memory(config)
    if config.run_dir:
        RunFolder(config.run_dir).check_unused()
    check_networks(config)
    start = warm_start_team(config)
    for note in filter(None, [*config.origin.notes, check_disk(config)]):
        Progress(config, quiet).say(note)
    return play_run(config, quiet, lambda folder: create(folder, config, start), callback)


def resume(
    run: str | Path,
    *,
    quiet: bool = False,
    callback: Callback | None = None,
    trust: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Go on from where a run stopped. Only options that cannot change the result may be given."""
    folder = RunFolder(run)
    with consenting(trust):
        config = folder.read_config()
        start = folder.path / WARM_START
        team = Genome.read(start) if config.warm_start and not folder.finished else None
    if fixed := sorted(set(options) - (set(EXECUTION_OPTIONS) - {"run_dir"})):
        raise UsageError(
            f"--{fixed[0]} cannot change in mid-run. Start a new run with --warm_start."
        )
    if folder.finished:
        check_summary(folder)
        summary, progress = folder.read_summary(), Progress(config, quiet)
        progress.say(f"{folder.path} has finished already.")
        progress.closing(folder, summary)
        return {**summary, "run_dir": str(folder.path)}
    check_checkpoints(folder)
    config = checked(dataclasses.replace(config, **options, run_dir=str(folder.path)))
    if team:
        check_same_networks(team, config, str(start))
    if read_table(folder.path / CONFIG).get("ray_address") and not config.ray_address:
        Progress(config, quiet).say(
            "This run was on Ray. It goes on here, unless you give --ray_address."
        )
    return play_run(config, quiet, callback=callback)


def create(folder: RunFolder, config: Config, start: Genome | None) -> None:
    """Make a locked, empty folder a run."""
    folder.clear_leftovers()
    remember(config)
    if start is not None:
        write_atomically(folder.path / WARM_START, start.to_bytes())
    folder.write_config(config)


@contextlib.contextmanager
def explained_stops(hint: str | Callable[[], str]) -> Iterator[None]:
    """Add the way to go on to an interrupt or a failed write."""
    words = hint if callable(hint) else lambda: hint
    try:
        yield
    except KeyboardInterrupt:
        raise KeyboardInterrupt(words()) from None
    except BrokenPipeError:
        raise
    except OSError as error:
        raise RunError(f"Cannot write the run: {error.strerror or error}. {words()}") from error


def play_run(
    config: Config,
    quiet: bool,
    fill: Callable[[RunFolder], None] | None = None,
    callback: Callback | None = None,
) -> dict[str, Any]:
    """Play a checked config to its end. `fill` makes a new, locked folder a run."""
    progress = Progress(config, quiet, callback)
    with contextlib.closing(make_executor(config, most_games(config))) as executor:
        folder = RunFolder(config.run_dir or _claim_folder(config))
        with folder.locked(), explained_stops(lambda: folder.resume_hint):
            if fill:
                fill(folder)
            progress.opening(folder)
            try:
                play_all([curriculum(config, folder, progress)], executor)
            except KeyboardInterrupt:
                if not folder.finished:  # or it came too late to matter
                    raise
    summary = folder.read_summary()
    progress.closing(folder, summary)
    return {**summary, "run_dir": str(folder.path)}


def _claim_folder(config: Config) -> Path:
    """A new folder under runs/, also when several commands start in the same second."""
    now = time.strftime("%Y%m%d-%H%M%S")
    name = f"{config.algorithm.removesuffix('_epc')}-{now}-seed{config.seed}"
    path, count = Path("runs", name), 1
    while True:
        try:
            path.mkdir(parents=True)
        except OSError as error:
            if not path.exists():
                raise UsageError(
                    f"Cannot write to {path}: {error.strerror}. Give --run_dir."
                ) from None
            count += 1
            path = path.with_name(f"{name}-{count}")
        else:
            return path
