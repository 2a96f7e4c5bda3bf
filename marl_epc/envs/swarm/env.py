"""Swarm's copies, and how it describes itself to the learners."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from marl_epc.envs.base import MAX_AGENTS, Layout, Outcome, Spec, View
from marl_epc.envs.built_in import BuiltInEnv, Options, State
from marl_epc.envs.particles.world import Thrusts, given_points
from marl_epc.envs.swarm.rules import LAST_STEPS, OBSERVED, SPACING, STEPS
from marl_epc.errors import UsageError
from marl_epc.utils.options import option

SIZES, FIRST_TEAM = range(2, MAX_AGENTS + 1), 16
_DIRECTIONS = np.array([(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)], np.float32)


@dataclass(frozen=True)
class Arguments(Thrusts):
    """What `--env_args` takes."""

    word: str | None = option(None, "the landmarks spell this, instead of lying at random")


class Swarm(BuiltInEnv):
    """A `BatchedEnv`. Points are (copies, agents, 2), so that one copy's lie together."""

    stored = ("positions", "velocities", "food", "clock", "coverage")

    def __init__(self, num_agents: int, num_envs: int, seed: int | None, arguments: Arguments):
        super().__init__(num_envs, seed)
        self.word = None
        self.reach = np.full(2, SPACING * math.sqrt(num_agents) / 2)
        """From the centre to the sides of the area in which an episode starts."""
        if arguments.word:
            from marl_epc.envs.swarm.drawing import spelt

            self.word = spelt(arguments.word, num_agents)
            self.reach = np.abs(self.word).max(axis=0) + SPACING
        shape = num_envs, num_agents, 2
        self.positions, self.velocities, self.food = (np.zeros(shape, np.float32) for _ in range(3))
        self.clock = np.zeros(num_envs, np.int64)
        self.coverage = np.zeros((LAST_STEPS, num_envs), np.float32)
        self._boxes = np.zeros((num_envs, 4), np.float32)
        self._seen = np.empty((num_agents, num_envs, OBSERVED + 1), np.float32)
        self._is_stale = np.ones(num_envs, bool)
        self._work: Any = None
        layout = Layout((), own=OBSERVED)
        self.spec = Spec(
            num_agents=num_agents,
            num_actions=5,
            observation=layout,
            inputs=layout,
            features=lambda observations, _: observations,
            features_use_seat=False,
            state=Layout((), own=OBSERVED + 1),
            kinds=(0,) * num_agents,
            roles=("agent",) * num_agents,
            time_limit=STEPS,
            budget=(12_000_000 // num_agents,) * 2,
            has_success=False,
            state_holds_inputs=True,
            box=arguments.box(num_agents),
        )
        self.reset(np.arange(num_envs))

    def _scatter(self, copies: np.ndarray) -> np.ndarray:
        return self.rng.uniform(-self.reach, self.reach, (len(copies), *self.positions.shape[1:]))

    def reset(self, copies: np.ndarray) -> None:
        self.positions[copies] = self._scatter(copies)
        self.food[copies] = self._scatter(copies) if self.word is None else self.word
        self.velocities[copies] = self.clock[copies] = self.coverage[:, copies] = 0
        self._moved(copies)

    def arrange(self, options: Options) -> None:
        """Set `positions`, `velocities` or `food` in all copies, each from rows of x and y."""
        for name in options.keys() & {"positions", "velocities", "food"}:
            getattr(self, name)[:] = given_points(options, name, self.spec.num_agents)
        self._moved(np.arange(self.num_envs))

    def _moved(self, copies: np.ndarray) -> None:
        """The grids span the landmarks, since agents may stray without bound."""
        low, high = self.food[copies].min(axis=1), self.food[copies].max(axis=1)
        self._boxes[copies], self._is_stale[copies] = np.hstack([low, high - low]), True

    def _loops(self) -> Any:
        """They are compiled at the first step, which `--help` and bad input need not wait for."""
        from marl_epc.envs.swarm import loops

        self._work = self._work or loops.scratch(self.spec.num_agents)
        return loops

    def _look(self, seen: np.ndarray) -> np.ndarray:
        """Bring the stale copies up to date in a new array. Returns their agents' merits."""
        merits, copies = np.empty(seen.shape[:2], np.float32), np.flatnonzero(self._is_stale)
        world = self.positions, self.velocities, self.food, self._boxes
        self._loops().look(copies, *world, seen, merits, self._work)
        self._seen, self._is_stale[:] = seen, False
        return merits

    def step(self, actions: np.ndarray) -> Outcome:
        moves = np.empty((*self._seen.shape[:2], 2), np.float32)
        moves[:] = actions @ _DIRECTIONS if self.spec.box else _DIRECTIONS.take(actions, axis=0)
        self._loops().move(self.positions, self.velocities, moves, self._boxes, self._work)
        self._is_stale[:] = True
        merits, coverage = self._look(np.empty_like(self._seen)), self._seen[0, :, -1]
        # So the team's sum, by which teams are ranked, is minus the uncovered landmarks.
        rewards = merits - merits.mean(axis=0) - (1 - coverage)
        self.coverage[self.clock % LAST_STEPS, np.arange(self.num_envs)] = coverage
        self.clock += 1
        return Outcome(rewards, np.zeros(rewards.shape, bool))

    def view(self, with_state: bool = False) -> View:
        """The nearest landmarks, uncovered landmarks and agents; which of the first another agent
        covers; and own velocity. A critic also gets the share that is covered."""
        if self._is_stale.any():
            self._look(self._seen.copy())
        return View(self._seen[..., :-1], state=self._seen if with_state else None)

    def measures(self, copies: np.ndarray) -> dict[str, np.ndarray]:
        steps = self.clock[copies].clip(1, LAST_STEPS)
        return {"coverage": self.coverage[:, copies].sum(axis=0, dtype=float) / steps}

    def global_state(self) -> np.ndarray:
        """The first copy's agents, then its landmarks."""
        return np.concatenate([self.positions[0], self.food[0]]).ravel()

    def picture(self) -> np.ndarray:
        from marl_epc.envs.swarm.drawing import picture

        return picture(self.positions[0], self.food[0], self.reach)

    def text(self) -> str:
        from marl_epc.envs.swarm.drawing import text

        return text(self.positions[0], self.food[0], self.reach)

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        if not np.isfinite([self.positions, self.velocities, self.food]).all():
            raise UsageError(
                "A checkpoint holds places that are not finite. Restore it from a copy."
            )
        self._moved(np.arange(self.num_envs))
