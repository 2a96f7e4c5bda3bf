"""Step many instances ("copies") of a JaxMARL environment with compiled code, and keep their state
as NumPy arrays."""

import contextlib
import functools
import io
import os
import sys
from collections.abc import Callable
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from numpy.random import Generator

from marl_epc.envs.adapters.reset_cache import ResetCache
from marl_epc.envs.base import State
from marl_epc.errors import UsageError

Tree = Any
"""A JAX pytree: an array, or lists, dicts and dataclasses of arrays."""
CHUNK = 64
"""The number of environment instances in one call to compiled code. JAX compiles for a fixed shape,
so a batch of any size is split or padded into chunks of this size."""
_COMPILER = {
    "xla_cpu_experimental_ynn_fusion_type": "",  # those fusions halve the speed on small arrays
    "xla_cpu_parallel_codegen_split_count": 1,
}


@functools.cache
def libraries(extra: str = "jaxmarl") -> tuple[Any, Any]:
    """Import and return the modules `jax` and `jaxmarl`, with JAX on one CPU core unless the user
    has set it up otherwise. If they are missing, the error tells the user to install the pip extra
    `extra`."""
    os.environ.setdefault("JAX_PLATFORMS", "cpu")
    os.environ.setdefault("PJRT_NPROC", "1")
    try:
        import jax

        jax.config.update("jax_cpu_enable_async_dispatch", False)
        # It prints which parts it lacks, after putting the process's first streams back in place.
        with mock.patch.multiple(
            sys, stdout=sys.stdout, stderr=sys.stderr, __stdout__=io.StringIO()
        ):
            import jaxmarl
    except ImportError as error:
        raise UsageError(
            f"--env: JaxMARL cannot be imported: {error}. In the clone, run: "
            f'pip install ".[{extra}]"'
        ) from None
    return jax, jaxmarl


class Moment(NamedTuple):
    """The simulator's state, the observations, the action masks and the global state (`world`) of a
    batch of JaxMARL environments between two steps. The first axis of each array runs over the
    batch."""

    state: Tree
    observations: Tree  # (copies, agents, ...), or a list by agent where shapes differ
    masks: Tree  # the same, or None
    world: Tree  # (copies, values), or None


class Compiled:
    """Holds a JaxMARL environment's `reset` and `step` functions, vectorised over a batch of
    instances. JAX compiles each at its first call."""

    def __init__(self, env: Any):
        self.env, self.jax = env, libraries()[0]
        self.reset = self.jax.jit(self.jax.vmap(self._reset), compiler_options=_COMPILER)
        self.step = self.jax.jit(self.jax.vmap(self._step), compiler_options=_COMPILER)

    def _by_seat(self, values: dict[str, Tree]) -> Tree:
        rows = [self.jax.numpy.asarray(values[name]) for name in self.env.agents]
        return self.jax.numpy.stack(rows) if len({row.shape for row in rows}) == 1 else rows

    def _moment(self, observations: dict[str, Tree], state: Tree) -> Moment:
        masks = None
        with contextlib.suppress(NotImplementedError):
            masks = getattr(self.env, "get_legal_moves", self.env.get_avail_actions)(state)
        masks = masks and self._by_seat(masks)
        return Moment(state, self._by_seat(observations), masks, observations.get("world_state"))

    def _reset(self, key: Tree) -> Moment:
        return self._moment(*self.env.reset(key))

    def _step(self, key: Tree, state: Tree, actions: Tree) -> tuple[Tree, ...]:
        """Step one instance of the environment, and return its new state and observations, the
        rewards, who is done, whether the episode is over, and the infos.

        This calls JaxMARL's `step_env`, since its `step` would reset an ended episode and so lose
        the last observation.
        """
        named = dict(zip(self.env.agents, actions, strict=True))
        observations, state, rewards, dones, infos = self.env.step_env(key, state, named)
        results = self._by_seat(rewards), self._by_seat(dones), dones["__all__"], infos
        return self._moment(observations, state), *results


class JaxCopies:
    """Steps `count` parallel instances of a compiled JaxMARL environment. Their current state is in
    `now`, as NumPy arrays, so that single instances can be reset in place."""

    def __init__(self, compiled: Compiled, count: int):
        self.compiled, self.count, self._trees = compiled, count, compiled.jax.tree
        self._reset_cache = ResetCache(self._starts, count)
        self.now: Moment

    def _in_chunks(self, function: Callable[..., Tree], rng: Generator, *arguments: Tree) -> Tree:
        """Apply a compiled JAX `function` to all parallel environments, in chunks of a fixed size
        so that it is compiled only once, and join the results as NumPy arrays. It is called with a
        random key for each environment, drawn from `rng`, and then the batched `arguments`."""
        keys = rng.integers(2**32, size=(self.count, 2), dtype=np.uint32)
        leaves, structure = self._trees.flatten((keys, *arguments))
        if padding := -self.count % CHUNK:
            leaves = [np.concatenate([each, each[:1].repeat(padding, axis=0)]) for each in leaves]
        chunks = [
            function(*structure.unflatten([each[start : start + CHUNK] for each in leaves]))
            for start in range(0, self.count, CHUNK)
        ]
        joined = self._trees.map(lambda *parts: np.concatenate([*map(np.asarray, parts)]), *chunks)
        return self._trees.map(lambda array: array[: self.count], joined) if padding else joined

    def _starts(self, seed: int) -> Moment:
        return self._in_chunks(self.compiled.reset, np.random.default_rng([seed, 1]))

    def reset(self, copies: np.ndarray, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        starts = self._reset_cache.take(copies, seed)
        if len(copies) == self.count:
            self.now = self._trees.map(np.copy, starts)
            return
        for array, start in zip(*map(self._trees.leaves, (self.now, starts)), strict=True):
            array[copies] = start[copies]

    def step(self, actions: Tree) -> list[Tree]:
        """Step all parallel environments, with actions of shape (agents, environments, ...) or a
        list by agent. Return the rewards and the agents' done flags, both (environments, agents); a
        flag for each episode that has ended; and the infos."""
        actions = actions if isinstance(actions, list) else actions.swapaxes(0, 1)
        self.now, *results = self._in_chunks(self.compiled.step, self.rng, self.now.state, actions)
        return results

    def state_dict(self) -> State:
        return {
            "now": {str(i): each.copy() for i, each in enumerate(self._trees.leaves(self.now))},
            "spares": self._reset_cache.state_dict(),
            "rng": self.rng.bit_generator.state,
        }

    def load_state_dict(self, state: State) -> None:
        arrays = [np.array(state["now"][str(index)]) for index in range(len(state["now"]))]
        self.now = self._trees.structure(self.now).unflatten(arrays)
        self.rng.bit_generator.state = state["rng"]
        self._reset_cache.load_state_dict(state["spares"])
