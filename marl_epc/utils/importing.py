"""Import the code that a user names."""

import importlib
import os
import sys
from types import ModuleType

from marl_epc.errors import UsageError


def imported(name: str, flag: str = "--env") -> ModuleType:
    if os.getcwd() not in sys.path:  # `python -m` adds it, the installed command does not
        sys.path.append(os.getcwd())
    try:
        return importlib.import_module(name)
    except (ImportError, ValueError, TypeError) as error:
        raise UsageError(
            f"{flag}: cannot import {name!r}: {error}. Install it with pip, or run from the folder "
            "that holds it."
        ) from None
