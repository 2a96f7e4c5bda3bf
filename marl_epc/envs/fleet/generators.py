"""Generate random floors for the robot fleet, so that each training episode has a new one."""

import math
from collections.abc import Sequence

import numpy as np

from marl_epc.envs.fleet.floors import Floor


def _random(rng: np.random.Generator, height: int, width: int) -> np.ndarray:
    """Generate a map as a (height, width) array of "#" (wall) and "." (free), with walls scattered
    at random over 8% to 33% of the cells."""
    return np.where(rng.random((height, width)) < rng.uniform(0.08, 0.33), "#", ".")


def _maze(rng: np.random.Generator, height: int, width: int) -> np.ndarray:
    """Generate a maze as an array of "#" (wall) and "." (free), with even sizes rounded up to odd.
    Walls grow at random from the cells with odd row and column."""
    cells = np.full((height | 1, width | 1), ".")
    posts = np.argwhere(cells[1::2, 1::2] == ".") * 2 + 1
    longest, turning = rng.integers(2, 9), rng.uniform(0.15, 0.7)
    for row, column in rng.permutation(posts)[: int(len(posts) * rng.uniform(0.4, 1))].tolist():
        if cells[row, column] == "#":
            continue
        cells[row, column] = "#"
        down, across = ((0, 1), (1, 0), (0, -1), (-1, 0))[rng.integers(4)]
        for draw in rng.random(rng.integers(longest + 1)):
            if draw < turning:
                down, across = (across, -down) if draw < turning / 2 else (-across, down)
            ahead = row + 2 * down, column + 2 * across
            is_inside = 0 < ahead[0] < len(cells) and 0 < ahead[1] < cells.shape[1]
            if not is_inside:
                cells[row + down, column + across] = "#" if draw > 0.6 else "."
                break
            if cells[ahead] == ".":
                cells[row + down, column + across] = cells[ahead] = "#"
                row, column = ahead
    return cells


def _warehouse(rng: np.random.Generator, height: int, width: int) -> np.ndarray:
    """Generate a warehouse map as an array of "#" (shelf), "." (free, and a possible goal) and "@"
    (free, but never a goal). In half of all warehouses, goals lie only along the shelves."""
    length, depth, aisle, gap, margin = rng.integers((4, 1, 1, 1, 1), (13, 3, 4, 3, 5))
    rows, columns = np.ogrid[:height, :width]
    in_block = (margin <= columns) & (columns < width - margin)
    in_block &= (columns - margin) % (length + gap) < length
    shelves = in_block & (rows % (depth + aisle) >= aisle) & (rows < height - 1)
    is_goal = np.roll(shelves, 1, axis=0) | np.roll(shelves, -1, axis=0) | (rng.random() < 0.5)
    cells = np.where(shelves, "#", np.where(is_goal, ".", "@"))
    return cells.T if rng.random() < 0.5 else cells


def _depot(rng: np.random.Generator, height: int, width: int) -> np.ndarray:
    """Generate a warehouse whose robots shuttle between shelves ("$") and a few stations ("E").

    The stations lie beyond an open strip along one side, each at the back of a bay. In one depot
    of five the bays are one cell wide, so that a robot can leave only if those behind it make way.
    """
    from scipy import ndimage

    is_narrow = rng.random() < 0.2
    strip, depth = rng.integers(1, 7), rng.integers(1, 3 if is_narrow else 4)
    shelves = _warehouse(rng, height, width)[: height - strip - depth, :width] == "#"
    cells = np.full((len(shelves) + strip + depth, shelves.shape[1]), ".")
    cells[: len(shelves)][ndimage.binary_dilation(shelves) & (rng.random(shelves.shape) < 0.5)] = (
        "$"
    )
    cells[: len(shelves)][shelves], cells[-depth:] = "#", "#"
    places = np.arange(1, cells.shape[1] - 3, 4)
    count = len(places) if is_narrow else rng.integers(len(places) // 4, len(places)) + 1
    for left in rng.permutation(places)[:count]:
        breadth = 1 if is_narrow else rng.choice([2, 2, 2, 3])
        cells[-depth:, left : left + breadth] = "."
        cells[-1, left + rng.integers(breadth)] = "E"
    return np.rot90(cells, int(rng.integers(4)))


GENERATORS = {"random": _random, "maze": _maze, "warehouse": _warehouse, "depot": _depot}
_SIDES, _LARGE_SIDE, _LARGE_SHARE, _USUAL_FLEET = (17, 21), 36, 0.25, 80
"""The range of a generated floor's sides, in cells; the longer limit that a share of floors get;
that share; and the number of robots beyond which floors grow, so that a fleet gets no denser."""


def _scaled(side: int, num_agents: int) -> int:
    """Return the length in cells of a generated map's edge: `side` for up to 80 robots, and more
    for a larger fleet, so that the area per robot does not shrink further."""
    return math.ceil(side * max(num_agents / _USUAL_FLEET, 1) ** 0.5)


def largest_shape(num_agents: int) -> tuple[int, int]:
    """Return the most rows and columns that a generated floor for this many robots can have."""
    side = _scaled(_LARGE_SIDE, num_agents) | 1
    return side, side


def generate_floor(kinds: Sequence[str], num_agents: int, rng: np.random.Generator) -> Floor:
    """Generate a random floor of one of these `kinds`, such as "maze". Its free cells are all
    connected, and there are at least two start cells for each robot."""
    make = GENERATORS[rng.choice(kinds) if len(kinds) > 1 else kinds[0]]
    longest = _LARGE_SIDE if rng.random() < _LARGE_SHARE else _SIDES[1]
    while True:
        sides = rng.integers(_SIDES[0], longest, size=2, endpoint=True)
        rough = Floor(make(rng, *(_scaled(side, num_agents) for side in sides)))
        largest = np.bincount(rough.areas[rough.areas > 0]).argmax()
        floor = Floor(np.where(rough.areas == largest, rough.cells, "#"))
        if floor.starts.sum() >= 2 * num_agents and (make is not _depot or floor.stations.any()):
            return floor
