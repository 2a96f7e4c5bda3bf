"""Numba, as the project uses it."""

import contextlib
import functools
import hashlib
import inspect
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy.typing as npt
from numba.core import caching, serialize
from numba.core.registry import cpu_target

Array = npt.NDArray[Any]
"""An array that a kernel takes. The signature given to `kernel` says its element type and axes."""


def is_compiling() -> bool:
    """False under NUMBA_DISABLE_JIT=1, where a kernel is left as Python."""
    return not vars(numba.config)["DISABLE_JIT"]


def target_features() -> str:
    """The instructions that Numba compiles for, which may be fewer than this processor has."""
    return cpu_target.target_context.codegen().magic_tuple()[2]


@functools.cache
def _fingerprint(folder: Path) -> bytes:
    """Of the sources of a folder's kernels, which call only others in that folder."""
    versions = f"{numba.__version__} {llvmlite.__version__}".encode()
    sources = [path.read_bytes() for path in (Path(__file__), *sorted(folder.glob("*.py")))]
    return hashlib.sha256(b"".join([versions, *sources])).digest()


class _Files:
    """A kernel's compiled code, in a file per processor.

    Numba's own files notice an edit only to the kernel's own module, and no damage at all. These
    begin with a checksum over the sources and the code, so either just means compiling again.
    """

    def __init__(self, stem: Path, fingerprint: bytes):
        self.stem, self.fingerprint = stem, fingerprint

    def _path(self, key: Any) -> Path:
        return Path(f"{self.stem}.{hashlib.sha256(repr(key[:2]).encode()).hexdigest()[:16]}.kernel")

    def _checksum(self, code: bytes) -> bytes:
        return hashlib.sha256(self.fingerprint + code).digest()

    def load(self, key: Any) -> Any:
        try:
            stored = self._path(key).read_bytes()
        except OSError:
            return None
        return pickle.loads(stored[32:]) if stored[:32] == self._checksum(stored[32:]) else None

    def save(self, key: Any, compiled: Any) -> None:
        code = serialize.dumps(compiled)
        self._path(key).write_bytes(self._checksum(code) + code)


class _Cache(caching.FunctionCache):
    def __init__(self, function: Callable[..., None]):
        super().__init__(function)
        folder = Path(inspect.getfile(function)).parent
        name = f"{function.__module__}.{function.__name__}.{sys.implementation.cache_tag}"
        # Numbers are compiled in, also those that its module imports from elsewhere.
        numbers = {k: v for k, v in function.__globals__.items() if isinstance(v, int | float)}
        used = sorted((k, v) for k, v in numbers.items() if k in function.__code__.co_names)
        fingerprint = _fingerprint(folder) + repr(used).encode()
        self._cache_file = _Files(Path(self.cache_path, name), fingerprint)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # on a full disk the next run compiles again
            super().save_overload(signature, compiled)


def kernel(signature: str, **options: Any) -> Callable[[Callable[..., None]], Any]:
    """Compile at import, once. A kernel allocates nothing, and so need not count references."""

    def compiled(function: Callable[..., None]) -> Any:
        if not is_compiling():
            return function
        jit = numba.njit(error_model="numpy", no_cfunc_wrapper=True, _nrt=False, **options)
        dispatcher = jit(function)
        with contextlib.suppress(RuntimeError):  # a read-only install has nowhere to keep it
            dispatcher._cache = _Cache(function)
        dispatcher.compile(f"void({signature})")
        dispatcher.disable_compile()
        return dispatcher

    return compiled
