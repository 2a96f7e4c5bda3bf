"""One copy of a built-in environment behind the Gymnasium and PettingZoo interfaces."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from marl_epc.envs.registry import DEFAULT, REGISTRY, SHOWN_MEASURES, make_built_in
from marl_epc.errors import UsageError
from marl_epc.utils.display import Screen

RENDER_MODES = ["human", "rgb_array", "ansi"]
_ONLY_COPY = np.zeros(1, dtype=np.intp)


class GymnasiumFace(gymnasium.Env):
    """Tuples of observations and actions, a list of rewards, and one `terminated` for the team."""

    metadata = {"render_modes": RENDER_MODES, "render_fps": 8}  # noqa: RUF012

    def __init__(
        self, name: str, num_agents: int, render_mode: str | None = None, **arguments: Any
    ):
        if render_mode not in (None, *RENDER_MODES):
            raise UsageError(f"render_mode must be one of {RENDER_MODES}, not {render_mode!r}.")
        batched: Any = make_built_in(name, arguments, num_agents, 1, None)
        self.batched, self._made_with = batched, (name, arguments)
        self.n_agents, self.render_mode = num_agents, render_mode
        spec = self.batched.spec
        far = np.full(spec.observation.size, np.inf, dtype=np.float32)
        bounds = REGISTRY[name].bounds
        low, high = bounds(batched) if bounds else (-far, far)
        seats = range(num_agents)
        self.observation_space: Any = spaces.Tuple(spaces.Box(low, high) for _ in seats)
        self.action_space: Any = spaces.Tuple(
            spaces.Box(spec.box.low[seat].astype("f"), spec.box.high[seat].astype("f"))
            if spec.box
            else spaces.Discrete(spec.num_actions)
            for seat in seats
        )
        size = (
            self.state().size if hasattr(batched, "global_state") else num_agents * spec.state.size
        )
        self.state_space = spaces.Box(-np.inf, np.inf, (size,))
        self._screen: Screen | None = None

    def __getstate__(self) -> dict[str, Any]:
        """The batched environment holds closures, so it is made anew from its arguments."""
        return vars(self) | {"batched": self.batched.state_dict(), "_screen": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.batched = make_built_in(*self._made_with, self.n_agents, 1, None)
        self.batched.load_state_dict(state["batched"])
        if self._np_random is not None:
            self.batched.rng = self._np_random

    def state(self) -> np.ndarray:
        """The game's own, or else each agent's view of it, as MAPPO's critics get it."""
        if hasattr(self.batched, "global_state"):
            return self.batched.global_state()
        return self.batched.view(with_state=True).state.ravel()

    def _observe(self) -> tuple[np.ndarray, ...]:
        if self.render_mode == "human":
            self.render()
        return tuple(self.batched.view().observations[:, 0])

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.batched.rng = self.np_random
        self.batched.reset(_ONLY_COPY)
        if options and hasattr(self.batched, "arrange"):
            self.batched.arrange(options)
        return self._observe(), {}

    def _checked(self, action: Any) -> np.ndarray:
        actions, count, box = (
            np.asarray(action),
            self.batched.spec.num_actions,
            self.batched.spec.box,
        )
        if box:
            if actions.shape != box.low.shape or not np.all(
                (box.low <= actions) & (actions <= box.high)
            ):
                raise UsageError(f"Give {self.n_agents} of {self.action_space[0]}, not {action!r}.")
            return actions
        valid = actions.shape == (self.n_agents,) and actions.dtype.kind in "iu"
        if not valid or actions.min() < 0 or actions.max() >= count:
            raise UsageError(f"Give {self.n_agents} actions from 0 to {count - 1}, not {action!r}.")
        return actions

    def infos(self) -> list[dict[str, Any]]:
        """Each agent's own."""
        batched = self.batched
        infos = batched.infos() if hasattr(batched, "infos") else [{} for _ in range(self.n_agents)]
        if batched.spec.has_masks:
            for info, mask in zip(infos, batched.view().masks[:, 0], strict=True):
                info["action_mask"] = mask.astype(np.int8)
        return infos

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        outcome = self.batched.step(self._checked(action)[:, None])
        self.terminated, measures = outcome.terminated[:, 0], self.batched.measures(_ONLY_COPY)
        info: dict[str, Any] = {k: float(measures[k][0]) for k in SHOWN_MEASURES if k in measures}
        info = {"success": bool(measures["success"][0])} if "success" in measures else info
        rewards = outcome.rewards[:, 0].tolist()
        return self._observe(), rewards, bool(outcome.terminated.all()), False, info

    def render(self) -> Any:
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


class ParallelFace(ParallelEnv):
    """The same game with a time limit, and agents named by their side or agent_0, agent_1, ..."""

    def __init__(self, face: GymnasiumFace, name: str, max_steps: int | None):
        self.face, self.render_mode = face, face.render_mode
        self.metadata = {"name": name, "render_modes": RENDER_MODES, "is_parallelizable": True}
        self.max_steps = max_steps or face.batched.spec.time_limit
        self.possible_agents = face.batched.spec.agent_names
        self.agents: list[str] = []
        self.observation_spaces = self._named(face.observation_space)
        self.action_spaces = self._named(face.action_space)
        self.state_space, self._clock = face.state_space, 0

    def _named(self, values: Any) -> dict[str, Any]:
        return dict(zip(self.possible_agents, values, strict=True))

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        self.agents, self._clock = list(self.possible_agents), 0
        observations = self.face.reset(seed=seed, options=options)[0]
        return self._named(observations), self._named(self.face.infos())

    def step(self, actions: dict[str, Any]) -> tuple[Any, Any, Any, Any, Any]:
        agents = self.agents
        if not agents:
            raise UsageError("No episode is under way. Call reset() first.")
        if missing := [agent for agent in agents if agent not in actions]:
            raise UsageError(f"There is no action for {missing[0]}.")
        playing = set(agents)
        idle = np.zeros(self.face.action_space[0].shape, int)
        chosen = [actions[each] if each in playing else idle for each in self.possible_agents]
        observations, rewards, _, _, info = self.face.step(chosen)
        self._clock += 1
        observations, rewards, ended = (
            {agent: value for agent, value in self._named(values).items() if agent in playing}
            for values in (observations, rewards, self.face.terminated.tolist())
        )
        cut = {agent: not ended[agent] and self._clock >= self.max_steps for agent in agents}
        self.agents = [agent for agent in agents if not (ended[agent] or cut[agent])]
        own = self._named(self.face.infos())
        return observations, rewards, ended, cut, {agent: info | own[agent] for agent in agents}

    def state(self) -> np.ndarray:
        return self.face.state()

    def render(self) -> Any:
        return self.face.render()

    def close(self) -> None:
        self.face.close()


def parallel_env(
    name: str = DEFAULT, num_agents: int = 4, max_steps: int | None = None, **arguments: Any
) -> ParallelFace:
    """A built-in environment as a PettingZoo `ParallelEnv`; `arguments` are its `--env_args`."""
    if max_steps is not None and max_steps < 1:
        raise UsageError(f"max_steps must be at least 1, not {max_steps}.")
    return ParallelFace(GymnasiumFace(name, num_agents, **arguments), name, max_steps)
