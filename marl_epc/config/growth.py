"""Choose the team sizes of a run that has `--grow_to`."""

import contextlib

from marl_epc.envs import spec_of
from marl_epc.envs.options import EnvOptions
from marl_epc.errors import UsageError

SMALLEST = 3
"""The smallest team that a run starts with by itself. Three agents must already tell their
teammates apart, and a pair may settle on habits that a larger team cannot shed."""


def _is_allowed(config: EnvOptions, size: int) -> bool:
    """Whether the environment can be made, and read with the user's options, at this team size."""
    with contextlib.suppress(UsageError):
        return not spec_of(config, size).fault
    return False


def growing_sizes(config: EnvOptions, final: int) -> tuple[int, ...]:
    """Return each stage's team size, up to `final`, such as (3, 6, 12, 24).

    Each size is half the next, or the nearest above that which the environment allows. The first is
    the config's `num_agents`, if it has one. A team too small to halve grows from the smallest.
    """
    first, sizes = config.num_agents, [final]
    if first and first > final:
        raise UsageError(f"--num_agents {first} is more than --grow_to {final}. Lower it.")
    spec_of(config, final)  # The error for a size that is not allowed should be about this one.
    fewest = first + 1 if first else SMALLEST
    while True:
        half = sizes[0] // 2 if first or len(sizes) > 1 else max(final // 2, SMALLEST)
        candidates = range(half, min(half + 5, 3 * sizes[0] // 4 + 1)) if half >= fewest else ()
        if not (size := next((each for each in candidates if _is_allowed(config, each)), None)):
            return (first, *sizes) if first and first < final else tuple(sizes)
        sizes.insert(0, size)
