"""What the EPC paper's two-sided games share: food that grows back, deaths, and observations."""

import abc
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from marl_epc.envs.base import Entity, Layout, Outcome, Spec, View
from marl_epc.envs.particles.world import COASTING, Body, Physics, Thrusts, World, pairs
from marl_epc.utils.options import option

FOODS, STEPS = 4, 26
_PHYSICS = Physics((0, 1, -1, 1j, -1j))
NEAR = 4
"""Offsets are also given as tanh of this many times their size, to make near ones stand out."""


@dataclass(frozen=True)
class Arguments(Thrusts):
    """What `--env_args` takes."""

    features: Literal["relations", "raw"] = option(
        "relations", "whether the networks also get distances, worked out from the observation"
    )


class _Features:
    """The foods and each side's agents as sets, then my own values and my side.

    I am in my side's set too, as absent, so that a set has one size for all seats.
    """

    def __init__(self, names: tuple[str, str], counts: tuple[int, int], related: bool):
        self.size, self.first, self.related = sum(counts), counts[0], related
        sets = [Entity(n, 5 + 3 * related, c, True) for n, c in zip(names, counts, strict=True)]
        self.layout = Layout((Entity("food", 2 + 3 * related, FOODS), *sets), own=6)

    def __call__(self, observations: np.ndarray, seats: np.ndarray) -> np.ndarray:
        shape, others = observations.shape[:-1], self.size - 1
        seats = np.broadcast_to(seats, shape).ravel()
        # With the samples on the last axis, each value is one long run in memory.
        columns = np.ascontiguousarray(observations.reshape(len(seats), -1).T)
        own, food, offsets, velocities, alive = np.split(
            columns, np.cumsum([5, 3 * FOODS, 2 * others, 2 * others])
        )
        food = food.reshape(FOODS, 3, -1)[:, :2]
        offsets, velocities = offsets.reshape(others, 2, -1), velocities.reshape(others, 2, -1)
        extras = []
        if self.related:
            food = np.concatenate([food, *self._relations(food, -own[:2])], axis=1)
            extras = self._relations(offsets, velocities - own[:2])
        seen = np.concatenate([offsets, velocities, *extras, alive[:, None]], axis=1)
        members = np.zeros((self.size, *seen.shape[1:]), np.float32)
        is_before_me = np.arange(others)[:, None, None] < seats
        members[:-1] = seen * is_before_me
        members[1:] += seen * ~is_before_me
        parts = food, members, own, (seats >= self.first).astype(np.float32)
        joined = np.concatenate([part.reshape(-1, len(seats)) for part in parts])
        return np.ascontiguousarray(joined.T).reshape(*shape, -1)

    @staticmethod
    def _relations(offsets: np.ndarray, velocities: np.ndarray) -> list[np.ndarray]:
        """The offset once both have coasted to rest, and the distance now."""
        distance = np.sqrt(np.square(offsets).sum(axis=1, keepdims=True))
        return [np.tanh(NEAR * (offsets + COASTING * velocities)), distance]


