"""The adapter for JaxMARL's environments, which `--env jaxmarl:NAME` selects."""

import ast
import functools
from typing import Any

import numpy as np
from gymnasium import spaces

from marl_epc.envs.adapters.jax_copies import Compiled, JaxCopies, Tree, libraries
from marl_epc.envs.adapters.protocol import BatchedStep, VectorEnv
from marl_epc.envs.reader.codec import as_gymnasium
from marl_epc.envs.reader.measures import leaves
from marl_epc.errors import UsageError, nearest


@functools.cache
def _compiled(name: str, arguments: str) -> Compiled:
    """Make the JaxMARL environment with this registered name, ready to be compiled.

    The result is cached, so that a process compiles it only once. `arguments` is the `repr` of a
    dict of keyword arguments, since a dict cannot be a cache key.
    """
    jaxmarl = libraries()[1]
    if name not in (known := jaxmarl.registered_envs):
        raise UsageError(f"--env: JaxMARL has no environment {name!r}. {nearest(name, known)}")
    given = ast.literal_eval(arguments)
    if name == "overcooked" and isinstance(layout := given.get("layout"), str):
        layouts = jaxmarl.environments.overcooked.overcooked_layouts
        if layout not in layouts:
            raise UsageError(f"--env_args layout cannot be {layout!r}. {nearest(layout, layouts)}")
        given["layout"] = layouts[layout]
    try:
        env = jaxmarl.make(name, **given)
    except (ImportError, ValueError, TypeError) as error:
        raise UsageError(f"--env: JaxMARL cannot make {name}: {error}") from None
    if name.startswith("storm"):
        raise UsageError(
            f"--env: {name} is not supported: unlike the rest, it gives no dicts by agent."
        )
    return Compiled(env)


def _agents_first(values: Tree) -> Tree:
    return values if isinstance(values, list) else values.swapaxes(0, 1)


class JaxMARL(VectorEnv):
    """Runs `num_envs` parallel instances of the JaxMARL environment that is registered as
    `name`."""

    def __init__(self, name: str, /, num_envs: int, **arguments: Any):
        self.copies = JaxCopies(_compiled(name, repr(arguments)), num_envs)
        self.env = self.copies.compiled.env
        self.possible_agents, self.max_steps = self.env.agents, getattr(self.env, "max_steps", None)
        self.state_dict, self.load_state_dict = self.copies.state_dict, self.copies.load_state_dict
        self._is_box = isinstance(self.action_space(self.possible_agents[0]), spaces.Box)
        self.reset(np.arange(num_envs), 0)

    def observation_space(self, agent: str) -> spaces.Space:
        """Return an unbounded Box with the shape of the observations that this agent really gets.
        Several JaxMARL environments declare another shape, or none."""
        by_agent = _agents_first(self.copies.now.observations)
        return spaces.Box(-np.inf, np.inf, by_agent[self.possible_agents.index(agent)].shape[1:])

    def action_space(self, agent: str) -> spaces.Space:
        space = self.env.action_space(agent)
        if (kind := type(space).__name__) not in ("Discrete", "MultiDiscrete", "Box"):
            raise UsageError(f"--env: JaxMARL's {kind} spaces are not supported.")
        return as_gymnasium(space)

    def reset(self, copies: np.ndarray, seed: int) -> None:
        self.copies.reset(copies, seed)

    def observe(self) -> Tree:
        _, observations, masks, _ = self.copies.now
        if masks is None or self._is_box:  # some give masks for a Box, which mean nothing
            return _agents_first(observations)
        pairs = zip(_agents_first(observations), _agents_first(masks), strict=True)
        return [{"observation": own, "action_mask": mask} for own, mask in pairs]

    def state(self) -> np.ndarray | None:
        return self.copies.now.world

    def step(self, actions: Tree) -> BatchedStep:
        """Apply the actions, and return rewards, terminated, truncated and the numbers in the
        infos. JaxMARL has a single `done` flag for every kind of ending, so it is returned as both
        terminated and truncated."""
        rewards, dones, ended, infos = self.copies.step(actions)
        shapes = ended.shape, dones.shape
        measures = {k: v.T for k, v in leaves(infos) if getattr(v, "shape", None) in shapes}
        rewards = rewards.reshape(dones.shape)
        return rewards.T, dones.T | ended, dones.T | ended, measures
