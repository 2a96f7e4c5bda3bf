"""Declare an option once, as a dataclass field. Its command-line flag, its key in a settings file
and the checks on its value all follow from that declaration."""

import ast
import contextlib
import dataclasses
import functools
import math
import numbers
import os
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, TypeAlias, Union, get_args, get_origin, get_type_hints

from marl_epc.errors import UsageError, nearest
from marl_epc.utils.literals import from_stored
from marl_epc.utils.textfiles import check_depth

OptionValue: TypeAlias = Any
"""The value of an option: a number, text, a boolean, a tuple, a dict or None. Until it has been
parsed, it can be whatever the user gave."""
Options = dict[str, OptionValue]
"""The values of options by their names, as given by flags, a settings file or Python keywords."""
Need = tuple[str, Callable[[Any], bool]]
"""A condition without which an option has no effect. It is a pair: words that name the condition in
an error message, and a function of the whole config that says whether it holds."""

TUNED: Any = ...
"""A placeholder for an option's default, which says that the real default is in the learner's
defaults.toml."""
BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclasses.dataclass(frozen=True)
class Rule:
    """The help text of a command-line option, and the limits on its value."""

    help: str
    low: float | None = None
    """The lowest value that the option may have."""
    high: float | None = None
    """The highest value that the option may have."""
    above: float | None = None
    """A bound that the option's value must be strictly greater than."""
    alias: str | None = None
    """A second name by which the user may give the option."""
    needs: Need | None = None
    """The condition on the other options without which this option has no effect."""
    search: tuple[float, float, Literal["log", "linear", "horizon"]] | None = None
    """The lowest and highest values that `--mutate` tries for this option, and the scale on which
    it spreads them. The "horizon" scale, for discounts, is logarithmic in 1 / (1 - value)."""
    verbatim: bool = False
    """Whether the option's words are kept as typed, because they are the user's own names.
    Otherwise they are put in lower case, and dashes become underscores."""
    is_import: bool = False
    """Whether the option's value has the form MODULE:NAME, and names code to import."""


def option(default: OptionValue, help: str, **rule: Any) -> Any:
    """Declare an option as a dataclass field, with its default and its help text. Further keywords
    are fields of `Rule`, such as the bounds `low` and `high`."""
    metadata = {"rule": Rule(help, **rule)}
    if isinstance(default, dict):
        return dataclasses.field(default_factory=default.copy, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


@dataclasses.dataclass(frozen=True)
class Option:
    """An option that a dataclass declares, with all that is needed to parse a value for it."""

    name: str
    kind: Any
    """The option's type annotation, without any `| None`."""
    optional: bool
    """Whether the option's value may be None."""
    default: OptionValue
    rule: Rule

    def parse(self, value: OptionValue, label: str) -> OptionValue:
        """Convert `value`, which may be text from the command line, to this option's type. A value
        that does not fit raises a `UsageError`, in which `label` names the option."""
        if value is None and self.optional:
            return None
        origin, arguments = get_origin(self.kind), get_args(self.kind)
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
            if arguments[0] is str:
                return tuple(str(item).strip().lower().replace("-", "_") for item in items)
            return tuple(self._number(item, arguments[0], label) for item in items)
        if origin is Literal:
            word = str(value).strip().lower()
            if word not in arguments:
                raise UsageError(f"{label} cannot be {value!r}. {nearest(word, arguments)}")
            return word
        if self.kind is bool:
            if (word := str(value).strip().lower()) not in BOOLEANS:
                raise UsageError(f"{label} must be true or false, not {value!r}.")
            return BOOLEANS[word]
        if self.kind is str:
            if not isinstance(value, str | os.PathLike) or not str(value).strip():
                is_number = isinstance(value, int | float)
                hint = f" Put it in quotes: \"'{value}'\"." if is_number else ""
                raise UsageError(f"{label} must be some text, not {value!r}.{hint}")
            return os.fspath(value)
        return self._number(value, self.kind, label)

    def _number(self, value: OptionValue, kind: type, label: str) -> float:
        """Convert `value` to `kind`, which is int or float. Raise a `UsageError` that names `label`
        unless the number is finite and within this option's bounds."""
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
    """Return the options that the dataclass `cls` declares as its fields, by name."""
    hints, found = get_type_hints(cls), {}
    for field in dataclasses.fields(cls):
        kind = hints[field.name]
        optional = get_origin(kind) in (Union, types.UnionType)
        default = {} if field.default is dataclasses.MISSING else field.default
        kind = get_args(kind)[0] if optional else kind
        found[field.name] = Option(field.name, kind, optional, default, field.metadata["rule"])
    return found


def parse_options(cls: type, given: Mapping[str, OptionValue], prefix: str = "--") -> Options:
    """Check the `given` values against the options that the dataclass `cls` declares, and return
    them converted to their types, under their declared names.

    A key may be an alias, in any case, with dashes for underscores. In error messages `prefix` is
    put before the option's name.
    """
    by_name = dict(options_of(cls))
    by_name |= {each.rule.alias: each for each in options_of(cls).values() if each.rule.alias}
    values: Options = {}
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
    """Convert each option of the frozen dataclass `config` to its declared type, in place. A bad
    value raises a `UsageError`."""
    for name, each in options_of(config.__class__).items():
        object.__setattr__(config, name, each.parse(getattr(config, name), f"--{name}"))


def idle_options(config: Any) -> dict[str, str]:
    """Find the options of `config` that have no effect, given the values of its other options. Each
    name is mapped to words for the condition that does not hold.

    The conditions come from the options' declarations, and from the class's dict `needs`, in which
    a subclass can put conditions on inherited options.
    """
    needs = {name: each.rule.needs for name, each in options_of(config.__class__).items()}
    needs |= getattr(config, "needs", {})
    return {name: need[0] for name, need in needs.items() if need and not need[1](config)}


def no_effect(name: str, lack: str) -> UsageError:
    """Make the error for giving the option `name` without `lack`, the thing that it depends on."""
    return UsageError(f"--{name} has no effect without {lack}. Add that, or leave it out.")


def check_fields(command: Any) -> None:
    """Parse the options of the dataclass `command` in place. Raise a `UsageError` for a bad value,
    or for an option that was changed from its default but can have no effect."""
    parse_fields(command)
    for name, lack in idle_options(command).items():
        if getattr(command, name) != options_of(command.__class__)[name].default:
            raise no_effect(name, lack)


def parse_pairs(pairs: OptionValue, label: str) -> Options:
    """Make a dict from a mapping, or from `KEY=VALUE` words of the command line. Each VALUE is read
    as a Python literal if it is one, and is otherwise kept as text. `label` names the option in
    error messages."""
    if isinstance(pairs, Mapping):
        return {
            str(key): os.fspath(value) if isinstance(value, os.PathLike) else value
            for key, value in pairs.items()
        }
    parsed: Options = {}
    for pair in pairs if isinstance(pairs, list | tuple) else [pairs]:
        key, equals, text = (part.strip() for part in str(pair).partition("="))
        if not (key and equals):
            raise UsageError(f"{label} takes KEY=VALUE, not {pair!r}.")
        if key in parsed:
            raise UsageError(f"{label} sets {key} twice. Keep one.")
        is_constant = text.capitalize() in ("True", "False", "None")
        try:
            parsed[key] = ast.literal_eval(text.capitalize() if is_constant else text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            parsed[key] = text
    return parsed


@contextlib.contextmanager
def errors_in(source: str | os.PathLike[str]) -> Iterator[None]:
    """Put `source`, such as a settings file's path, before the message of any `UsageError` that is
    raised within this `with` block."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{source}: {error}") from None
