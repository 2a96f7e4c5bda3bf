"""Every random stream derives from (run, stage, game, purpose), never from the order of work."""

import enum

import numpy as np


class Purpose(enum.IntEnum):
    """The values are part of what makes a seed reproduce a run."""

    WEIGHTS = 0
    LEARNER = 1
    ENVIRONMENT = 2
    VALIDATION = 3
    SELECTION = 4
    PAIRING = 5
    FINAL = 6
    RACE = 7
    MUTATION = 8
    HALVES = 9


def derive_seed(run: int, stage: int, game: int, purpose: Purpose) -> int:
    """A 63-bit seed that is independent of those for any other arguments."""
    sequence = np.random.SeedSequence(run, spawn_key=(stage, game, int(purpose)))
    return int(sequence.generate_state(1, np.uint64)[0] >> np.uint64(1))
