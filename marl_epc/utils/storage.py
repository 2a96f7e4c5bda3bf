"""Atomic files, and checkpoints that hold no pickle: NumPy archives with a JSON outline."""

import contextlib
import functools
import io
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from marl_epc.errors import RunError, UsageError
from marl_epc.utils import console
from marl_epc.utils.textfiles import check_depth, user_path
from marl_epc.utils.zips import DAMAGE, Zip

FORMAT_VERSION = 5

_READER_SECONDS = 10
_claims: dict[Path, tuple[Path, os.stat_result]] = {}


@contextlib.contextmanager
def claimed(folder: Path, token: Path) -> Iterator[None]:
    """Meanwhile, write in this folder only while its `token` is the same file. It must be held
    open, so that no new file can take its identity."""
    _claims[folder] = token, token.stat()
    try:
        yield
    finally:
        _claims.pop(folder, None)


def check_claim(path: Path) -> None:
    """A process that was suspended may wake to find another run where its own was."""
    for folder, (token, identity) in _claims.items():
        if path.is_relative_to(folder) and not (
            token.exists() and os.path.samestat(token.stat(), identity)
        ):
            raise RunError(
                f"{folder} was deleted, moved or replaced while this run was using it, so the run "
                "stops without writing there. If you moved it, resume it in its new place."
            )


def _replace(partial: Path, path: Path) -> None:
    """Windows refuses while another program, such as TensorBoard, has the file open."""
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
    """After a crash or a full disk, `path` holds all of its old contents or all of the new."""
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
    check_claim(path)
    path.unlink(missing_ok=True)


def to_json(value: Any, **style: Any) -> str:
    """Valid JSON: null stands for NaN and the infinities."""
    return json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None), **style)


def write_json(path: Path, value: Any) -> None:
    write_atomically(path, to_json(value, indent=1) + "\n")


def pack(kind: str, tree: dict[str, Any]) -> bytes:
    """Nested dicts of arrays, tensors and JSON values as the bytes of an .npz file."""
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


def unpack(kind: str, source: Path | bytes) -> dict[str, Any]:
    """The tree that `pack` stored, with arrays for its tensors and with its "format_version"."""
    name = "A checkpoint" if isinstance(source, bytes) else str(source)

    @functools.cache
    def array(key: str) -> np.ndarray:
        return np.lib.format.read_array(io.BytesIO(archive.read(f"{key}.npy")), allow_pickle=False)

    def restored(node: dict[str, Any]) -> Any:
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
    if (
        not isinstance(outline, dict)
        or outline.get("kind") != kind
        or not isinstance(outline.get("tree"), dict)
    ):
        raise UsageError(
            f"{name} is cut short, damaged, or not a {kind} file of this project. "
            "Restore it from a copy, or train again."
        )
    check_version(outline, name)
    check_depth(outline, name)
    return outline["tree"] | {"format_version": outline["format_version"]}


def check_version(record: dict[str, Any], name: str | Path) -> None:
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


def check_output(name: str | Path, suffixes: tuple[str, ...]) -> Path:
    """The path for `--out`, if a file of one of these kinds can go there."""
    path = user_path(name)
    if path.suffix.lower() not in suffixes:
        raise UsageError(f"--out {name} must end in {' or '.join(suffixes)}.")
    if path.is_dir() or not path.parent.is_dir():
        raise UsageError(f"--out {name} must name a file in a folder that exists.")
    return path


def write_output(path: Path, data: bytes) -> None:
    try:
        write_atomically(path, data)
    except OSError as error:
        raise RunError(f"Cannot write {path}: {error.strerror}.") from None
