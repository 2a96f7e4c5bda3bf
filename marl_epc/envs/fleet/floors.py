"""Floor plans for the robot fleet: a parser for MovingAI's and POGEMA's formats, and generators."""

import functools
import math
import re
from dataclasses import dataclass

import numpy as np

from marl_epc.errors import UsageError

LONGEST_SIDE = 2048
_MOVING_AI = dict.fromkeys(".GS", ".") | dict.fromkeys("@OTW", "#")
_POGEMA = {symbol: symbol for symbol in ".#@$!"}


@dataclass(frozen=True, eq=False)
class Floor:
    """A floor plan for robots, as a (rows, columns) array of POGEMA's symbols.

    A # is wall. The others are free cells: @ can be a robot's start, $ a goal, . both, and !
    neither.
    """

    cells: np.ndarray

    @functools.cached_property
    def areas(self) -> np.ndarray:
        """The number of each cell's connected component, as a (rows, columns) array. Cells with the
        same number can reach each other, and walls have 0."""
        from scipy import ndimage

        return ndimage.label(self.cells != "#")[0]

    @functools.cached_property
    def goals(self) -> np.ndarray:
        """A (rows, columns) array that is true for the cells that can be a robot's goal."""
        return (self.cells == ".") | (self.cells == "$")

    @functools.cached_property
    def starts(self) -> np.ndarray:
        """A (rows, columns) array that is true where a robot can start. Such a cell must reach at
        least two goals, so that there is always a next one."""
        goals = np.bincount(self.areas[self.goals], minlength=self.areas.max() + 1)
        return ((self.cells == ".") | (self.cells == "@")) & (goals[self.areas] > 1)


def parse_floor(text: str, name: str) -> Floor:
    """Build a robot fleet's map from `text`: a map in the MovingAI benchmark's format, or lines of
    the symbols # (wall), @ (possible start), $ (possible goal), . (both) and ! (neither).

    A malformed or unusable map raises a UsageError that gives the line, and calls the map `name`.
    """
    lines = [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1)]
    lines = [(number, line) for number, line in lines if line]
    if not lines:
        raise UsageError(f"{name} is empty. Draw the floor in it, with . for free and # for wall.")
    symbols, width = _POGEMA, len(lines[0][1])
    if re.match(r"(type|height|width)\b", lines[0][1], re.I):
        symbols, (lines, width) = _MOVING_AI, _below_header(lines, name)
    if max(len(lines), width) > LONGEST_SIDE:
        raise UsageError(f"{name} is too large: a floor has at most {LONGEST_SIDE} cells a side.")
    for number, row in lines:
        if unknown := next((each for each in row if each not in symbols), None):
            raise UsageError(
                f"{name}, line {number}: {unknown!r} is no cell. Use one of {' '.join(symbols)}"
                + ("" if symbols is _MOVING_AI else ", or begin with MovingAI's header.")
            )
        if len(row) != width:
            raise UsageError(
                f"{name}, line {number}: this row has {len(row)} cells. Give every row {width}."
            )
    floor = Floor(np.array([[symbols[each] for each in row] for _, row in lines]))
    is_served = np.isin(floor.areas, floor.areas[floor.starts])
    for symbol, fault in (("@", "cannot reach two goals"), ("$", "is a goal that none can reach")):
        for row, column in np.argwhere((floor.cells == symbol) & ~is_served)[:1]:
            raise UsageError(
                f"{name}, line {lines[row][0]}: the {symbol} in column {column + 1} {fault}. "
                "Every start needs a way to two goals or more, and every goal one from a start."
            )
    if not floor.starts.any():
        raise UsageError(f"{name} has no start with a way to two goals. Draw more free cells.")
    return floor


def _below_header(lines: list[tuple[int, str]], name: str) -> tuple[list[tuple[int, str]], int]:
    """Read the header of a MovingAI map, given as (line number, text) pairs. Return the pairs below
    the header, and the width that the header declares."""
    sizes: dict[str, int] = {}
    for index, (_, line) in enumerate(lines):
        if line.lower() == "map" and len(sizes) == 2:
            rows = lines[index + 1 :]
            if len(rows) != sizes["height"]:
                last = (rows[: sizes["height"] + 1] or lines)[-1][0]
                raise UsageError(
                    f"{name}, line {last}: the map has {len(rows)} rows, and its header says "
                    f"height {sizes['height']}. Make them agree."
                )
            return rows, sizes["width"]
        if found := re.fullmatch(r"(height|width)\s+([1-9][0-9]{0,8})", line, re.I):
            sizes[found[1].lower()] = int(found[2])
        elif index or not line.lower().startswith("type"):
            break
    raise UsageError(
        f"{name}, line {lines[index][0]}: the header must be the lines type octile, height H, "
        "width W and map."
    )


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


GENERATORS = {"random": _random, "maze": _maze, "warehouse": _warehouse}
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


def generate_floor(kind: str, num_agents: int, rng: np.random.Generator) -> Floor:
    """Generate a random floor whose free cells are all connected, with at least two start cells for
    each robot. `kind` is "random", "maze", "warehouse", or "mixed" for any of them."""
    make = GENERATORS[rng.choice(list(GENERATORS)) if kind == "mixed" else kind]
    longest = _LARGE_SIDE if rng.random() < _LARGE_SHARE else _SIDES[1]
    while True:
        sides = rng.integers(_SIDES[0], longest, size=2, endpoint=True)
        rough = Floor(make(rng, *(_scaled(side, num_agents) for side in sides)))
        largest = np.bincount(rough.areas[rough.areas > 0]).argmax()
        floor = Floor(np.where(rough.areas == largest, rough.cells, "#"))
        if floor.starts.sum() >= 2 * num_agents:
            return floor
