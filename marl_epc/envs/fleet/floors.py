"""Floor plans for the robot fleet, and a parser for MovingAI's and POGEMA's formats."""

import functools
import itertools
import re
from dataclasses import dataclass

import numpy as np

from marl_epc.errors import UsageError, nearest

LONGEST_SIDE = 2048
POGEMA_HEADER = "type pogema\n"
"""An optional first line, which says that the @ in the rows below it is a start and no wall."""
_MOVING_AI = dict.fromkeys(".G", ".") | dict.fromkeys("@OTW", "#") | {"S": ".", "E": "E"}
_POGEMA = {symbol: symbol for symbol in ".#@$!E"}
Lines = list[tuple[int, str]]
"""The lines of a file that are not blank, each with its number."""


@dataclass(frozen=True, eq=False)
class Floor:
    """A floor plan for robots, as a (rows, columns) array of POGEMA's symbols.

    A # is wall. The others are free cells: @ can be a robot's start, $ a goal, . both, and !
    neither. E is a station. On a floor with stations, goals alternate between those and shelves.
    """

    cells: np.ndarray

    @functools.cached_property
    def areas(self) -> np.ndarray:
        """The number of each cell's connected component, as a (rows, columns) array. Cells with the
        same number can reach each other, and walls have 0."""
        from scipy import ndimage

        return ndimage.label(self.cells != "#")[0]

    @functools.cached_property
    def stations(self) -> np.ndarray:
        """A (rows, columns) array that is true for the stations."""
        return self.cells == "E"

    @functools.cached_property
    def goals(self) -> np.ndarray:
        """A (rows, columns) array that is true for the cells, other than stations, that can be a
        robot's goal. With stations those are the $ cells, and other free cells only if there are
        none."""
        for symbols in ("$", ".", "@!") if self.stations.any() else (".$",):
            if (goals := np.isin(self.cells, list(symbols))).any():
                break
        return goals

    @functools.cached_property
    def starts(self) -> np.ndarray:
        """A (rows, columns) array that is true where a robot can start. Such a cell must reach two
        goals, or on a floor with stations one goal and one station, so that there is always a next
        one."""

        def reached(cells: np.ndarray) -> np.ndarray:
            return np.bincount(self.areas[cells], minlength=self.areas.max() + 1)[self.areas]

        if self.stations.any():
            has_trips = (reached(self.goals) > self.goals) & (reached(self.stations) > 0)
        else:
            has_trips = reached(self.goals) > 1
        return np.isin(self.cells, [".", "@"]) & has_trips

    def drawing(self) -> str:
        """Return the floor as text from which `parse_floor` builds it again."""
        rows = "".join("".join(row) + "\n" for row in self.cells)
        return POGEMA_HEADER * is_ambiguous(rows) + rows


def is_ambiguous(rows: str) -> bool:
    """Whether these rows, without a header, would be another floor in each of the two formats."""
    return "@" in rows and not set("#$!") & set(rows)


def parse_yaml(text: str, name: str, key: str | None) -> Floor:
    """Build a floor from a YAML file of POGEMA's, which holds maps by their names. `key` names the
    map, and may be None if there is only one. Errors call the file `name`."""
    import yaml

    try:
        maps = yaml.load(text, yaml.BaseLoader)  # which makes nothing but strings, lists and dicts
    except (yaml.YAMLError, RecursionError) as error:
        raise UsageError(f"{name} is not valid YAML: {error}") from None
    if not (maps and isinstance(maps, dict) and all(isinstance(x, str) for x in maps.values())):
        raise UsageError(f"{name} must hold a name for each map, followed by |- and its rows.")
    if key is None and len(maps) > 1:
        raise UsageError(f"{name} has {len(maps)} maps. Name one, as in {name}:{min(maps)}")
    if (key := key or min(maps)) not in maps:
        raise UsageError(f"{name} has no map {key!r}. {nearest(key, maps)}")
    return parse_floor(maps[key], f"{name}:{key}", is_pogema=True)


def parse_floor(text: str, name: str, is_pogema: bool = False) -> Floor:
    """Build a floor from `text`: a map in the MovingAI benchmark's format, or lines of the symbols
    that `Floor` describes. `is_pogema` says that it is known to be the latter.

    A malformed or unusable map raises a UsageError that gives the line, and calls the map `name`.
    """
    lines = [(number, line.rstrip()) for number, line in enumerate(text.split("\n"), 1)]
    lines = [(number, line) for number, line in lines if line]
    if lines and lines[0][1].lower().split() == POGEMA_HEADER.split():
        lines, is_pogema = lines[1:], True
    if not lines:
        raise UsageError(f"{name} is empty. Draw the floor in it, with . for free and # for wall.")
    symbols, width = _POGEMA, len(lines[0][1].strip())
    if re.match(r"\s*(type|height|width)\b", lines[0][1], re.I):
        lines, width = _below_header(lines, name)
        # In the League of Robot Runners' maps, which have stations, S is a cell beside a shelf.
        symbols = _MOVING_AI | ({"S": "$"} if any("E" in row for _, row in lines) else {})
    elif is_ambiguous(text) and not is_pogema:
        raise UsageError(
            f"{name} has @ but no header and no #, so @ may be a wall or a start. If it is a wall, "
            "begin with MovingAI's lines type octile, height H, width W and map. If it is a start, "
            f"begin with the line {POGEMA_HEADER.strip()}."
        )
    lines = _one_block(lines, name)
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
    table = str.maketrans(symbols)
    floor = Floor(np.array([list(row.translate(table)) for _, row in lines]))
    is_served = np.isin(floor.areas, floor.areas[floor.starts])
    need = "a station and another goal" if floor.stations.any() else "two goals"
    unreached = "is a goal that none can reach"
    for symbol, fault in {"@": f"cannot reach {need}", "$": unreached, "E": unreached}.items():
        for row, column in np.argwhere((floor.cells == symbol) & ~is_served)[:1]:
            number, written = lines[row]
            raise UsageError(
                f"{name}, line {number}: the {written[column]} in column {column + 1} {fault}. "
                f"Every start needs a way to {need}, and every goal one from a start."
            )
    if not floor.starts.any():
        raise UsageError(f"{name} has no start with a way to {need}. Draw more free cells.")
    return floor


def _one_block(lines: Lines, name: str) -> Lines:
    """Remove the rows' common indent. Raise a UsageError if their indents differ or a blank line
    parts them, since either would give another floor than the one that the user sees."""
    for (before, above), (number, row) in itertools.pairwise(lines):
        if number > before + 1:
            raise UsageError(
                f"{name}, line {before + 1}: a blank line parts the rows. Keep one floor in the "
                "file, with no blank line in it."
            )
        if len(row) - len(row.lstrip()) != len(above) - len(above.lstrip()):
            raise UsageError(
                f"{name}, line {number}: this row has another indent than the one above. Indent "
                "all rows alike, and draw walls with #."
            )
    return [(number, row.lstrip()) for number, row in lines]


def _below_header(lines: Lines, name: str) -> tuple[Lines, int]:
    """Read the header of a MovingAI map. Return the lines below it, and the width that it
    declares."""
    sizes: dict[str, int] = {}
    for index, line in enumerate(line.strip() for _, line in lines):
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
