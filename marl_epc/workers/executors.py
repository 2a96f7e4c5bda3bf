"""Executors, which pass training requests to workers in this process, in child processes, or on
Ray."""

from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Protocol

from marl_epc.config import Config
from marl_epc.training.jobs import Report, Request
from marl_epc.utils.processes import ProcessLostError, Remote
from marl_epc.workers.capacity import local_workers

CLOSING_SECONDS = 10
"""How many seconds idle workers get to close their environments before their processes
are ended."""


class Executor(Protocol):
    """A pool of workers that train teams. The workers are numbered from 0 to `slots` - 1, and each
    handles at most one request at a time."""

    slots: int

    def submit(self, slot: int, request: Request) -> None:
        """Send a request to the idle worker number `slot`, without waiting for its answer."""

    def wait(self) -> tuple[int, Report | None]:
        """Wait for any worker to answer, and return its number and its report.

        The report is None if that worker died. The next request to its slot starts a new one.
        """

    def close(self) -> None:
        """Stop all workers."""


class LazyWorker:
    """Stands in for a `Worker`, and imports it only when created. The main process can thus name
    the class for its children without importing torch, which is slow."""

    def __init__(self) -> None:
        from marl_epc.training.worker import Worker

        worker = Worker()
        self.advance, self.close = worker.advance, worker.close


class InProcess:
    """An executor with a single worker in this process, which does its work during `wait`."""

    slots = 1

    def __init__(self) -> None:
        self.worker = LazyWorker()

    def submit(self, slot: int, request: Request) -> None:
        self.request = request

    def wait(self) -> tuple[int, Report | None]:
        return 0, self.worker.advance(self.request)

    def close(self) -> None:
        self.worker.close()


class Processes:
    """An executor with `slots` workers in child processes, each of which uses `threads` threads. A
    process starts at its first request."""

    def __init__(self, slots: int, threads: int):
        self.slots, self.threads = slots, threads
        self.workers: dict[int, Remote] = {}
        self.pool = ThreadPoolExecutor(slots)
        self.pending: dict[Future[Report], int] = {}

    def submit(self, slot: int, request: Request) -> None:
        if slot not in self.workers:
            self.workers[slot] = Remote(LazyWorker, threads=self.threads)
        self.pending[self.pool.submit(self._ask, self.workers[slot], request)] = slot

    @staticmethod
    def _ask(worker: Remote, request: Request) -> Report:
        worker.send("advance", request)
        return worker.receive()

    def wait(self) -> tuple[int, Report | None]:
        answer = wait(self.pending, return_when=FIRST_COMPLETED).done.pop()
        slot = self.pending.pop(answer)
        try:
            return slot, answer.result()
        except ProcessLostError:
            self.workers.pop(slot).close()
            return slot, None

    def close(self) -> None:
        """End all worker processes. Those that are idle first get time to close their
        environments."""
        busy = {slot for answer, slot in self.pending.items() if not answer.done()}
        idle = [worker for slot, worker in self.workers.items() if slot not in busy]
        for worker in idle:
            worker.send("close")
        wait([self.pool.submit(worker.receive) for worker in idle], timeout=CLOSING_SECONDS)
        for worker in self.workers.values():
            worker.close()
        self.pool.shutdown()


def make_executor(config: Config, most_games: int) -> Executor:
    """Create the pool of workers that the config asks for: on Ray, in child processes, or in this
    process. It has at most `most_games` workers, the most teams that could be trained at once."""
    if config.ray_address:
        from marl_epc.workers.cluster import Cluster

        return Cluster(config, most_games)
    slots = local_workers(config, most_games)
    return InProcess() if slots == 1 else Processes(slots, config.threads)
