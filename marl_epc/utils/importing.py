"""Find and import the code that a user names."""

import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

from marl_epc.errors import UsageError


def _on_python_path(package: str) -> ModuleSpec | None:
    """Find a top-level package on `sys.path` without importing it. Return None if it is not
    there."""
    try:
        return importlib.util.find_spec(package)
    except (ImportError, ValueError):  # an empty name, or a module that has no file
        return None


def location_of(name: str) -> str | None:
    """Return the real path from which the module `name` would be imported, or None if there is no
    such module. The working folder is searched after `sys.path`.

    Nothing is imported to find it. For a module within a package, the result is the package's
    `__init__.py`, which would run first.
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
    """Import the module `name`, which may lie in the working folder. If that fails, raise a
    `UsageError` that blames `flag`, the option that named the module."""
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
