"""What no learner can beat on PressurePlate. It takes no part in training."""

import functools
import itertools

import numpy as np

from marl_epc.envs.pressureplate.level import Cell, standard_level


def no_collision_bound(size: int) -> tuple[float, float]:
    """Mean return and length if agents passed through each other and every door opened as early
    as it can, with each agent on the path that is best for itself."""
    level = standard_level(size)
    y, x = np.indices((level.height, level.width))
    rooms = np.vectorize(level.room_of)(y)
    walls, doors = level.mask("#"), level.mask("D")

    @functools.cache
    def best(seat: int, start: Cell, openings: tuple[int, ...]) -> tuple[int, list[float]]:
        """The agent's earliest arrival, and its best return after each number of steps."""
        goal_x, goal_y = level.targets[seat]
        distance = abs(x - goal_x) + abs(y - goal_y)
        rewards = np.where(rooms == seat, -distance / 10, rooms - (size - 1))
        opens = np.array([0, *openings, *[np.inf] * size])[rooms]
        value = np.full(walls.shape, -np.inf)
        value[start[::-1]] = 0
        arrival, returns = 0, [0.0]
        for step in range(1, 10 * size):
            edged = np.pad(value, 1, constant_values=-np.inf)
            moves = [value, edged[2:, 1:-1], edged[:-2, 1:-1], edged[1:-1, 2:], edged[1:-1, :-2]]
            barred = walls | (doors & (step <= opens))
            value = np.where(barred, -np.inf, np.max(moves, axis=0) + rewards)
            returns.append(value.max())
            if not arrival and np.isfinite(value[goal_y, goal_x]):
                arrival = step
        return arrival, returns

    results = []
    for starts in itertools.permutations(level.starts):
        arrivals: tuple[int, ...] = ()
        curves = []
        for seat, start in enumerate(starts):
            arrival, returns = best(seat, start, arrivals)
            arrivals += (arrival,)
            curves.append(returns)
        results.append((sum(curve[arrivals[-1]] for curve in curves), arrivals[-1]))
    mean_return, mean_length = np.mean(results, axis=0)
    return mean_return, mean_length
