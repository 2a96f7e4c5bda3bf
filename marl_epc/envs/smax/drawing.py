"""Draw a SMAX battle as a picture."""

from typing import Any

import numpy as np

from marl_epc.envs.canvas import FLOOR, INK, Canvas, paler
from marl_epc.envs.smax.rules import MOVES

_ALLY, _ENEMY = "#2563b0", "#c0392b"


def picture(game: Any, units: Any, health: np.ndarray) -> np.ndarray:
    """Draw the first of the parallel SMAX battles as an RGB array.

    `game` is JaxMARL's environment, `units` its state, and `health` each unit's share of its full
    health. A unit's core shrinks with its health, and a line shows whom it attacks.
    """
    canvas, size = Canvas(game.map_width, game.map_height, 16, FLOOR), game.num_allies
    places, alive = units.unit_positions[0].tolist(), units.unit_alive[0]
    radii = np.asarray(game.unit_type_radiuses)[units.unit_types[0]]
    colours = [_ALLY] * size + [_ENEMY] * game.num_enemies
    for unit, aim in enumerate(units.prev_attack_actions[0] - MOVES):
        x, y = places[unit]
        if not alive[unit]:
            canvas.disc(x, y, radii[unit] / 2, paler(INK, 0.85))
        elif aim >= 0:
            to_x, to_y = places[size + aim if unit < size else size - 1 - aim]
            canvas.line(x, y, to_x, to_y, 0.06, paler(colours[unit], 0.55))
    for unit in np.flatnonzero(alive).tolist():
        x, y = places[unit]
        canvas.disc(x, y, radii[unit], paler(colours[unit], 0.6))
        canvas.disc(x, y, radii[unit] * np.sqrt(health[unit]), colours[unit])
    return canvas.pixels()
