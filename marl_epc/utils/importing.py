"""Find and import the code that a user names."""

import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

from marl_epc.errors import UsageError


def _on_python_path(package: str) -> ModuleSpec | None:
    try:
        return importlib.util.find_spec(package)
    except (ImportError, ValueError):  # an empty name, or a module that has no file
        return None


def location_of(name: str) -> str | None:
    """The real path from which `imported` would load a module, or None if there is none.

    Nothing is imported to find it, not even the packages around it.
    """
    package, *parts = name.split(".")
    spec = _on_python_path(package) or PathFinder.find_spec(package, [os.getcwd()])
    for part in parts:
        if spec and spec.origin:  # this file runs first, and decides what lies within it
            break
        folders = list(spec.submodule_search_locations or ()) if spec else []
        spec = PathFinder.find_spec(part, folders)
    if spec is None:
        return None
    paths = [spec.origin] if spec.origin else spec.submodule_search_locations or []
    return os.pathsep.join(
        os.path.realpath(path) if os.path.isabs(path) else path for path in paths
    )


def imported(name: str, flag: str = "--env") -> ModuleType:
    """The module of this name, which may lie in the working folder. `flag` is for the error."""
    # `python -m` searches the working folder, and the installed command does not. It is opened to
    # imports only for a module that lies there, since it may be a stranger's.
    if location_of(name) and not _on_python_path(name.partition(".")[0]):
        sys.path.append(os.getcwd())
    try:
        return importlib.import_module(name)
    except (ImportError, ValueError, TypeError) as error:
        raise UsageError(
            f"{flag}: cannot import {name!r}: {error}. Install it with pip, or run from the folder "
            "that holds it."
        ) from None
