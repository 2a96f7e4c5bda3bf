"""Build MAPPO's actors and critics. Each is an MLP or a Kolmogorov-Arnold network (KAN), behind an
entity encoder if observations hold sets or a picture, and behind a GRU with `--memory`."""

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
    """Build an actor or a critic for all agents, for inputs with this `layout`.

    `gain` scales the last layer's initial weights. `option` is the name of the config's option that
    may hold a user's own network, to take the place of the MLP.
    """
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
        # The agent's index comes as binary digits. One that a small team never sets keeps its
        # initial weights, which must not upset the larger team that is cloned from it.
        first.get_parameter("hidden.0.weight").data[:, -SEAT_CODE_BITS:] = 0
    return Policy(seats, encoder, head, scaler, memory)


def make_policy(config: Config, spec: Spec) -> Policy:
    """Build all agents' actors. Their last layer starts small, so that they first act at random."""
    pointer = Pointer.of(Seats.of(spec, config.share_parameters), spec, config.embed_dim)
    outputs = pointer.size if pointer else spec.num_actions
    policy = _network(config, spec, spec.inputs, outputs, gain=0.01, option="actor_network")
    policy.pointer = pointer
    return policy


def make_critic(config: Config, spec: Spec) -> Policy:
    """Build all agents' critics, which map (agents, batch, values) inputs to normalised state
    values, (agents, batch, 1)."""
    layout = spec.state if config.critic == "central" else spec.inputs
    return _network(config, spec, layout, outputs=1, gain=1, option="critic_network")
