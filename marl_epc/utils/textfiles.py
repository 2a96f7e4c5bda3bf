"""Read the text, TOML and JSON files that users write, in whichever Unicode encoding their editor
chose."""

import io
import json
import os
import tomllib
from pathlib import Path
from typing import Any

from marl_epc.errors import UsageError

MOST_BYTES, MOST_RECORD_BYTES = 16 * 2**20, 512 * 2**20
"""The largest files that we read, in bytes: the first limit is for files that users write, such as
settings and maps, and the second for the logs of a run."""
_DEEPEST = 32


def user_path(name: str | Path) -> Path:
    """Make a path with a leading ~ expanded to the home folder. Unlike `Path.expanduser`, this does
    not raise if the ~ names no known user."""
    return Path(os.path.expanduser(name))


def read_bytes(path: str | Path, most: int = MOST_BYTES) -> bytes:
    """Read a file, or raise a UsageError if it cannot be read or is larger than `most` bytes."""
    try:
        with user_path(path).open("rb") as file:
            data = b"".join(file.read(2**20) for _ in range(most // 2**20 + 1))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(data) > most:
        raise UsageError(f"{path} is too large: the limit is {most // 2**20} MB. Check the path.")
    return data


def check_depth(value: object, name: str | Path) -> None:
    """Raise a UsageError that blames `name` if `value` nests dicts, lists or tuples too deeply for
    recursive code to handle."""
    level = [value]
    for _ in range(_DEEPEST):
        holders = (each for each in level if isinstance(each, dict | list | tuple))
        level = [x for each in holders for x in (each.values() if isinstance(each, dict) else each)]
    if level:
        raise UsageError(f"{name} is nested too deeply: the limit is {_DEEPEST} levels.")


def read_text(path: str | Path) -> str:
    """Read a text file in UTF-8, or in UTF-16 with a byte order mark, and normalise its
    newlines."""
    return text_in(read_bytes(path), path)


def text_in(data: bytes, path: str | Path) -> str:
    """Decode a file's bytes as UTF-8, or as UTF-16 with a byte order mark, and normalise the
    newlines. `path` is used only in error messages."""
    try:
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise UsageError(f"{path}, line {line}: this is not UTF-8. Save it as UTF-8.") from None


def read_table(path: str | Path) -> dict[str, Any]:
    """Read a TOML file, or a JSON file that holds one object, into a dict."""
    return table_in(read_bytes(path), path)


def table_in(data: bytes, path: str | Path) -> dict[str, Any]:
    """Parse a file's bytes into a dict: as JSON if `path` ends in .json, and otherwise as TOML."""
    text = text_in(data, path)
    is_json = Path(path).suffix.lower() == ".json"
    try:
        table = json.loads(text) if is_json else tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid {'JSON' if is_json else 'TOML'}: {error}.") from None
    if not isinstance(table, dict):
        raise UsageError(f"{path} must hold one object of names and values.")
    check_depth(table, path)
    return table
