"""Pictures of the particle games, as (height, width, 3) RGB arrays."""

from collections.abc import Iterator

import numpy as np

from marl_epc.envs.canvas import FLOOR, INK, Canvas, paler, seat_colour
from marl_epc.envs.particles.world import World

_CENTRE, _FOOD = 1.2 + 1.2j, "#2e7d4f"


def _canvas(world: World, floor: str) -> Canvas:
    canvas = Canvas(2.4, 2.4, unit=180, background=floor)
    if world.physics.walls:  # they hold an agent's centre, so they stand a body's width out
        canvas.box(0, 0, 2.4, 2.4, paler(INK, 0.75))
        canvas.box(0.12, 0.12, 2.16, 2.16, floor, radius=0.08)
    return canvas


def _agents(world: World) -> Iterator[tuple[float, float, float]]:
    """Yield the x, y and radius on the canvas of each agent in the first parallel instance."""
    for point, radius in zip(world.positions[:, 0] + _CENTRE, world.radii[:, 0], strict=True):
        yield float(point.real), float(point.imag), float(radius)


def draw_covering(world: World, covered: np.ndarray) -> np.ndarray:
    """Draw the first parallel instance of a game of covering landmarks, as an RGB array. Agents are
    numbered discs and landmarks are stars, with a halo where `covered` is true."""
    canvas, size = _canvas(world, FLOOR), world.physics.food_radius
    for point, taken in zip(world.food[:, 0] + _CENTRE, covered, strict=True):
        if taken:
            canvas.disc(point.real, point.imag, float(world.radii.max()) + 0.046, "#bfe3c9")
        canvas.star(point.real, point.imag, 1.6 * size, _FOOD)
    for seat, place in enumerate(_agents(world)):
        canvas.agent(*place, seat_colour(seat), str(seat))
    return canvas.pixels()


def draw_contest(
    world: World, alive: np.ndarray, floor: str, colours: tuple[str, str]
) -> np.ndarray:
    """Draw the first parallel instance of a two-sided game, as an RGB array.

    `floor` is the background's colour, and `colours` has one for each side. An agent shows its
    side's initial, or is pale and crossed out where `alive` is false.
    """
    canvas, spec = _canvas(world, floor), world.spec
    for point in world.food[:, 0] + _CENTRE:
        canvas.star(point.real, point.imag, 2 * world.physics.food_radius, _FOOD)
    agents = zip(alive, _agents(world), spec.sides, spec.kinds, strict=True)
    for lives, (x, y, radius), side, kind in sorted(agents):
        if lives:
            canvas.agent(x, y, radius, colours[kind], side[0].upper())
        else:
            canvas.disc(x, y, radius, paler(colours[kind], 0.7))
            canvas.label(x, y, 2 * radius, "x", "#8a1c1c")
    return canvas.pixels()
