"""Draw PressurePlate as a picture or as text. A tall level is folded into columns, left to
right."""

import math

import numpy as np

from marl_epc.envs.canvas import FLOOR, INK, Canvas, paler, seat_colour
from marl_epc.envs.pressureplate.level import Level

WALL, GOLD = "#4a5060", "#ffc928"
MOST_PIXELS = 1400
"""The largest number of pixels along either side of a picture."""


def _columns(level: Level) -> list[range]:
    """Cut a tall level into strips that are drawn side by side, and return the range of y
    coordinates in each strip. The wall at a cut appears in both strips."""
    rooms = level.num_agents if level.num_agents <= 6 else max(4, math.ceil(level.num_agents / 4))
    cuts = [door[0][1] for door in level.doors[rooms - 1 :: rooms]]
    return [
        range(top, bottom + 1)
        for bottom, top in zip([level.height - 1, *cuts], [*cuts, 0], strict=True)
    ]


def picture(level: Level, positions: np.ndarray, doors_open: np.ndarray) -> np.ndarray:
    """Draw a level as an RGB array, with agents at (agents, 2) `positions` and a flag for each
    door.

    Each agent has the colour and the number of its own plate and door.
    """
    columns = _columns(level)
    height, pitch = max(map(len, columns)), level.width + 1
    unit = min(28 if height < 17 else 24, MOST_PIXELS // max(len(columns) * pitch, height + 1))
    canvas = Canvas(len(columns) * pitch, height + 1, unit, "white")
    for column, rows in enumerate(columns):
        left, top = column * pitch + 0.5, height + 0.5 - rows.stop
        canvas.box(
            left - 0.2, top + rows.start - 0.2, level.width + 0.4, len(rows) + 0.4, WALL, 0.2
        )
        for y in rows:
            for x, symbol in enumerate(level.rows[y]):
                if symbol != "#":
                    canvas.box(left + x, top + y, 1, 1, FLOOR if (x + y) % 2 else "#efebe1")
        for seat, door in enumerate(level.doors):
            for x, y in (cell for cell in door if cell[1] in rows):
                if doors_open[seat]:
                    canvas.box(left + x, top + y, 1, 1, paler(seat_colour(seat), 0.85))
                else:
                    canvas.box(left + x, top + y + 0.2, 1, 0.6, seat_colour(seat))
        for seat, (x, y) in enumerate(level.targets):
            if y in rows and seat == len(level.doors):
                canvas.star(left + x + 0.5, top + y + 0.53, 0.55, GOLD)
            elif y in rows:
                canvas.box(left + x, top + y, 1, 1, seat_colour(seat), 0.15)
                inside = paler(seat_colour(seat), 0.2 if doors_open[seat] else 0.75)
                canvas.box(left + x + 0.12, top + y + 0.12, 0.76, 0.76, inside, 0.1)
                canvas.label(left + x + 0.5, top + y + 0.5, 0.5, str(seat), INK)
        for seat, (x, y) in enumerate(positions):
            if y in rows:
                colour = "white" if seat == len(level.doors) else seat_colour(seat)
                canvas.agent(left + x + 0.5, top + y + 0.5, 0.42, colour, str(seat))
    return canvas.pixels()


def text(level: Level, positions: np.ndarray, doors_open: np.ndarray) -> str:
    """Draw a level as text, with the agents at (agents, 2) `positions` as numbers, and open doors
    as gaps."""
    grid = [[f" {symbol}" for symbol in row.replace("A", ".")] for row in level.rows]
    for door, is_open in zip(level.doors, doors_open, strict=True):
        for x, y in door:
            grid[y][x] = "  " if is_open else " D"
    for seat, (x, y) in enumerate(positions):
        grid[y][x] = f"{seat:2}"
    columns = [["".join(grid[y]) for y in rows] for rows in _columns(level)]
    height = max(map(len, columns))
    padded = [["  " * level.width] * (height - len(rows)) + rows for rows in columns]
    return "\n".join("   ".join(parts) for parts in zip(*padded, strict=True))
