"""The costs by which robots plan their routes, and the one-way lanes that those costs form.

The cost of one move from one cell is its toll. A toll of 0 marks a move into a wall.
"""

import functools
import sys

import numpy as np

from marl_epc.envs.fleet import rules
from marl_epc.envs.fleet.floors import Floor
from marl_epc.envs.fleet.rules import MOVES, STEP_COST

_LARGE_FLOOR, _FEWEST_ROUNDS = 2**16, 24
"""On a floor with more free cells than this, traffic is estimated from as many goals as there are
robots, within the limits of `_FEWEST_ROUNDS` and `rules.ROUNDS`. A few robots hardly meet there."""


def plain_tolls(is_free: np.ndarray) -> np.ndarray:
    """Return the (rows, columns, 4) tolls without traffic, for a grid with a border of wall."""
    moves = [is_free & np.roll(is_free, -move, (0, 1)) for move in MOVES[1:]]
    return STEP_COST * np.stack(moves, axis=-1).astype(np.uint8)


@functools.lru_cache(maxsize=4)
def tolls_of(floor: Floor, robots: int) -> np.ndarray:
    """Return a floor's (rows, columns, 4) tolls for a fleet of this many robots. A move costs more
    where the fleet's trips are expected to crowd or to come the other way. For 0 robots there are
    no lanes.

    Trips lead from any goal to any other or, on a floor with stations, from shelves to stations and
    back.
    """
    from marl_epc.envs.fleet import loops

    grid = plain_tolls(np.pad(floor.areas > 0, 1))
    tolls, steps = grid.reshape(-1, 4), MOVES @ (grid.shape[1], 1)
    is_served = np.isin(floor.areas, floor.areas[floor.starts])
    shelves, stations = (np.pad(x & is_served, 1).ravel() for x in (floor.goals, floor.stations))
    trips = [(shelves, stations), (stations, shelves)] if stations.any() else [(shelves, shelves)]
    is_large = np.count_nonzero(floor.areas) > _LARGE_FLOOR
    rounds = min(max(robots, _FEWEST_ROUNDS), rules.ROUNDS) if is_large else rules.ROUNDS
    rng, blend = np.random.default_rng(0), rules.BLEND * rules.ROUNDS / rounds
    goals = [rng.choice(np.flatnonzero(ends), rounds) for _, ends in trips]
    if stations.any():  # Chance must not make one of a few stations look busier than the others.
        goals[0] = np.resize(rng.permutation(np.flatnonzero(stations)), rounds)
    flows, scratch = np.zeros(tolls.shape, "f"), np.zeros((2, len(tolls)), "f")
    work = loops.make_scratch(len(tolls))
    for first in range(0, rounds if robots else 0, 4):  # four goals break ties in all four ways
        for (sources, _), ends in zip(trips, goals, strict=True):
            some = ends[first : first + 4]
            loops.estimate_traffic(some, sources, robots, blend, tolls, steps, flows, scratch, work)
        if is_large:
            done = min(first + 4, rounds) / rounds
            print(
                f"\rLaying lanes: {done:.0%}", end="\n" * (done == 1), file=sys.stderr, flush=True
            )
    return grid[1:-1, 1:-1]
