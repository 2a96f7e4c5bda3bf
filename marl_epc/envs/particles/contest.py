"""What the EPC paper's two-sided games share: food that grows back, deaths, and observations."""

import abc
import functools
from dataclasses import dataclass
from typing import Literal

import numpy as np

from marl_epc.envs import arrays
from marl_epc.envs.arrays import Values, as_float, as_set, flatten_set, library_of
from marl_epc.envs.base import Entity, Layout, Outcome, Spec, View
from marl_epc.envs.built_in import Options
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


def _features(observations: Values, seats: Values, first_size: int, related: bool) -> Values:
    """Rearrange (rows, values) observations into a set of foods, all agents, and own values.

    `seats` has each observer's index in the game, and the first `first_size` indices are the first
    side's. The observer has a row of zeros among the agents, so that each side's set has one size
    for all observers. With `related`, every food and agent also gets its `_relations`.
    """
    xp, others = library_of(observations), (int(observations.shape[1]) - 3 * FOODS) // 5 - 1
    widths = [5, 3 * FOODS, 2 * others, 2 * others, others]
    own, food, offsets, velocities, alive = arrays.split(observations, widths)
    food, offsets, velocities = as_set(food, 3)[..., :2], as_set(offsets, 2), as_set(velocities, 2)
    own_velocity, per_agent = own[:, None, :2], [offsets, velocities]
    if related:
        food = xp.concatenate([food, _relations(food, -own_velocity)], axis=2)
        per_agent.append(_relations(offsets, velocities - own_velocity))
    per_agent.append(alive[..., None])
    agents = xp.concatenate(per_agent, axis=2)

    # The agents after the observer move down by one row, which leaves its own row empty.
    is_before = as_float(xp.arange(others)[:, None] < seats).swapaxes(0, 1)[..., None]
    empty_row = xp.zeros_like(agents[:, :1])
    before = xp.concatenate([agents * is_before, empty_row], axis=1)
    after = xp.concatenate([empty_row, agents * (1 - is_before)], axis=1)
    side = as_float(seats[:, None] >= first_size)
    return xp.concatenate([flatten_set(food), flatten_set(before + after), own, side], axis=1)


def _relations(offsets: Values, velocities: Values) -> Values:
    """Return the squashed offsets once all bodies have coasted to rest, and the distances now.

    Both arguments are relative to the observing agent, with shape (rows, bodies, 2).
    """
    xp, coasted = library_of(offsets), offsets + COASTING * velocities
    return xp.concatenate([xp.tanh(NEAR * coasted), arrays.lengths(offsets)], axis=2)


class Contest(World, abc.ABC):
    """A `BatchedEnv`. As in the original, a step's deaths and new food are seen a step late."""

    stored = (*World.stored, "alive", "seen_alive", "seen_food", "food_steps")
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
        related = arguments.features == "relations"
        features = functools.partial(_features, first_size=self.first, related=related)
        sets = [Entity(name, 5 + 3 * related, count, True) for name, (_, count) in sides.items()]
        inputs = Layout((Entity("food", 2 + 3 * related, FOODS), *sets), own=6)
        names = (first,) * self.first + (second,) * rest
        self.spec = Spec(
            num_agents=len(bodies),
            num_actions=len(_PHYSICS.directions),
            observation=Layout((), own=3 * FOODS + 5 * len(bodies)),
            inputs=inputs,
            features=arrays.row_wise(features),
            state=inputs,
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

    def arrange(self, options: Options) -> None:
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


def nearest(gaps: np.ndarray, axis: int) -> np.ndarray:
    """The distance to the nearest living opponent; 0 where there is none."""
    return np.nan_to_num(gaps.min(axis=axis), posinf=0)
