"""Compile numerical functions, called kernels, with Numba, and cache their machine code on disk."""

import contextlib
import functools
import hashlib
import inspect
import pickle
import sys
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy.typing as npt
from numba.core import caching, serialize
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target
from numba.core.typing import Signature

Array = npt.NDArray[Any]
"""A NumPy array that a compiled function takes. Its element type and number of axes are declared in
the signature that is given to the `kernel` decorator."""


Kernel = Callable[..., None]
"""A numerical function for Numba, which writes its results into the arrays that it is given."""


def is_compiling() -> bool:
    """Whether Numba compiles functions. With NUMBA_DISABLE_JIT=1 it leaves them as Python."""
    return not vars(numba.config)["DISABLE_JIT"]


def target_features() -> str:
    """The CPU instruction sets that Numba compiles for, as text such as "+avx,+avx2,-avx512f". They
    may be fewer than this processor has."""
    return cpu_target.target_context.codegen().magic_tuple()[2]


@functools.cache
def _fingerprint(folder: Path) -> bytes:
    """Hash the Python sources in `folder`, this module, and the compiler's versions.

    A compiled function calls only functions from its own folder, so its cached machine code is
    valid for as long as this hash stays the same.
    """
    versions = f"{numba.__version__} {llvmlite.__version__}".encode()
    sources = [path.read_bytes() for path in (Path(__file__), *sorted(folder.glob("*.py")))]
    return hashlib.sha256(b"".join([versions, *sources])).digest()


class _CacheFiles:
    """Stores one function's compiled code on disk, in one file per signature and processor.

    Numba's own cache files notice an edit only to the function's own module, and do not notice
    damage. Ours begin with a checksum over the sources and the code, so after an edit or damage the
    function is compiled again.
    """

    def __init__(self, stem: Path, fingerprint: bytes):
        self.stem, self.fingerprint = stem, fingerprint

    def _path(self, key: tuple[Hashable, ...]) -> Path:
        return Path(f"{self.stem}.{hashlib.sha256(repr(key[:2]).encode()).hexdigest()[:16]}.kernel")

    def _checksum(self, code: bytes) -> bytes:
        return hashlib.sha256(self.fingerprint + code).digest()

    def load(self, key: tuple[Hashable, ...]) -> tuple | None:
        """Read the compiled code for Numba's cache key. None if it is missing, stale or damaged."""
        try:
            stored = self._path(key).read_bytes()
        except OSError:
            return None
        return pickle.loads(stored[32:]) if stored[:32] == self._checksum(stored[32:]) else None

    def save(self, key: tuple[Hashable, ...], compiled: tuple) -> None:
        code = serialize.dumps(compiled)
        self._path(key).write_bytes(self._checksum(code) + code)


class _Cache(caching.FunctionCache):
    """Numba's on-disk cache of one compiled function, with our checksummed files in place of
    Numba's own."""

    def __init__(self, function: Kernel):
        super().__init__(function)
        folder = Path(inspect.getfile(function)).parent
        name = f"{function.__module__}.{function.__name__}.{sys.implementation.cache_tag}"
        # Numba compiles global numbers in as constants, even those imported from elsewhere.
        numbers = {k: v for k, v in function.__globals__.items() if isinstance(v, int | float)}
        used = sorted((k, v) for k, v in numbers.items() if k in function.__code__.co_names)
        fingerprint = _fingerprint(folder) + repr(used).encode()
        self._cache_file = _CacheFiles(Path(self.cache_path, name), fingerprint)

    def save_overload(self, signature: Signature, compiled: CompileResult) -> None:
        with contextlib.suppress(OSError):  # on a full disk the next run compiles again
            super().save_overload(signature, compiled)


def kernel(signature: str, **options: bool) -> Callable[[Kernel], Any]:
    """Make a decorator that compiles a function with Numba at import, or loads it from the cache.

    `signature` lists the argument types in Numba's notation, such as "f4[:,:], i8" for a float32
    matrix and an integer, and `options` go to `numba.njit`. The function must return nothing and
    allocate no arrays, which lets us turn off Numba's reference counting.
    """

    def compiled(function: Kernel) -> Any:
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
