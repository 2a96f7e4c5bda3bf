"""Write files atomically, and store checkpoints without pickle.

A checkpoint is a NumPy .npz archive. Its member "outline" holds the nested dicts as JSON, with
references to the archive's other members in place of arrays.
"""

import contextlib
import functools
import io
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from marl_epc.errors import RunError, UsageError
from marl_epc.utils import console
from marl_epc.utils.textfiles import check_depth, user_path
from marl_epc.utils.zips import DAMAGE, Zip

JsonValue: TypeAlias = Any
"""A value that JSON can hold: a number, text, a boolean, None, or a list or dict of those."""
JsonObject = dict[str, JsonValue]
Tree = dict[str, Any]
"""The contents of a checkpoint: nested dicts whose leaves are arrays, tensors or JSON values."""

FORMAT_VERSION = 5
"""The version of the file formats that this release writes. It also reads all earlier versions."""

_READER_SECONDS = 10
"""How long a write waits, on Windows, for another program to close the file."""
_claims: dict[Path, tuple[Path, os.stat_result]] = {}
"""For each folder that this process is writing a run to, the path of its lock file and that file's
identity on disk."""


@contextlib.contextmanager
def claimed(folder: Path, token: Path) -> Iterator[None]:
    """Within this `with` block, make writes to `folder` fail if the folder is deleted, moved or
    replaced.

    We notice that by checking that `token`, a file in the folder, is still the same file on disk.
    The caller must hold it open, so that no new file can be given its inode.
    """
    _claims[folder] = token, token.stat()
    try:
        yield
    finally:
        _claims.pop(folder, None)


def check_claim(path: Path) -> None:
    """Raise a `RunError` if `path` is in a run folder that has been deleted, moved or replaced
    since this process began writing to it. Otherwise a process that was suspended could wake up and
    overwrite another run."""
    for folder, (token, identity) in _claims.items():
        if path.is_relative_to(folder) and not (
            token.exists() and os.path.samestat(token.stat(), identity)
        ):
            raise RunError(
                f"{folder} was deleted, moved or replaced while this run was using it, so the run "
                "stops without writing there. If you moved it, resume it in its new place."
            )


def _replace(partial: Path, path: Path) -> None:
    """Rename the file `partial` to `path`, replacing any file there. Windows refuses that while
    another program, such as TensorBoard, has the file open, so there we retry for some seconds."""
    deadline = time.monotonic() + _READER_SECONDS * console.WINDOWS
    while True:
        check_claim(path)
        try:
            partial.replace(path)
            return
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.05)


def write_atomically(path: Path, data: bytes | str) -> None:
    """Write `data` to a file so that, even after a crash or a full disk, the file holds either all
    of its old contents or all of the new."""
    partial = path.with_name(path.name + ".partial")
    remove(partial)  # it could be a link to any other file
    try:
        with partial.open("xb") as file:
            file.write(data.encode() if isinstance(data, str) else data)
            file.flush()
            os.fsync(file.fileno())
        _replace(partial, path)
    finally:
        remove(partial)


def remove(path: Path) -> None:
    """Delete a file if it exists. Raise a `RunError` instead if its run folder has been moved or
    replaced while this process was using it."""
    check_claim(path)
    path.unlink(missing_ok=True)


def to_json(value: JsonValue, **style: Any) -> str:
    """Format a value as strictly valid JSON, with null for NaN and the infinities. `style` is
    passed to `json.dumps`."""
    return json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None), **style)


def write_json(path: Path, value: JsonValue) -> None:
    write_atomically(path, to_json(value, indent=1) + "\n")


def pack(kind: str, tree: Tree) -> bytes:
    """Serialise nested dicts of arrays, tensors and JSON values as the bytes of an .npz file.
    `kind` labels the contents, such as "game state", so that `unpack` can refuse a file of another
    kind."""
    arrays: dict[str, Any] = {}

    def set_aside(value: Any) -> dict[str, str]:
        name = str(len(arrays))
        arrays[name] = value.detach().cpu().numpy() if hasattr(value, "detach") else value
        return {"__array__": name}

    outline = {"format_version": FORMAT_VERSION, "kind": kind, "tree": tree}
    text = json.dumps(outline, default=set_aside)
    text = json.dumps(json.loads(text, parse_constant=lambda name: {"__float__": name}))
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, outline=np.frombuffer(text.encode(), np.uint8), **arrays)
    return buffer.getvalue()


def unpack(kind: str, source: Path | bytes) -> Tree:
    """Read the nested dicts that `pack` stored, from an .npz file or its bytes.

    Tensors come back as NumPy arrays, and the key "format_version" is added. A file that is
    damaged, or was not packed with this `kind` as its label, raises a `UsageError`.
    """
    name = "A checkpoint" if isinstance(source, bytes) else str(source)

    @functools.cache
    def array(key: str) -> np.ndarray:
        return np.lib.format.read_array(io.BytesIO(archive.read(f"{key}.npy")), allow_pickle=False)

    def restored(node: JsonObject) -> np.ndarray | float | JsonObject:
        if "__array__" in node:
            return array(node["__array__"])
        return float(node["__float__"]) if "__float__" in node else node

    try:
        with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
            archive = Zip(file, name)
            outline = json.loads(array("outline").tobytes(), object_hook=restored)
    except FileNotFoundError:
        raise UsageError(f"{name} is missing. Restore it, or train again.") from None
    except UsageError:
        raise
    except (*DAMAGE, TypeError, KeyError, MemoryError):  # an array's header may claim any size
        outline = None
    has_tree = isinstance(outline, dict) and isinstance(outline.get("tree"), dict)
    if not has_tree or outline.get("kind") != kind:
        raise UsageError(
            f"{name} is cut short, damaged, or not a {kind} file of this project. "
            "Restore it from a copy, or train again."
        )
    check_version(outline, name)
    check_depth(outline, name)
    return outline["tree"] | {"format_version": outline["format_version"]}


def check_version(record: JsonObject, name: str | Path) -> None:
    """Raise a `UsageError` unless `record`, the contents of the file `name`, has a "format_version"
    that this release can read."""
    version = record.get("format_version")
    if not isinstance(version, int):
        raise UsageError(
            f"{name} was not written by this project. Give a run's own file or folder."
        )
    if version > FORMAT_VERSION:
        raise UsageError(
            f"{name} has format {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade marl-epc."
        )


def check_output(name: str | Path, suffixes: tuple[str, ...], flag: str = "--out") -> Path:
    """Return the path that the user gave with `flag`. Raise a `UsageError` unless it ends in one of
    `suffixes` and names a file in a folder that exists."""
    path = user_path(name)
    if path.suffix.lower() not in suffixes:
        raise UsageError(f"{flag} {name} must end in {' or '.join(suffixes)}.")
    if path.is_dir() or not path.parent.is_dir():
        raise UsageError(f"{flag} {name} must name a file in a folder that exists.")
    return path


def write_output(path: Path, data: bytes) -> None:
    """Write a command's output file atomically, and report a failure as a `RunError`."""
    try:
        write_atomically(path, data)
    except OSError as error:
        raise RunError(f"Cannot write {path}: {error.strerror}.") from None
