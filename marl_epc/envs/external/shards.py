"""Copies of another package's environment, in this process or spread over others."""

import contextlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from marl_epc.envs.external.adapters import make_adapter
from marl_epc.envs.external.randomness import own_globals
from marl_epc.envs.external.results import Result
from marl_epc.envs.external.state import read_state
from marl_epc.envs.options import EnvOptions
from marl_epc.utils.processes import ProcessLostError, Remote


class Move(NamedTuple):
    """A step's `Result`, and what the episode has said so far."""

    result: Result
    cut_alone: list[int]
    success: bool | None
    """By each agent's latest word."""
    measures: Mapping[str, float]


class Shard:
    """Some of the copies, in one process."""

    @own_globals()
    def __init__(self, config: EnvOptions, num_agents: int, count: int):
        self.config, self.copies = config, []
        with contextlib.ExitStack() as opened:
            for _ in range(count):
                self.copies.append(make_adapter(config, num_agents))
                opened.callback(self.copies[-1].env.close)
            self._opened = opened.pop_all()

    @own_globals()
    def each(self, method: str, arguments: dict[int, Any]) -> list[Any]:
        """Call "reset", "step", "move" or "state" of some copies, each with its argument."""
        if method in ("move", "state"):
            return [getattr(self, f"_{method}")(*pair) for pair in arguments.items()]
        return [getattr(self.copies[index], method)(value) for index, value in arguments.items()]

    def _move(self, index: int, actions: np.ndarray) -> Move:
        result, record = self.copies[index].step(actions), self.copies[index].record
        success = all(record.verdicts.values()) if record.verdicts else None
        return Move(result, record.cut_alone, success, record.numbers())

    def _state(self, index: int, has_ended: bool) -> np.ndarray | None:
        """None if there is none once the episode has ended."""
        with contextlib.suppress(*[Exception] * bool(has_ended)):
            return read_state(self.copies[index].env, self.config.critic_state)
        return None

    def close(self) -> None:
        self._opened.close()


class Shards:
    """Copy i lives in worker i modulo their number, or here if there are none."""

    def __init__(self, config: EnvOptions, num_agents: int, num_envs: int, workers: int):
        self._local = None if workers else Shard(config, num_agents, num_envs)
        self._remotes = [
            Remote(Shard, config, num_agents, len(range(worker, num_envs, workers)))
            for worker in range(workers)
        ]

    def each(self, method: str, arguments: dict[int, Any]) -> list[Any]:
        if self._local:
            return self._local.each(method, arguments)
        count = len(self._remotes)
        for worker, remote in enumerate(self._remotes):
            share = {i // count: value for i, value in arguments.items() if i % count == worker}
            remote.send("each", method, share)
        answers = [iter(remote.receive()) for remote in self._remotes]
        return [next(answers[index % count]) for index in arguments]

    def close(self) -> None:
        for remote in self._remotes:
            remote.send("close")
        for remote in self._remotes:
            with contextlib.closing(remote), contextlib.suppress(ProcessLostError, RuntimeError):
                while remote.receive() is not None:  # answers left unread by an error come first
                    pass
        self._remotes = []
        if self._local:
            self._local.close()
