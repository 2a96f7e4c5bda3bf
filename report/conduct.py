"""Train the study's runs, score them, and keep their records in one zip file for each part."""

import contextlib
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

import filelock

from marl_epc.config import config_class
from marl_epc.epc.preflight import most_games, prepared, warm_start_team
from marl_epc.epc.run import explained_stops
from marl_epc.errors import RunError
from marl_epc.formats import BEST, LATEST, STATE, SUMMARY
from marl_epc.records.archive import Archive
from marl_epc.records.run_folder import RunFolder
from marl_epc.study.plan import Entry
from marl_epc.study.runner import check_existing, run_entry
from marl_epc.trust import remember
from marl_epc.utils.compute import torch_settings
from marl_epc.utils.console import say
from marl_epc.utils.storage import to_json
from marl_epc.workers.executors import make_executor
from marl_epc.workers.scheduler import Curriculum, play_all
from report.archiving import add_to_archive, records_of
from report.plan import TWIN, VANILLA, Declared, Plan
from report.results import SCORES, Results
from report.scoring import Scores, scores, tournament_scores


def _entry(plan: Plan, folder: Path, run: Declared, workers: int | None) -> Entry:
    """Make a run's config, and check that its folder holds nothing else. A twin starts from the
    first-stage team of the vanilla curriculum with the same seed."""
    options = plan.options[run.condition] | {"seed": run.seed, "workers": workers}
    cls = config_class(options.pop("algorithm"))
    del options["seeds"]
    if run.method == TWIN:
        parent = RunFolder(folder / Declared(f"{run.part}-{VANILLA}", run.seed).home)
        options["warm_start"] = Path(os.path.relpath(parent.game(0, 0))).as_posix()
    config = prepared(cls, options)
    remember(config, lasting=False)  # so that the condition's earlier runs can be read
    check_existing(entry := Entry(run.condition, config, RunFolder(folder / run.home)))
    return entry


def _archive(plan: Plan, folder: Path, scored: Mapping[Declared, Scores]) -> None:
    """Add the records and scores of some finished runs of one part to its archive."""
    files: dict[str, bytes] = {}
    for run, own in scored.items():
        records = records_of(RunFolder(folder / run.home)) | {SCORES: to_json(own).encode()}
        files |= {f"{run.home}/{name}": data for name, data in records.items()}
    (path := plan.archive(folder, next(iter(scored)).part)).parent.mkdir(exist_ok=True)
    with filelock.FileLock(folder / ".lock"):  # several commands may share the folder
        add_to_archive(path, files)


def _trained(plan: Plan, folder: Path, run: Declared, entry: Entry) -> Curriculum:
    """Train a run. Then score and archive it, unless it must wait to meet its part's other runs."""
    if not entry.folder.finished:
        yield from run_entry(entry, warm_start_team(entry.config))
    if entry.folder.finished and not entry.config.has_sides:
        with torch_settings(1):
            _archive(plan, folder, {run: scores(entry.folder, plan.parts[run.part])})


def _train(plan: Plan, folder: Path, runs: list[Declared], workers: int | None) -> None:
    entries = {run: _entry(plan, folder, run, workers) for run in runs}
    with contextlib.ExitStack() as stack:
        games = sum(most_games(entry.config) for entry in entries.values())
        executor = make_executor(entries[runs[0]].config, games)
        stack.callback(executor.close)
        stack.enter_context(explained_stops("Run the same command again to go on."))
        curricula = (contextlib.closing(_trained(plan, folder, *each)) for each in entries.items())
        play_all(list(map(stack.enter_context, curricula)), executor)
    if failed := sum(not entry.folder.finished for entry in entries.values()):
        raise RunError(f"{failed} run(s) failed, as said above.")


def conduct(plan: Plan, folder: Path, runs: list[Declared], workers: int | None = None) -> None:
    """Train and score those of these runs that the archives in `folder` lack. The runs of a part
    with two sides are scored together, once all of them are trained."""
    done = Results(plan, folder).runs
    left = [run for run in runs if run not in done]
    say(f"{len(runs)} runs in {folder}, {len(runs) - len(left)} of them done.")
    for are_twins in (False, True):  # A twin needs its parent.
        if batch := [run for run in left if (run.method == TWIN) == are_twins]:
            _train(plan, folder, batch, workers)
    for part in dict.fromkeys(run.part for run in left):
        folders = {run: RunFolder(folder / run.home) for run in plan.runs_of(part)}
        is_trained = all(each.finished for each in folders.values())
        if is_trained and next(iter(folders.values())).read_config().has_sides:
            say(f"The teams of {part} play their tournament.")
            _archive(plan, folder, tournament_scores(folders, plan.parts[part]))


def publish(plan: Plan, source: Path, target: Path, shown: Path) -> None:
    """Add the archives in `source` to those in `target`. The first seed of each condition that the
    plan shows is also copied to `shown`, with its final team and its TensorBoard logs."""
    Results(plan, source)  # refuses runs that differ from the plan
    for part in plan.parts:
        if (path := plan.archive(source, part)).exists():
            archive, copy = Archive(path), plan.archive(target, part)
            copy.parent.mkdir(parents=True, exist_ok=True)
            add_to_archive(copy, {name: archive.read(name) for name in archive.names})
    for condition in plan.shown:
        home = Declared(condition, plan.options[condition]["seeds"][0]).home
        if (source / home / SUMMARY).exists() and not (shown / home).exists():
            left_out = shutil.ignore_patterns(BEST, LATEST, STATE, ".*")
            shutil.copytree(source / home, shown / home, ignore=left_out)
