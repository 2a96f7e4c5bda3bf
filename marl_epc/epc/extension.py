"""Add stages to the curriculum of a finished run, in a new folder that also holds copies of its
earlier stages."""

import dataclasses
import shutil
from collections.abc import Sequence
from pathlib import Path

from marl_epc import formats
from marl_epc.config import Config
from marl_epc.config.execution import EXECUTION_OPTIONS
from marl_epc.envs import spec_of
from marl_epc.epc.preflight import checked
from marl_epc.epc.run import play_run, resume
from marl_epc.errors import UsageError
from marl_epc.formats import BEST, CLOCK, CONFIG, EXTENDING, LATEST, WARM_START, Summary
from marl_epc.records.integrity import check_checkpoints, check_summary
from marl_epc.records.run_folder import RunFolder
from marl_epc.teams.genome import Genome
from marl_epc.trust import consenting
from marl_epc.utils.options import Options, OptionValue, parse_options
from marl_epc.utils.storage import JsonObject, check_claim, remove, write_atomically, write_json

EVENTS = "events.out.tfevents.*"
"""The pattern of the names of TensorBoard's files."""


def extend(
    run: str | Path,
    sizes: Sequence[int] | None = None,
    run_dir: str | Path | None = None,
    total_steps: int | Sequence[int] | None = None,
    *,
    quiet: bool = False,
    trust: bool = False,
    **execution: OptionValue,
) -> JsonObject:
    """Continue a finished run's curriculum with further stages of these team `sizes`, or without
    `sizes` train its final team for longer. Return the new run's summary.

    The new run goes in `run_dir` and keeps the old run's options; the old run is left unchanged.
    `total_steps` is each team's training budget: one value, or one for each new stage. `execution`
    takes options that cannot change the result, such as `workers`. If an extension is stopped, the
    same call resumes it.
    """
    if run_dir is None or not (sizes or total_steps):
        raise UsageError(
            "extend needs a new folder, --run_dir, and either --sizes to grow the team or "
            "--total_steps to train it for longer."
        )
    old, new = RunFolder(run), RunFolder(run_dir)
    if fixed := sorted(set(execution) - set(EXECUTION_OPTIONS)):
        raise UsageError(f"--{fixed[0]} cannot change here. Start a new run with --warm_start.")
    with consenting(trust):
        stored, summary = old.read_config(), old.read_summary()
        check_summary(old)
    check_checkpoints(old)
    for number, stage in enumerate(summary["stages"]):
        for game, result in enumerate(stage["games"]):
            if result["selected"] and not (path := old.game(number, game) / BEST).exists():
                raise UsageError(
                    f"{path} is missing. To go on from the final team, use --warm_start."
                )
    if new.path.resolve().is_relative_to(old.path.resolve()):
        raise UsageError(
            f"--run_dir {new.path} would change {old.path}. Choose a folder outside it."
        )
    given = parse_options(Config, {"sizes": sizes, "total_steps": total_steps})
    changes = _with_more_stages(stored, summary, given["sizes"], given["total_steps"])
    changes |= parse_options(Config, execution | {"run_dir": new.path})
    config = checked(dataclasses.replace(stored, **changes))
    if _is_begun(new, config, summary):
        return resume(new.path, quiet=quiet, **execution)
    new.check_unused()
    with consenting(trust):
        start = Genome.read(old.path / WARM_START) if config.warm_start else None

    def fill(folder: RunFolder) -> None:
        """Copy the old run into the new, locked folder. Until the config is written, a marker file
        says that everything here is a copy, which a later attempt may delete."""
        folder.clear_leftovers()
        (folder.path / EXTENDING).touch()
        try:
            if start:
                write_atomically(folder.path / WARM_START, start.to_bytes())
            _copy_stages(old, folder, summary, config)
            write_json(folder.path / CLOCK, formats.Clock(wall_seconds=summary["wall_seconds"]))
        except (OSError, UsageError, KeyboardInterrupt):
            folder.clear_leftovers()
            raise
        folder.write_config(config)
        remove(folder.path / EXTENDING)
        folder.read_clock()

    return play_run(config, quiet, fill)


def _is_begun(folder: RunFolder, config: Config, summary: Summary) -> bool:
    """Whether `folder` holds an unfinished extension, with this `config`, of the run that has this
    `summary`. If so, the extension can be resumed."""
    if not (folder.path / CONFIG).exists() or folder.finished:
        return False
    first = folder.read_result(0, 0)
    is_copy = first is not None and first["seconds"] == summary["stages"][0]["games"][0]["seconds"]
    return is_copy and not formats.first_difference(folder.read_config(), config)


def _with_more_stages(
    config: Config, summary: Summary, sizes: tuple[int, ...] | None, steps: tuple[int, ...] | None
) -> Options:
    """Return the changes to a finished run's options that add stages with these team `sizes` and
    budgets of `steps`, while its earlier stages stay as they were. Without `sizes`, one stage is
    added, in which the final team alone trains on."""
    changes: Options = {"parallel_games": config.survivors, "grow_to": None}
    if not sizes and config.games_in(0) > 1:
        changes["evolving_stages"] = min(config.evolving_stages or config.stages, config.stages)
    sizes = sizes or (config.team_sizes[-1],)
    changes["sizes"] = *config.team_sizes, *sizes
    before = [config.steps_for(i, spec_of(config, n)) for i, n in enumerate(config.team_sizes)]
    if config.grow_to:  # It chose its own budgets.
        before = [stage["games"][stage["winner"]]["env_steps"] for stage in summary["stages"]]
    if steps and config.episodes:
        raise UsageError("--total_steps: this run counts its budget in episodes. Drop it.")
    if steps and len(steps) not in (1, len(sizes)):
        raise UsageError(
            f"--total_steps has {len(steps)} values for {len(sizes)} new stage(s). Give one value, "
            "or one per new stage."
        )
    if steps or config.total_steps or config.grow_to:
        steps = steps or (before[-1],)
        changes["total_steps"] = (*before, *steps * (len(sizes) // len(steps)))
    return changes


def _copy_stages(old: RunFolder, new: RunFolder, summary: Summary, config: Config) -> None:
    """Copy every stage's teams, metrics and results from the `old` run's folder to the `new` one's.
    `summary` is the old run's, and `config` the new run's, which the copied teams must carry."""
    for number, stage in enumerate(summary["stages"]):
        for game, result in enumerate(stage["games"]):
            source, target = old.game(number, game), new.game(number, game)
            check_claim(target)
            target.mkdir(parents=True)
            _copy(source, target, formats.METRICS, formats.PACKED_METRICS, EVENTS)
            for name in (BEST, LATEST):
                if (source / name).exists():  # a team names the config of the run that holds it
                    team = dataclasses.replace(Genome.read(source / name), config=config)
                    write_atomically(target / name, team.to_bytes())
            write_json(target / formats.RESULT, result)
        _copy(old.stage(number), new.stage(number), EVENTS)
        write_json(new.stage(number) / formats.STAGE, stage)


def _copy(source: Path, target: Path, *patterns: str) -> None:
    """Copy the files that match these glob patterns from the folder `source` to `target`, skipping
    symbolic links."""
    for pattern in patterns:
        for path in source.glob(pattern):
            if not path.is_symlink():  # it could lead to any file of the user's
                check_claim(target)
                shutil.copyfile(path, target / path.name)
