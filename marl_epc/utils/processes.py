"""Run an object in a child process that ends when its parent does, however the parent ends.

We do not use `multiprocessing`, because it imports the user's main module again in each child, and
its children survive a parent that is killed outright.
"""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from typing import IO, Any


class ProcessLostError(Exception):
    """A child process ended before it answered a call."""


class Remote:
    """A handle on the object `cls(*arguments)`, which lives in a new child process.

    `send` starts a call of one of the object's methods, and `receive` waits for its result.
    `threads` is the number of OpenMP threads that the child may use.
    """

    def __init__(self, cls: type, *arguments: Any, threads: int = 1):
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(os.path.abspath(entry) for entry in sys.path),
            "OMP_NUM_THREADS": str(threads),
            "OPENBLAS_NUM_THREADS": "1",
        }
        # Without -P, Python would import from the working folder, whether or not the parent does.
        command = [sys.executable, "-P", "-c", f"import {__name__}; {__name__}.serve()"]
        self.process: Any = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            start_new_session=True,  # Ctrl-C is the parent's to handle; on Windows:
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._write((cls, arguments))

    def _write(self, message: tuple[type | str, tuple]) -> None:
        """Pickle a message and send it to the child process."""
        # A dead pipe raises EPIPE, or EINVAL on Windows. `receive` reports the loss.
        with contextlib.suppress(OSError):
            pickle.dump(message, self.process.stdin, pickle.HIGHEST_PROTOCOL)
            self.process.stdin.flush()

    def send(self, method: str, *arguments: Any) -> None:
        """Ask the child process to call this method of its object, without waiting for the
        result."""
        self._write((method, arguments))

    def receive(self) -> Any:
        """Wait for the result of the oldest unanswered call to the child process. Raise a
        `RuntimeError` if the call raised an exception, or a `ProcessLostError` if the child has
        ended."""
        try:
            failed, answer = pickle.load(self.process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError, ValueError):
            raise ProcessLostError(f"worker process {self.process.pid} ended") from None
        if failed:
            raise RuntimeError(answer)
        return answer

    def close(self) -> None:
        """Kill the child process, and close the pipes to it."""
        self.process.kill()
        self.process.wait()
        for pipe in (self.process.stdin, self.process.stdout):
            with contextlib.suppress(OSError):
                pipe.close()


def _listen(pipe: IO[bytes], inbox: queue.SimpleQueue[Any]) -> None:
    """Move the parent process's messages from `pipe` to `inbox`, and end this process when the pipe
    closes. This runs in a thread, so that a child ends with its parent even in the middle of a
    call."""
    try:
        while True:
            inbox.put(pickle.load(pipe))
    finally:
        os._exit(0)  # the pipe closes with the parent


def serve() -> None:
    """Run the main loop of a child process: make the object that the parent asks for, then call its
    methods as the parent requests on standard input, and answer on standard output."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what an environment prints must not end up among the answers
    # On Windows, a library that loads while a thread reads standard input waits for that read.
    questions = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(questions, inbox), daemon=True).start()
    cls, first_arguments = inbox.get()
    target = None
    while True:
        method, arguments = inbox.get()
        try:
            target = target or cls(*first_arguments)
            answer = False, getattr(target, method)(*arguments)
        except (Exception, SystemExit) as error:
            answer = True, f"{type(error).__name__}: {error}"
        try:
            pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
            answers.flush()
        except OSError:
            os._exit(0)
        del answer
