"""Kernels: compiled versions of the networks' most expensive operations, for one CPU core.

You can skip this package when you check an algorithm. Each kernel computes the same as the eager
(uncompiled) torch code beside its call. That code is its definition, runs on a GPU, and is what the
tests compare it with. Numba compiles a module when it is first imported, and keeps the result on
disk.

The inner loops check no bounds. So each kernel that Python calls first checks its arrays' shapes
against each other, and raises a RuntimeError as torch would. Numba itself refuses a wrong dtype.

In these modules `dx` is the gradient of the loss with respect to `x`, and likewise for other names.
"""

import contextlib
import functools
import os
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

AutogradContext = Any
"""The `ctx` of a `torch.autograd.Function`, on which the forward pass leaves any attributes that
the backward pass needs. Torch's own type for it declares none of them."""

MAX_LAYER_WEIGHTS = 2**16
"""The largest layer, as inputs times outputs, for which we use a compiled kernel. A larger layer
does not fit the processor's cache, and torch's matrix product is then faster."""

_enabled = ContextVar("kernels", default=os.environ.get("MARL_EPC_KERNELS") != "0")


@functools.cache
def _is_compiling() -> bool:
    """Whether Numba's compiler is switched on. Numba is slow to import, so it is imported here."""
    from marl_epc.utils.compiled import is_compiling

    return is_compiling()


def can_run_on(*tensors: Tensor) -> bool:
    """Whether a compiled kernel should process these tensors, instead of eager torch.

    Kernels must be enabled, and the tensors must be non-empty, float32 and on the CPU. Torch must
    also be set to one thread, because a kernel cannot use more.
    """
    if not _enabled.get() or torch.get_num_threads() > 1 or not _is_compiling():
        return False
    return all(each.is_cpu and each.dtype is torch.float32 and each.numel() for each in tensors)


@contextlib.contextmanager
def plain_torch() -> Iterator[None]:
    """Turn our compiled kernels off within a `with` block, so that networks run in eager torch.

    Tracing a network and taking second derivatives both need this.
    """
    token = _enabled.set(False)
    try:
        yield
    finally:
        _enabled.reset(token)
