"""Numbers that the fleet's plain and compiled code share."""

import numpy as np

STEPS = 256
SIGHT, NEARBY = 3, 4
"""In steps, walls aside: how far a robot sees, and how near those are whose progress pays it."""
REACH = max(SIGHT, NEARBY)
"""The floor is padded with as much wall."""
MOVES = np.array([(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)])
"""Wait, up, down, left and right, in rows and columns."""
UNIT, HIGHEST_TOLL = 8, 63
"""What a step costs in a robot's cost-to-go: on a free road, and at most."""
PER_MOVE, PER_CELL, OWN, PER_HINT = 4, 5, 8, 2
"""A view's values for each move, for each cell in sight and for the robot; and those that a critic
also gets for each cell."""

ONCOMING, CROWDING, MOST_ONCOMING = 20, 1.5, 6
"""A move costs this many steps more for each robot that is expected to make the opposite one, up to
the most, and for each that is expected in the cell ahead."""
ROUNDS, BLEND = 300, 0.01
"""The goals from which that traffic is estimated, and the weight of each new one."""


def within(steps: int) -> np.ndarray:
    """The offsets of the cells that so many steps reach, the middle one included."""
    square = np.indices((2 * steps + 1,) * 2).reshape(2, -1).T - steps
    return square[np.abs(square).sum(axis=1) <= steps]
