"""Estimate the memory that playing an environment takes, before any of it is allocated."""

from marl_epc.envs.base import Spec
from marl_epc.errors import UsageError
from marl_epc.utils.machine import address_space, available_memory

_PLAYING_BYTES = 2**30


def copies_that_fit(spec: Spec) -> int:
    """Estimate how many episodes of this environment can be played at once in about 1 GB of memory.
    Raise a UsageError if the machine has too little memory for even one."""
    # One copy holds the environment's own data, a few views, and the embeddings of the sets.
    members = sum(entity.count or 0 for entity in spec.inputs.entities if not entity.grid)
    values = 4 * (spec.observation.size + spec.inputs.size) + 160 * members
    needed = spec.copy_bytes + 4 * spec.num_agents * values
    room = min(available_memory(), address_space()) / 2
    if needed > room:
        raise UsageError(
            f"One episode of {spec.num_agents:,} agents takes about {needed / 2**30:,.1f} GB here, "
            f"and this machine can spare {room / 2**30:.1f} GB. Lower --num_agents."
        )
    return 1 if spec.one_copy_per_process else max(_PLAYING_BYTES // needed, 1)
