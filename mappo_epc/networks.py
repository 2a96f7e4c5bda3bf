"""Build MAPPO's actors and critics. Each is an MLP or a Kolmogorov-Arnold network (KAN), behind an
entity encoder if observations hold sets or a picture, and behind a GRU with `--memory`."""

import torch
from torch import Tensor, nn

from mappo_epc.config import Config
from marl_epc.envs.base import SEAT_CODE_BITS, Layout, Spec
from marl_epc.nn.entities import EntityEncoder
from marl_epc.nn.kan import KAN
from marl_epc.nn.memory import GRU
from marl_epc.nn.naming import named_network
from marl_epc.nn.pointer import Pointer
from marl_epc.nn.policy import Head, Policy
from marl_epc.nn.scaling import as_scaled
from marl_epc.nn.stacked import MLP, Seats
from marl_epc.nn.training import set_totals


class Pooling(nn.Module):
    """Makes each agent's value from two outputs of every critic, an own term u and a team term w:

        V_i = u_i + the mean of w_j over the agents j on i's side

    Where agents share a reward, most of an agent's return depends on what its teammates face. A
    critic that cannot see that leaves it in the advantages, as noise that grows with the team. With
    this sum, each critic need only judge its own agent's situation, at any team size.
    """

    sides: Tensor

    def __init__(self, spec: Spec):
        super().__init__()
        sides = torch.tensor([spec.sides.index(side) for side in spec.sides] or 0)
        self.register_buffer("sides", sides.expand(spec.num_agents), persistent=False)

    def forward(self, outputs: Tensor) -> Tensor:
        """Map (agents, batch, 2) outputs to (agents, batch, 1) values."""
        own, team = outputs.split(1, dim=-1)
        sides = self.sides[: len(outputs)]  # A single critic may stand for all agents.
        return own + set_totals(team, sides) / set_totals(torch.ones_like(team[:, :1]), sides)


def _network(
    config: Config, spec: Spec, layout: Layout, gain: float, option: str, outputs: int | None = None
) -> Policy:
    """Build an actor or a critic for all agents, for inputs with this `layout`.

    `gain` scales the last layer's initial weights. `option` is the name of the config's option that
    may hold a user's own network, to take the place of the MLP. Without a number of `outputs`, the
    network has one for each action.
    """
    seats, width = Seats.of(spec, config.share_parameters), config.hidden_dim
    scaler = config.make_scaler(seats, layout, layout.has_sets or not getattr(config, option))
    layout = scaler.layout if scaler else layout
    pointer = None if outputs else Pointer.of(seats, as_scaled(spec, scaler), config.embed_dim)
    outputs = outputs or (pointer.size if pointer else spec.num_actions)
    encoder = EntityEncoder(seats, layout, config.embed_dim) if layout.has_sets else None
    size = encoder.size if encoder else layout.size
    memory = GRU(seats, size, width) if config.memory == "gru" else None
    sizes = (memory.size if memory else size, width, width, outputs)
    head: Head
    if own := getattr(config, option):
        head = named_network(f"--{option}", own, sizes[0], outputs)
    elif config.kan:
        binary = 0 if encoder else layout.binary
        head = KAN(seats, sizes, gain, config.grid_size, config.spline_order, binary)
    else:
        head = MLP(seats, sizes, gain)
    if scaler:
        scaler.prepare(encoder or memory or head)
    first = encoder.own if encoder else head
    if layout.has_seat_code and isinstance(first, MLP) and (encoder or not memory):
        # The agent's index comes as binary digits. One that a small team never sets keeps its
        # initial weights, which must not upset the larger team that is cloned from it.
        first.get_parameter("hidden.0.weight").data[:, -SEAT_CODE_BITS:] = 0
    return Policy(seats, encoder, head, scaler, memory, pointer)


def make_policy(config: Config, spec: Spec) -> Policy:
    """Build all agents' actors. Their last layer starts small, so that they first act at random."""
    return _network(config, spec, spec.inputs, gain=0.01, option="actor_network")


def make_critic(config: Config, spec: Spec) -> Policy:
    """Build all agents' critics, which map (agents, batch, values) inputs to normalised state
    values, (agents, batch, 1)."""
    layout, outputs = spec.state if config.uses_state else spec.inputs, 1 + config.pools_agents
    critic = _network(config, spec, layout, gain=1, option="critic_network", outputs=outputs)
    critic.pooling = Pooling(spec) if config.pools_agents else None
    return critic
