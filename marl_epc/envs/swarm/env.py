"""Swarm as a built-in environment: its state, its rewards and its description for the learners."""

import math
from dataclasses import dataclass

import numpy as np

from marl_epc.envs.base import MAX_AGENTS, Layout, Outcome, Spec, View
from marl_epc.envs.built_in import BuiltInEnv, Options, State
from marl_epc.envs.particles.world import ActionArguments, given_points
from marl_epc.envs.swarm import drawing
from marl_epc.envs.swarm.rules import LAST_STEPS, OBSERVED, SPACING, STEPS
from marl_epc.errors import UsageError
from marl_epc.utils.options import option

SIZES, FIRST_TEAM = range(2, MAX_AGENTS + 1), 16
_DIRECTIONS = np.array([(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)], np.float32)


@dataclass(frozen=True)
class Arguments(ActionArguments):
    """The `--env_args` of Swarm: the kind of actions, and a word for the landmarks to spell."""

    word: str | None = option(None, "the landmarks spell this, instead of lying at random")


class Swarm(BuiltInEnv):
    """A task for up to thousands of agents: N of them should cover N landmarks, seeing only the
    nearest.

    `positions`, `velocities` and `food` (the landmarks) have shape (parallel instances, agents, 2).
    That differs from the other environments' order, so that the compiled loops find one instance's
    points together in memory.
    """

    stored = ("positions", "velocities", "food", "clock", "coverage")

    def __init__(self, num_agents: int, num_envs: int, seed: int | None, arguments: Arguments):
        super().__init__(num_envs, seed)
        self.word = None
        self.half_sides = np.full(2, SPACING * math.sqrt(num_agents) / 2)
        """Half the width and half the height of the area in which agents and landmarks start."""
        if arguments.word:
            self.word = drawing.word_landmarks(arguments.word, num_agents)
            self.half_sides = np.abs(self.word).max(axis=0) + SPACING
        shape = num_envs, num_agents, 2
        self.positions, self.velocities, self.food = (np.zeros(shape, np.float32) for _ in range(3))
        self.clock = np.zeros(num_envs, np.int64)
        self.coverage = np.zeros((LAST_STEPS, num_envs), np.float32)
        self._boxes = np.zeros((num_envs, 4), np.float32)
        self._seen = np.empty((num_agents, num_envs, OBSERVED + 1), np.float32)
        self._is_stale = np.ones(num_envs, bool)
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

    def _random_points(self, copies: np.ndarray) -> np.ndarray:
        shape = len(copies), self.spec.num_agents, 2
        return self.rng.uniform(-self.half_sides, self.half_sides, shape)

    def reset(self, copies: np.ndarray) -> None:
        """Start new episodes in the parallel instances with these indices: agents at rest at random
        places, and landmarks at random or in the shape of the word."""
        self.positions[copies] = self._random_points(copies)
        self.food[copies] = self._random_points(copies) if self.word is None else self.word
        self.velocities[copies] = self.clock[copies] = self.coverage[:, copies] = 0
        self._mark_stale(copies)

    def arrange(self, options: Options) -> None:
        """Set `positions`, `velocities` or `food` (the landmarks) in every parallel instance, from
        the option of the same name. Each option is a list of N rows of x and y."""
        for name in options.keys() & {"positions", "velocities", "food"}:
            getattr(self, name)[:] = given_points(options, name, self.spec.num_agents)
        self._mark_stale(np.arange(self.num_envs))

    def _mark_stale(self, copies: np.ndarray) -> None:
        """Mark the observations of the parallel environments with the indices `copies` as out of
        date, and recompute the bounding box of each one's nearest-neighbour search grid. The box
        spans the landmarks and not the agents, which may stray without bound."""
        low, high = self.food[copies].min(axis=1), self.food[copies].max(axis=1)
        self._boxes[copies], self._is_stale[copies] = np.hstack([low, high - low]), True

    def _observe(self, seen: np.ndarray) -> np.ndarray:
        """Recompute the observations of the parallel environments that have changed, writing them
        into `seen`, which becomes the cached array of observations.

        Return how much each agent's last move helped to cover the landmarks, as (agents, parallel
        environments). Only the entries of the changed environments are valid.
        """
        from marl_epc.envs.swarm import loops  # compiles, which `--help` should not wait for

        merits, copies = np.empty(seen.shape[:2], np.float32), np.flatnonzero(self._is_stale)
        world = self.positions, self.velocities, self.food, self._boxes
        loops.observe(copies, *world, seen, merits, loops.make_scratch(len(seen)))
        self._seen, self._is_stale[:] = seen, False
        return merits

    def step(self, actions: np.ndarray) -> Outcome:
        """Move the agents by their (agents, parallel environments) actions, and return their
        rewards.

        An agent's contribution is the change in covered landmarks that its own move caused, plus
        its progress towards an uncovered landmark unless it is alone on one. Its reward is that
        contribution, less the team's mean contribution, less the share of landmarks that are
        uncovered.
        """
        from marl_epc.envs.swarm import loops

        moves = np.empty((*self._seen.shape[:2], 2), np.float32)
        moves[:] = actions @ _DIRECTIONS if self.spec.box else _DIRECTIONS.take(actions, axis=0)
        work = loops.make_scratch(self.spec.num_agents)
        loops.move(self.positions, self.velocities, moves, self._boxes, work)
        self._is_stale[:] = True
        merits, coverage = self._observe(np.empty_like(self._seen)), self._seen[0, :, -1]
        # So the team's sum, by which teams are ranked, is minus the uncovered landmarks.
        rewards = merits - merits.mean(axis=0) - (1 - coverage)
        self.coverage[self.clock % LAST_STEPS, np.arange(self.num_envs)] = coverage
        self.clock += 1
        return Outcome(rewards, np.zeros(rewards.shape, bool))

    def view(self, with_state: bool = False) -> View:
        """Return the agents' observations, and with `with_state` the critics' inputs too.

        An agent observes the 4 nearest landmarks, uncovered landmarks and agents; whether another
        agent covers each of those nearest landmarks; and its own velocity. A critic also gets the
        share of all landmarks that are covered.
        """
        if self._is_stale.any():
            self._observe(self._seen.copy())
        return View(self._seen[..., :-1], state=self._seen if with_state else None)

    def measures(self, copies: np.ndarray) -> dict[str, np.ndarray]:
        """Return `coverage` for the parallel instances with these indices: the share of landmarks
        that had an agent on them, averaged over the last 5 steps."""
        steps = self.clock[copies].clip(1, LAST_STEPS)
        return {"coverage": self.coverage[:, copies].sum(axis=0, dtype=float) / steps}

    def global_state(self) -> np.ndarray:
        """Return the x and y of every agent and then of every landmark, in the first parallel
        instance."""
        return np.concatenate([self.positions[0], self.food[0]]).ravel()

    def picture(self) -> np.ndarray:
        return drawing.picture(self.positions[0], self.food[0], self.half_sides)

    def text(self) -> str:
        return drawing.text(self.positions[0], self.food[0], self.half_sides)

    def load_state_dict(self, state: State) -> None:
        """Restore a checkpoint, and raise a UsageError if a position or velocity is not finite."""
        super().load_state_dict(state)
        if not np.isfinite([self.positions, self.velocities, self.food]).all():
            raise UsageError(
                "A checkpoint holds places that are not finite. Restore it from a copy."
            )
        self._mark_stale(np.arange(self.num_envs))
