"""Copies of a JaxMARL environment, stepped by compiled code and kept as NumPy arrays."""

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
CHUNK = 64
"""Copies per call. JAX compiles for one shape, so any number of copies is cut or padded to it."""
_COMPILER = {
    "xla_cpu_experimental_ynn_fusion_type": "",  # those fusions halve the speed on small arrays
    "xla_cpu_parallel_codegen_split_count": 1,
}


@functools.cache
def libraries(extra: str = "jaxmarl") -> tuple[Any, Any]:
    """JAX, on one core of the CPU unless the user has said otherwise, and JaxMARL."""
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
    """Copies between two steps. The first axis of each array runs over them."""

    state: Tree
    observations: Tree  # (copies, agents, ...), or a list by agent where shapes differ
    masks: Tree  # the same, or None
    world: Tree  # (copies, values), or None


class Compiled:
    """An environment's `reset` and `step_env` for a chunk. Each is compiled at its first call."""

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
        """Unlike JaxMARL's `step`, `step_env` leaves an ended episode's last observation."""
        named = dict(zip(self.env.agents, actions, strict=True))
        observations, state, rewards, dones, infos = self.env.step_env(key, state, named)
        results = self._by_seat(rewards), self._by_seat(dones), dones["__all__"], infos
        return self._moment(observations, state), *results


class JaxCopies:
    def __init__(self, compiled: Compiled, count: int):
        self.compiled, self.count, self._trees = compiled, count, compiled.jax.tree
        self._reset_cache = ResetCache(self._starts, count)
        self.now: Moment

    def _in_chunks(self, function: Callable[..., Tree], rng: Generator, *arguments: Tree) -> Tree:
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
        """Takes (agents, copies, ...) or a list by agent. Returns the rewards and who is done, as
        (copies, agents); which episodes have ended; and the infos."""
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
