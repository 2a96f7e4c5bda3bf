"""What the games share in which N agents should cover N places, one each."""

import functools

import numpy as np

from marl_epc.envs.arrays import Values, flatten_set, library_of
from marl_epc.envs.particles.world import COASTING, World
from marl_epc.errors import UsageError

RELATIONS = 7
"""Values per place."""
_MOST_RELATED = 128


def check_related(num_agents: int) -> None:
    """Each agent compares every place with every rival, which grows with the cube of the team."""
    if num_agents > _MOST_RELATED:
        raise UsageError(
            f"features=relations takes up to {_MOST_RELATED} agents, not {num_agents}. Train with "
            "--env_args features=raw."
        )


def landmark_features(landmarks: Values, others: Values, velocity: Values) -> Values:
    """Describe each landmark to an agent, so that it can tell which one to leave to a teammate.

    `landmarks` and `others` are offsets from the agent, (rows, landmarks, 2) and (rows, other
    agents, 2), and `velocity` is its own, (rows, 2). The result is (rows, landmarks * 7). For each
    landmark it has the offset (2 values), the offset from where the agent would coast to rest (2),
    the distance, the nearest teammate's distance, and how much nearer the agent is than that one.
    """
    xp, x, y = library_of(landmarks), landmarks[..., 0], landmarks[..., 1]
    squared_distances = (
        xp.square(x - others[:, other, :1]) + xp.square(y - others[:, other, 1:])
        for other in range(others.shape[1])
    )
    teammate_distance = xp.sqrt(functools.reduce(xp.minimum, squared_distances))
    distance, drift = xp.sqrt(x * x + y * y), COASTING * velocity
    coasted_x, coasted_y = xp.tanh(8 * (x - drift[:, :1])), xp.tanh(8 * (y - drift[:, 1:]))
    lead = xp.tanh(8 * (teammate_distance - distance))
    columns = [x, y, coasted_x, coasted_y, distance, 2 * teammate_distance.clip(max=0.5), lead]
    return flatten_set(xp.stack(columns, axis=2))


class Covering(World):
    reach: float
    """A place is covered by an agent whose centre is nearer than this."""

    def occupied(self) -> np.ndarray:
        """(places, copies)."""
        return self.food_distances().min(axis=0) < self.reach

    def measures(self, copies: np.ndarray) -> dict[str, np.ndarray]:
        occupied = self.occupied()[:, copies]
        return {"success": occupied.all(axis=0), "coverage": occupied.mean(axis=0)}

    def picture(self) -> np.ndarray:
        from marl_epc.envs.particles.drawing import covering

        return covering(self, self.occupied()[:, 0])
