"""A single instance of a built-in environment, behind the Gymnasium and PettingZoo interfaces.

Training does not go through these wrappers. They let other libraries use our environments.
"""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike
from pettingzoo import ParallelEnv

from marl_epc.envs.built_in import Options, State
from marl_epc.envs.footprint import copies_that_fit
from marl_epc.envs.registry import DEFAULT, SHOWN_MEASURES, entry_of, make_built_in
from marl_epc.errors import UsageError
from marl_epc.utils.display import Screen

RENDER_MODES = ["human", "rgb_array", "ansi"]
_ONLY_COPY = np.zeros(1, dtype=np.intp)

T = TypeVar("T")
ByAgent = dict[str, T]
"""A dictionary with a value for each agent, under the agent's name, as PettingZoo passes them."""
Observations = tuple[np.ndarray, ...]
"""A tuple with each agent's observation vector, in the order of the agents' indices."""
Info = dict[str, Any]
"""The `info` dictionary that Gymnasium and PettingZoo return beside an observation."""


class GymnasiumWrapper(gymnasium.Env):
    """A built-in environment as a Gymnasium environment, in which one step moves the whole team.

    Observations and actions are tuples with an entry for each agent, and rewards are a list. The
    episode terminates once every agent has. `arguments` are the environment's `--env_args`. This
    class has no time limit; `gymnasium.make` adds one.
    """

    metadata = {"render_modes": RENDER_MODES, "render_fps": 8}  # noqa: RUF012
    observation_space: spaces.Tuple
    action_space: spaces.Tuple

    def __init__(
        self, name: str, num_agents: int, render_mode: str | None = None, **arguments: Any
    ):
        if render_mode not in (None, *RENDER_MODES):
            raise UsageError(f"render_mode must be one of {RENDER_MODES}, not {render_mode!r}.")
        self.batched = make_built_in(name, arguments, num_agents, 1, None)
        copies_that_fit(self.batched.spec)
        (entry := entry_of(name)).resolve(entry.parse(arguments))  # which refuses a doubtful name
        self._made_with = name, arguments
        self.n_agents, self.render_mode = num_agents, render_mode
        spec, seats = self.batched.spec, range(num_agents)
        low, high = self.batched.observation_bounds()
        self.observation_space = spaces.Tuple(spaces.Box(low, high) for _ in seats)
        self.action_space = spaces.Tuple(
            spaces.Box(spec.box.low[seat].astype("f"), spec.box.high[seat].astype("f"))
            if spec.box
            else spaces.Discrete(spec.num_actions)
            for seat in seats
        )
        state = self.batched.global_state()
        size = num_agents * spec.state.size if state is None else state.size
        self.state_space = spaces.Box(-np.inf, np.inf, (size,))
        self._screen: Screen | None = None

    def __getstate__(self) -> State:
        """Return this wrapper's attributes for pickling. The inner environment holds closures,
        which cannot be pickled, so it is replaced by its `state_dict`. Any open window is left
        out."""
        return vars(self) | {"batched": self.batched.state_dict(), "_screen": None}

    def __setstate__(self, state: State) -> None:
        vars(self).update(state)
        self.batched = make_built_in(*self._made_with, self.n_agents, 1, None)
        self.batched.load_state_dict(state["batched"])
        if self._np_random is not None:
            self.batched.rng = self._np_random

    def state(self) -> np.ndarray:
        """Return the global state as one vector.

        Where the environment defines none, this is every agent's critic input, joined end to end.
        """
        state = self.batched.global_state()
        return (
            np.asarray(self.batched.view(with_state=True).state).ravel() if state is None else state
        )

    def _observe(self) -> Observations:
        if self.render_mode == "human":
            self.render()
        return tuple(self.batched.view().observations[:, 0])

    def reset(
        self, *, seed: int | None = None, options: Options | None = None
    ) -> tuple[Observations, Info]:
        """Start an episode. In some environments `options` can set the start, such as positions."""
        super().reset(seed=seed)
        self.batched.rng = self.np_random
        self.batched.reset(_ONLY_COPY)
        if options:
            self.batched.arrange(options)
        return self._observe(), {}

    def _validated(self, action: ArrayLike) -> np.ndarray:
        """Return the team's actions as an array, or raise a UsageError if any is out of range."""
        actions, spec = np.asarray(action), self.batched.spec
        if box := spec.box:
            if actions.shape != box.low.shape or (actions != actions.clip(box.low, box.high)).any():
                raise UsageError(f"Give {self.n_agents} of {self.action_space[0]}, not {action!r}.")
            return actions
        valid, last = actions.shape == (self.n_agents,), spec.num_actions - 1
        if not valid or actions.dtype.kind not in "iu" or actions.min() < 0 or actions.max() > last:
            raise UsageError(f"Give {self.n_agents} actions from 0 to {last}, not {action!r}.")
        return actions

    def infos(self) -> list[Info]:
        """Return each agent's own `info`, with an `action_mask` if the environment has masks."""
        infos = self.batched.infos()
        if self.batched.spec.has_masks and (masks := self.batched.view().masks) is not None:
            for info, mask in zip(infos, masks[:, 0], strict=True):
                info["action_mask"] = mask.astype(np.int8)
        return infos

    def step(self, action: ArrayLike) -> tuple[Observations, Any, bool, bool, Info]:
        """Apply one action for each agent, and return Gymnasium's usual five values.

        The reward is a list with a float for each agent, where Gymnasium expects one number. The
        info has `success` if the environment defines it, and else results such as `coverage`.
        """
        outcome = self.batched.step(self._validated(action)[:, None])
        self.terminated, measures = outcome.terminated[:, 0], self.batched.measures(_ONLY_COPY)
        info = {name: float(measures[name][0]) for name in SHOWN_MEASURES if name in measures}
        info = {name: value for name, value in info.items() if not np.isnan(value)}
        info = {"success": bool(measures["success"][0])} if "success" in measures else info
        rewards = outcome.rewards[:, 0].tolist()
        return self._observe(), rewards, bool(outcome.terminated.all()), False, info

    def render(self) -> Any:
        """Show the environment on screen, or return an RGB array or text, by `render_mode`."""
        if self.render_mode == "human":
            self._screen = self._screen or Screen()
            return self._screen.show(self.batched.picture, self.batched.text)
        if self.render_mode is None:
            return None
        return self.batched.text() if self.render_mode == "ansi" else self.batched.picture()

    def close(self) -> None:
        if self._screen:
            self._screen.close()
            self._screen = None


