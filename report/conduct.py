"""Train the study's runs, score them, and keep their records in one zip file for each part."""

import contextlib
from pathlib import Path

import filelock

from marl_epc.epc.preflight import most_games
from marl_epc.epc.run import explained_stops
from marl_epc.errors import RunError
from marl_epc.records.archive import Archive, add_to_archive, records_of
from marl_epc.study.plan import Entry
from marl_epc.study.runner import check_existing, run_entry
from marl_epc.utils.console import say
from marl_epc.utils.storage import to_json
from marl_epc.workers.executors import make_executor
from marl_epc.workers.scheduler import Curriculum, play_all
from report.plan import Plan, part_of
from report.results import SCORES, Results, home_of, tournament_of
from report.scoring import scores, tournaments


def _records(entry: Entry) -> dict[str, bytes]:
    return {f"{home_of(entry)}/{name}": data for name, data in records_of(entry.folder).items()}


def _keep(plan: Plan, entry: Entry) -> None:
    """Runs with two sides wait for the others of their part and seed, to play the tournament."""
    part, seed = part_of(entry), entry.config.seed
    members = plan.block(part, seed) if entry.config.has_sides else [entry]
    if not all(member.folder.finished for member in members):
        return
    files = {name: data for member in members for name, data in _records(member).items()}
    if entry.config.has_sides:
        files[tournament_of(seed)] = to_json(tournaments(plan, part, seed)).encode()
    else:
        files[f"{home_of(entry)}/{SCORES}"] = to_json(scores(plan, entry)).encode()
    with filelock.FileLock(plan.folder / ".lock"):  # several commands may share the folder
        add_to_archive(plan.folder / f"{part}.zip", files)


def _conducted(plan: Plan, entry: Entry) -> Curriculum:
    if not entry.folder.finished:
        yield from run_entry(entry, None)
    if Results(plan, plan.folder).run(entry) is None:
        _keep(plan, entry)


def conduct(plan: Plan, entries: list[Entry]) -> None:
    """Do what is left of these runs, in the plan's folder."""
    done = Results(plan, plan.folder)
    left = plan.runnable([entry for entry in entries if done.run(entry) is None])
    for entry in left:
        check_existing(entry)
    say(f"{len(entries)} runs in {plan.folder}, {len(entries) - len(left)} of them done.")
    if not left:
        return
    with contextlib.ExitStack() as stack:
        executor = make_executor(left[0].config, sum(most_games(entry.config) for entry in left))
        stack.callback(executor.close)
        stack.enter_context(explained_stops("Run the same command again to go on."))
        runs = [stack.enter_context(contextlib.closing(_conducted(plan, e))) for e in left]
        play_all(runs, executor)
    if failed := sum(not entry.folder.finished for entry in left):
        raise RunError(f"{failed} run(s) failed, as said above.")


def publish(plan: Plan, folder: Path) -> None:
    """Add the plan's own archives to those in `folder`."""
    Results(plan, plan.folder)  # refuses runs that differ from the plan
    folder.mkdir(parents=True, exist_ok=True)
    for path in sorted(plan.folder.glob("*.zip")):
        archive = Archive(path)
        add_to_archive(folder / path.name, {name: archive.read(name) for name in archive.names})
