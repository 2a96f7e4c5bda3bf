"""Step many instances ("copies") of an unbatched environment as one batch, in this process or in
worker processes."""

import contextlib
import inspect
import warnings
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from marl_epc.envs.adapters.naming import open_single
from marl_epc.envs.adapters.protocol import BatchedStep
from marl_epc.envs.adapters.randomness import own_globals, seed_globals
from marl_epc.envs.adapters.singles import StepResult, Turns, member_of
from marl_epc.envs.base import State
from marl_epc.envs.options import EnvOptions
from marl_epc.envs.reader.codec import Codec, Frame, flat_state
from marl_epc.envs.reader.measures import numbers_in
from marl_epc.utils.options import Options
from marl_epc.utils.processes import ProcessLostError, Remote

_LIMITS = ("max_steps", "max_cycles", "episode_limit", "_max_episode_steps")
"""The names of the attributes in which a user's environment may declare its time limit."""


Recipe = tuple[Options, int]
"""How to make one instance of an environment: its constructor's arguments, and the seed for the
global random generators while the constructor runs."""


ActionLog = list[list[Any]]
"""The actions of an episode so far, as a list for each step with an entry for each agent."""


class Description(NamedTuple):
    """What can be read from a user's environment before it is played: a converter that holds its
    spaces (`codec`), its time limit, the observation key that lists the targets of actions such as
    "attack enemy j", whether agents take turns, and whether it is inside a wrapper."""

    codec: Codec
    limit: int | None
    """The time limit that the environment declares, or None. It counts steps or, where agents take
    turns, rounds."""
    action_targets: str | None
    has_turns: bool = False
    is_wrapped: bool = False


class _EncodedStep(NamedTuple):
    """The result of a reset or a step in one instance of an environment, with the observations
    flattened and padded."""

    frame: Frame
    rewards: float | list[float]
    terminated: np.ndarray
    truncated: np.ndarray
    measures: dict[str, np.ndarray]


class _Copy:
    """One instance of a user's environment. It records its episode's seed and actions, so that the
    episode can be replayed when a run resumes.

    Each public method takes exactly one argument, even if it ignores it, so that `Copies.call` can
    call any of them alike.
    """

    def __init__(self, config: EnvOptions, arguments: Options, constructor_seed: int):
        seed_globals(constructor_seed, 0)  # the constructor may draw a layout
        single = open_single(config, arguments)
        self.config, self.single, self.env = config, single, single.env
        self.inner = getattr(self.env, "unwrapped", self.env)
        self.codec = Codec(single.names, single.observation_spaces, single.action_spaces, config)

    def describe(self, _: None) -> Description:
        limits = [member_of(self.env, name) for name in _LIMITS]
        limits.append(getattr(getattr(self.env, "spec", None), "max_episode_steps", None))
        limit = next((int(x) for x in limits if isinstance(x, int | np.integer) and x > 0), None)
        targets, has_turns = member_of(self.env, "action_targets"), isinstance(self.single, Turns)
        return Description(self.codec, limit, targets, has_turns, self.inner is not self.env)

    def _encode(self, result: StepResult) -> _EncodedStep:
        self.observations, flags = result.observations, np.zeros((2, len(self.codec.names)), bool)
        flags[0], flags[1] = result.terminated, result.truncated
        self.frame = self.codec.encode(result.observations, result.masks)._replace(alive=~flags[0])
        if result.mover is not None:
            self.frame.masks[np.arange(len(self.codec.names)) != result.mover] = False
        measures = numbers_in(result.infos, len(self.codec.names))
        return _EncodedStep(self.frame, result.rewards, flags[0], flags[1], measures)

    def reset(self, seed: int) -> _EncodedStep:
        self.seed = seed
        self.actions: ActionLog = []
        seed_globals(seed, 0)
        return self._encode(self.single.reset(seed)._replace(infos={}))

    def step(self, actions: np.ndarray) -> _EncodedStep:
        self.actions.append(actions.tolist())
        seed_globals(self.seed, len(self.actions))
        members = self.codec.actions.members(actions[:, None])[:, 0]
        return self._encode(self.single.step(self.codec.actions.listed(members)))

    def as_declared(self, _: None) -> np.ndarray:
        return self.codec.as_declared(self.observations)

    def state(self, has_ended: bool) -> np.ndarray | None:
        with contextlib.suppress(*[Exception] if has_ended else []):  # some have none by then
            return flat_state(self.env, self.config.critic_state)
        return None

    def saved(self, _: None) -> tuple[int, ActionLog, int]:
        visible = np.where(self.frame.alive[:, None], self.frame.observations, np.float32(0))
        return self.seed, list(self.actions), zlib.crc32(visible.tobytes())

    def restore(self, saved: tuple[int, ActionLog, int | None]) -> _EncodedStep | None:
        """Replay a saved episode from its seed and actions, and return the result of its last step.

        The third item of `saved` is a checksum of the last observations. Return None if the replay
        turns out differently, as it does when the seed does not determine the episode.
        """
        seed, past, fingerprint = saved
        step = self.reset(seed)
        for actions in map(np.array, past):
            playing = ~(step.terminated | step.truncated) & step.frame.masks.any(axis=1)
            is_allowed = self.codec.actions.allows(step.frame.masks, actions)
            if not (playing.any() and is_allowed[playing].all()):
                return None
            step = self.step(actions)
        has_ended = (step.terminated | step.truncated).all()
        return None if has_ended or fingerprint not in (None, self.saved(None)[2]) else step


