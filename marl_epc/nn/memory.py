"""A gated recurrent unit (Cho et al., 2014) per weight set."""

import torch
from torch import Tensor, nn

from marl_epc.nn.stacked import MLP, RELU_GAIN, Linear, Seats, affine


class GRU(nn.Module):
    """A layer with a ReLU, then the unit. Its output has the inputs beside it, so that what needs
    no memory is learned as fast as without."""

    def __init__(self, seats: Seats, fan_in: int, width: int):
        super().__init__()
        self.width, self.size = width, fan_in + width
        self.from_inputs = MLP(seats, (fan_in, width, 3 * width), RELU_GAIN)
        self.from_memory = Linear(seats, width, 3 * width)

    def forward(
        self, inputs: Tensor, memory: Tensor, moves: Tensor | None, carries: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """The outputs, and the memory after each step, both (agents, time x copies, values).

        `memory` is (agents, copies, width). The flags, (agents, time x copies), say where a step
        changes the memory, and where that is handed on to the next step instead of zeros.
        """
        copies, states = memory.shape[1], []
        weight, bias = self.from_memory.parameters_for(memory)
        for time, given in enumerate(self.from_inputs(inputs).split(copies, dim=1)):
            rows = slice(time * copies, (time + 1) * copies)
            moved = None if moves is None else moves[:, rows]
            states.append(self._next(given, affine(memory, weight, bias), memory, moved))
            memory = states[-1] if carries is None else states[-1] * carries[:, rows, None]
        remembered = torch.cat(states, dim=1)
        return torch.cat([inputs, remembered], dim=-1), remembered

    def step(self, inputs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """`forward` for one step, with no shape fixed, so that a trace of it takes any batch."""
        new = self._next(self.from_inputs(inputs), self.from_memory(memory), memory, None)
        return torch.cat([inputs, new], dim=-1), new

    def _next(self, given: Tensor, kept: Tensor, memory: Tensor, moves: Tensor | None) -> Tensor:
        """From what the inputs and the memory each give to the gates and the candidate."""
        gates, candidate = given.split([2 * self.width, self.width], dim=-1)
        old_gates, old = kept.split([2 * self.width, self.width], dim=-1)
        reset, keep = (gates + old_gates).sigmoid().split([self.width, self.width], dim=-1)
        new = torch.lerp(torch.addcmul(candidate, reset, old).tanh(), memory, keep)
        return new if moves is None else torch.where(moves.unsqueeze(-1), new, memory)
