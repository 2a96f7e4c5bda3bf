"""Draw a robot fleet's floor. A robot has the colour of its last move, and is red while it
waits."""

import numpy as np
from PIL import ImageColor

from marl_epc.envs.canvas import FLOOR, INK, paler
from marl_epc.envs.fleet.rules import MOVES

_BY_MOVE = ("#d7263d", "#0072b2", "#e69f00", "#009e73", "#7b4fb5")
_LANES = [paler(colour, 0.82) for colour in _BY_MOVE[1:]]
_PALETTE = np.array([*map(ImageColor.getrgb, (*_BY_MOVE, *_LANES, FLOOR, INK))], np.uint8)
_FLOOR, _WALL = len(_PALETTE) - 2, len(_PALETTE) - 1
_WIDTH, _HEIGHT = 1400, 560


def palette_indices(tolls: np.ndarray, moves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Choose the colour of each cell of a robot fleet's map. Return two (rows, columns) arrays of
    palette indices without the map's padding: one for the ground, and one for the robots.

    `tolls` has the (rows, columns, 4) costs of moving out of each cell, which reveal the walls and
    the one-way lanes. `moves` has the last action of the robot on each cell, or -1 for no robot.
    """
    back = [np.roll(tolls[..., i ^ 1], -move, (0, 1)) for i, move in enumerate(MOVES[1:])]
    pull = np.stack(back, axis=-1) - 2 * tolls.astype(int)
    ground = np.where(pull.max(axis=-1) > 0, len(MOVES) + pull.argmax(axis=-1), _FLOOR)
    rows, columns = np.nonzero(is_free := tolls.any(axis=-1))
    window = np.s_[rows.min() - 1 : rows.max() + 2, columns.min() - 1 : columns.max() + 2]
    return np.where(is_free, ground, _WALL)[window], moves[window]


def picture(ground: np.ndarray, robots: np.ndarray) -> np.ndarray:
    """Draw a floor as an RGB array, from (rows, columns) palette indices of the ground and the
    robots.

    A robot is a disc, and `robots` is -1 where there is none. A one-way lane is a pale shade of its
    direction's colour.
    """
    side = max(min(_WIDTH // ground.shape[1], _HEIGHT // len(ground), 24), 1)
    disc = np.hypot(*np.indices((side, side)) - (side - 1) / 2) <= 0.45 * side
    is_robot = np.kron(robots >= 0, disc)
    ground, robots = (each.repeat(side, 0).repeat(side, 1) for each in (ground, robots))
    return _PALETTE[np.where(is_robot, robots, ground)]


def text(ground: np.ndarray, robots: np.ndarray) -> str:
    """Draw a floor as text, from (rows, columns) palette indices of the ground and the robots. A
    wall is #, and a robot is an arrow for its last move, or o while it waits."""
    marks = np.where(robots >= 0, np.array([*"o^v<>"])[robots], np.where(ground == _WALL, "#", "."))
    return "\n".join(map(" ".join, marks))