class Contest(World, abc.ABC):
    """A `BatchedEnv`. As in the original, a step's deaths and new food are seen a step late."""

    by_copy = (*World.by_copy, "alive", "seen_alive", "seen_food")

    def __init__(
        self,
        sides: dict[str, tuple[Body, int]],
        num_envs: int,
        seed: int | None,
        arguments: Arguments,
    ):
        bodies = [body for body, count in sides.values() for _ in range(count)]
        super().__init__(bodies, FOODS, _PHYSICS, num_envs, seed)
        (first, (_, self.first)), (second, (_, rest)) = sides.items()
        self.alive, self.seen_alive = np.ones((2, len(bodies), num_envs), bool)
        self.seen_food = self.food.copy()
        self.food_steps = np.zeros(self.alive.shape, np.int32)
        features = _Features((first, second), (self.first, rest), arguments.features != "raw")
        names = (first,) * self.first + (second,) * rest
        self.spec = Spec(
            num_agents=len(bodies),
            num_actions=len(_PHYSICS.directions),
            observation=Layout((), own=3 * FOODS + 5 * len(bodies)),
            inputs=features.layout,
            features=features,
            state=features.layout,
            kinds=(0,) * self.first + (1,) * rest,
            roles=names,
            time_limit=STEPS,
            budget=(500_000, 300_000),
            has_success=False,
            state_holds_inputs=True,
            copy_bytes=self.copy_bytes,
            box=arguments.box(len(bodies)),
            sides=names,
        )
        self.reset(np.arange(num_envs))

    def reset(self, copies: np.ndarray) -> None:
        super().reset(copies)
        self.alive[:, copies] = self.seen_alive[:, copies] = True
        self.seen_food[:, copies], self.food_steps[:, copies] = self.food[:, copies], 0

    def arrange(self, options: dict[str, Any]) -> None:
        super().arrange(options)
        self.seen_food[:] = self.food

    @abc.abstractmethod
    def settle(
        self, gaps: np.ndarray, clashes: np.ndarray, meals: np.ndarray, hunger: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rewards, deaths, and who eats the food that it touches, each (agents, copies).

        Takes, as (first side, second side, copies), the distances between living opponents, else
        infinity, and whether they touch; and for each agent how many foods it touches and how far
        the nearest is.
        """

    def is_done(self) -> np.ndarray:
        return ~self.seen_alive

    def step(self, actions: np.ndarray) -> Outcome:
        self.move(actions, self.alive)
        self.seen_alive, self.seen_food = self.alive.copy(), self.food.copy()
        cut, distances = self.first, self.food_distances()
        touches = (distances < self.radii[:, None] + _PHYSICS.food_radius) & self.alive[:, None]
        gaps = np.abs(self.positions[:cut, None] - self.positions[cut:])
        gaps[~(self.alive[:cut, None] & self.alive[cut:])] = np.inf
        clashes = gaps < self.radii[:cut, None] + self.radii[cut:]
        meals = touches.sum(axis=1)
        rewards, deaths, eats = self.settle(gaps, clashes, meals, distances.min(axis=1))
        self.food_steps += meals > 0
        self.alive &= ~deaths
        eaten = (touches & eats[:, None]).any(axis=0)
        self.food[eaten] = _PHYSICS.food_reach * self.scatter(int(eaten.sum()))
        return Outcome(rewards * self.seen_alive, self.is_done())

    def view(self, with_state: bool = False) -> View:
        """Own velocity, place and life; each food's offset and a 1; then the others' offsets,
        velocities and lives, as zeros for the dead."""

        def flat(points: np.ndarray) -> np.ndarray:
            return pairs(points.swapaxes(1, 2))

        living = self.seen_alive[self.others]
        food = np.ones((*self.alive.shape, FOODS, 3), np.float32)
        food[..., :2] = flat(self.seen_food - self.positions[:, None]).reshape(*food.shape[:3], 2)
        parts = [
            flat(np.stack([self.velocities, self.positions], axis=1)),
            self.seen_alive[..., None],
            food.reshape(*self.alive.shape, -1),
            flat(self.offsets() * living),
            flat(self.velocities[self.others] * living),
            living.swapaxes(1, 2),
        ]
        observations = np.concatenate(parts, axis=-1, dtype=np.float32)
        state = self.spec.team_inputs(observations) if with_state else None
        return View(observations, alive=self.seen_alive.copy(), state=state)

    def measures(self, copies: np.ndarray) -> dict[str, np.ndarray]:
        return {"survival": self.seen_alive[:, copies], "food_steps": self.food_steps[:, copies]}

    def marks(self) -> list[str]:
        sides = zip(self.spec.sides, self.alive[:, 0], strict=True)
        return [f" {side[0].upper() if alive else 'x'}" for side, alive in sides]

    def _stored_arrays(self) -> dict[str, np.ndarray]:
        return {
            name: vars(self)[name] for name in ("alive", "seen_alive", "seen_food", "food_steps")
        }

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {k: v.copy() for k, v in self._stored_arrays().items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        for name, array in self._stored_arrays().items():
            array[:] = state[name]


def nearest(gaps: np.ndarray, axis: int) -> np.ndarray:
    """The distance to the nearest living opponent; 0 where there is none."""
    return np.nan_to_num(gaps.min(axis=axis), posinf=0)
