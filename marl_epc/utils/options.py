"""Declare an option once, as a dataclass field; flags, files and checks derive from it."""

import ast
import dataclasses
import functools
import math
import numbers
import os
import types
from collections.abc import Callable, Mapping
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from marl_epc.errors import UsageError, nearest
from marl_epc.utils.literals import from_stored
from marl_epc.utils.textfiles import check_depth

Options = dict[str, Any]
"""Values by the names of their options, as flags, a file or keywords give them."""
Need = tuple[str, Callable[[Any], bool]]
"""What an option depends on: the words for the user, and a test on the whole config."""

TUNED: Any = ...
"""In place of a default: it stands in the learner's defaults.toml."""
BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclasses.dataclass(frozen=True)
class Rule:
    """What is known of an option beside its type and default."""

    help: str
    low: float | None = None
    high: float | None = None
    above: float | None = None
    alias: str | None = None
    needs: Need | None = None
    search: tuple[float, float, Literal["log", "linear", "horizon"]] | None = None
    """The range in which `--mutate` looks, and its scale; a horizon is 1 / (1 - value)."""
    verbatim: bool = False
    """Whether its words are the user's own names, whose case and dashes count."""
    is_import: bool = False
    """Whether it is MODULE:NAME, for code that is imported."""


def option(default: Any, help: str, **rule: Any) -> Any:
    """A dataclass field with the help text and the other fields of a `Rule`."""
    metadata = {"rule": Rule(help, **rule)}
    if isinstance(default, dict):
        return dataclasses.field(default_factory=default.copy, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


@dataclasses.dataclass(frozen=True)
class Option:
    """One declared option. `kind` is its annotation without `| None`."""

    name: str
    kind: Any
    optional: bool
    default: Any
    rule: Rule

    def parse(self, value: Any, label: str) -> Any:
        """`value`, typed or as text, as this option's type; `label` names it in errors."""
        if value is None and self.optional:
            return None
        origin = get_origin(self.kind)
        if origin is dict:
            check_depth(pairs := parse_pairs(value, label), label)
            try:
                return {key: from_stored(item) for key, item in pairs.items()}
            except (TypeError, ValueError):
                raise UsageError(f"{label} holds a damaged tuple or dict. Write it anew.") from None
        if origin is tuple:
            items = value if isinstance(value, list | tuple) else [value]
            if not items:
                raise UsageError(f"{label} is empty. Give at least one value.")
            if self.rule.verbatim:
                return tuple(str(item).strip() for item in items)
            if get_args(self.kind)[0] is str:
                return tuple(str(item).strip().lower().replace("-", "_") for item in items)
            return tuple(self._number(item, get_args(self.kind)[0], label) for item in items)
        if origin is Literal:
            word = str(value).strip().lower()
            if word not in get_args(self.kind):
                raise UsageError(
                    f"{label} cannot be {value!r}. {nearest(word, get_args(self.kind))}"
                )
            return word
        if self.kind is bool:
            if (word := str(value).strip().lower()) not in BOOLEANS:
                raise UsageError(f"{label} must be true or false, not {value!r}.")
            return BOOLEANS[word]
        if self.kind is str:
            if not isinstance(value, str | os.PathLike) or not str(value).strip():
                hint = (
                    f" Put it in quotes: \"'{value}'\"." if isinstance(value, int | float) else ""
                )
                raise UsageError(f"{label} must be some text, not {value!r}.{hint}")
            return os.fspath(value)
        return self._number(value, self.kind, label)

    def _number(self, value: Any, kind: type, label: str) -> float:
        wrong = UsageError(
            f"{label} must be a {'whole' if kind is int else 'finite'} number, not {value!r}."
        )
        if isinstance(value, bool) or not isinstance(value, str | numbers.Real):
            raise wrong
        try:
            number = float(value)
        except (ValueError, OverflowError):
            raise wrong from None
        if not math.isfinite(number) or (kind is int and not number.is_integer()):
            raise wrong
        number, rule = kind(number), self.rule
        if rule.above is not None and number <= rule.above:
            raise UsageError(f"{label} must be above {rule.above}, not {value}.")
        if rule.low is not None and number < rule.low:
            raise UsageError(f"{label} must be at least {rule.low}, not {value}.")
        if rule.high is not None and number > rule.high:
            raise UsageError(f"{label} must be at most {rule.high}, not {value}.")
        return number


@functools.cache
def options_of(cls: type) -> dict[str, Option]:
    """The options that a dataclass declares, by name."""
    hints, found = get_type_hints(cls), {}
    for field in dataclasses.fields(cls):
        kind = hints[field.name]
        optional = get_origin(kind) in (Union, types.UnionType)
        default = {} if field.default is dataclasses.MISSING else field.default
        found[field.name] = Option(
            field.name,
            get_args(kind)[0] if optional else kind,
            optional,
            default,
            field.metadata["rule"],
        )
    return found


def parse_options(cls: type, given: Mapping[str, Any], prefix: str = "--") -> dict[str, Any]:
    """Checked values under their declared names. Case, dashes and aliases are resolved."""
    by_name = dict(options_of(cls))
    by_name |= {each.rule.alias: each for each in options_of(cls).values() if each.rule.alias}
    values: dict[str, Any] = {}
    for key, value in given.items():
        name = key.strip().lower().replace("-", "_")
        if name not in by_name:
            raise UsageError(f"{prefix}{key} is not known. {nearest(name, by_name)}")
        declared = by_name[name]
        if declared.name in values:
            raise UsageError(f"{prefix}{key} sets {declared.name} a second time. Keep one.")
        values[declared.name] = declared.parse(value, prefix + name)
    return values


def parse_fields(config: Any) -> None:
    """Normalise a frozen dataclass in place, and refuse bad values."""
    for name, each in options_of(config.__class__).items():
        object.__setattr__(config, name, each.parse(getattr(config, name), f"--{name}"))


def idle_options(config: Any) -> dict[str, str]:
    """The options that can have no effect beside the others, each with what it lacks.

    A class may give an inherited option a need in its table `needs`.
    """
    needs = {name: each.rule.needs for name, each in options_of(config.__class__).items()}
    needs |= getattr(config, "needs", {})
    return {name: need[0] for name, need in needs.items() if need and not need[1](config)}


def no_effect(name: str, lack: str) -> UsageError:
    return UsageError(f"--{name} has no effect without {lack}. Add that, or leave it out.")


def check_fields(command: Any) -> None:
    """Also refuse a value that would do nothing, unless it is the declared default."""
    parse_fields(command)
    for name, lack in idle_options(command).items():
        if getattr(command, name) != options_of(command.__class__)[name].default:
            raise no_effect(name, lack)


def parse_pairs(pairs: Any, label: str) -> dict[str, Any]:
    """A mapping, or `KEY=VALUE` words whose values are Python literals or plain text."""
    if isinstance(pairs, Mapping):
        return {
            str(key): os.fspath(value) if isinstance(value, os.PathLike) else value
            for key, value in pairs.items()
        }
    parsed: dict[str, Any] = {}
    for pair in pairs if isinstance(pairs, list | tuple) else [pairs]:
        key, equals, text = (part.strip() for part in str(pair).partition("="))
        if not (key and equals):
            raise UsageError(f"{label} takes KEY=VALUE, not {pair!r}.")
        if key in parsed:
            raise UsageError(f"{label} sets {key} twice. Keep one.")
        keyword = text.capitalize()
        try:
            parsed[key] = ast.literal_eval(
                keyword if keyword in ("True", "False", "None") else text
            )
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            parsed[key] = text
    return parsed
