"""The code shared by Food Collection and Spread, in which N agents should cover N landmarks."""

import functools

import numpy as np

from marl_epc.envs.arrays import Values, flatten_set, library_of
from marl_epc.envs.particles.drawing import draw_covering
from marl_epc.envs.particles.world import COASTING, Body, Physics, World
from marl_epc.errors import UsageError

_MAX_AGENTS_WITH_RELATIONS = 128
"""The largest team that can have `features=relations`. With those features each agent compares
every landmark with every teammate, so their cost grows with the cube of the team's size."""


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
    """A particle game whose aim is to have an agent on every landmark at once. The landmarks'
    positions are in the attribute `food`."""

    cover_distance: float
    """A landmark counts as covered while some agent's centre is nearer to it than this distance."""

    def __init__(
        self, bodies: list[Body], physics: Physics, num_envs: int, seed: int | None, related: bool
    ):
        """Set up `num_envs` parallel worlds with an agent and a landmark for each of the `bodies`.
        With `related`, networks get not only each landmark's offset but also derived values, such
        as its distance from the agent and from the nearest teammate."""
        if related and len(bodies) > _MAX_AGENTS_WITH_RELATIONS:
            raise UsageError(
                f"features=relations takes up to {_MAX_AGENTS_WITH_RELATIONS} agents, not "
                f"{len(bodies)}. Train with --env_args features=raw."
            )
        super().__init__(bodies, len(bodies), physics, num_envs, seed)
        self.landmark_width = 7 if related else 2
        """The number of network inputs for each landmark: its features, or just its offset."""

    def covered(self) -> np.ndarray:
        """Return whether an agent is on each landmark, with shape (landmarks, parallel
        instances)."""
        return self.food_distances().min(axis=0) < self.cover_distance

    def measures(self, copies: np.ndarray) -> dict[str, np.ndarray]:
        """For the parallel instances with these indices, return `coverage`, the share of landmarks
        that have an agent on them now, and `success`, whether all have."""
        covered = self.covered()[:, copies]
        return {"success": covered.all(axis=0), "coverage": covered.mean(axis=0)}

    def picture(self) -> np.ndarray:
        return draw_covering(self, self.covered()[:, 0])
