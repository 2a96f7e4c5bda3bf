"""Store Python values in JSON without loss. JSON itself has no tuples, and allows only text as a
dict's keys."""

from typing import Any

_TUPLE, _ITEMS = "__tuple__", "__items__"


def to_stored(value: Any) -> Any:
    """Prepare a value for JSON, by replacing each tuple, and each dict with keys that are not text,
    with a tagged dict from which `from_stored` can restore it."""
    if isinstance(value, tuple):
        return {_TUPLE: to_stored(list(value))}
    if isinstance(value, list):
        return [to_stored(item) for item in value]
    if not isinstance(value, dict):
        return value
    if all(isinstance(key, str) for key in value):
        return {key: to_stored(item) for key, item in value.items()}
    return {_ITEMS: [to_stored(list(pair)) for pair in value.items()]}


def from_stored(value: Any) -> Any:
    """Restore the tuples and dicts that `to_stored` replaced with tagged dicts for JSON. A value
    without such tags is returned unchanged."""
    if isinstance(value, list):
        return [from_stored(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {_TUPLE}:
        return tuple(from_stored(value[_TUPLE]))
    if value.keys() == {_ITEMS}:
        return dict(from_stored(value[_ITEMS]))
    return {key: from_stored(item) for key, item in value.items()}
