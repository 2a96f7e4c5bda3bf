"""Turn a batched environment into a stream of transitions: time limits, resets and scores."""

from typing import Any, NamedTuple

import numpy as np

from marl_epc.envs.base import BatchedEnv, View


class Transition(NamedTuple):
    """One step of every copy."""

    before: View
    actions: np.ndarray  # (agents, copies)
    rewards: np.ndarray  # (agents, copies) float32, as trained on
    terminated: np.ndarray  # (agents, copies): nothing follows, so do not bootstrap
    truncated: np.ndarray  # (copies,): cut short, so bootstrap from `after`
    after: View
    """What followed; in a truncated copy the episode's last view, never the next one's first."""


class Episodes:
    """Plays for ever or, with a `quota`, exactly that many episodes.

    A copy that is no longer needed for the quota idles: its agents count as dead. Without
    `restart`, a copy is left as its episode ended, so that it can still be drawn.
    """

    def __init__(
        self,
        env: BatchedEnv,
        time_limit: int | None,
        *,
        quota: int | None = None,
        stagger_seed: int | None = None,
        with_state: bool = False,
        team_reward: float = 0.0,
        restart: bool = True,
    ):
        self.env, self.time_limit, self.quota = env, time_limit, quota
        self.with_state, self.team_reward, self.restart = with_state, team_reward, restart
        self.steps = self.finished = 0
        self.returns = np.zeros(env.num_envs)
        self.lengths = np.zeros(env.num_envs, dtype=np.int64)
        self.active = np.arange(env.num_envs) < (quota or env.num_envs)
        # Cutting the first episodes short spreads the copies over the phases of an episode.
        self.head_start = np.zeros_like(self.lengths)
        if stagger_seed is not None and time_limit:
            self.head_start[:] = np.random.default_rng(stagger_seed).integers(
                time_limit, size=env.num_envs
            )
        self.scores: dict[str, list[np.ndarray]] = {}
        self.view = self._look()

    @property
    def exhausted(self) -> bool:
        return self.quota is not None and self.finished >= self.quota

    def _look(self) -> View:
        view = self.env.view(self.with_state)
        if self.quota is None or self.active.all():
            return view
        active = np.tile(self.active, (self.env.spec.num_agents, 1))
        return view._replace(alive=active if view.alive is None else view.alive & active)

    def step(self, actions: np.ndarray) -> Transition:
        before, outcome = self.view, self.env.step(actions)
        self.steps += int(np.count_nonzero(self.active))
        self.returns += outcome.rewards.sum(axis=0)
        self.lengths += 1
        over = outcome.terminated.all(axis=0)
        truncated = self.lengths + self.head_start >= (self.time_limit or np.inf)
        if outcome.truncated is not None:
            truncated |= outcome.truncated
        truncated &= ~over
        last = self._look() if truncated.any() else None
        if len(ended := np.flatnonzero(over | truncated)):
            self._finish(ended)
        self.view = self._look()

        rewards = outcome.rewards.astype(np.float32)
        if self.team_reward:
            living = len(rewards) if before.alive is None else before.alive.sum(axis=0).clip(1)
            rewards += self.team_reward * (rewards.sum(axis=0) / living - rewards)
            if before.alive is not None:
                rewards *= before.alive
        return Transition(
            before, actions, rewards, outcome.terminated, truncated, last or self.view
        )

    def _finish(self, ended: np.ndarray) -> None:
        scored = ended[self.active[ended] & (self.head_start[ended] == 0)]
        if len(scored):
            scores = {"return": self.returns[scored], "length": self.lengths[scored]}
            for name, values in (scores | self.env.measures(scored)).items():
                self.scores.setdefault(name, []).append(values)
            self.finished += len(scored)
        if self.quota is not None:
            self.active[ended] = False
            unstarted = self.quota - self.finished - np.count_nonzero(self.active)
            self.active[scored[:unstarted]] = True
        self.returns[ended] = self.lengths[ended] = self.head_start[ended] = 0
        if self.restart:
            self.env.reset(ended)

    def recent_scores(self) -> dict[str, np.ndarray]:
        """The results of the episodes since `scores` was last cleared, along the last axis."""
        return {name: np.concatenate(parts, axis=-1) for name, parts in self.scores.items()}

    def _stored_arrays(self) -> dict[str, np.ndarray]:
        return {
            "returns": self.returns,
            "lengths": self.lengths,
            "head_start": self.head_start,
            "active": self.active,
        }

    def state_dict(self) -> dict[str, Any]:
        return {name: array.copy() for name, array in self._stored_arrays().items()} | {
            "env": self.env.state_dict(),
            "steps": self.steps,
            "finished": self.finished,
            "scores": self.recent_scores(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, array in self._stored_arrays().items():
            array[:] = state[name]
        self.env.load_state_dict(state["env"])
        self.steps, self.finished = state["steps"], state["finished"]
        self.scores = {name: [values] for name, values in state["scores"].items()}
        self.view = self._look()
