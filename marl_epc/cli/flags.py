"""Build command-line flags from declared options, and turn errors into short messages and exit
statuses."""

import argparse
import itertools
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NoReturn, get_args, get_origin

from marl_epc import _launch
from marl_epc.errors import RunError, UsageError, nearest
from marl_epc.utils.options import BOOLEANS, Option, Options, option


@dataclass(frozen=True)
class TrustSwitch:
    """The `--trust` flag, which every command that opens stored files takes."""

    trust: bool = option(False, "allow a stored run to import code that is new to you")


class Parser(argparse.ArgumentParser):
    """An argument parser that takes --a-b for --a_b, allows no abbreviations, and suggests the
    nearest flag for an unknown one. Bad input raises a `UsageError`."""

    def __init__(self, **settings: Any):
        super().__init__(allow_abbrev=False, argument_default=argparse.SUPPRESS, **settings)
        self._switches: set[str] = set()
        self._takes_paths = False

    def add_paths(self, metavar: str, help: str, many: bool = False) -> None:
        """Add the positional argument for the path that a command works on, or for `many` paths. It
        is stored under the key "target"."""
        self._takes_paths = True
        self.add_argument("target", metavar=metavar, help=help, nargs="+" if many else None)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See {self.prog} --help.")

    def add_options(self, title: str, options: Iterable[Option]) -> None:
        """Add a flag for each of these options, listed in the help under `title`."""
        group = self.add_argument_group(title)
        for each in options:
            origin, help_text = get_origin(each.kind), each.rule.help.replace("%", "%%")
            settings: dict[str, Any] = {"metavar": "N" if each.kind is int else "X"}
            if each.kind is bool:
                settings = {"nargs": "?", "const": True, "metavar": "BOOL"}
                self._switches.add(f"--{each.name}")
            elif each.kind is str:
                settings = {"metavar": "TEXT"}
            elif origin is Literal:
                settings = {"metavar": "|".join(get_args(each.kind))}
            elif origin is tuple:
                settings = {"nargs": "+", "metavar": "NAME" if str in get_args(each.kind) else "N"}
            elif origin is dict:
                settings = {"nargs": "+", "action": "extend", "metavar": "KEY=VALUE"}
            if each.default not in (None, {}) and each.default is not False:
                help_text += f" (default: {each.default})"
            if each.rule.search:
                help_text += " (--mutate: {:g} to {:g}, {} scale)".format(*each.rule.search)
            names = [f"--{name}" for name in (each.name, each.rule.alias) if name]
            group.add_argument(*names, help=help_text, **settings)

    def read(self, arguments: Sequence[str] | None) -> Options:
        """Parse these arguments, or the process's own if None. Return only the flags that were
        given, by name, with their values still as text."""
        words = [
            re.sub(r"^--([\w-]+)", lambda flag: "--" + flag[1].replace("-", "_"), word)
            for word in (sys.argv[1:] if arguments is None else arguments)
        ]
        return vars(self.parse_args(words))

    def _with_path_first(self, words: list[str]) -> list[str]:
        """Move any paths that follow the numbers of `--num_agents` to the front of the arguments.
        That flag takes a list in some commands, and would otherwise swallow them."""
        if not self._takes_paths or "--num_agents" not in words:
            return words
        start = words.index("--num_agents")
        ends = (i for i in range(start + 2, len(words)) if not words[i].isdigit())
        end = next(ends, len(words))
        paths = list(itertools.takewhile(lambda word: not word.startswith("-"), words[end:]))
        return [*paths, *words[:end], *words[end + len(paths) :]]

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Parse arguments as argparse does, but raise a `UsageError` for any that is unknown, and
        keep flags from swallowing a path that follows them. argparse calls this for subcommands
        too."""
        words = list(sys.argv[1:] if args is None else args)
        for index, (word, following) in enumerate(itertools.pairwise(words)):
            # A switch must not swallow the folder that follows it.
            if self._takes_paths and word in self._switches and following.lower() not in BOOLEANS:
                words[index] += "=true"
        words = self._with_path_first(words)
        given, unknown = super().parse_known_args(words, namespace)
        if unknown:
            word = unknown[0].partition("=")[0]
            raise UsageError(f"{word} is not known. {nearest(word, self._option_string_actions)}")
        return given, unknown


def exit_status(command: Callable[[], object]) -> int:
    """Run a command, print any expected error as a short message, and return the process's exit
    status: 0 for success, 2 for bad input, 1 for a run that failed, and 130 for Ctrl-C."""
    try:
        _launch.finish()
        command()
    except (UsageError, RunError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt as interrupt:
        print(f"\nInterrupted. {interrupt}", file=sys.stderr)
        return 130
    except BrokenPipeError:  # the reader has gone, as with `| head`
        return 141
    return 0
