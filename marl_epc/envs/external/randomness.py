"""Python's and NumPy's global generators, which all copies in a process share.

Seeding them before each call to a copy makes its episode depend on its own seed alone.
"""

import contextlib
import random
from collections.abc import Iterator

import numpy as np


def seed_globals(seed: int, clock: int) -> None:
    np.random.seed([seed, clock])  # noqa: NPY002
    random.seed(seed << 32 | clock)


@contextlib.contextmanager
def own_globals() -> Iterator[None]:
    """Leave the generators to the user's program as it had them."""
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002
