"""The physics of the multi-agent particle environments (Lowe et al., 2017), on NumPy arrays.

A point in the plane is a complex number, x + iy. Arrays have shape (agents or foods, copies), where
a copy is one of the parallel instances of the environment.
"""

import copy
import functools
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from marl_epc.envs.actions import Bounds
from marl_epc.envs.built_in import BuiltInEnv, Options, State
from marl_epc.errors import UsageError
from marl_epc.utils.options import option

DT, DAMPING, CONTACT_FORCE = 0.1, 0.25, 100.0
"""The length of a time step, the share of its velocity that a body loses in each step, and the
force with which two bodies repel each other per unit of overlap."""
CONTACT_MARGIN = 1e-3
"""The distance over which a soft contact force fades out around the point where two bodies
touch."""
COASTING = DT * (1 - DAMPING) / DAMPING
"""The distance that an agent drifts without thrust before it stops, per unit of its velocity."""


@dataclass(frozen=True, kw_only=True)
class ActionArguments:
    """The `--env_args` option that every particle game takes: discrete or continuous actions."""

    actions: Literal["discrete", "continuous"] = option(
        "discrete",
        "one of the five actions, or a weight from 0 to 1 for each, whose thrusts add up",
    )

    def box(self, num_agents: int) -> Bounds | None:
        """Return the bounds of continuous actions, or None if actions are discrete. A continuous
        action is five weights from 0 to 1, one for each discrete action (four directions and
        staying), whose thrusts are added up."""
        shape = num_agents, 5
        return Bounds(np.zeros(shape), np.ones(shape)) if self.actions == "continuous" else None


@dataclass(frozen=True, kw_only=True)
class FeatureArguments(ActionArguments):
    """The `--env_args` of the EPC paper's games: the kind of actions, and the networks' inputs."""

    features: Literal["relations", "raw"] = option(
        "relations", "whether the networks also get distances, worked out from the observation"
    )


@dataclass(frozen=True)
class Body:
    """The physical properties of one agent: the radius of its disc, the force of a full thrust, and
    the speed that it cannot exceed. Every body has a mass of 1."""

    radius: float
    thrust: float
    top_speed: float = np.inf


@dataclass(frozen=True)
class Physics:
    """The rules of motion in which the particle games differ from each other."""

    directions: tuple[complex, ...]
    """The direction of each discrete action's thrust, as x + iy. The action that stays has 0."""
    walls: bool = True
    """Whether the agents' centres are kept within the square from -1 to 1."""
    soft_contact: bool = True
    """Whether the contact force is a smooth function (softplus) of the overlap of two bodies, as in
    the EPC authors' code. Otherwise it is proportional to the overlap."""
    moves_first: bool = False
    """Whether a step moves the agents before it updates their velocities, as mpe2 does."""
    food_extent: float = 0.9
    """Food appears uniformly in the square whose x and y run from minus this value to plus it."""
    food_radius: float = 0.03


def to_real(points: np.ndarray) -> np.ndarray:
    """Convert complex points of shape (..., k) to float32 (..., 2k), with x and y alternating."""
    return np.ascontiguousarray(points, np.complex64).view(np.float32)


def to_complex(values: np.ndarray) -> np.ndarray:
    """Convert (..., 2k) values, with x and y alternating, to complex points of shape (..., k)."""
    return np.ascontiguousarray(values, np.float32).view(np.complex64)


def given_points(options: Options, name: str, count: int) -> np.ndarray:
    """Return `options[name]`, which a user passed to `reset`, as (count, 2) rows of x and y. Raise
    a UsageError if it has another shape or is not finite."""
    try:
        rows = np.asarray(options[name], np.float32)
    except (TypeError, ValueError):
        rows = np.empty(0, np.float32)
    if rows.shape != (count, 2) or not np.isfinite(rows).all():
        raise UsageError(f"The option {name} must be {count} rows of finite x and y.")
    return rows


