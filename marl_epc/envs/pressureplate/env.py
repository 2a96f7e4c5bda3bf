"""The one implementation of PressurePlate's rules, on arrays of copies."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from marl_epc.envs.base import Outcome, View
from marl_epc.envs.built_in import BuiltInEnv
from marl_epc.envs.pressureplate.spec import STATE_EXTRAS, Arguments, PositionFeatures, describe


class PressurePlate(BuiltInEnv):
    """A `BatchedEnv`. A position is an index into the level, flattened after padding.

    The padding stands in for the edge, so neither moves nor windows need a bounds check.
    """

    stored = ("cells", "occupied", "closed", "doors_open", "furthest", "held", "since_pressed")

    def __init__(self, num_agents: int, num_envs: int, seed: int | None, arguments: Arguments):
        super().__init__(num_envs, seed)
        self.level = level = arguments.level_for(num_agents)
        self.spec = describe(level, arguments)
        self._live = arguments.observations == "live"
        reach = arguments.sensor_range // 2
        self._pad = pad = max(reach, 1)
        self._stride = stride = level.width + 2 * pad
        self._area = area = stride * (level.height + 2 * pad)
        self._moves = np.array([-stride, stride, -1, 1, 0])
        self._starts = self._index(level.starts)
        self._targets = self._index(level.targets)
        self._door_cells = np.concatenate([self._index(door) for door in level.doors])
        self._door_of_cell = np.repeat(np.arange(num_agents - 1), [len(d) for d in level.doors])
        self._walls = np.pad(level.mask("#"), pad, constant_values=True).ravel()
        self._seats = np.arange(num_agents)[:, None]
        self._copies = np.arange(num_envs)

        # Whatever depends on an agent's cell alone is looked up.
        y, x = np.divmod(np.arange(area), stride)
        self._xy = np.stack([x - pad, y - pad], axis=-1)
        self._room = np.repeat([level.room_of(row - pad) for row in range(area // stride)], stride)
        distance = np.abs(self._xy - self._xy[self._targets][:, None]).sum(-1)  # (seats, cells)
        at_home = self._room == self._seats
        self._reward = np.where(at_home, -distance / 10, self._room - (num_agents - 1.0))
        self._remoteness = np.where(at_home, np.minimum(distance / 10, 1), 1).astype(np.float32)
        self._frozen = self._frozen_observations(arguments)
        span = np.arange(-reach, reach + 1)
        self._window = (span[:, None] * stride + span).ravel()
        self._position = PositionFeatures(level)

        self.cells = np.zeros((num_agents, num_envs), dtype=np.intp)
        self.occupied = np.zeros((num_envs, area), dtype=bool)
        self.closed = np.zeros((num_envs, area), dtype=bool)
        self.doors_open = np.zeros((num_agents - 1, num_envs), dtype=bool)
        self.furthest = self.cells.copy()
        self.held = np.zeros((num_agents - 1, num_envs), dtype=np.int32)
        self.since_pressed = self.held.copy()
        self.reset(self._copies)

    def _index(self, xy: ArrayLike) -> np.ndarray:
        padded = np.asarray(xy, dtype=np.intp) + self._pad
        return padded[..., 1] * self._stride + padded[..., 0]

    def _frozen_observations(self, arguments: Arguments) -> np.ndarray:
        """The original observation from every cell: (cells, values)."""
        reach, pad = arguments.sensor_range // 2, self._pad
        parts = []
        for symbol in "APDG#"[: len(arguments.layers)]:
            layer = np.pad(self.level.mask(symbol), pad + reach, constant_values=symbol == "#")
            parts.append(sliding_window_view(layer, (2 * reach + 1,) * 2).reshape(self._area, -1))
        return np.concatenate([*parts, self._xy], axis=-1, dtype=np.float32)

    def observation_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        high = np.ones(self.spec.observation.size, dtype=np.float32)
        high[-2:] = self.level.width - 1, self.level.height - 1
        return np.zeros_like(high), high

    @property
    def positions(self) -> np.ndarray:
        """x and y, as (agents, copies, 2)."""
        return self._xy[self.cells]

    def reset(self, copies: np.ndarray, positions: np.ndarray | None = None) -> None:
        """New episodes, from the start cells in random order or from (agents, copies, 2)."""
        if positions is None:
            cells = self._starts[self._permutations(len(copies))]
        else:
            cells = self._index(positions)
        self.cells[:, copies] = self.furthest[:, copies] = cells
        self.occupied[copies] = False
        self.occupied[copies, cells] = True
        self.closed[copies[:, None], self._door_cells] = True
        self.doors_open[:, copies] = False
        self.held[:, copies] = self.since_pressed[:, copies] = 0

    def _permutations(self, count: int) -> np.ndarray:
        return self.rng.random((count, len(self._seats))).argsort(axis=1).T

    def step(self, actions: np.ndarray, order: np.ndarray | None = None) -> Outcome:
        """Move the agents one at a time, in a random order or in `order` (turns, copies)."""
        from marl_epc.envs.pressureplate.loops import move, set_doors

        order = self._permutations(self.num_envs) if order is None else np.array(order, np.intp)
        steps = self._moves[actions]
        if steps.shape != self.cells.shape:
            steps = np.broadcast_to(steps, self.cells.shape).copy()
        move(self.cells, steps, order, self._walls, self.closed, self.occupied)
        self.doors_open = np.empty_like(self.doors_open)
        doors = self._door_cells, self._door_of_cell, self.doors_open
        set_doors(self.cells, self._targets, *doors, self.closed)
        np.minimum(self.furthest, self.cells, out=self.furthest)
        self.held += self.doors_open
        self.since_pressed += self.held > 0
        solved = self.occupied[:, self._targets[-1]]
        rewards = self._reward.take(self._seats * self._area + self.cells)
        return Outcome(rewards, solved[None].repeat(len(self._seats), axis=0))

    def view(self, with_state: bool = False) -> View:
        observations = self._frozen.take(self.cells, axis=0)
        if self._live:
            size = len(self._window)
            seen = (self.cells + self._copies * self._area)[..., None] + self._window
            observations[..., :size] = self.occupied.take(seen)
            observations[..., size // 2] = 0  # the layer shows the other agents
            observations[..., 2 * size : 3 * size] = self.closed.take(seen)
        return View(observations, state=self._state() if with_state else None)

    def _state(self) -> np.ndarray:
        """Each agent's position features, and the rest of the game as it bears on that agent."""
        from marl_epc.envs.pressureplate.loops import surroundings

        xy = self._xy.take(self.cells, axis=0)
        position = self._position.at(self._seats, xy[..., 0], xy[..., 1])
        extras = np.empty((*self.cells.shape, STATE_EXTRAS), np.float32)
        game = self.cells, self.occupied, self.doors_open
        tables = self._moves, self._targets, self._room, self._remoteness
        surroundings(*game, *tables, np.empty_like(self._targets), extras)
        return np.concatenate([*position, extras], axis=-1)

    def measures(self, copies: np.ndarray) -> dict[str, np.ndarray]:
        """Success; each agent's furthest room; each plate's share of steps held, once pressed."""
        return {
            "success": self.occupied[copies, self._targets[-1]],
            "furthest_room": self._room[self.furthest[:, copies]],
            "plate_held": self.held[:, copies] / np.maximum(self.since_pressed[:, copies], 1),
        }

    def picture(self) -> np.ndarray:
        from marl_epc.envs.pressureplate.drawing import picture

        return picture(self.level, self.positions[:, 0], self.doors_open[:, 0])

    def text(self) -> str:
        from marl_epc.envs.pressureplate.drawing import text

        return text(self.level, self.positions[:, 0], self.doors_open[:, 0])
