"""Many copies of another package's environment, here or spread over worker processes."""

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from marl_epc.envs.base import Outcome, View, seat_code
from marl_epc.envs.external.adapters import make_adapter, make_drawing_adapter, render
from marl_epc.envs.external.randomness import own_globals
from marl_epc.envs.external.spec import probe
from marl_epc.envs.options import EnvOptions
from marl_epc.errors import UsageError
from marl_epc.utils.processes import ProcessLostError, Remote


class Shard:
    """Some of the copies, in one process."""

    @own_globals()
    def __init__(self, config: EnvOptions, num_agents: int, count: int):
        self.copies = [make_adapter(config, num_agents) for _ in range(count)]

    @own_globals()
    def each(self, method: str, arguments: dict[int, Any]) -> list[Any]:
        if method == "state":
            return [np.ravel(self.copies[index].env.state()) for index in arguments]
        return [getattr(self.copies[index], method)(value) for index, value in arguments.items()]

    def close(self) -> None:
        for adapter in self.copies:
            adapter.env.close()


class ExternalEnv:
    """A `BatchedEnv`. It saves each episode's seed and actions, and restores by replaying them."""

    def __init__(self, config: EnvOptions, num_agents: int, num_envs: int, seed: int):
        self.config, self.num_envs = config, num_envs
        self.spec, codec, self._state_width = probe(config, num_agents)
        self.rng = np.random.default_rng(seed)
        workers = min(config.env_workers, num_envs)
        self._local = None if workers else Shard(config, num_agents, num_envs)
        self._remotes = [
            Remote(Shard, config, num_agents, len(range(worker, num_envs, workers)))
            for worker in range(workers)
        ]
        self._observations = np.zeros((num_agents, num_envs, max(codec.widths)), dtype=np.float32)
        self._masks = np.zeros((num_agents, num_envs, max(codec.counts)), dtype=bool)
        self._alive = np.zeros((num_agents, num_envs), dtype=bool)
        self._success = np.zeros(num_envs, dtype=bool)
        self._measures: list[Mapping[str, float]] = [{}] * num_envs
        self._seeds = np.zeros(num_envs, dtype=np.int64)
        self._actions: list[list[list[int]]] = [[] for _ in range(num_envs)]
        self._twins: dict[str, tuple[Any, int, int]] = {}
        self.reset(np.arange(num_envs))

    def _each(self, method: str, arguments: dict[int, Any]) -> list[Any]:
        """Call a method of some copies. Copy i lives in worker i modulo their number."""
        if self._local:
            return self._local.each(method, arguments)
        count = len(self._remotes)
        for worker, remote in enumerate(self._remotes):
            share = {i // count: value for i, value in arguments.items() if i % count == worker}
            remote.send("each", method, share)
        answers = [iter(remote.receive()) for remote in self._remotes]
        return [next(answers[index % count]) for index in arguments]

    def _store(self, copy: int, frame: Any) -> None:
        self._observations[:, copy], self._masks[:, copy], self._alive[:, copy] = frame

    def reset(self, copies: np.ndarray) -> None:
        self._begin(copies, self.rng.integers(2**31, size=len(copies)))

    def _begin(self, copies: np.ndarray, seeds: np.ndarray) -> None:
        self._seeds[copies], self._success[copies] = seeds, False
        arguments = dict(zip(copies.tolist(), seeds.tolist(), strict=True))
        for copy, frame in zip(arguments, self._each("reset", arguments), strict=True):
            self._store(copy, frame)
            self._actions[copy] = []

    def _advance(self, actions: dict[int, np.ndarray]) -> list[Any]:
        results = self._each("step", actions)
        for (copy, chosen), result in zip(actions.items(), results, strict=True):
            self._store(copy, result.frame)
            self._actions[copy].append(chosen.tolist())
            self._measures[copy] = result.measures
            if self.config.success == "termination":
                self._success[copy] = not result.frame.alive.any()
            elif result.success is not None:
                self._success[copy] = result.success
        return results

    def step(self, actions: np.ndarray) -> Outcome:
        results = self._advance(dict(enumerate(actions.T)))
        rewards = np.stack([result.rewards for result in results], axis=1)
        return Outcome(rewards, ~self._alive, np.array([result.truncated for result in results]))

    def view(self, with_state: bool = False) -> View:
        state = self._state() if with_state else None
        return View(self._observations.copy(), self._masks.copy(), self._alive.copy(), state)

    def _state(self) -> np.ndarray:
        """An agent's inputs, then `state()` or the mean of the living others' own values, then
        its seat. Of a dead agent only the seat is left."""
        inputs, alive = self.spec.team_inputs(self._observations), self._alive[..., None]
        if self._state_width:
            states = np.stack(self._each("state", dict.fromkeys(range(self.num_envs))))
            rest = np.broadcast_to(states, (len(inputs), *states.shape))
        else:
            own = inputs[..., -self.spec.inputs.own :] * alive
            rest = (own.sum(axis=0) - own) / (alive.sum(axis=0) - alive).clip(1)
        seats = seat_code(np.indices(self._alive.shape)[0])
        return np.concatenate([inputs * alive, rest * alive, seats], axis=-1, dtype=np.float32)

    def measures(self, copies: np.ndarray) -> dict[str, np.ndarray]:
        own = {
            name: np.array([self._measures[copy].get(name, 0.0) for copy in copies])
            for name in self.spec.measures
        }
        return own | ({"success": self._success[copies]} if self.spec.has_success else {})

    @own_globals()
    def _render(self, mode: str) -> Any:
        """Environments fix their render mode when made, so a twin follows the first copy."""
        try:
            if mode not in self._twins:
                self._twins[mode] = (
                    make_drawing_adapter(self.config, self.spec.num_agents, mode),
                    -1,
                    0,
                )
            twin, seed, steps = self._twins[mode]
            if seed != self._seeds[0]:
                seed, steps = int(self._seeds[0]), 0
                twin.reset(seed)
            for actions in self._actions[0][steps:]:
                twin.step(np.array(actions))
            self._twins[mode] = twin, seed, len(self._actions[0])
            rendered = render(twin.env, mode)
            if mode == "rgb_array" and np.ndim(rendered) != 3:
                raise ValueError("render() returned no picture")
        except Exception as error:
            raise UsageError(
                f"{self.config.env} cannot be shown with render_mode={mode!r}: {error}. "
                "If it needs a display and there is none, run the command under xvfb-run."
            ) from error
        return rendered

    def picture(self) -> np.ndarray:
        picture = np.asarray(self._render("rgb_array"), dtype=np.uint8)
        return picture.repeat(3, axis=-1) if picture.shape[-1] == 1 else picture

    def text(self) -> str:
        with contextlib.suppress(UsageError):
            if isinstance(text := self._render("ansi"), str):
                return text
        return f"actions {self._actions[0][-1]}" if self._actions[0] else "no actions yet"

    def state_dict(self) -> dict[str, Any]:
        return {
            "seeds": self._seeds.copy(),
            "actions": [list(episode) for episode in self._actions],
            "rng": self.rng.bit_generator.state,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.rng.bit_generator.state = state["rng"]
        self._begin(np.arange(self.num_envs), state["seeds"])
        for time in range(max(map(len, state["actions"]))):
            pending = {
                copy: np.array(past[time])
                for copy, past in enumerate(state["actions"])
                if time < len(past) and len(self._actions[copy]) == time
            }
            # Where the seed does not fix an episode, its replay may end early. Begin another.
            for copy, result in zip(pending, self._advance(pending), strict=True):
                if result.truncated or not result.frame.alive.any():
                    self.reset(np.array([copy]))

    def close(self) -> None:
        for remote in self._remotes:
            remote.send("close")
        for remote in self._remotes:
            with contextlib.closing(remote), contextlib.suppress(ProcessLostError, RuntimeError):
                while remote.receive() is not None:  # answers left unread by an error come first
                    pass
        self._remotes = []
        for twin, _, _ in self._twins.values():
            twin.env.close()
        if self._local:
            self._local.close()
