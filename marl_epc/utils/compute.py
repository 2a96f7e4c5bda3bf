"""Process-wide settings that make small networks fast and repeatable."""

import contextlib
import ctypes
import functools
import platform
from collections.abc import Iterator

import torch

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@functools.cache
def _keep_freed_memory() -> None:
    """Tell glibc's allocator to keep freed memory. By default it returns large freed tensors to the
    system, and every update then pays page faults to get them back."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_TRIM_THRESHOLD, 512 * 2**20)
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)


@contextlib.contextmanager
def torch_settings(threads: int, device: str = "cpu") -> Iterator[None]:
    """Within a `with` block, fix torch's number of threads and flush denormal floats to zero.

    The number of threads decides the order of a sum, and so its last bits. Denormals are tiny
    numbers that are slow to compute with, and a confident policy produces many of them. On a GPU,
    torch is also asked for the algorithms that sum in a fixed order, so that a seed repeats.
    """
    _keep_freed_memory()
    threads_before, flushed_before = torch.get_num_threads(), not torch.tensor(1e-30) * 1e-10
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    if is_switched := device == "cuda" and not torch.are_deterministic_algorithms_enabled():
        torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        if is_switched:
            torch.use_deterministic_algorithms(False)
        torch.set_flush_denormal(flushed_before)
        torch.set_num_threads(threads_before)