class World(BuiltInEnv):
    """The agents and food of a particle game, in many parallel instances, and their motion.

    Each game is a subclass that adds its spec, rewards and observations. `positions` and
    `velocities` are complex arrays of shape (agents, instances), and `food` is (foods, instances).
    "Food" also stands for the landmarks of games in which nothing is eaten.
    """

    stored: tuple[str, ...] = ("clock",)
    """The arrays, beside the positions, velocities and food, that change during an episode. The
    last axis of each must run over the parallel instances."""

    def __init__(
        self, bodies: list[Body], foods: int, physics: Physics, num_envs: int, seed: int | None
    ):
        super().__init__(num_envs, seed)
        self.physics = physics
        columns = [(each.radius, each.thrust, each.top_speed) for each in bodies]
        self.radii, self._thrusts, self._top_speeds = np.array(columns, np.float32).T[..., None]
        self._has_top_speed = np.isfinite(self._top_speeds).any()
        self._directions = np.array(physics.directions, np.complex64)
        self.positions, self.velocities = np.zeros((2, len(bodies), num_envs), np.complex64)
        self.food = np.zeros((foods, num_envs), np.complex64)
        self.clock = np.zeros(num_envs, dtype=np.int64)
        self.copy_bytes = 80 * len(bodies) ** 2

    @functools.cached_property
    def others(self) -> np.ndarray:
        """For each agent, the indices of all other agents in order, with shape (agents, agents -
        1).

        The table is built at its first use, so that a team too large for memory can be refused
        first.
        """
        seats = np.arange(len(self.positions))
        return seats[:-1] + (seats[:-1] >= seats[:, None])

    @functools.cached_property
    def _contact_distances(self) -> np.ndarray:
        """The sum of the radii of each agent and each other agent, with shape (agents, others,
        1)."""
        return self.radii[:, None] + self.radii[self.others]

    def random_points(self, *shape: int) -> np.ndarray:
        """Draw complex points uniformly from the square whose x and y run from -1 to 1."""
        return (self.rng.random((*shape, 2)) * 2 - 1).view(complex)[..., 0]

    def reset(self, copies: np.ndarray) -> None:
        """Start new episodes in the instances with these indices: agents at rest, and agents and
        food at random places."""
        self.positions[:, copies] = self.random_points(len(self.positions), len(copies))
        self.food[:, copies] = self.physics.food_extent * self.random_points(
            len(self.food), len(copies)
        )
        self.velocities[:, copies] = self.clock[copies] = 0

    def arrange(self, options: Options) -> None:
        """Set `positions`, `velocities` or `food` in every parallel instance, from the option of
        the same name. Each option is a list with a row of x and y for every agent or food."""
        for name in ("positions", "velocities", "food"):
            if name in options:
                target = getattr(self, name)
                target[:] = to_complex(given_points(options, name, len(target)))

    def offsets(self) -> np.ndarray:
        """Return the complex offset from each agent to each other agent, with shape (agents, other
        agents, parallel instances)."""
        return self.positions.take(self.others, axis=0) - self.positions[:, None]

    def food_distances(self) -> np.ndarray:
        """Return each agent's distance to each food, with shape (agents, foods, parallel
        instances)."""
        return np.abs(self.food - self.positions[:, None])

    def contacts(self) -> np.ndarray:
        """Return whether each agent's disc overlaps each other agent's, with shape (agents, other
        agents, parallel instances)."""
        return np.abs(self.offsets()) < self._contact_distances

    def move(self, actions: np.ndarray, mobile: np.ndarray | bool = True) -> None:
        """Advance the physics by one time step of thrust, contact forces and drag.

        `actions` is (agents, instances) indices of directions, or (agents, instances, 5) weights
        for them. An agent whose `mobile` is false keeps its position, but still pushes the others.
        """
        physics, offsets = self.physics, self.offsets()
        distances = np.maximum(np.abs(offsets), 1e-12)
        overlap = self._contact_distances - distances
        if physics.soft_contact:  # a softplus of the overlap, in a form that cannot overflow
            tail = np.exp(np.maximum(np.abs(overlap) * (-1 / CONTACT_MARGIN), -20))
            overlap = np.maximum(overlap, 0) + CONTACT_MARGIN * np.log(1 + tail)
        else:
            overlap = np.maximum(overlap, 0)
        contact = (offsets * (overlap / distances)).sum(axis=1)
        if physics.moves_first:
            self.positions += self.velocities * DT * mobile
        self.velocities *= 1 - DAMPING
        direction = actions @ self._directions if self.spec.box else self._directions[actions]
        self.velocities += (self._thrusts * direction - CONTACT_FORCE * contact) * DT
        if self._has_top_speed:
            self.velocities /= np.maximum(np.abs(self.velocities) / self._top_speeds, 1)
        if not physics.moves_first:
            self.positions += self.velocities * DT * mobile
        if physics.walls:
            coordinates = self.positions.view(np.float32)
            coordinates.clip(-1, 1, out=coordinates)
        self.clock += 1

    def only(self, copies: np.ndarray) -> Self:
        """Return a snapshot of the world that holds only the parallel instances with these indices.

        It is for calling `view` on, so that after a few instances are reset only their observations
        are computed again. It must not be stepped.
        """
        part = copy.copy(self)
        part.num_envs = len(copies)
        for name in ("positions", "velocities", "food", *self.stored):
            setattr(part, name, getattr(self, name).take(copies, axis=-1))
        return part

    def text_labels(self) -> list[str]:
        """Return the two characters that stand for each agent in the text rendering: its index."""
        return [f"{seat:2}" for seat in range(len(self.positions))]

    def text(self) -> str:
        """Draw the first parallel instance as 21 lines of text, with a * for each food."""
        grid = np.full((21, 21), " .")
        points = np.concatenate([self.food[:, :1], self.positions[:, :1]])
        labels = [" *"] * len(self.food) + self.text_labels()
        for (x, y), label in zip(to_real(points).clip(-1, 1) * 10 + 10.5, labels, strict=True):
            grid[int(y), int(x)] = label
        return "\n".join("".join(row) for row in grid)

    def state_dict(self) -> State:
        """Return the world's state for a checkpoint, with positions, velocities and food in one
        array."""
        points = np.concatenate([self.positions, self.velocities, self.food])
        return super().state_dict() | {"points": points}

    def load_state_dict(self, state: State) -> None:
        """Restore the agents, food, clock and random generator from what `state_dict` returned."""
        points, size = state["points"].reshape(-1, self.num_envs), len(self.positions)
        self.positions[:], self.velocities[:], self.food[:] = np.split(points, [size, 2 * size])
        super().load_state_dict(state)
