"""A fleet's floor. A robot has the colour of its last move, and is red while it waits."""

import numpy as np
from PIL import ImageColor

from marl_epc.envs.canvas import FLOOR, INK, paler
from marl_epc.envs.fleet.env import Fleet
from marl_epc.envs.fleet.rules import MOVES

_BY_MOVE = ("#d7263d", "#0072b2", "#e69f00", "#009e73", "#7b4fb5")
_LANES = [paler(colour, 0.82) for colour in _BY_MOVE[1:]]
_PALETTE = np.uint8([*map(ImageColor.getrgb, (*_BY_MOVE, *_LANES, FLOOR, INK))])
_FLOOR, _WALL = len(_PALETTE) - 2, len(_PALETTE) - 1
_WIDTH, _HEIGHT = 1400, 560


def _cells(fleet: Fleet) -> tuple[np.ndarray, np.ndarray]:
    """The first copy's ground and robots as places in the palette; -1 where there is no robot."""
    fleet.find_ways()
    tolls, is_free = fleet.tolls[0].astype(int), fleet.areas[0] > 0
    back = [np.roll(tolls[:, move ^ 1], -step) for move, step in enumerate(fleet.steps[1:])]
    pull = np.transpose(back) - 2 * tolls
    ground = np.where(pull.max(axis=1) > 0, len(MOVES) + pull.argmax(axis=1), _FLOOR)
    robots = np.full(len(ground), -1)
    robots[fleet.cells[0]] = fleet.moves[0]
    rows, columns = is_free.reshape(fleet.shape).nonzero()
    window = np.s_[rows.min() - 1 : rows.max() + 2, columns.min() - 1 : columns.max() + 2]
    ground = np.where(is_free, ground, _WALL)
    return ground.reshape(fleet.shape)[window], robots.reshape(fleet.shape)[window]


def picture(fleet: Fleet) -> np.ndarray:
    """A lane is a pale shade of the colour of its direction."""
    ground, robots = _cells(fleet)
    side = max(min(_WIDTH // ground.shape[1], _HEIGHT // len(ground), 24), 1)
    disc = np.hypot(*np.indices((side, side)) - (side - 1) / 2) <= 0.45 * side
    is_robot = np.kron(robots >= 0, disc)
    ground, robots = (each.repeat(side, 0).repeat(side, 1) for each in (ground, robots))
    return _PALETTE[np.where(is_robot, robots, ground)]


def text(fleet: Fleet) -> str:
    ground, robots = _cells(fleet)
    marks = np.where(robots >= 0, np.array([*"o^v<>"])[robots], np.where(ground == _WALL, "#", "."))
    return "\n".join(map(" ".join, marks))
