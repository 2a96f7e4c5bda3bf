"""Control the global random generators of Python, NumPy and torch, from which a user's environment
may draw.

All instances of an environment in a process share those generators. Seeding them before each call
to an instance makes its episodes depend on its own seed alone.
"""

import contextlib
import random
import sys
from collections.abc import Iterator

import numpy as np
from numpy.random.mtrand import get_bit_generator, set_bit_generator

_OURS = np.random.MT19937(0)


def seed_globals(seed: int, clock: int) -> None:
    """Seed the global generators of Python, NumPy and torch from an episode's `seed` and its step
    number, `clock`."""
    np.random.seed([seed, clock])  # noqa: NPY002
    random.seed(seed << 32 | clock)
    if torch := sys.modules.get("torch"):  # it keeps 32 bits
        torch.default_generator.manual_seed(hash((seed, clock)) % 2**32)


@contextlib.contextmanager
def own_globals() -> Iterator[None]:
    """Restore the global generators of Python, NumPy and torch when the `with` block ends, so that
    seeding them inside does not disturb the user's program. A nested use does nothing, and costs
    little."""
    if (numpy := get_bit_generator()) is _OURS:
        yield
        return
    torch, python = sys.modules.get("torch"), random.getstate()
    torchs = torch.get_rng_state() if torch else None
    set_bit_generator(_OURS)  # far faster than to copy its state
    try:
        yield
    finally:
        random.setstate(python)
        set_bit_generator(numpy)
        if torch:
            torch.set_rng_state(torchs)
