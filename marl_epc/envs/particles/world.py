"""The physics of the multi-agent particle environments (Lowe et al., 2017), on arrays of copies.

Points in the plane are complex numbers. Arrays are (agents or foods, copies).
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
CONTACT_MARGIN = 1e-3
COASTING = DT * (1 - DAMPING) / DAMPING
"""How far an agent drifts with no thrust, per unit of its velocity."""


@dataclass(frozen=True, kw_only=True)
class Thrusts:
    """The part of `--env_args` that all the particle games take."""

    actions: Literal["discrete", "continuous"] = option(
        "discrete",
        "one of the five actions, or a weight from 0 to 1 for each, whose thrusts add up",
    )

    def box(self, num_agents: int) -> Bounds | None:
        shape = num_agents, 5
        return Bounds(np.zeros(shape), np.ones(shape)) if self.actions == "continuous" else None


@dataclass(frozen=True)
class Body:
    radius: float
    thrust: float
    top_speed: float = np.inf


@dataclass(frozen=True)
class Physics:
    directions: tuple[complex, ...]
    """Of each action's thrust."""
    walls: bool = True
    soft_contact: bool = True
    moves_first: bool = False
    """Whether a step's move is by the velocity from before it."""
    food_reach: float = 0.9
    food_radius: float = 0.03


def pairs(points: np.ndarray) -> np.ndarray:
    """Complex (..., k) as real (..., 2k)."""
    return np.ascontiguousarray(points, np.complex64).view(np.float32)


def points_in(values: np.ndarray) -> np.ndarray:
    """Real (..., 2k) as complex (..., k)."""
    return np.ascontiguousarray(values, np.float32).view(np.complex64)


def given_points(options: Options, name: str, count: int) -> np.ndarray:
    """One of the options of `reset`, as (count, 2)."""
    try:
        rows = np.asarray(options[name], np.float32)
    except (TypeError, ValueError):
        rows = np.empty(0, np.float32)
    if rows.shape != (count, 2) or not np.isfinite(rows).all():
        raise UsageError(f"The option {name} must be {count} rows of finite x and y.")
    return rows


class World(BuiltInEnv):
    """All of a `BatchedEnv` that the games share. Each adds its spec, rewards and observations."""

    stored: tuple[str, ...] = ("clock",)
    by_copy: tuple[str, ...] = ("positions", "velocities", "food")
    """The arrays that a view depends on."""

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
        """(agents, others). Late, so that a team too large for memory can be refused first."""
        seats = np.arange(len(self.positions))
        return seats[:-1] + (seats[:-1] >= seats[:, None])

    @functools.cached_property
    def _contact_distances(self) -> np.ndarray:
        return self.radii[:, None] + self.radii[self.others]

    def scatter(self, *shape: int) -> np.ndarray:
        """Points at random in the square."""
        return (self.rng.random((*shape, 2)) * 2 - 1).view(complex)[..., 0]

    def reset(self, copies: np.ndarray) -> None:
        self.positions[:, copies] = self.scatter(len(self.positions), len(copies))
        self.food[:, copies] = self.physics.food_reach * self.scatter(len(self.food), len(copies))
        self.velocities[:, copies] = self.clock[copies] = 0

    def arrange(self, options: Options) -> None:
        """Set `positions`, `velocities` or `food` in all copies, each from rows of x and y."""
        for name in ("positions", "velocities", "food"):
            if name in options:
                target = getattr(self, name)
                target[:] = points_in(given_points(options, name, len(target)))

    def offsets(self) -> np.ndarray:
        """From each agent to each other agent: (agents, others, copies)."""
        return self.positions.take(self.others, axis=0) - self.positions[:, None]

    def food_distances(self) -> np.ndarray:
        """(agents, foods, copies)."""
        return np.abs(self.food - self.positions[:, None])

    def contacts(self) -> np.ndarray:
        """Which others each agent touches: (agents, others, copies)."""
        return np.abs(self.offsets()) < self._contact_distances

    def move(self, actions: np.ndarray, mobile: np.ndarray | bool = True) -> None:
        """One step of thrust, contact and drag. Those who are not `mobile` still push."""
        physics, offsets = self.physics, self.offsets()
        gaps = np.maximum(np.abs(offsets), 1e-12)
        depth = self._contact_distances - gaps
        if physics.soft_contact:  # the softplus; beyond 20 margins it is the ramp
            tail = np.exp(np.maximum(np.abs(depth) * (-1 / CONTACT_MARGIN), -20))
            depth = np.maximum(depth, 0) + CONTACT_MARGIN * np.log(1 + tail)
        else:
            depth = np.maximum(depth, 0)
        contact = (offsets * (depth / gaps)).sum(axis=1)
        if physics.moves_first:
            self.positions += self.velocities * DT * mobile
        self.velocities *= 1 - DAMPING
        heading = actions @ self._directions if self.spec.box else self._directions[actions]
        self.velocities += (self._thrusts * heading - CONTACT_FORCE * contact) * DT
        if self._has_top_speed:
            self.velocities /= np.maximum(np.abs(self.velocities) / self._top_speeds, 1)
        if not physics.moves_first:
            self.positions += self.velocities * DT * mobile
        if physics.walls:
            coordinates = self.positions.view(np.float32)
            coordinates.clip(-1, 1, out=coordinates)
        self.clock += 1

    def only(self, copies: np.ndarray) -> Self:
        """A snapshot of these copies, to look at."""
        part = copy.copy(self)
        part.num_envs = len(copies)
        for name in self.by_copy:
            setattr(part, name, getattr(self, name).take(copies, axis=-1))
        return part

    def marks(self) -> list[str]:
        """Two characters for each agent in `text`."""
        return [f"{seat:2}" for seat in range(len(self.positions))]

    def text(self) -> str:
        grid = np.full((21, 21), " .")
        points = np.concatenate([self.food[:, :1], self.positions[:, :1]])
        labels = [" *"] * len(self.food) + self.marks()
        for (x, y), label in zip(pairs(points).clip(-1, 1) * 10 + 10.5, labels, strict=True):
            grid[int(y), int(x)] = label
        return "\n".join("".join(row) for row in grid)

    def state_dict(self) -> State:
        points = np.concatenate([self.positions, self.velocities, self.food])
        return super().state_dict() | {"points": points}

    def load_state_dict(self, state: State) -> None:
        points, size = state["points"].reshape(-1, self.num_envs), len(self.positions)
        self.positions[:], self.velocities[:], self.food[:] = np.split(points, [size, 2 * size])
        super().load_state_dict(state)
