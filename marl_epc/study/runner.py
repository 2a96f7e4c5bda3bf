"""Run a study: train every condition with every seed on one pool of workers, and write
the tables."""

import contextlib
import time
from pathlib import Path
from typing import Any

from marl_epc.config import Config
from marl_epc.envs import spec_of
from marl_epc.epc.preflight import check_networks, most_games, warm_start_team
from marl_epc.epc.recorded import curriculum
from marl_epc.epc.run import create, explained_stops
from marl_epc.errors import RunError, UsageError, as_run_error
from marl_epc.formats import CONFIG, RESULT, first_difference
from marl_epc.records.integrity import check_checkpoints, check_summary
from marl_epc.records.progress import LOG_SECONDS, Progress, say_over_status
from marl_epc.records.run_folder import RunFolder
from marl_epc.records.wording import describe, duration
from marl_epc.study.plan import Entry, read_study
from marl_epc.teams.genome import Genome
from marl_epc.training.jobs import Job
from marl_epc.utils.console import say
from marl_epc.workers.executors import local_workers, make_executor
from marl_epc.workers.scheduler import Curriculum, play_all

TRIAL_SECONDS = 0.3
"""How many seconds of real training are timed to estimate how long a study will take."""


def check_existing(entry: Entry) -> None:
    """Raise a UsageError if the folder for one of a study's runs already holds something else:
    other files, a run with different options, or a damaged run."""
    if not (entry.folder.path / CONFIG).exists():
        return entry.folder.check_unused()
    if difference := first_difference(entry.folder.read_config(), entry.config):
        raise UsageError(
            "{} was run with {} = {}, but the study now says {}. Rename the condition, or move "
            "that folder away.".format(entry.folder.path, *difference)
        )
    return (check_summary if entry.folder.finished else check_checkpoints)(entry.folder)


def _seconds_per_step(config: Config, stage: int) -> float:
    """Measure the seconds that one environment step of training takes in this curriculum stage, by
    training for a moment."""
    from marl_epc.training.game import Game
    from marl_epc.utils.compute import torch_settings

    with torch_settings(config.threads):
        game = Game(Job(config, stage, 0))
        with contextlib.closing(game.episodes.env):
            while not (game.log.metrics or game.ending):  # a replay buffer fills up first
                game.iterate()
            steps, started = game.episodes.steps, time.perf_counter()
            while not game.ending and time.perf_counter() - started < TRIAL_SECONDS:
                game.iterate()
    if game.episodes.steps == steps:
        return game.log.seconds / steps
    return (time.perf_counter() - started) / (game.episodes.steps - steps)


def cost(entries: list[Entry]) -> tuple[int, float]:
    """Estimate what these runs still need: the number of environment steps, and the seconds that
    these take on one worker."""
    rates: dict[tuple[str, int], float] = {}
    total_steps, seconds, said_at = 0, 0.0, time.monotonic()
    conditions = list(dict.fromkeys(entry.condition for entry in entries))
    for entry in entries:
        config = entry.config
        for stage, size in enumerate(config.team_sizes):
            games = (entry.folder.game(stage, game) for game in range(config.games_in(stage)))
            left = sum(not (game / RESULT).exists() for game in games)
            steps = left * config.steps_for(stage, spec_of(config, size))
            if steps and (entry.condition, stage) not in rates:
                if time.monotonic() - said_at > LOG_SECONDS:
                    said_at, number = time.monotonic(), conditions.index(entry.condition) + 1
                    say(f"Timing condition {number} of {len(conditions)}, at {size} agents.")
                with as_run_error(f"A trial of condition {entry.condition!r}"):
                    rates[entry.condition, stage] = _seconds_per_step(config, stage)
            total_steps += steps
            seconds += steps * rates.get((entry.condition, stage), 0)
    return total_steps, seconds


def run_entry(entry: Entry, start: Genome | None) -> Curriculum:
    """Begin or resume one run of a study, as a generator for the scheduler.

    `start` is the team to warm-start from, if any. If the run fails, this prints the error and
    leaves the run unfinished, so that the study's other runs can go on.
    """
    label = f"{entry.condition}, seed {entry.config.seed}"
    folder = RunFolder(entry.folder.path)  # its clock starts now
    with folder.locked():
        if not (folder.path / CONFIG).exists():
            create(folder, entry.config, start)
        say_over_status(f"{label}: started")
        try:
            yield from curriculum(entry.config, folder, Progress(entry.config, True, label=label))
        except RunError as error:  # the other runs go on
            say_over_status(f"{label}: failed. {error}")
            return
    say_over_status(f"{label}: {describe(folder.read_summary()['evaluation'])}")


def study(
    file: str | Path, folder: str | None = None, estimate: bool = False, **execution: Any
) -> None:
    """Train the unfinished runs of the study that `file` describes, and write its result tables.

    `folder` overrides where the runs are stored. With `estimate`, this only prints the expected
    cost. `execution` holds options that do not affect results, such as `workers`.
    """
    home, entries = read_study(Path(file), folder, execution)
    for entry in entries:
        check_existing(entry)
    open_entries = [entry for entry in entries if not entry.folder.finished]
    for entry in {entry.condition: entry for entry in open_entries}.values():
        check_networks(entry.config)
    starts = [warm_start_team(entry.config) for entry in open_entries]
    say(f"{len(entries)} runs in {home}, {len(entries) - len(open_entries)} of them done.")
    if open_entries:
        config = max((entry.config for entry in open_entries), key=lambda each: each.threads)
        games = sum(most_games(entry.config) for entry in open_entries)
        (steps, seconds), workers = cost(open_entries), local_workers(config, games)
        is_open = any(entry.config.grow_to for entry in open_entries)
        say(
            f"Left: {'roughly' if is_open else 'up to'} {steps:,} steps, about "
            f"{duration(seconds / workers)} with {workers} worker(s) like this machine's cores.",
        )
    if estimate:
        return
    with contextlib.ExitStack() as stack:
        if open_entries:
            executor = stack.enter_context(contextlib.closing(make_executor(config, games)))
        stack.enter_context(RunFolder(home).locked())
        stack.enter_context(explained_stops("Run the same command again to go on."))
        runs = [run_entry(*each) for each in zip(open_entries, starts, strict=True)]
        for run in runs:
            stack.callback(run.close)  # a run that is cut short gives up its lock
        if runs:
            play_all(runs, executor)

        from marl_epc.study.results import write_marl_eval, write_runs, write_tables

        say("\n" + write_tables(home, entries))
        write_runs(home, entries)
        write_marl_eval(home, entries)
    say(f"Wrote results.csv, results.md, runs.csv and marl-eval.json in {home}")
    if failed := sum(not entry.folder.finished for entry in entries):
        raise RunError(f"{failed} run(s) failed, as said above. The tables count them.")
