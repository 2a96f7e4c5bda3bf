"""Print and quote text correctly on any console, including those of Windows."""

import contextlib
import os
import re
import shlex
import sys
from collections.abc import Iterator

WINDOWS = os.name == "nt"


def say(text: str, end: str = "\n") -> None:
    """Print text and flush it. Characters that the console cannot encode become backslash
    escapes."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), end=end, flush=True)


def is_terminal() -> bool:
    """Whether standard output is a terminal. On Windows this also switches on ANSI escape codes."""
    if sys.platform == "win32":
        import colorama

        colorama.just_fix_windows_console()
    return sys.stdout.isatty()


def quoted(word: str) -> str:
    """Quote one argument of a command, so that it can be pasted into this system's shell."""
    if not WINDOWS:
        return shlex.quote(word)
    if re.fullmatch(r"[\w.:/\\=-]+", word):
        return word
    # PowerShell expands $ and ` between double quotes, and cmd.exe knows no single ones.
    return "'" + word.replace("'", "''") + "'" if re.search(r"[$`%]", word) else f'"{word}"'


@contextlib.contextmanager
def output_to_stderr() -> Iterator[None]:
    """Send standard output to standard error within a `with` block, including what compiled code
    and child processes print."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)
