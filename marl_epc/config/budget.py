"""The options for how long each team is trained, and how it is evaluated meanwhile."""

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
"""In a user's own environment, the steps that the final evaluation may take, as a fraction of the
steps of training."""
_FEWEST_FINAL_EPISODES = 10


@dataclass(frozen=True, kw_only=True)
class BudgetOptions(CurriculumOptions):
    """The options that set the budget of each game, which is the training of one team in one stage
    of the curriculum, and how often that team is evaluated."""

    total_steps: tuple[int, ...] | None = option(
        None,
        "environment steps per game, one value or one per stage (default: by team size); with "
        "--grow_to N, the most for the whole run, counted in steps of N agents",
        low=1,
        high=10**12,
    )
    budgets: Literal["full", "double", "paper"] = option(
        "full",
        "the default steps per game: enough for learning to level off, twice that, or the paper's",
        needs=(
            "the default budget, in place of --total_steps, --episodes or --grow_to",
            lambda config: not (config.total_steps or config.episodes or config.grow_to),
        ),
    )
    episodes: int | None = option(
        None, "episodes per game, instead of steps", low=1, high=10**9, alias="num_episodes"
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
        "episodes of the final evaluation, and the most in any other or in one round of selection",
        low=1,
        high=10**5,
    )

    def _check_budget(self) -> None:
        """Raise a `UsageError` if both `--total_steps` and `--episodes` are given, or if
        `--total_steps` has the wrong number of values for the stages."""
        if self.total_steps and self.episodes:
            raise UsageError("--total_steps and --episodes both set the budget. Keep one.")
        if self.grow_to and (self.episodes or len(self.total_steps or ()) > 1):
            raise UsageError(
                "--grow_to chooses each stage's budget. To limit the whole run, give one value of "
                "--total_steps."
            )
        if self.total_steps and len(self.total_steps) not in (1, self.stages):
            raise UsageError(
                f"--total_steps has {len(self.total_steps)} values for {self.stages} stage(s). "
                "Give one value, or one per stage."
            )

    def steps_for(self, stage: int, spec: Spec) -> int:
        """Return the number of environment steps for which each team trains in this stage, where
        `spec` describes the stage's environment. With `--episodes` or `--grow_to`, this is only
        an estimate."""
        time_limit = self.max_steps or spec.time_limit or 100
        if self.episodes:
            return self.episodes * time_limit
        if self.total_steps and self.grow_to:
            shares = self.stages * self.games_in(stage) * spec.num_agents
            return max(self.total_steps[0] * self.grow_to // shares, 1)
        if self.total_steps:
            return self.total_steps[min(stage, len(self.total_steps) - 1)]
        inherited = stage > 0 or self.warm_start is not None
        if self.budgets == "paper":
            return (self.built_in or Entry).paper_episodes[inherited] * time_limit
        return self.default_steps(spec, inherited) * (2 if self.budgets == "double" else 1)

    def episode_length(self, spec: Spec) -> int:
        """Estimate the steps in an episode of the environment that `spec` describes, before any
        training has shown their real number."""
        return min(spec.usual_length or spec.time_limit or 100, self.max_steps or 10**9)

    def affordable_episodes(self) -> int:
        """Return how many episodes the final evaluation can play in a user's own environment, whose
        episodes may be long. That is as many as fit in 5% of the training steps, and at least 10.

        A vectorised environment is cheap to evaluate, so it gets the full `eval_episodes`.
        """
        spec = spec_of(self, self.num_agents)
        steps = sum(self.steps_for(stage, spec) for stage in range(self.stages))
        fitting = int(FINAL_SHARE * steps / self.episode_length(spec))
        return self.eval_episodes if spec.is_vector else max(fitting, _FEWEST_FINAL_EPISODES)

    @abc.abstractmethod
    def default_steps(self, spec: Spec, inherited: bool) -> int:
        """Return the environment steps for which a team trains if the user gives no budget.
        `inherited` says whether the team starts from trained weights rather than from scratch."""
