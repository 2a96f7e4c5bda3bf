"""A small built-in environment, for the recipe in docs/extending.md: agents on a line must meet."""

from dataclasses import dataclass

import numpy as np

from marl_epc.envs.arrays import Values, library_of, row_wise, split
from marl_epc.envs.base import Entity, Layout, Outcome, Spec, View
from marl_epc.envs.built_in import BuiltInEnv
from marl_epc.envs.canvas import FLOOR, Canvas, seat_colour
from marl_epc.utils.options import option


@dataclass(frozen=True)
class Arguments:
    """The `--env_args` of Rendezvous."""

    length: int = option(9, "the number of cells in the line", low=2)


def features(observations: Values, _seats: Values) -> Values:
    """Turn (rows, 1 + agents) cells, an agent's own and then everyone's, into network inputs.

    The inputs are the squashed offset to each agent, and then that to the team's centre.
    """
    xp = library_of(observations)
    own, everyone = split(observations, [1, int(observations.shape[1]) - 1])
    offsets = everyone - own
    return xp.tanh(xp.concatenate([offsets, offsets.mean(1)[:, None]], axis=1))


class Rendezvous(BuiltInEnv):
    """Agents step left, stay or step right, and succeed when all stand on one cell of a line."""

    stored = ("cells",)

    def __init__(self, num_agents: int, num_envs: int, seed: int | None, arguments: Arguments):
        super().__init__(num_envs, seed)
        self.length = arguments.length
        self.cells = np.zeros((num_agents, num_envs), int)
        inputs = Layout((Entity("agents", width=1, count=num_agents),), own=1)
        self.spec = Spec(
            num_agents=num_agents,
            num_actions=3,
            observation=Layout((), own=1 + num_agents),
            inputs=inputs,
            features=row_wise(features),
            features_use_seat=False,
            state=inputs,
            kinds=(0,) * num_agents,
            roles=("walker",) * num_agents,
            time_limit=self.length,
            budget=(20_000, 10_000),
        )
        self.reset(np.arange(num_envs))

    def reset(self, copies: np.ndarray) -> None:
        """Put the agents on random cells, in the parallel instances with these indices."""
        self.cells[:, copies] = self.rng.integers(self.length, size=(len(self.cells), len(copies)))

    def _have_met(self) -> np.ndarray:
        return (self.cells == self.cells[0]).all(axis=0)

    def step(self, actions: np.ndarray) -> Outcome:
        """Move the agents, and charge each its distance from the team's centre."""
        self.cells = (self.cells + actions - 1).clip(0, self.length - 1)
        rewards = -np.abs(self.cells - self.cells.mean(axis=0))
        return Outcome(rewards, terminated=np.tile(self._have_met(), (len(self.cells), 1)))

    def view(self, with_state: bool = False) -> View:
        """Show each agent its own cell and then everyone's. A critic gets the agent's inputs."""
        everyone = np.tile(self.cells.T, (len(self.cells), 1, 1))
        observations = np.concatenate([self.cells[..., None], everyone], axis=2, dtype=np.float32)
        return View(observations, state=self.spec.team_inputs(observations) if with_state else None)

    def measures(self, copies: np.ndarray) -> dict[str, np.ndarray]:
        """Report whether all agents have met, in the parallel instances with these indices."""
        return {"success": self._have_met()[copies]}

    def picture(self) -> np.ndarray:
        canvas = Canvas(self.length, 1, unit=40, background=FLOOR)
        for seat, cell in enumerate(self.cells[:, 0].tolist()):
            canvas.agent(cell + 0.5, 0.5, 0.4, seat_colour(seat), str(seat))
        return canvas.pixels()

    def text(self) -> str:
        return "".join("o" if cell in self.cells[:, 0] else "." for cell in range(self.length))
