"""Turn a batched environment into a stream of transitions.

`Episodes` applies the time limit, resets the copies (parallel instances) whose episodes have ended,
and records each episode's return, length and other results.
"""

import contextlib
from typing import Any, NamedTuple

import numpy as np

from marl_epc.envs.adapters.randomness import own_globals
from marl_epc.envs.base import BatchedEnv, Spec, State, View

_LARGE_VIEW = 10_000
SIDE_PREFIX = "sides/"
"""The start of the name of a result that belongs to one of two opposed sides. The whole name has
the form "sides/MEASURE/SIDE", as in "sides/return/red"."""
CUT_SHORT = "cut_short"
"""The key of the episode result that says whether the episode was ended by the step limit that we
impose in case a user's environment never ends, and not by the environment."""


class Transition(NamedTuple):
    """One step of all parallel instances of an environment: what the agents observed before it,
    their actions, the rewards, the endings, and what they observed after it."""

    before: View
    actions: np.ndarray  # (agents, copies, ...), as the learner gave them
    rewards: np.ndarray  # (agents, copies) float32, as trained on
    terminated: np.ndarray  # (agents, copies): nothing follows, so do not bootstrap
    truncated: np.ndarray  # (copies,): cut short, so bootstrap from `after`
    after: View
    """The observations that followed the step. Where an episode was truncated, they are its last
    ones, to bootstrap from, and never the first of the next episode."""


class ValueMask:
    """Says for which agents a critic must estimate values, because they can still earn reward.

    Normally those are the living. If the environment rewards dead agents, or `team_reward` (the
    weight of the team's mean in each agent's reward) is above 0, the dead count too while any
    teammate is alive.
    """

    def __init__(self, spec: Spec, team_reward: float):
        self.includes_dead = bool(team_reward) or spec.pays_the_dead
        self.groups = [seats.tolist() for seats in spec.seat_groups]

    def of(self, alive: Any) -> Any:
        """Turn (agents, batch) flags of who is alive into flags of whose value the critic must
        estimate. The flags may be an array or a tensor, and None stands for all agents."""
        if alive is None or not self.includes_dead:
            return alive
        mask = alive | False  # a copy
        for seats in self.groups:
            mask[seats] = alive[seats].any(0)
        return mask

    def terminated(self, agents_terminated: np.ndarray) -> np.ndarray:
        """Turn (agents, batch) flags of who has terminated into flags of whose return has ended, so
        that the critic must not bootstrap. An agent that shares its team's reward goes on earning
        until its whole side has terminated."""
        return ~self.of(~agents_terminated) if self.includes_dead else agents_terminated


