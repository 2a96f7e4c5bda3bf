"""The options that say which environment to make."""

import abc
from dataclasses import dataclass
from typing import Any, Literal

from marl_epc.envs.base import MAX_AGENTS
from marl_epc.envs.registry import DEFAULT, REGISTRY, Entry, entry_of
from marl_epc.utils.options import Need, option

EXTERNAL: Need = ("a pettingzoo: or gym: environment", lambda config: config.is_external)


@dataclass(frozen=True, kw_only=True)
class EnvOptions(abc.ABC):
    """All of a run's config that its environment needs to know."""

    env: str = option(DEFAULT, f"{', '.join(REGISTRY)}, pettingzoo:MODULE or gym:MODULE:ID")
    env_args: dict[str, Any] = option({}, "arguments of the environment")
    team_size_arg: str | None = option(
        None, "the argument that sets your environment's team size", needs=EXTERNAL
    )
    growing_args: dict[str, Any] = option(
        {},
        "arguments of your environment that follow the team size: food=N or size=2N+4",
        needs=("--team_size_arg", lambda config: config.team_size_arg is not None),
    )
    entity_layout: str | None = option(
        None, "your environment's observation as own values and sets: 4,Nx2,N-1x2", needs=EXTERNAL
    )
    success: Literal["info", "termination"] = option(
        "info",
        "what success is in your environment: 'success' or 'is_success' in its infos, or ending "
        "before the time limit",
        needs=EXTERNAL,
    )
    num_agents: int | None = option(
        None,
        "team size of the first stage (default: the learner's own, or what the environment fixes)",
        low=1,
        high=MAX_AGENTS,
    )
    max_steps: int | None = option(
        None,
        "time limit of an episode (default: the environment's)",
        low=1,
        high=10**6,
        alias="steps_per_episode",
    )
    share_parameters: bool = option(False, "one set of weights for all agents that are alike")
    env_workers: int = option(
        0,
        "processes per game that step a slow environment",
        low=0,
        high=256,
        needs=EXTERNAL,
    )

    @property
    def is_external(self) -> bool:
        return ":" in self.env

    @property
    def built_in(self) -> Entry | None:
        """The environment's entry in the registry, unless it is another package's."""
        return None if self.is_external else entry_of(self.env)

    @property
    @abc.abstractmethod
    def default_agents(self) -> int:
        """The first team size where neither the user nor the environment fixes one."""
