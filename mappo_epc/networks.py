"""MAPPO's actors and critics: MLPs or KANs, behind an encoder where observations hold sets or a
picture, and behind a GRU with `--memory`."""

from torch import nn

from mappo_epc.config import Config
from marl_epc.envs.base import SEAT_CODE_BITS, Layout, Spec
from marl_epc.nn.entities import EntityEncoder
from marl_epc.nn.kan import KAN
from marl_epc.nn.memory import GRU
from marl_epc.nn.naming import named_network
from marl_epc.nn.pointer import Pointer
from marl_epc.nn.policy import Head, Policy
from marl_epc.nn.scaling import Standardiser
from marl_epc.nn.stacked import MLP, Seats


def _network(
    config: Config, spec: Spec, layout: Layout, outputs: int, gain: float, option: str
) -> Policy:
    """`option` is the one that may name a user's own head."""
    seats, width = Seats.of(spec, config.share_parameters), config.hidden_dim
    scaler = Standardiser(seats, layout) if config.scales_by_data else None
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
    first = encoder.own if encoder else head
    if layout.has_seat_code and isinstance(first, MLP) and (encoder or not memory):
        # A bit that a small team never sets keeps these weights, and must not upset its clone.
        first.get_parameter("hidden.0.weight").data[:, -SEAT_CODE_BITS:] = 0
    return Policy(seats, encoder, head, scaler, memory)


def make_policy(config: Config, spec: Spec) -> Policy:
    pointer = Pointer.of(Seats.of(spec, config.share_parameters), spec, config.embed_dim)
    outputs = pointer.size if pointer else spec.num_actions
    policy = _network(config, spec, spec.inputs, outputs, gain=0.01, option="actor_network")
    policy.pointer = pointer
    return policy


def make_critic(config: Config, spec: Spec) -> nn.Module:
    """Maps (agents, batch, values) to normalised state values, (agents, batch, 1)."""
    layout = spec.state if config.critic == "central" else spec.inputs
    critic = _network(config, spec, layout, outputs=1, gain=1, option="critic_network")
    if critic.scaler or critic.memory or config.critic_network:
        return critic
    # Stored teams name their critics' weights without the `Policy` around them.
    parts = list(critic.children())
    return nn.Sequential(*parts) if critic.encoder else parts[0]
