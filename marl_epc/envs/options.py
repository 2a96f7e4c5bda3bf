"""The options that say which environment to make."""

import abc
from dataclasses import dataclass
from typing import Any, Literal

from marl_epc.envs.actions import FAR
from marl_epc.envs.base import MAX_AGENTS
from marl_epc.envs.registry import DEFAULT, REGISTRY, Entry, entry_of
from marl_epc.errors import UsageError
from marl_epc.utils.options import Need, option

EXTERNAL: Need = ("an environment of your own", lambda config: config.is_external)


@dataclass(frozen=True, kw_only=True)
class EnvOptions(abc.ABC):
    """All of a run's config that its environment needs to know."""

    env: str = option(
        DEFAULT,
        f"{', '.join(REGISTRY)}, pettingzoo:MODULE, pettingzoo:ID, gym:MODULE:ID, "
        "python:MODULE:NAME, jaxmarl:NAME or vmas:SCENARIO",
    )
    env_args: dict[str, Any] = option({}, "arguments of the environment")
    sides: tuple[str, ...] | None = option(
        None,
        "the two opposed sides of your environment; each agent's name starts with its side's",
        needs=EXTERNAL,
        verbatim=True,
    )
    team_size_arg: str | None = option(
        None, "the argument with which your environment's team grows", needs=EXTERNAL
    )
    growing_args: dict[str, Any] = option(
        {},
        "arguments of your environment that follow the team size: food=N or size=2N+4",
        needs=("--team_size_arg", lambda config: config.team_size_arg is not None),
    )
    entity_layout: str | None = option(
        None, "your environment's observation as own values and sets: 4,Nx2,N-1x2", needs=EXTERNAL
    )
    dict_sets: Literal["true", "false", "all"] = option(
        "true",
        "a Box of two axes in a Dict is a set if it grows with the team or has a NAME_mask; or "
        "never; or always",
        needs=(
            "--team_size_arg or --entity_layout",
            lambda config: bool(config.team_size_arg or config.entity_layout),
        ),
    )
    success: Literal["info", "last_info", "termination"] = option(
        "info",
        "what success is in your environment: 'success' or 'is_success' in every agent's last "
        "info, or in the last step's infos alone; or ending before the time limit",
        needs=EXTERNAL,
    )
    time_limit_is: Literal["reported", "truncation"] = option(
        "reported",
        "how an episode ends at the time limit: as your environment reports it, or by truncation "
        "even where it reports a termination",
        needs=EXTERNAL,
    )
    scaling: Literal["data", "bounds"] = option(
        "data",
        "standardise your environment's values by what is seen in training, or only by its spaces",
        needs=EXTERNAL,
    )
    images: Literal["conv", "flat"] = option(
        "conv",
        "a Box of three axes goes through convolutions, or is one long vector",
        needs=EXTERNAL,
    )
    channels: Literal["auto", "first", "last", "longer"] = option(
        "auto",
        "which axis of a picture holds its channels; auto guesses by its shape, and longer takes "
        "the two longer axes for height and width",
        needs=(f"{EXTERNAL[0]} and --images conv", lambda c: c.is_external and c.images == "conv"),
    )
    critic_state: Literal["any", "array", "none"] = option(
        "any",
        "which global state a central critic gets: any state() or get_state(), only a state() that "
        "is one array, or none",
        needs=(
            f"{EXTERNAL[0]} and a critic that takes a state",
            lambda config: config.is_external and config.uses_state,
        ),
    )
    far_bound: float = option(
        FAR, "an action's bound from this size on stands for no bound", above=0, needs=EXTERNAL
    )
    frame_stack: int = option(
        1, "observations that an agent sees at once, newest last", low=1, high=16
    )
    num_agents: int | None = option(
        None,
        "agents in the first stage, on both sides (default: the learner's own, or what the "
        "environment fixes)",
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

    def _check_environment(self) -> None:
        if self.sides and not (len(self.sides) == len(set(self.sides)) == 2 and all(self.sides)):
            raise UsageError(
                "--sides takes two different names, with which the agents' names start."
            )
        if not self.is_external:
            object.__setattr__(self, "env", self.env.strip().lower())

    @property
    def is_external(self) -> bool:
        return ":" in self.env

    @property
    def built_in(self) -> Entry | None:
        """The environment's entry in the registry, unless it is another package's."""
        return None if self.is_external else entry_of(self.env)

    @property
    def scales_by_data(self) -> bool:
        return self.is_external and self.scaling == "data"

    @property
    def uses_state(self) -> bool:
        """Whether the learner asks for the global state."""
        return True

    @property
    def has_sides(self) -> bool:
        entry = REGISTRY.get(self.env.strip().lower())
        return bool(entry.sides if entry else self.sides)

    @property
    @abc.abstractmethod
    def default_agents(self) -> int:
        """The first team size where neither the user nor the environment fixes one."""
