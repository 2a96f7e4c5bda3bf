"""Numba, as the project uses it."""

import functools
from collections.abc import Callable
from typing import Any

import numba


def kernel(signature: str, **options: Any) -> Callable[[Callable[..., None]], Any]:
    """Compile at import, once. A kernel allocates nothing, and so need not count references."""
    jit = functools.partial(
        numba.njit,
        f"void({signature})",
        error_model="numpy",
        no_cfunc_wrapper=True,
        _nrt=False,
        **options,
    )

    def compiled(function: Callable[..., None]) -> Any:
        try:
            return jit(cache=True)(function)
        except RuntimeError:  # a read-only install has nowhere to keep it
            return jit()(function)

    return compiled
