"""Start a training run, or resume one that was stopped."""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from marl_epc.config import Config, config_class
from marl_epc.config.execution import EXECUTION_OPTIONS
from marl_epc.epc import preflight
from marl_epc.epc.explanation import explanation
from marl_epc.epc.recorded import curriculum
from marl_epc.errors import RunError, UsageError
from marl_epc.formats import CONFIG, WARM_START
from marl_epc.records.integrity import check_checkpoints, check_summary
from marl_epc.records.progress import Callback, Progress
from marl_epc.records.run_folder import RunFolder
from marl_epc.teams.genome import Genome
from marl_epc.trust import consenting, remember
from marl_epc.utils.options import OptionValue
from marl_epc.utils.storage import JsonObject, write_atomically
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
    **options: OptionValue,
) -> JsonObject:
    """Train a team with EPC, and return the run's summary, with its folder under "run_dir".

    `algorithm` is "mappo", "maddpg" or "qmix", or a `Config`. `options` are named like the
    command-line flags. `callback` is called with each row of metrics as it is logged, as a flat
    dict. With `explain`, nothing is trained, and the result is what `--explain --json` prints.
    `trust` allows a stored `warm_start` team to name code that you have not trained with.
    """
    if not (callback is None or callable(callback)):
        raise UsageError(f"callback must be a function that takes a row, not {callback!r}.")
    cls = type(algorithm) if isinstance(algorithm, Config) else config_class(algorithm)
    layers = algorithm.origin.layers if isinstance(algorithm, Config) else []
    with consenting(trust):
        config = preflight.prepared(cls, *layers, options)
    return explanation(config) if explain else start_run(config, quiet, callback)


def start_run(config: Config, quiet: bool = False, callback: Callback | None = None) -> JsonObject:
    """Train a new run in a new folder, and return its summary. `config` must come from
    `preflight.prepared`. The run's memory, disk space and networks are checked before anything is
    written."""
    preflight.check_memory(config)
    if config.run_dir:
        RunFolder(config.run_dir).check_unused()
    preflight.check_networks(config)
    start = preflight.warm_start_team(config)
    for note in filter(None, [*config.origin.notes, preflight.check_disk(config)]):
        Progress(config, quiet).say(note)
    return play_run(config, quiet, lambda folder: create(folder, config, start), callback)


def resume(
    run: str | Path,
    *,
    quiet: bool = False,
    callback: Callback | None = None,
    trust: bool = False,
    **options: OptionValue,
) -> JsonObject:
    """Continue the run in the folder `run` from its last checkpoints, and return its summary.

    `options` may hold only those that cannot change the result, such as `workers`. `callback` is
    called with each row of metrics as it is logged. `trust` allows the run to name code that you
    have not trained with.
    """
    folder = RunFolder(run)
    with consenting(trust):
        config = folder.read_config()
        start = folder.path / WARM_START
        team = Genome.read(start) if config.warm_start and not folder.finished else None
    if "total_steps" in options:
        raise UsageError(
            "--total_steps cannot change in mid-run. To train the team of a finished run for "
            f"longer: {folder.command('extend')} --total_steps N --run_dir NEW"
        )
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
    config = preflight.checked(dataclasses.replace(config, **options, run_dir=str(folder.path)))
    if team:
        preflight.check_same_networks(team, config, str(start))
    if read_table(folder.path / CONFIG).get("ray_address") and not config.ray_address:
        note = "This run was on Ray. It goes on here, unless you give --ray_address."
        Progress(config, quiet).say(note)
    return play_run(config, quiet, callback=callback)


def create(folder: RunFolder, config: Config, start: Genome | None) -> None:
    """Set up a new run in an unused folder, which the caller has locked. This writes the config,
    and `start`, the team to warm-start from, if there is one."""
    folder.clear_leftovers()
    remember(config)
    if start is not None:
        write_atomically(folder.path / WARM_START, start.to_bytes())
    folder.write_config(config)


@contextlib.contextmanager
def explained_stops(hint: str | Callable[[], str]) -> Iterator[None]:
    """Within this `with` block, add `hint`, which tells the user how to continue, to the message of
    a Ctrl-C or a failed write. The latter becomes a `RunError`. `hint` may be a function that
    returns the text."""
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
) -> JsonObject:
    """Lock the run's folder, train all stages that are not done yet, and return the run's summary.

    For a new run, `fill` is called first with the locked folder, to write the config and any other
    starting files. For a resumed run it is None.
    """
    progress = Progress(config, quiet, callback)
    with contextlib.closing(make_executor(config, preflight.most_games(config))) as executor:
        folder = RunFolder(config.run_dir or _claim_folder(config))
        with folder.locked(), explained_stops(lambda: folder.resume_hint):
            if fill:
                fill(folder)
            progress.opening(folder)
            try:
                play_all([curriculum(config, folder, progress, is_alone=True)], executor)
            except KeyboardInterrupt:
                if not folder.finished:  # or it came too late to matter
                    raise
    summary = folder.read_summary()
    progress.closing(folder, summary)
    return {**summary, "run_dir": str(folder.path)}


def _claim_folder(config: Config) -> Path:
    """Create a new folder under runs/, named after the learner, the time and the seed. A number is
    added if the name is taken, as when several commands start in the same second."""
    now = time.strftime("%Y%m%d-%H%M%S")
    name = f"{config.algorithm.removesuffix('_epc')}-{now}-seed{config.seed}"
    path, count = Path("runs", name), 1
    while True:
        try:
            path.mkdir(parents=True)
            return path
        except OSError as error:
            if not path.exists():
                message = f"Cannot write to {path}: {error.strerror}. Give --run_dir."
                raise UsageError(message) from None
        count += 1
        path = path.with_name(f"{name}-{count}")
