"""Keep a pool of workers busy with the games of one run or of many.

A game is the training of one team in one stage of the curriculum.
"""

import contextlib
import os
import signal
import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextvars import ContextVar

from marl_epc.records.recorder import Recorder
from marl_epc.workers.executors import Executor

Curriculum = Generator[list[Recorder], None, None]
"""A training run, as a generator. For each stage it yields the teams that still need training, and
the scheduler resumes it once they have all finished."""

_STOPPING = b"\nWaiting for the games under way to save. Press Ctrl-C again to stop at once.\n"


_stopping: ContextVar[threading.Event | None] = ContextVar("stopping", default=None)


class Stopped(BaseException):
    """Raised by a run that noticed Ctrl-C between two stages, after it has saved its progress."""


def is_stopping() -> bool:
    """Whether the user has asked to stop, by Ctrl-C or SIGTERM. Long work in the main process, such
    as selection, checks this so that it can save and stop early."""
    return (event := _stopping.get()) is not None and event.is_set()


@contextlib.contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Delay interrupts within a `with` block, so that work can be saved. The first Ctrl-C or
    SIGTERM only sets the event that is yielded, and a second raises KeyboardInterrupt at once."""
    stopping = threading.Event()

    def handle(*_: object) -> None:
        if stopping.is_set():
            raise KeyboardInterrupt
        stopping.set()
        with contextlib.suppress(OSError):
            os.write(2, _STOPPING)  # `print` may be in the middle of a call

    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    before = {number: signal.signal(number, handle) for number in numbers}
    token = _stopping.set(stopping)
    try:
        yield stopping
    finally:
        _stopping.reset(token)
        for number, handler in before.items():
            signal.signal(number, handler)


def play_all(runs: Iterable[Curriculum], executor: Executor) -> None:
    """Train all teams of all the runs on the executor's workers, and return when every run has
    ended.

    A run is begun only when a worker would otherwise be idle. A team whose worker dies restarts
    from its last checkpoint. After Ctrl-C, every team in training saves its state, and then
    KeyboardInterrupt is raised.
    """
    not_begun = iter(runs)
    waiting: deque[Recorder] = deque()
    playing: dict[int, Recorder] = {}
    run_of: dict[Recorder, Curriculum] = {}

    def next_stage(run: Curriculum) -> None:
        with contextlib.suppress(Stopped):
            games = next((games for games in run if games), [])
            run_of.update(dict.fromkeys(games, run))
            waiting.extend(games)

    with _deferred_interrupt() as stopping:
        while True:
            for slot in range(executor.slots):
                if slot in playing or stopping.is_set():
                    continue
                while not (waiting or stopping.is_set()) and (run := next(not_begun, None)):
                    next_stage(run)
                if waiting:
                    playing[slot] = waiting.popleft()
                    executor.submit(slot, playing[slot].begin())
            if not playing:
                break
            slot, report = executor.wait()
            game = playing.pop(slot)
            if report is None or report.lost:
                game.note_lost_worker()
                waiting.appendleft(game)
                continue
            game.take(report)
            if report.result:
                run = run_of.pop(game)
                if run not in run_of.values() and not stopping.is_set():
                    next_stage(run)
            elif not (stopping.is_set() and report.files):
                playing[slot] = game
                executor.submit(slot, game.next_request(stopping.is_set()))
        if stopping.is_set():
            raise KeyboardInterrupt
