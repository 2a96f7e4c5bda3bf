"""Food Collection, the cooperative game of the EPC paper, with five discrete actions."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from marl_epc.envs.base import Entity, Layout, Outcome, Spec, View
from marl_epc.errors import UsageError
from marl_epc.utils.options import option

FIRST_TEAM, MAX_AGENTS = 3, 24
AGENT_RADIUS, FOOD_RADIUS = 0.05, 0.03
STEPS, DT, DAMPING, CONTACT_FORCE = 26, 0.1, 0.25, 100.0
# Points in the plane are complex numbers. Up, down, left, right, stay; y grows downwards.
THRUST = 4 * np.array([-1j, 1j, -1, 1, 0], dtype=np.complex64)


@dataclass(frozen=True)
class Arguments:
    """What `--env_args` takes."""

    features: Literal["relations", "raw"] = option(
        "relations", "whether the networks also get distances, worked out from the observation"
    )


def _pairs(points: np.ndarray) -> np.ndarray:
    """Complex (..., k) as real (..., 2k)."""
    return np.ascontiguousarray(points).view(np.float32)


def _relations(observations: np.ndarray, _seats: np.ndarray) -> np.ndarray:
    """Add to each food where I would coast to, how far it is, and how I compare with my rivals."""
    size = observations.shape[-1] // 6
    points = np.ascontiguousarray(observations).view(np.complex64)
    food, others, own = points[..., :size], points[..., size:-2], points[..., -2:]
    distance = np.abs(food)
    rivals = np.abs(food[..., None, :] - others[..., ::2, None]).min(axis=-2)
    miss = food - own[..., 1:] * (DT * (1 - DAMPING) / DAMPING)
    per_food = [
        food.real,
        food.imag,
        np.tanh(8 * miss.real),
        np.tanh(8 * miss.imag),
        distance,
        np.minimum(rivals, 0.5) * 2,
        np.tanh(8 * (rivals - distance)),
    ]
    foods = np.stack(per_food, axis=-1).reshape(*food.shape[:-1], -1)
    return np.concatenate([foods, observations[..., 2 * size :]], axis=-1)


class FoodCollection:
    """A `BatchedEnv`: N agents should cover N foods, one each."""

    def __init__(self, num_agents: int, num_envs: int, seed: int | None, arguments: Arguments):
        if not FIRST_TEAM <= num_agents <= MAX_AGENTS:
            raise UsageError(
                f"Food Collection takes {FIRST_TEAM} to {MAX_AGENTS} agents, not {num_agents}. "
                "Change --num_agents or --stages."
            )
        raw = arguments.features == "raw"
        agents = Entity("agents", 4, num_agents - 1)
        observation = Layout((Entity("food", 2, num_agents), agents), own=4)
        inputs = observation if raw else Layout((Entity("food", 7, num_agents), agents), own=4)
        self.spec = Spec(
            num_agents=num_agents,
            num_actions=len(THRUST),
            observation=observation,
            inputs=inputs,
            features=(lambda observations, _: observations) if raw else _relations,
            state=Layout(inputs.entities, own=inputs.own + 2),
            kinds=(0,) * num_agents,
            roles=("collector",) * num_agents,
            time_limit=STEPS,
            budget=(600_000, 500_000),
            short_budget=(400_000, 600_000 // num_agents),
        )
        self.num_envs, self.rng = num_envs, np.random.default_rng(seed)
        self.positions, self.velocities, self.food = np.zeros(
            (3, num_agents, num_envs), np.complex64
        )
        self.clock = np.zeros(num_envs, dtype=np.int64)
        seats = np.arange(num_agents)
        self._others = np.array([np.delete(seats, seat) for seat in seats])
        self.reset(np.arange(num_envs))

    def reset(self, copies: np.ndarray) -> None:
        points = self.rng.uniform(-1, 1, (2, len(self.food), len(copies), 2)) @ [1, 1j]
        self.positions[:, copies], self.food[:, copies] = points[0], 0.9 * points[1]
        self.velocities[:, copies] = self.clock[copies] = 0

    def _offsets(self) -> np.ndarray:
        """From each agent to each other agent: (agents, others, copies)."""
        return self.positions[self._others] - self.positions[:, None]

    def _distances(self) -> np.ndarray:
        """(agents, foods, copies)."""
        return np.abs(self.food - self.positions[:, None])

    def occupied(self) -> np.ndarray:
        """(foods, copies)."""
        return self._distances().min(axis=0) < AGENT_RADIUS + FOOD_RADIUS

    def step(self, actions: np.ndarray) -> Outcome:
        offsets = self._offsets()
        gaps = np.abs(offsets).clip(1e-6)
        contact = (offsets * ((2 * AGENT_RADIUS - gaps).clip(0) / gaps)).sum(axis=1)
        self.velocities *= 1 - DAMPING
        self.velocities += (THRUST[actions] - CONTACT_FORCE * contact) * DT
        self.positions += self.velocities * DT
        self.clock += 1

        size, occupied = len(self.food), self.occupied()
        touching = (np.abs(self._offsets()) < 2 * AGENT_RADIUS).sum(axis=1)
        bonus = occupied.all(axis=0) * (10 - 2 * np.minimum(self.clock / STEPS, 1))
        rewards = (6 * occupied.sum(axis=0) - 3 * touching) / size + bonus
        return Outcome(rewards - self._distances().min(axis=1), np.zeros(actions.shape, bool))

    def view(self, with_state: bool = False) -> View:
        """Offsets to the foods; offset and velocity of each other agent; own place and velocity."""
        others = np.stack([self._offsets(), self.velocities[self._others]], axis=2)
        points = [
            self.food - self.positions[:, None],
            others.reshape(len(self.food), -1, self.num_envs),
            np.stack([self.positions, self.velocities], axis=1),
        ]
        observations = _pairs(np.concatenate(points, axis=1).swapaxes(1, 2))
        if not with_state:
            return View(observations)
        occupied = self.occupied()
        shared = np.stack([occupied.mean(axis=0), occupied.all(axis=0)], axis=-1)
        parts = [self.spec.team_inputs(observations), np.tile(shared, (len(self.food), 1, 1))]
        return View(observations, state=np.concatenate(parts, axis=-1, dtype=np.float32))

    def measures(self, copies: np.ndarray) -> dict[str, np.ndarray]:
        occupied = self.occupied()[:, copies]
        return {"success": occupied.all(axis=0), "coverage": occupied.mean(axis=0)}

    def picture(self) -> np.ndarray:
        from marl_epc.envs.canvas import FLOOR, Canvas, seat_colour

        canvas = Canvas(2.4, 2.4, unit=180, background=FLOOR)
        for point, taken in zip(self.food[:, 0] + 1.2 + 1.2j, self.occupied()[:, 0], strict=True):
            if taken:
                canvas.disc(point.real, point.imag, 3.2 * FOOD_RADIUS, "#bfe3c9")
            canvas.star(point.real, point.imag, 1.6 * FOOD_RADIUS, "#2e7d4f")
        for seat, point in enumerate(self.positions[:, 0] + 1.2 + 1.2j):
            canvas.agent(point.real, point.imag, AGENT_RADIUS, seat_colour(seat), str(seat))
        return canvas.pixels()

    def text(self) -> str:
        grid = np.full((21, 21), " .")
        points = np.concatenate([self.food[:, :1], self.positions[:, :1]])
        labels = [" *"] * len(self.food) + [f"{seat:2}" for seat in range(len(self.food))]
        for (x, y), label in zip(_pairs(points).clip(-1, 1) * 10 + 10.5, labels, strict=True):
            grid[int(y), int(x)] = label
        return "\n".join("".join(row) for row in grid)

    def state_dict(self) -> dict[str, Any]:
        points = np.stack([self.positions, self.velocities, self.food])
        return {"points": points, "clock": self.clock.copy(), "rng": self.rng.bit_generator.state}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.positions, self.velocities, self.food = state["points"].copy()
        self.clock[:], self.rng.bit_generator.state = state["clock"], state["rng"]

    def close(self) -> None:
        """There is nothing to release."""
