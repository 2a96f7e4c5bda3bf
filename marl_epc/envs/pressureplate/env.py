"""The one implementation of PressurePlate's rules, on arrays of copies."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from marl_epc.envs.base import Outcome, View
from marl_epc.envs.pressureplate.spec import STATE_EXTRAS, Arguments, PositionFeatures, describe


class PressurePlate:
    """A `BatchedEnv`. A position is an index into the level, flattened after padding.

    The padding stands in for the edge, so neither moves nor windows need a bounds check.
    """

    def __init__(self, num_agents: int, num_envs: int, seed: int | None, arguments: Arguments):
        self.level = level = arguments.level_for(num_agents)
        self.spec = describe(level, arguments)
        self.num_envs = num_envs
        self.rng = np.random.default_rng(seed)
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

        self._cells = np.zeros((num_agents, num_envs), dtype=np.intp)
        self._occupied = np.zeros((num_envs, area), dtype=bool)
        self._closed = np.zeros((num_envs, area), dtype=bool)
        self.doors_open = np.zeros((num_agents - 1, num_envs), dtype=bool)
        self._furthest = self._cells.copy()
        self._held = np.zeros((num_agents - 1, num_envs), dtype=np.int32)
        self._since_pressed = self._held.copy()
        self.reset(self._copies)

    def _index(self, xy: Any) -> np.ndarray:
        xy = np.asarray(xy, dtype=np.intp) + self._pad
        return xy[..., 1] * self._stride + xy[..., 0]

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
        return self._xy[self._cells]

    def reset(self, copies: np.ndarray, positions: np.ndarray | None = None) -> None:
        """New episodes, from the start cells in random order or from (agents, copies, 2)."""
        if positions is None:
            cells = self._starts[self._permutations(len(copies))]
        else:
            cells = self._index(positions)
        self._cells[:, copies] = self._furthest[:, copies] = cells
        self._occupied[copies] = False
        self._occupied[copies, cells] = True
        self._closed[copies[:, None], self._door_cells] = True
        self.doors_open[:, copies] = False
        self._held[:, copies] = self._since_pressed[:, copies] = 0

    def _permutations(self, count: int) -> np.ndarray:
        return self.rng.random((count, len(self._seats))).argsort(axis=1).T

    def step(self, actions: np.ndarray, order: np.ndarray | None = None) -> Outcome:
        """Move the agents one at a time, in a random order or in `order` (turns, copies)."""
        from marl_epc.envs.pressureplate.loops import move, set_doors

        order = self._permutations(self.num_envs) if order is None else np.array(order, np.intp)
        steps = self._moves[actions]
        if steps.shape != self._cells.shape:
            steps = np.broadcast_to(steps, self._cells.shape).copy()
        move(self._cells, steps, order, self._walls, self._closed, self._occupied)
        self.doors_open = np.empty_like(self.doors_open)
        doors = self._door_cells, self._door_of_cell, self.doors_open
        set_doors(self._cells, self._targets, *doors, self._closed)
        np.minimum(self._furthest, self._cells, out=self._furthest)
        self._held += self.doors_open
        self._since_pressed += self._held > 0
        solved = self._occupied[:, self._targets[-1]]
        rewards = self._reward.take(self._seats * self._area + self._cells)
        return Outcome(rewards, solved[None].repeat(len(self._seats), axis=0))

    def view(self, with_state: bool = False) -> View:
        observations = self._frozen.take(self._cells, axis=0)
        if self._live:
            size = len(self._window)
            seen = (self._cells + self._copies * self._area)[..., None] + self._window
            observations[..., :size] = self._occupied.take(seen)
            observations[..., size // 2] = 0  # the layer shows the other agents
            observations[..., 2 * size : 3 * size] = self._closed.take(seen)
        return View(observations, state=self._state() if with_state else None)

    def _state(self) -> np.ndarray:
        """Each agent's position features, and the rest of the game as it bears on that agent."""
        from marl_epc.envs.pressureplate.loops import surroundings

        xy = self._xy.take(self._cells, axis=0)
        position = self._position.at(self._seats, xy[..., 0], xy[..., 1])
        extras = np.empty((*self._cells.shape, STATE_EXTRAS), np.float32)
        game = self._cells, self._occupied, self.doors_open
        tables = self._moves, self._targets, self._room, self._remoteness
        surroundings(*game, *tables, np.empty_like(self._targets), extras)
        return np.concatenate([*position, extras], axis=-1)

    def measures(self, copies: np.ndarray) -> dict[str, np.ndarray]:
        """Success; each agent's furthest room; each plate's share of steps held, once pressed."""
        return {
            "success": self._occupied[copies, self._targets[-1]],
            "furthest_room": self._room[self._furthest[:, copies]],
            "plate_held": self._held[:, copies] / np.maximum(self._since_pressed[:, copies], 1),
        }

    def picture(self) -> np.ndarray:
        from marl_epc.envs.pressureplate.drawing import picture

        return picture(self.level, self.positions[:, 0], self.doors_open[:, 0])

    def text(self) -> str:
        from marl_epc.envs.pressureplate.drawing import text

        return text(self.level, self.positions[:, 0], self.doors_open[:, 0])

    def _stored_arrays(self) -> dict[str, np.ndarray]:
        return {
            "cells": self._cells,
            "occupied": self._occupied,
            "closed": self._closed,
            "doors_open": self.doors_open,
            "furthest": self._furthest,
            "held": self._held,
            "since_pressed": self._since_pressed,
        }

    def state_dict(self) -> dict[str, Any]:
        arrays = {name: array.copy() for name, array in self._stored_arrays().items()}
        return arrays | {"rng": self.rng.bit_generator.state}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, array in self._stored_arrays().items():
            array[:] = state[name]
        self.rng.bit_generator.state = state["rng"]

    def close(self) -> None:
        """There is nothing to release."""