class PettingZooWrapper(ParallelEnv):
    """A built-in environment as a PettingZoo `ParallelEnv`, which truncates at `max_steps`.

    Agents are named agent_0, agent_1 and so on, or in a competitive game by their side, as in
    wolf_0. An agent that has terminated leaves `agents`, and needs no more actions.
    """

    def __init__(self, gym_env: GymnasiumWrapper, name: str, max_steps: int | None):
        self.gym_env, self.render_mode = gym_env, gym_env.render_mode
        self.metadata = {"name": name, "render_modes": RENDER_MODES, "is_parallelizable": True}
        self.max_steps = max_steps or gym_env.batched.spec.time_limit or np.inf
        if max_steps:
            gym_env.batched.set_time_limit(max_steps)
        self.possible_agents = gym_env.batched.spec.agent_names
        self.agents: list[str] = []
        self.observation_spaces = self._named(gym_env.observation_space)
        self.action_spaces = self._named(gym_env.action_space)
        self.state_space, self._clock = gym_env.state_space, 0

    def _named(self, values: Iterable[T]) -> ByAgent[T]:
        return dict(zip(self.possible_agents, values, strict=True))

    def _of_live_agents(self, values: Iterable[T]) -> ByAgent[T]:
        by_name = self._named(values)
        return {agent: by_name[agent] for agent in self.agents}

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: Options | None = None
    ) -> tuple[ByAgent[np.ndarray], ByAgent[Info]]:
        """Start an episode, and return each agent's observation and info by its name."""
        self.agents, self._clock = list(self.possible_agents), 0
        observations = self.gym_env.reset(seed=seed, options=options)[0]
        return self._named(observations), self._named(self.gym_env.infos())

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[ByAgent[np.ndarray], ByAgent[float], ByAgent[bool], ByAgent[bool], ByAgent[Info]]:
        """Apply the live agents' actions, and return their observations, rewards, terminations,
        truncations and infos. Agents that have left the episode take the action 0.
        """
        if not self.agents:
            raise UsageError("No episode is under way. Call reset() first.")
        if missing := [agent for agent in self.agents if agent not in actions]:
            raise UsageError(f"There is no action for {missing[0]}.")
        idle = np.zeros(self.gym_env.action_space[0].shape or (), int)
        chosen = dict.fromkeys(self.possible_agents, idle) | {a: actions[a] for a in self.agents}
        seen, rewards, _, _, team_info = self.gym_env.step(list(chosen.values()))
        self._clock += 1
        observations, own_rewards = self._of_live_agents(seen), self._of_live_agents(rewards)
        terminated = self._of_live_agents(self.gym_env.terminated.tolist())
        truncated = {a: not terminated[a] and self._clock >= self.max_steps for a in self.agents}
        infos = self._of_live_agents(team_info | own for own in self.gym_env.infos())
        self.agents = [a for a in self.agents if not (terminated[a] or truncated[a])]
        return observations, own_rewards, terminated, truncated, infos

    def state(self) -> np.ndarray:
        return self.gym_env.state()

    def render(self) -> np.ndarray | str | None:
        return self.gym_env.render()

    def close(self) -> None:
        self.gym_env.close()


def parallel_env(
    name: str = DEFAULT, num_agents: int = 4, max_steps: int | None = None, **arguments: Any
) -> PettingZooWrapper:
    """Make the built-in environment `name` as a PettingZoo `ParallelEnv`.

    `max_steps` replaces the environment's own time limit. `arguments` are `render_mode`, and
    whatever `--env_args` takes for this environment.
    """
    if max_steps is not None and max_steps < 1:
        raise UsageError(f"max_steps must be at least 1, not {max_steps}.")
    return PettingZooWrapper(GymnasiumWrapper(name, num_agents, **arguments), name, max_steps)
