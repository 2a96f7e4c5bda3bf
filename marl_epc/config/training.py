"""The training options that every learner has."""

from dataclasses import dataclass
from typing import Literal

from marl_epc.utils.options import option


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """The training options that mean the same to every learner, such as the discount and the seed.
    Each learner's package declares its further options itself."""

    num_envs: int = option(128, "copies of the environment stepped at once", low=1, high=2**14)
    agents_at_once: int | None = option(
        None,
        "step fewer copies if they would hold more agents than this; 0 for no limit (default: the "
        "task's, or 64 times the copies; no limit if --num_envs is given)",
        low=0,
        high=10**8,
    )
    gamma: float = option(0.99, "discount factor", low=0, high=1, search=(0.6, 0.997, "horizon"))
    team_reward: float = option(
        0.0,
        "share of an agent's training reward that is its side's mean reward",
        low=0,
        high=1,
        search=(0, 1, "linear"),
    )
    seed: int = option(0, "the random seed, which fixes the result", low=0, high=2**32 - 1)
    device: Literal["cpu", "cuda", "auto"] = option("cpu", "where the networks run")
    threads: int = option(1, "torch threads per game", low=1, high=256)
