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
from marl_epc.nn.scaling import as_scaled
from marl_epc.nn.stacked import MLP, Seats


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
        scaler.start_unused(encoder or memory or head)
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
    layout = spec.state if config.critic == "central" else spec.inputs
    return _network(config, spec, layout, gain=1, option="critic_network", outputs=1)
