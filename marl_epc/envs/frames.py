"""Frame stacking, which lets each agent see its last few observations at once."""

import dataclasses
from typing import Any

import numpy as np

from marl_epc.envs.base import BatchedEnv, Layout, Outcome, Spec, State, View


def stacked_spec(spec: Spec, count: int) -> Spec:
    """Return the environment's description, `spec`, changed for frame stacking: each agent sees its
    last `count` observations, oldest first.

    The networks' inputs hold the observed entities, such as other agents, of every frame, and after
    those the agent's values about itself from every frame.
    """
    layout, entities_end = spec.inputs, spec.inputs.size - spec.inputs.own

    def features(observations: np.ndarray, seats: np.ndarray) -> np.ndarray:
        frames = [spec.features(each, seats) for each in np.split(observations, count, axis=-1)]
        sets = [frame[..., :entities_end] for frame in frames]
        return np.concatenate(sets + [frame[..., entities_end:] for frame in frames], axis=-1)

    pairs = ((frame, entity) for frame in range(count) for entity in layout.entities)
    entities = tuple(dataclasses.replace(x, name=f"{x.name}_{frame}") for frame, x in pairs)
    size = spec.observation.size * count
    return dataclasses.replace(
        spec,
        observation=Layout((), size, bytes=size * (spec.observation.bytes * count == size)),
        inputs=Layout(entities, layout.own * count, bytes=layout.bytes * count),
        features=features,
        targets=spec.targets and f"{spec.targets}_{count - 1}",
        state_holds_inputs=False,
    )


def push_frame(frames: np.ndarray, newest: np.ndarray) -> np.ndarray:
    """Drop the oldest observation from `frames`, which holds several side by side along its last
    axis, and append the `newest`."""
    return np.concatenate([frames[..., newest.shape[-1] :], newest], axis=-1)


class FrameStack:
    """Wraps a batched environment so that each agent observes its last `count` observations.

    At the start of an episode the first observation is repeated. Where agents take turns, only the
    observations at an agent's own turns are kept.
    """

    def __init__(self, env: BatchedEnv, count: int):
        self.env, self.count, self.spec = env, count, stacked_spec(env.spec, count)
        first = env.view().observations
        self.past = np.tile(first, count)
        self.has_moved = np.zeros(first.shape[:2], bool)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.env, name)

    def _frames(self, view: View) -> np.ndarray:
        fresh = np.tile(view.observations, self.count)
        return np.where(self.has_moved[..., None], push_frame(self.past, view.observations), fresh)

    def reset(self, copies: np.ndarray) -> None:
        self.env.reset(copies)
        self.has_moved[:, copies] = False

    def step(self, actions: np.ndarray) -> Outcome:
        view = self.env.view()
        moves = np.ones_like(self.has_moved) if view.masks is None else view.masks.any(axis=-1)
        moves &= True if view.alive is None else view.alive
        self.past[moves] = self._frames(view)[moves]
        self.has_moved |= moves
        return self.env.step(actions)

    def view(self, with_state: bool = False) -> View:
        view = self.env.view(with_state)
        return view._replace(observations=self._frames(view))

    def state_dict(self) -> State:
        frames = {"past": self.past.copy(), "moved": self.has_moved.copy()}
        return {"env": self.env.state_dict()} | frames

    def load_state_dict(self, state: State) -> None:
        self.env.load_state_dict(state["env"])
        self.past[:], self.has_moved[:] = state["past"], state["moved"]
        self.has_moved[:, getattr(self.env, "restarted", [])] = False
