"""The options for how long a game trains, and how it is evaluated meanwhile."""

import abc
from dataclasses import dataclass
from typing import Literal

from marl_epc.config.curriculum import ONE_SIDE, CurriculumOptions
from marl_epc.envs import spec_of
from marl_epc.envs.base import Spec
from marl_epc.envs.registry import Entry
from marl_epc.errors import UsageError
from marl_epc.utils.options import option

FINAL_SHARE = 0.05
"""In a user's environment, the steps of a final evaluation as a share of the training steps."""
_FEWEST_FINAL_EPISODES = 10


@dataclass(frozen=True, kw_only=True)
class BudgetOptions(CurriculumOptions):
    """The steps of each stage's games."""

    total_steps: tuple[int, ...] | None = option(
        None,
        "environment steps per game, one value or one per stage (default: by team size)",
        low=1,
        high=10**12,
    )
    budgets: Literal["full", "double", "paper"] = option(
        "full",
        "the default budgets: enough to level off, twice that, or the EPC paper's",
        needs=(
            "the default budget, in place of --total_steps or --episodes",
            lambda config: not (config.total_steps or config.episodes),
        ),
    )
    episodes: int | None = option(
        None,
        "episodes per game and stage, instead of steps",
        low=1,
        high=10**9,
        alias="num_episodes",
    )
    stop_at_success: float | None = option(
        None,
        "end a game once its evaluated success rate reaches this",
        above=0,
        high=1,
        needs=(ONE_SIDE, lambda config: not config.has_sides),
    )
    eval_every: int | None = option(
        None, "steps between a game's evaluations (default: up to ten a game)", low=1
    )
    eval_episodes: int = option(
        100,
        "episodes of the final evaluation, and the most in any other or in a round of a race",
        low=1,
        high=10**5,
    )

    def _check_budget(self) -> None:
        if self.total_steps and self.episodes:
            raise UsageError("--total_steps and --episodes both set the budget. Keep one.")
        if self.total_steps and len(self.total_steps) not in (1, self.stages):
            raise UsageError(
                f"--total_steps has {len(self.total_steps)} values for {self.stages} stage(s). "
                "Give one value, or one per stage."
            )

    def steps_for(self, stage: int, spec: Spec) -> int:
        """A game's budget in steps; for a budget in episodes, an estimate."""
        if self.episodes:
            return self.episodes * (self.max_steps or spec.time_limit or 100)
        if self.total_steps:
            return self.total_steps[min(stage, len(self.total_steps) - 1)]
        inherited = stage > 0 or self.warm_start is not None
        if self.budgets == "paper":
            episodes = (self.built_in or Entry).paper_episodes
            return episodes[inherited] * (self.max_steps or spec.time_limit or 100)
        return self.default_steps(spec, inherited) * (2 if self.budgets == "double" else 1)

    def episode_length(self, spec: Spec) -> int:
        """What to expect before any training."""
        return min(spec.usual_length or spec.time_limit or 100, self.max_steps or 10**9)

    def affordable_episodes(self) -> int:
        """For the final evaluation in a user's environment, whose episodes may be long."""
        spec = spec_of(self, self.num_agents)
        steps = sum(self.steps_for(stage, spec) for stage in range(self.stages))
        fitting = int(FINAL_SHARE * steps / self.episode_length(spec))
        return self.eval_episodes if spec.is_vector else max(fitting, _FEWEST_FINAL_EPISODES)

    @abc.abstractmethod
    def default_steps(self, spec: Spec, inherited: bool) -> int:
        """A game's budget where the user gives none."""
