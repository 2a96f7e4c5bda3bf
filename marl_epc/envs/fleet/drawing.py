"""A fleet's floor. A robot has the colour of its last move, and is red while it waits."""

import numpy as np
from PIL import ImageColor

from marl_epc.envs.canvas import FLOOR, INK, paler
from marl_epc.envs.fleet.rules import MOVES

_BY_MOVE = ("#d7263d", "#0072b2", "#e69f00", "#009e73", "#7b4fb5")
_LANES = [paler(colour, 0.82) for colour in _BY_MOVE[1:]]
_PALETTE = np.array([*map(ImageColor.getrgb, (*_BY_MOVE, *_LANES, FLOOR, INK))], np.uint8)
_FLOOR, _WALL = len(_PALETTE) - 2, len(_PALETTE) - 1
_WIDTH, _HEIGHT = 1400, 560


def layers(tolls: np.ndarray, moves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ground and the robots as places in the palette, from (rows, columns, 4) tolls and
    (rows, columns) last moves, which are -1 where there is no robot."""
    back = [np.roll(tolls[..., i ^ 1], -move, (0, 1)) for i, move in enumerate(MOVES[1:])]
    pull = np.stack(back, axis=-1) - 2 * tolls.astype(int)
    ground = np.where(pull.max(axis=-1) > 0, len(MOVES) + pull.argmax(axis=-1), _FLOOR)
    rows, columns = np.nonzero(is_free := tolls.any(axis=-1))
    window = np.s_[rows.min() - 1 : rows.max() + 2, columns.min() - 1 : columns.max() + 2]
    return np.where(is_free, ground, _WALL)[window], moves[window]


def picture(ground: np.ndarray, robots: np.ndarray) -> np.ndarray:
    """A lane is a pale shade of the colour of its direction."""
    side = max(min(_WIDTH // ground.shape[1], _HEIGHT // len(ground), 24), 1)
    disc = np.hypot(*np.indices((side, side)) - (side - 1) / 2) <= 0.45 * side
    is_robot = np.kron(robots >= 0, disc)
    ground, robots = (each.repeat(side, 0).repeat(side, 1) for each in (ground, robots))
    return _PALETTE[np.where(is_robot, robots, ground)]


def text(ground: np.ndarray, robots: np.ndarray) -> str:
    marks = np.where(robots >= 0, np.array([*"o^v<>"])[robots], np.where(ground == _WALL, "#", "."))
    return "\n".join(map(" ".join, marks))
