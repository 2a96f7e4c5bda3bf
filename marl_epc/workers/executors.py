"""Where games are played: in this process, in child processes, or on Ray."""

from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Protocol

from marl_epc.config import Config
from marl_epc.training.jobs import Report, Request
from marl_epc.utils.processes import ProcessLostError, Remote
from marl_epc.workers.capacity import local_workers

CLOSING_SECONDS = 10


class Executor(Protocol):
    """`slots` workers, each with at most one open request."""

    slots: int

    def submit(self, slot: int, request: Request) -> None: ...

    def wait(self) -> tuple[int, Report | None]:
        """The next answer. None: that worker was lost, and its next request gets a new one."""

    def close(self) -> None: ...


class LazyWorker:
    """A `Worker` that can be named without importing torch."""

    def __init__(self) -> None:
        from marl_epc.training.worker import Worker

        worker = Worker()
        self.advance, self.close = worker.advance, worker.close


class InProcess:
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
    def __init__(self, slots: int, threads: int):
        self.slots, self.threads = slots, threads
        self.workers: dict[int, Remote] = {}
        self.pool = ThreadPoolExecutor(slots)
        self.open: dict[Future[Report], int] = {}

    def submit(self, slot: int, request: Request) -> None:
        if slot not in self.workers:
            self.workers[slot] = Remote(LazyWorker, threads=self.threads)
        self.open[self.pool.submit(self._ask, self.workers[slot], request)] = slot

    @staticmethod
    def _ask(worker: Remote, request: Request) -> Report:
        worker.send("advance", request)
        return worker.receive()

    def wait(self) -> tuple[int, Report | None]:
        answer = wait(self.open, return_when=FIRST_COMPLETED).done.pop()
        slot = self.open.pop(answer)
        try:
            return slot, answer.result()
        except ProcessLostError:
            self.workers.pop(slot).close()
            return slot, None

    def close(self) -> None:
        """A worker that is between two requests first closes its environments."""
        busy = {slot for answer, slot in self.open.items() if not answer.done()}
        idle = [worker for slot, worker in self.workers.items() if slot not in busy]
        for worker in idle:
            worker.send("close")
        wait([self.pool.submit(worker.receive) for worker in idle], timeout=CLOSING_SECONDS)
        for worker in self.workers.values():
            worker.close()
        self.pool.shutdown()


def make_executor(config: Config, most_games: int) -> Executor:
    """An executor with no more workers than there are ever games at once."""
    if config.ray_address:
        from marl_epc.workers.cluster import Cluster

        return Cluster(config, most_games)
    slots = local_workers(config, most_games)
    return InProcess() if slots == 1 else Processes(slots, config.threads)
