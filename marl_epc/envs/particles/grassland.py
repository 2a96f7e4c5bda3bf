"""Grassland: sheep eat grass, and slower wolves eat sheep."""

import numpy as np

from marl_epc.envs.base import MAX_AGENTS
from marl_epc.envs.particles.contest import Arguments, Contest, nearest
from marl_epc.envs.particles.world import Body

SIDES, SIZES = ("wolf", "sheep"), range(5, MAX_AGENTS + 1, 5)
WOLF, SHEEP = Body(0.075, thrust=2, top_speed=2), Body(0.05, thrust=4, top_speed=3)


class Grassland(Contest):
    def __init__(self, num_agents: int, num_envs: int, seed: int | None, arguments: Arguments):
        packs = (WOLF, num_agents // 5 * 2), (SHEEP, num_agents // 5 * 3)
        super().__init__(dict(zip(SIDES, packs, strict=True)), num_envs, seed, arguments)

    def settle(
        self, gaps: np.ndarray, clashes: np.ndarray, meals: np.ndarray, hunger: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        bites, sheep = clashes.sum(axis=0), slice(self.first, None)
        rewards = [
            5 * clashes.sum(axis=1) - 0.1 * nearest(gaps, axis=1),
            2 * meals[sheep] - 5 * bites - 0.1 * hunger[sheep],
        ]
        deaths, eats = np.zeros((2, *meals.shape), bool)
        deaths[sheep], eats[sheep] = bites > 0, True
        return np.concatenate(rewards), deaths, eats

    def is_done(self) -> np.ndarray:
        return ~self.seen_alive | ~self.seen_alive[self.first :].any(axis=0)

    def picture(self) -> np.ndarray:
        from marl_epc.envs.particles.drawing import contest

        return contest(self, self.alive[:, 0], "#e6f0d5", ("#4a4e5a", "#ffffff"))
