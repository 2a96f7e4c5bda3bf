"""Make Ctrl-C exit quietly while a command is still importing its libraries.

Importing this module installs a signal handler, because the command's own code cannot catch the
interrupt yet. `finish` removes the handler again.
"""

import os
import signal
import sys


def _leave(*_: object) -> None:
    print("\nInterrupted.", file=sys.stderr, flush=True)
    os._exit(130)


def _is_our_command() -> bool:
    """Whether this process was started as one of our commands, rather than as a user's program that
    imports the package."""
    program = sys.argv[0] if sys.argv else ""
    if program == "-m":  # as it reads until Python has found the module
        return sys.orig_argv[-len(sys.argv)].partition(".")[0].endswith("_epc")
    return os.path.basename(program).removesuffix(".exe") == "marl-epc"


def finish() -> None:
    """Remove the Ctrl-C handler that covers start-up, so that Ctrl-C raises KeyboardInterrupt as
    usual."""
    if signal.getsignal(signal.SIGINT) is _leave:
        signal.signal(signal.SIGINT, signal.default_int_handler)


if _is_our_command() and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
    signal.signal(signal.SIGINT, _leave)
