"""From the text of `--env` to the callable that makes the environment, and back."""

import functools
import importlib
import inspect
import os
import re
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium
import pettingzoo

from marl_epc.errors import UsageError, nearest

FORMS = "pettingzoo:MODULE, pettingzoo:ID, gym:MODULE:ID or python:MODULE:NAME"


def imported(name: str) -> ModuleType:
    if os.getcwd() not in sys.path:  # `python -m` adds it, the installed command does not
        sys.path.append(os.getcwd())
    try:
        return importlib.import_module(name)
    except (ImportError, ValueError, TypeError) as error:
        raise UsageError(
            f"--env: cannot import {name!r}: {error}. Install it with pip, or run from the folder "
            "that holds it."
        ) from None


def name_of(factory: Any) -> str:
    """The `--env` of a class or a function, which workers and later commands must find again."""
    module, name = getattr(factory, "__module__", ""), getattr(factory, "__qualname__", "")
    if module == "__main__" or getattr(sys.modules.get(module), name, None) is not factory:
        raise UsageError(
            f"env={factory!r} cannot be imported again, as workers and later commands must. Give a "
            "class or function from the top level of a module other than your script or notebook, "
            "and its arguments as env_args."
        )
    return f"python:{module}:{name}"


def python_factory(module: str, name: str) -> Callable[..., Any]:
    """A stranger's run folder can name it, so it must not be just any function of a library."""
    factory = getattr(imported(module), name, None)
    bases = (pettingzoo.ParallelEnv, pettingzoo.AECEnv, gymnasium.Env)
    if inspect.isclass(factory) and issubclass(factory, bases):
        return factory
    if inspect.isfunction(factory):
        file, paths = Path(inspect.getfile(factory)), sysconfig.get_paths()
        is_installed = (
            not file.is_file()
            or "site-packages" in file.parts
            or any(file.is_relative_to(paths[each]) for each in ("stdlib", "purelib", "platlib"))
        )
        if not is_installed or re.fullmatch(r"((raw|parallel|make)_)?env", name):
            return factory
    raise UsageError(
        f"--env: {module} has no environment called {name!r}. Name a PettingZoo or Gymnasium "
        "class, a function in your own code, or an installed package's env, raw_env, "
        "parallel_env or make_env."
    )


def pettingzoo_factory(module: str | None, name: str | None) -> Callable[..., Any]:
    """A module's constructor or a registered id's, in the parallel form where there is one."""
    found = module and imported(module)
    if name is None:
        for attribute in ("parallel_env", "env", "raw_env"):
            if callable(factory := getattr(found, attribute, None)):
                return factory
        raise UsageError(
            f"--env: {module} has no parallel_env(), env() or raw_env(). Name a module that does."
        )
    library: Any = pettingzoo
    if not hasattr(library, "make"):
        raise UsageError(
            f"--env: ids such as {name} need PettingZoo 1.28. Name the module instead."
        )
    errors = importlib.import_module("pettingzoo.env_registry.exceptions")
    for form in ("parallel", "aec"):
        try:
            return functools.partial(library.make, form, library.spec(form, name))
        except errors.PettingZooRegistryError:
            continue
    known = [*library.parallel_registry, *library.aec_registry]
    raise UsageError(f"--env: PettingZoo has no id {name!r}. {nearest(name, known)}")
