"""The number of steps for which a team trains, which under `--grow_to` depends on its progress."""

from collections.abc import Sequence

from marl_epc.config.plan import GamePlan
from marl_epc.formats import Evaluation, Row
from marl_epc.training.jobs import Job
from marl_epc.training.trend import Trend, beats_random, trend

REVIEW_AT = 0.6
"""The share of its budget after which a team's progress is reviewed. The rest of the budget is
needed to turn down the learning rate and exploration."""
EXTENSION = 1.25
"""The factor by which the budget grows at a review, if training still pays."""
PAYS, PAYS_IN_A_SMALL_TEAM = 0.03, 0.15
"""The elasticities of the learning curve (see trend.py) above which training still pays, at the
final size and at an earlier one. What a small team leaves undone, a larger one can still learn."""
MOST_DEFAULT_BUDGETS = 30
"""Without `--total_steps`, a team trains for at most so many of the environment's usual budgets."""


def _change(found: Trend) -> str:
    """Say how the return, and any success rate, changed between the two stretches of training."""
    before, latest = found.before, found.latest
    words = f"return went from {before['mean_return']:.2f} to {latest['mean_return']:.2f}"
    if before["success_rate"] is None or latest["success_rate"] is None:
        return words
    return f"{words}, success from {before['success_rate']:.0%} to {latest['success_rate']:.0%}"


def _may_pay(found: Trend) -> bool:
    """Whether the final team's curve is too noisy to rule out that training still pays."""
    return found.elasticity + 2 * found.error > PAYS


class Budget:
    """A team's budget of `steps`. It is fixed, unless the run has `--grow_to`.

    Then it starts small, and is reviewed whenever 60% of it is spent. While the return still rises,
    the budget grows by a quarter, which also sets the schedules of learning rate and exploration
    back a little. Once it does not, the budget is final, and the schedules run to their end.
    """

    def __init__(self, job: Job, plan: GamePlan):
        config, spec = plan.config, plan.spec
        self.steps = self.most = plan.steps
        self.is_final = not config.grow_to
        self.offset = 0.0  # see `laps`
        if config.grow_to:
            stages_left, games = config.stages - job.stage, config.games_in(job.stage)
            self.is_last = stages_left == 1
            self.threshold = PAYS if self.is_last else PAYS_IN_A_SMALL_TEAM
            self.earlier_steps = job.agent_steps_before / games / spec.num_agents
            self.patience = config.default_steps(spec, job.start is not None)
            self.most = MOST_DEFAULT_BUDGETS * self.patience
            if config.total_steps:  # What is left of it is shared evenly among the stages to come.
                left = config.total_steps[0] * config.grow_to - job.agent_steps_before
                self.most = left // (stages_left * games * spec.num_agents)
            self.most = max(self.most - self.most % config.num_envs, 1)
            # A trend needs several episodes and updates, and a fair share of all the training.
            episodes = 8 * config.num_envs * config.episode_length(spec)
            fewest = max(episodes, 4 * config.fewest_steps(config.num_envs), self.patience // 8)
            share = int(self.earlier_steps / (1 if self.is_last else 4))
            self.steps = min(max(min(fewest, self.patience), share), self.most)

    def laps(self, steps: int) -> float:
        """Count how many budgets have been spent after this many `steps`, with each step a share of
        the budget of its time. Logs and evaluations come at even intervals of this number. It is
        the share of training that is done, if the budget was never extended."""
        return self.offset + min(steps / self.steps, 1)

    def is_due(self, steps: int) -> bool:
        """Whether the budget must be reviewed, now that the team has trained for these `steps`."""
        return not self.is_final and steps >= REVIEW_AT * self.steps

    def review(self, steps: int, rows: Sequence[Row], random_play: Evaluation) -> str:
        """Extend the budget or make it final, by the learning curve in `rows`, and return a
        sentence that says which and why. A team that has learned nothing yet, or has never
        succeeded, gets the environment's usual budget before we give up. So does a final team whose
        curve is too noisy to judge, since no later team can make up for stopping it early."""
        found = trend(rows, random_play, self.earlier_steps)
        has_begun = found and beats_random(found.latest, random_play)
        if found and has_begun and found.elasticity > self.threshold:
            goes_on, reason = True, "is still improving"
        elif not found:
            goes_on, reason = True, "has played too few episodes to judge"
        elif not has_begun:
            goes_on, reason = self.steps < self.patience, "is no better than random play"
        elif found.latest["success_rate"] == 0:
            goes_on, reason = self.steps < self.patience, "does not succeed"
        elif self.is_last and self.steps < self.patience and _may_pay(found):
            goes_on, reason = True, "may still be improving"
        else:
            goes_on, reason = False, "has levelled off"
        words = f"{reason} after {steps:,} steps{f' ({_change(found)})' if found else ''}"
        if goes_on and self.steps < self.most:
            laps, self.steps = self.laps(steps), min(int(EXTENSION * self.steps) + 1, self.most)
            self.offset = laps - steps / self.steps
            return f"{words}, so its budget grows to {self.steps:,}."
        self.is_final = True
        why = (
            "but it can have no more than"
            if goes_on
            else "so it lowers its learning rate until step"
        )
        return f"{words}, {why} {self.steps:,}."

    def state_dict(self) -> dict[str, float]:
        return {"steps": self.steps, "is_final": self.is_final, "offset": self.offset}

    def load_state_dict(self, state: dict[str, float]) -> None:
        vars(self).update(state)
