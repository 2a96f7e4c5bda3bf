"""The two errors that end a command with a message instead of a traceback, and helpers to word
them."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator, Sequence


class UsageError(ValueError):
    """The user's input is wrong, and nothing has been trained or written yet. A command then exits
    with status 2."""


class RunError(RuntimeError):
    """A run had started but could not go on. A command then exits with status 1."""


@contextlib.contextmanager
def as_run_error(what: str, hint: str = "") -> Iterator[None]:
    """Turn any exception or `sys.exit` in a `with` block into a `RunError`, for calls to a user's
    code.

    The message says that `what` failed and why, and ends with `hint`. Our own errors and a broken
    pipe pass through unchanged.
    """
    try:
        yield
    except (UsageError, RunError, BrokenPipeError):
        raise
    except (Exception, SystemExit) as error:
        message = f"{what} failed with {type(error).__name__}: {error}\n{hint}"
        raise RunError(message.strip()) from error


def nearest(word: str, known: Iterable[str], prefix: str = "") -> str:
    """Write a hint for a misspelt `word`: a sentence that suggests the closest `known` name, or
    lists the names if none is close. `prefix`, such as "--", is put before each name."""
    names = sorted(known)
    if close := difflib.get_close_matches(word, names, n=1):
        return f"Did you mean {prefix}{close[0]}?"
    if len(names) > 12:
        return "See --help for the names."
    return f"Choose from: {', '.join(prefix + name for name in names)}."


def listed(names: Sequence[object]) -> str:
    """Join names with commas for a message. Of more than six, only the first three and the last are
    shown."""
    return ", ".join(map(str, names if len(names) <= 6 else [*names[:3], "...", names[-1]]))
