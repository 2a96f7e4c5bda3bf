"""Levels: the standard ones for 2 to 48 agents, and the text form that users write."""

import dataclasses
import functools
import itertools
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from marl_epc.errors import UsageError

MIN_AGENTS, MAX_AGENTS = 2, 48
MAX_WIDTH, MAX_HEIGHT = 64, 256
_ROOM_FOR, _ROW_FOR = 24, 4
"""A standard start room holds so many agents, and gets a row for each so many more."""

Cell = tuple[int, int]  # x, y

_OFFICIAL_STARTS = ((4, 1), (5, 1), (4, 0), (5, 0), (6, 0), (6, 1))
"""x and the row within room 0; the first 4, 5 and 6 are those of the official levels.

A pair starts on the plate's row. Its runner can then learn to go along that row and not across
the holder's path, which its clones in larger teams profit from.
"""


@dataclass(frozen=True)
class Level:
    """A stack of rooms. Doors and targets are numbered from the bottom."""

    rows: tuple[str, ...]
    doors: tuple[tuple[Cell, ...], ...]
    targets: tuple[Cell, ...]
    """Where each agent should go: the plates, then the goal."""
    starts: tuple[Cell, ...]
    added_rows: int = 0
    """Those at the bottom of a standard level that only make space for a large team."""

    @property
    def num_agents(self) -> int:
        return len(self.targets)

    @property
    def width(self) -> int:
        return len(self.rows[0])

    @property
    def height(self) -> int:
        return len(self.rows)

    def mask(self, symbol: str) -> np.ndarray:
        """Where a symbol stands, as (height, width) booleans."""
        return np.array([list(row) for row in self.rows]) == symbol

    def room_of(self, y: int) -> int:
        """A doorway belongs to the room above it."""
        return sum(y <= door[0][1] for door in self.doors)

    def is_left(self, room: int) -> bool:
        """Whether the room's door, or the goal in the last room, is left of the middle."""
        cells = self.doors[room] if room < len(self.doors) else self.targets[-1:]
        return sum(x for x, _ in cells) / len(cells) < (self.width - 1) / 2


@functools.cache
def standard_level(num_agents: int) -> Level:
    """The official level for 4, 5 or 6 agents; for other teams, the pattern of the one for 6."""
    height = 4 * num_agents - 1
    grid = np.full((height, 9), ".")
    left, right = ([2, 3], [6, 7]) if num_agents == 4 else ([2, 3, 4], [5, 6, 7])
    for room in range(num_agents - 1):
        on_right = room % 2 == (1 if num_agents == 5 else 0)
        wall = height - 4 * (room + 1)
        grid[wall] = "#"
        grid[wall, right if on_right else left] = "D"
        grid[wall + 2, 7 if on_right else 2] = "P"
    grid[1, 3] = "G"

    def remoteness(cell: Cell) -> tuple[int, float]:
        if cell in _OFFICIAL_STARTS:
            return 0, _OFFICIAL_STARTS.index(cell)
        x, row = cell
        return max(4 - x, x - 6, 0) + max(row - 1, 0), abs(x - 5) + abs(row - 0.5)

    added = max(-((_ROOM_FOR - num_agents) // _ROW_FOR), 0)
    grid = np.vstack([grid, np.full((added, 9), ".")])
    cells = [(x, row) for x in range(9) for row in range(3 + added)]
    free = [(x, row) for x, row in cells if grid[height - 3 + row, x] == "."]
    for x, row in sorted(free, key=remoteness)[:num_agents]:
        grid[height - 3 + row, x] = "A"
    level = parse_level("\n".join("".join(row) for row in grid), f"the {num_agents}p level")
    return dataclasses.replace(level, added_rows=added)


@functools.lru_cache(maxsize=8)
def parse_level(text: str, source: str) -> Level:
    """A level from its drawing, refused with line and column unless it can be solved."""
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if not lines:
        raise UsageError(f"{source} is empty. Draw a level with the symbols # D P G A and '.'.")
    rows = tuple(line.strip().upper() for _, line in lines)

    def refuse(cell: Cell, problem: str) -> NoReturn:
        number, line = lines[cell[1]]
        column = cell[0] + 1 + len(line) - len(line.lstrip())
        raise UsageError(f"{source}, line {number}, column {column}: {problem}")

    def find(symbol: str) -> list[Cell]:
        upwards = reversed(list(enumerate(rows)))
        return [(x, y) for y, row in upwards for x, found in enumerate(row) if found == symbol]

    width, bottom = len(rows[0]), (0, len(rows) - 1)
    if width > MAX_WIDTH or len(rows) > MAX_HEIGHT:
        refuse((0, 0), f"a level is at most {MAX_WIDTH} wide and {MAX_HEIGHT} high.")
    for y, row in enumerate(rows):
        for x, symbol in enumerate(row):
            if symbol not in "#DPGA.":
                refuse((x, y), f"{symbol!r} is not one of # D P G A and '.'.")
        if len(row) != width:
            refuse((min(len(row), width), y), f"this row has {len(row)} cells, the first {width}.")
        if "D" in row and (gaps := [x for x, symbol in enumerate(row) if symbol not in "#D"]):
            refuse((gaps[0], y), "a row with a door must be wall everywhere else.")

    doors = tuple(tuple(cells) for _, cells in itertools.groupby(find("D"), lambda cell: cell[1]))
    plates, goals, starts = find("P"), find("G"), find("A")
    if len(goals) != 1:
        refuse(goals[0] if goals else (0, 0), f"a level needs one goal (G), not {len(goals)}.")
    if not MIN_AGENTS <= len(doors) + 1 <= MAX_AGENTS:
        refuse(bottom, f"a level needs 1 to {MAX_AGENTS - 1} rows with a door (D).")
    level = Level(rows, doors, (*plates, goals[0]), tuple(starts))
    for room, door in enumerate(doors):
        inside = [plate for plate in plates if level.room_of(plate[1]) == room]
        if len(inside) != 1:
            where = inside[1] if inside else door[0]
            refuse(where, f"the room below a door needs one plate (P), not {len(inside)}.")
    if len(plates) > len(doors):
        refuse(plates[-1], "the top room has no door for this plate to open.")
    if level.room_of(goals[0][1]) != len(doors):
        refuse(goals[0], "the goal must be in the top room.")
    if len(starts) != level.num_agents:
        refuse(
            starts[-1] if starts else bottom,
            f"{level.num_agents} rooms need as many start cells (A), not {len(starts)}.",
        )
    for start in starts:
        if level.room_of(start[1]) != 0:
            refuse(start, "start cells must be in the bottom room.")
    for seat, target in enumerate(level.targets):
        reached: set[Cell] = set()
        for start in starts:  # from any cell that is reached, so is all the rest
            reached = reached if start in reached else _reachable(level, start, open_doors=seat)
            if target not in reached:
                refuse(target, "not every start cell leads here while the earlier plates are held.")
    return level


def _reachable(level: Level, start: Cell, open_doors: int) -> set[Cell]:
    """Cells within reach when the first doors are open and their holders block their plates."""
    blocked = {*level.targets[:open_doors], *itertools.chain(*level.doors[open_doors:])}
    seen, frontier = {start}, [start]
    width, height = level.width, level.height
    while frontier:
        x, y = frontier.pop()
        for cell in ((x, y - 1), (x, y + 1), (x - 1, y), (x + 1, y)):
            inside = 0 <= cell[0] < width and 0 <= cell[1] < height
            if (
                inside
                and cell not in seen
                and cell not in blocked
                and level.rows[cell[1]][cell[0]] != "#"
            ):
                seen.add(cell)
                frontier.append(cell)
    return seen
