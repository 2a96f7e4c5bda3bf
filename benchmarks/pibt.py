"""PIBT, priority inheritance with backtracking, as a baseline for robot fleets.

It is central and does not learn. Robots choose in order of how long they have been on their way.
One that wants an occupied cell has that robot choose first, and tries its next best if that fails.
"""

import numba
import numpy as np

from marl_epc.envs.fleet.env import Fleet
from marl_epc.envs.fleet.rules import STEP_COST


@numba.njit
def _choose(
    cells: np.ndarray,
    robot_at: np.ndarray,
    steps: np.ndarray,
    ranked: np.ndarray,
    order: np.ndarray,
) -> np.ndarray:
    """`ranked` has each robot's actions, best first, and -1 for those into walls."""
    actions, tried = np.full(len(cells), -1), np.zeros(len(cells), np.int64)
    is_taken = np.zeros(len(robot_at), np.bool_)
    for first in order:
        chain = [first] if actions[first] < 0 else [first][:0]
        while chain:
            robot = chain[-1]
            if tried[robot] == 5:  # it stays, and the one that pushed it tries on
                actions[robot], is_taken[cells[robot]] = 0, True
                chain.pop()
                continue
            action = ranked[robot, tried[robot]]
            tried[robot] += 1
            cell = cells[robot] + steps[action]
            if action < 0 or is_taken[cell] or (len(chain) > 1 and cell == cells[chain[-2]]):
                continue
            actions[robot], is_taken[cell], other = action, True, robot_at[cell]
            if other < 0 or actions[other] >= 0:
                break
            chain.append(other)
    return actions


class PIBT:
    def __init__(self, env: Fleet, seed: int):
        self.env, self.rng = env, np.random.default_rng(seed)
        self.priorities, self.arrivals = self.rng.random(env.cells.shape), env.arrivals.copy()

    def actions(self) -> np.ndarray:
        """(robots, copies), by the environment's own cost-to-go."""
        env = self.env
        env.update_cost_to_go()
        self.priorities += 1
        self.priorities[env.arrivals > self.arrivals] %= 1
        self.arrivals = env.arrivals.copy()
        costs = np.take_along_axis(env.cost_to_go, env.cells[..., None] + env.steps, axis=2)
        tolls = np.take_along_axis(env.tolls, env.cells[..., None], axis=1)
        costs = (costs - costs[..., :1]) + self.rng.random(costs.shape)
        costs[..., 0] += STEP_COST
        costs[..., 1:] += np.where(tolls, tolls, np.inf)
        ranked = costs.argsort(axis=2)
        ranked[np.isinf(np.take_along_axis(costs, ranked, axis=2))] = -1
        orders = (-self.priorities).argsort(axis=1)
        by_copy = zip(env.cells, env.robot_at, ranked, orders, strict=True)
        return np.stack([_choose(c, at, env.steps, r, order) for c, at, r, order in by_copy], 1)
