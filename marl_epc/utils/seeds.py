"""Derive the seed of every random stream from the run's seed and from what the stream is for.

No seed depends on the order in which work is done, so results do not depend on the workers.
"""

import enum

import numpy as np


class Purpose(enum.IntEnum):
    """What a random stream is used for. The numbers enter the derived seeds, so changing one
    changes the results of every run."""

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
    CROSSING = 10
    SURVIVAL = 11


def derive_seed(run: int, stage: int, game: int, purpose: Purpose) -> int:
    """Derive a 63-bit seed from the run's seed, the curriculum stage, the team's index in that
    stage, and a purpose. Different arguments give statistically independent seeds."""
    sequence = np.random.SeedSequence(run, spawn_key=(stage, game, int(purpose)))
    return int(sequence.generate_state(1, np.uint64)[0] >> np.uint64(1))