class Episodes:
    """Steps a batched environment through episode after episode, and records their results.

    It plays for ever or, with a `quota`, exactly that many episodes. A copy (a parallel instance)
    that is no longer needed for the quota idles, and its agents count as dead.

    `stagger_seed` cuts each copy's first episode short at random, so that the copies are not all in
    the same phase. `with_state` adds the global state to the observations. `team_reward`, from 0 to
    1, moves each agent's reward that far towards the mean of its side. Without `restart`, a copy
    stays as its episode ended, so that it can still be drawn.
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
        if time_limit and (set_time_limit := getattr(env, "set_time_limit", None)):
            set_time_limit(time_limit)
        self.steps = self.finished = 0
        self.has_paid_dead = False
        """Whether a dead agent has received a reward, although the random episodes that were played
        before training suggested that none would."""
        values_the_dead = ValueMask(env.spec, team_reward).includes_dead
        self._checks_rewards_of_dead = env.spec.limit_is_ours and not values_the_dead
        self._limit_is_guard = env.spec.limit_is_ours and time_limit == env.spec.time_limit
        self.returns = np.zeros(env.num_envs)
        self.sides = env.spec.side_seats
        self.agent_returns = np.zeros((len(env.spec.sides), env.num_envs))
        self.lengths = np.zeros(env.num_envs, dtype=np.int64)
        self.active = np.arange(env.num_envs) < (quota or env.num_envs)
        # Cutting the first episodes short spreads the copies over the phases of an episode.
        self.head_start = np.zeros_like(self.lengths)
        if stagger_seed is not None and time_limit:
            length = min(env.spec.usual_length or time_limit, time_limit)
            early = np.random.default_rng(stagger_seed).integers(length, size=env.num_envs)
            self.head_start[:] = np.where(early, early + time_limit - length, 0)
        self._stored = ["returns", "lengths", "head_start", "active"]
        self._stored += ["agent_returns"] if self.sides else []
        self.scores: dict[str, list[np.ndarray]] = {}
        self.restarted = np.empty(0, np.intp)
        """The indices of the environment's instances whose episodes could not be restored from a
        checkpoint, and so began anew."""
        self.view = self._current_view()

    @property
    def exhausted(self) -> bool:
        """Whether the requested number of episodes has finished. It is always False if no number
        was set, as in training."""
        return self.quota is not None and self.finished >= self.quota

    def wind_up(self, cut: bool) -> None:
        """Bring play to an end early: no new episodes begin, and those under way are played out.
        With `cut`, the next step truncates those instead."""
        self.quota = self.finished + int(np.count_nonzero(self.active))
        if cut:
            self.time_limit = 1

    def _current_view(self) -> View:
        view = self.env.view(self.with_state)
        if self.quota is None or self.active.all():
            return view
        active = np.tile(self.active, (self.env.spec.num_agents, 1))
        return view._replace(alive=active if view.alive is None else view.alive & active)

    def _view_after_reset(self, view: View, copies: np.ndarray) -> View:
        """Return the current observations of all parallel environments, just after those with the
        indices `copies` were reset. `view` has the observations from before that reset. If it is
        large, it is reused where possible, and only the reset environments are observed again."""
        only = getattr(type(self.env), "only", None)
        if only is None or self.quota is not None or view.observations.size < _LARGE_VIEW:
            return self._current_view()
        fields: list[Any] = [None if array is None else array.copy() for array in view]
        for array, part in zip(fields, only(self.env, copies).view(self.with_state), strict=True):
            if array is not None:
                array[:, copies] = part
        return View(*fields)

    def step(self, actions: np.ndarray) -> Transition:
        """Apply actions of shape (agents, parallel environments, ...), reset the environments whose
        episodes end, and return the transition. The global random generators are restored
        afterwards, since stepping a user's environment reseeds them."""
        with own_globals() if self.env.spec.limit_is_ours else contextlib.nullcontext():
            return self._step(actions)

    def _step(self, actions: np.ndarray) -> Transition:
        before, outcome = self.view, self.env.step(self.env.spec.in_own_units(actions))
        self.steps += int(np.count_nonzero(self.active))
        self.returns += outcome.rewards.sum(axis=0)
        if self.sides:
            self.agent_returns += outcome.rewards
        self.lengths += 1
        over = outcome.terminated.all(axis=0)
        truncated = self.lengths + self.head_start >= (self.time_limit or 2**62)
        is_imposed = truncated & ~over
        if outcome.truncated is not None:
            truncated, is_imposed = truncated | outcome.truncated, is_imposed & ~outcome.truncated
        truncated &= ~over
        last = self._current_view() if truncated.any() else None
        if len(ended := (over | truncated).nonzero()[0]):
            self._finish(ended, is_imposed)
        self.view = self._current_view() if last is None else self._view_after_reset(last, ended)

        rewards = outcome.rewards.astype(np.float32)
        if self._checks_rewards_of_dead and before.alive is not None:
            self.has_paid_dead |= bool(rewards[~before.alive & before.alive.any(axis=0)].any())
        if self.team_reward:
            # The mean counts the dead: over the living alone, a death would raise all rewards.
            for seats in self.sides.values() or [slice(None)]:
                rewards[seats] += self.team_reward * (rewards[seats].mean(axis=0) - rewards[seats])
        after = last or self.view
        return Transition(before, actions, rewards, outcome.terminated, truncated, after)

    def _scores_of(self, copies: np.ndarray) -> dict[str, np.ndarray]:
        measures = self.env.measures(copies)
        scores = {"return": self.returns[copies], "length": self.lengths[copies]} | measures
        for side, seats in self.sides.items():
            scores["agent_return"] = returns = self.agent_returns[:, copies]
            scores[f"{SIDE_PREFIX}return/{side}"] = returns[seats].sum(axis=0)
            for name, values in measures.items():
                if values.ndim == 2:
                    scores[f"{SIDE_PREFIX}{name}/{side}"] = values[seats].mean(axis=0)
        return scores

    def _finish(self, ended: np.ndarray, is_imposed: np.ndarray) -> None:
        """Record the results of the episodes that have `ended`, given as instance indices, and
        reset those instances. `is_imposed` flags the instances in which our time limit, and not the
        environment, ended the episode."""
        scored = ended[self.active[ended] & (self.head_start[ended] == 0)]
        if len(scored):
            cut = {CUT_SHORT: is_imposed[scored]} if self._limit_is_guard else {}
            earlier = sum(map(len, self.scores.get("return", ())))
            for name, values in (self._scores_of(scored) | cut).items():
                # A measure that is new was lacking from the earlier episodes.
                absent = np.nan if values.dtype.kind == "f" else 0
                filler = np.full((*values.shape[:-1], earlier), absent, values.dtype)
                self.scores.setdefault(name, [filler]).append(values)
            self.finished += len(scored)
        if self.quota is not None:
            self.active[ended] = False
            unstarted = self.quota - self.finished - np.count_nonzero(self.active)
            self.active[scored[:unstarted]] = True
            if retire := getattr(self.env, "retire", None):
                retire(~self.active)
        self.returns[ended] = self.lengths[ended] = self.head_start[ended] = 0
        self.agent_returns[:, ended] = 0
        if self.restart:
            self.env.reset(ended)

    def recent_scores(self) -> dict[str, np.ndarray]:
        """Return the results, such as "return" and "length", of the episodes that finished since
        `scores` was last cleared. The last axis of each array runs over those episodes."""
        return {name: np.concatenate(parts, axis=-1) for name, parts in self.scores.items()}

    def state_dict(self) -> State:
        return {name: getattr(self, name).copy() for name in self._stored} | {
            "env": self.env.state_dict(),
            "steps": self.steps,
            "finished": self.finished,
            "wasted_pay": self.has_paid_dead,
            "scores": self.recent_scores(),
        }

    def load_state_dict(self, state: State) -> None:
        for name in self._stored:
            getattr(self, name)[:] = state[name]
        self.env.load_state_dict(state["env"])
        self.restarted = np.asarray(getattr(self.env, "restarted", ()), dtype=np.intp)
        self.returns[self.restarted] = self.lengths[self.restarted] = 0
        self.agent_returns[:, self.restarted] = 0
        self.steps, self.finished = state["steps"], state["finished"]
        self.scores = {name: [values] for name, values in state["scores"].items()}
        self.view = self._current_view()
