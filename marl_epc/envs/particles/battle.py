"""Adversarial Battle: two teams compete for food, and two fighters together kill an enemy."""

import numpy as np

from marl_epc.envs.base import MAX_AGENTS
from marl_epc.envs.particles.contest import Arguments, Contest, nearest
from marl_epc.envs.particles.world import Body

SIDES, SIZES, FIRST_SIZE = ("red", "blue"), range(4, MAX_AGENTS + 1, 2), 8
FIGHTER, BOUNTY = Body(0.08, thrust=4, top_speed=3), 6


class Battle(Contest):
    def __init__(self, num_agents: int, num_envs: int, seed: int | None, arguments: Arguments):
        super().__init__(
            dict.fromkeys(SIDES, (FIGHTER, num_agents // 2)), num_envs, seed, arguments
        )

    def settle(
        self, gaps: np.ndarray, clashes: np.ndarray, meals: np.ndarray, hunger: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """All get the sum of their side's events, in which a kill's shares add up to the bounty."""
        deaths = np.concatenate([clashes.sum(axis=1), clashes.sum(axis=0)]) >= 2
        losses, food = (each.reshape(2, self.first, -1).sum(axis=1) for each in (deaths, meals))
        events = (BOUNTY * (losses[::-1] - losses) + food).repeat(self.first, axis=0)
        apart = np.concatenate([nearest(gaps, axis=1), nearest(gaps, axis=0)])
        return events - 0.1 * hunger - 0.04 * apart, deaths, self.seen_alive

    def picture(self) -> np.ndarray:
        from marl_epc.envs.canvas import FLOOR
        from marl_epc.envs.particles.drawing import contest

        return contest(self, self.alive[:, 0], FLOOR, ("#d9482b", "#2b6fd9"))
