"""Ctrl-C while a command is still importing, before any of its code can catch it."""

import os
import signal
import sys


def _leave(*_: object) -> None:
    print("\nInterrupted.", file=sys.stderr, flush=True)
    os._exit(130)


def _is_our_command() -> bool:
    program = sys.argv[0] if sys.argv else ""
    if program == "-m":  # as it reads until Python has found the module
        return sys.orig_argv[-len(sys.argv)].partition(".")[0].endswith("_epc")
    return os.path.basename(program).removesuffix(".exe") == "marl-epc"


def finish() -> None:
    """From here on Ctrl-C raises KeyboardInterrupt as usual."""
    if signal.getsignal(signal.SIGINT) is _leave:
        signal.signal(signal.SIGINT, signal.default_int_handler)


if _is_our_command() and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
    signal.signal(signal.SIGINT, _leave)
