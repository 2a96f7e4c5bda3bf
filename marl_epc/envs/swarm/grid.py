"""Compiled nearest-neighbour search, through a uniform grid with about two points to a cell.

A grid is a tuple of four arrays:

  frame    the left and bottom edges, a cell's side, and the numbers of columns and rows
  starts   for each cell, row by row, where its points begin in the next two arrays
  indices  each point's original index, sorted by cell
  points   each point's x and y, in that same order

A point outside the frame is put in the nearest cell. That never makes two points seem further apart
than they are, so no search stops too early.
"""

import math

import numpy as np

from marl_epc.utils.compiled import Array, kernel

Grid = tuple[Array, Array, Array, Array]
"""The four arrays of a nearest-neighbour search grid: its origin, cell size and shape; the offset
at which each cell's points begin; and the points' indices and coordinates, sorted by cell."""
GRID = "Tuple((f4[::1], i4[::1], i4[::1], f4[:,::1]))"
"""The type of a search grid's four arrays, as Numba's signatures write it."""
MIN_CELL_SIDE = 0.25
"""The smallest side of a grid cell. All points within this distance of a place are therefore in the
nine cells around that place."""


def empty_grid(most_points: int) -> Grid:
    """Allocate the arrays of a neighbour-search grid that can hold up to `most_points` points."""
    cells = np.zeros(most_points + 3, np.int32)
    indices, points = np.zeros(most_points, np.int32), np.zeros((most_points, 2), np.float32)
    return np.zeros(5, np.float32), cells, indices, points


@kernel(f"{GRID}, f4[:,::1], i4[::1], f4[::1], i4[::1]")
def fill(grid: Grid, points: Array, left_out: Array, box: Array, cell_of: Array) -> None:
    """Sort (n, 2) points into the cells of a neighbour-search grid, replacing what it held.

    Points whose `left_out` is not 0 are skipped. `box` is the area to span, as left, bottom, width
    and height. `cell_of` is scratch space for one number per point.
    """
    frame, starts, indices, sorted_points = grid
    count = 0
    for i in range(len(points)):
        count += left_out[i] == 0
    most = max(count // 2, 1)
    side = max(math.sqrt(box[2] * box[3] / most), box[2] / most, box[3] / most, MIN_CELL_SIDE)
    columns, rows = max(int(box[2] / side), 1), max(int(box[3] / side), 1)
    frame[0], frame[1], frame[2], frame[3], frame[4] = box[0], box[1], side, columns, rows
    for cell in range(columns * rows + 2):
        starts[cell] = 0
    for i in range(len(points)):  # a counting sort
        if left_out[i] == 0:
            column = int(min(max((points[i, 0] - frame[0]) / frame[2], 0), columns - 1))
            row = int(min(max((points[i, 1] - frame[1]) / frame[2], 0), rows - 1))
            cell_of[i] = row * columns + column
            starts[cell_of[i] + 2] += 1
    for cell in range(columns * rows):
        starts[cell + 2] += starts[cell + 1]
    for i in range(len(points)):
        if left_out[i] == 0:
            at = starts[cell_of[i] + 1]
            indices[at], sorted_points[at, 0], sorted_points[at, 1] = i, points[i, 0], points[i, 1]
            starts[cell_of[i] + 1] += 1


@kernel(f"{GRID}, f4, f4, i8, i4[::1]")
def cells_around(grid: Grid, x: float, y: float, radius: int, spans: Array) -> None:
    """Find the block of grid cells within `radius` cells of the place (x, y), and write its first
    column, last column, first row and last row into `spans`."""
    frame = grid[0]
    columns, rows = int(frame[3]), int(frame[4])
    column = int(min(max((x - frame[0]) / frame[2], 0), columns - 1))
    row = int(min(max((y - frame[1]) / frame[2], 0), rows - 1))
    spans[0], spans[1] = max(column - radius, 0), min(column + radius, columns - 1)
    spans[2], spans[3] = max(row - radius, 0), min(row + radius, rows - 1)


@kernel(f"{GRID}, f4, f4, i8, i4[::1], f4[::1], i4[::1]")
def nearest(
    grid: Grid, x: float, y: float, skipped: int, found: Array, squares: Array, spans: Array
) -> None:
    """Find the grid's points nearest to (x, y), leaving out the one with index `skipped`.

    `found` is filled with their indices, nearest first, and `squares` with their squared distances.
    If there are too few points, the remaining entries are -1 and infinity. `spans` is scratch space
    for four numbers.
    """
    frame, starts, indices, points = grid
    columns, last, radius = int(frame[3]), len(found) - 1, 1
    while True:
        for slot in range(len(found)):
            found[slot], squares[slot] = -1, np.inf
        cells_around(grid, x, y, radius, spans)
        for row in range(spans[2], spans[3] + 1):
            for at in range(starts[row * columns + spans[0]], starts[row * columns + spans[1] + 1]):
                square = (points[at, 0] - x) ** 2 + (points[at, 1] - y) ** 2
                if square < squares[last] and indices[at] != skipped:
                    slot = last
                    while slot and square < squares[slot - 1]:
                        found[slot], squares[slot] = found[slot - 1], squares[slot - 1]
                        slot -= 1
                    found[slot], squares[slot] = indices[at], square
        # Any other point lies beyond one of the searched block's sides that is not the frame's.
        margin = np.float32(np.inf)
        for axis, place in ((0, x), (1, y)):
            first, final = spans[2 * axis], spans[2 * axis + 1]
            if first > 0:
                margin = min(margin, place - frame[axis] - np.float32(first) * frame[2])
            if final + 1 < frame[3 + axis]:
                margin = min(margin, frame[axis] + np.float32(final + 1) * frame[2] - place)
        if squares[last] <= margin * margin:
            return
        radius *= 2