class Copies:
    """Steps many instances ("copies") of an unbatched environment one by one, and stacks their
    results into flat, padded arrays of shape (agents, copies, ...).

    `recipes` has the constructor's arguments and a seed for each instance. With `workers` above 0,
    the instances are dealt out among that many worker processes.
    """

    def __init__(self, config: EnvOptions, recipes: list[Recipe], workers: int):
        self.config, self.recipes, self.count = config, recipes, len(recipes)
        self._local: list[_Copy] = []
        with own_globals(), contextlib.ExitStack() as opened:
            for recipe in () if workers else recipes:
                self._local.append(_Copy(config, *recipe))
                opened.callback(self._local[-1].env.close)
            self._opened = opened.pop_all()
        self._remotes = [Remote(Copies, config, recipes[i::workers], 0) for i in range(workers)]
        self.is_idle = np.zeros(self.count, bool)
        """A flag for each instance that an evaluation no longer needs. A flagged instance is not
        stepped, and stays as it was last reset."""
        self._latest: dict[int, _EncodedStep] = {}
        self._twins: dict[str, _Copy] = {}

    def call(self, method: str, arguments: Mapping[int, object]) -> list[Any]:
        """Call the named method of some of the environment's instances, wherever they live, and
        list the answers. `arguments` maps an instance's index to the one argument of its call."""
        if self._local:
            return [getattr(self._local[i], method)(value) for i, value in arguments.items()]
        count = len(self._remotes)
        for worker, remote in enumerate(self._remotes):
            share = {i // count: value for i, value in arguments.items() if i % count == worker}
            remote.send("call", method, share)
        answers = [iter(remote.receive()) for remote in self._remotes]
        return [next(answers[index % count]) for index in arguments]

    def _play(self, method: str, arguments: Mapping[int, object]) -> list[_EncodedStep | None]:
        steps = self.call(method, arguments)
        self._latest.update(zip(arguments, steps, strict=True))
        return steps

    def reset(self, copies: np.ndarray, seeds: np.ndarray) -> None:
        self._play("reset", dict(zip(copies.tolist(), seeds.tolist(), strict=True)))

    def observe(self) -> Frame:
        frames = (self._latest[copy].frame for copy in range(self.count))
        return Frame(*(np.stack(parts, axis=1) for parts in zip(*frames, strict=True)))

    def step(self, actions: np.ndarray) -> BatchedStep:
        playing = np.flatnonzero(~self.is_idle).tolist()
        self._play("step", {copy: actions[:, copy] for copy in playing})
        steps = [self._latest[copy] for copy in range(self.count)]
        _, rewards, terminated, truncated, reported = zip(*steps, strict=True)
        if len({*map(np.ndim, rewards)}) > 1:  # one for the team on some steps only
            size = len(actions)
            rewards = tuple(np.full(size, r / size) if np.ndim(r) == 0 else r for r in rewards)
        measures = {}
        for name in dict.fromkeys(name for each in reported for name in each):
            values = np.broadcast_arrays(*(each.get(name, np.nan) for each in reported))
            measures[name] = np.transpose(values)
        return np.transpose(rewards), np.transpose(terminated), np.transpose(truncated), measures

    def render(self, mode: str = "rgb_array") -> np.ndarray | str | None:
        """Draw the first instance of the environment in the given render mode.

        An environment's render mode is fixed when it is made. So a separate instance is made for
        drawing, and replays the first one's seed and actions.
        """
        seed, past, _ = self.call("saved", {0: None})[0]
        if (twin := self._twins.get(mode)) is None:
            arguments, constructor_seed = self.recipes[0]
            twin = _Copy(self.config, arguments, constructor_seed)
            if "mode" not in inspect.signature(twin.inner.render).parameters:
                twin.env.close()
                with warnings.catch_warnings(action="ignore"):  # of a mode that it lacks
                    twin = _Copy(self.config, arguments | {"render_mode": mode}, constructor_seed)
            self._twins[mode] = twin
            self._opened.callback(twin.env.close)
        if getattr(twin, "seed", None) != seed:
            twin.reset(seed)
        for actions in past[len(twin.actions) :]:
            twin.step(np.array(actions))
        takes_mode = "mode" in inspect.signature(twin.inner.render).parameters  # as lbforaging's
        return twin.inner.render(mode=mode) if takes_mode else twin.env.render()

    def state_dict(self) -> State:
        columns = zip(*self.call("saved", dict.fromkeys(range(self.count))), strict=True)
        return dict(zip(("seeds", "actions", "fingerprints"), map(list, columns), strict=True))

    def load_state_dict(self, state: State) -> list[int]:
        """Restore each instance of the environment by replaying its saved seed and actions, and
        return the indices of those whose replay turned out differently."""
        fingerprints = state.get("fingerprints", [None] * self.count)
        saved = zip(map(int, state["seeds"]), state["actions"], fingerprints, strict=True)
        steps = self._play("restore", dict(enumerate(saved)))
        return [copy for copy, step in enumerate(steps) if step is None]

    def close(self) -> None:
        for remote in self._remotes:
            remote.send("close")
        for remote in self._remotes:
            with contextlib.closing(remote), contextlib.suppress(ProcessLostError, RuntimeError):
                while remote.receive() is not None:  # answers left unread by an error come first
                    pass
        self._remotes = []
        self._opened.close()
