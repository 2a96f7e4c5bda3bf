"""The evaluations of one team in training, and how many episodes each of them may play."""

import math

import numpy as np

from marl_epc.config.plan import EVALUATIONS_PER_GAME, GamePlan
from marl_epc.envs.episodes import SIDE_PREFIX
from marl_epc.formats import Evaluation
from marl_epc.teams.comparison import FEWEST_EPISODES, pooled, steps_of
from marl_epc.teams.evaluation import play, random_play, summarise
from marl_epc.teams.team import Team
from marl_epc.training.budget import Budget
from marl_epc.training.jobs import Job
from marl_epc.utils.seeds import Purpose

# Shares of the training budget. Ten validations and at most three measurements of fitness come to
# under 10%, which leaves the rest of EVALUATION_SHARE for the race between a stage's teams.
# The last stage of --grow_to gets more. Its training often adds little to the clone, a few episodes
# cannot tell which of the two is better, and that choice is the run's result.
_VALIDATION_SHARE, _FITNESS_SHARE, _LAST_STAGE_SHARE = 0.004, 0.015, 0.1
_CURVE_EPISODES = 100
_SECOND_LOOK = 40
"""The episodes on which a team is judged before we call it stuck, or throw its training away."""


class Evaluator:
    """Plays a team's evaluation episodes within a share of its training budget, and counts their
    `steps`."""

    def __init__(self, job: Job, plan: GamePlan, budget: Budget):
        self.job, self.config, self.budget, self.steps = job, job.config, budget, 0
        self.random_result: Evaluation | None = None
        # A batched environment may take as long for a few episodes as for one in each copy.
        at_once = max(plan.config.num_envs * plan.spec.is_vector, FEWEST_EPISODES)
        self.fewest = min(at_once, job.config.eval_episodes)
        self.validations = EVALUATIONS_PER_GAME
        if job.config.selection == "race":
            cost = at_once * job.config.episode_length(plan.spec)
            affordable = min(_VALIDATION_SHARE * budget.steps / cost, 1)
            self.validations = max(int(self.validations * affordable), 1)

    def validations_due(self, steps: int, progress: float) -> int:
        """Return how many evaluations for the learning curve should have been made by now. `steps`
        counts the training steps so far, and `progress` is the fraction of the training that is
        done."""
        every = self.config.eval_every
        return steps // every if every else int(progress * self.validations)

    def validate(self, team: Team) -> Evaluation:
        """Evaluate the team during training, for its learning curve and to find its best weights.

        This usually plays only a few episodes, to save time. It plays the full `--eval_episodes` if
        the user set the interval between evaluations, or if the team seems to have reached the
        success rate at which training stops, so that it does not stop on luck.
        """
        config, seed = self.config, self.job.seed(Purpose.VALIDATION)
        if config.eval_every:
            return self._play(team, config.eval_episodes, seed)
        if config.keeping == "last" and config.selection == "even":  # it only draws a curve
            result = self._play(team, min(config.eval_episodes, _CURVE_EPISODES), seed)
        else:
            result = self._play_share(team, _VALIDATION_SHARE, seed)
        if (result["success_rate"] or 0) >= (config.stop_at_success or math.inf):
            return self._top_up(team, result, config.eval_episodes, seed + 2)
        return result

    def fitness(self, team: Team) -> Evaluation:
        """Evaluate the team on the episodes on which all teams of its stage are compared."""
        share = _LAST_STAGE_SHARE if self.job.num_agents == self.config.grow_to else _FITNESS_SHARE
        return self._play_share(team, share, self.job.seed(Purpose.SELECTION))

    def second_look(self, team: Team, result: Evaluation) -> Evaluation:
        """Play more episodes until the team's evaluation `result` covers 40, or `--eval_episodes`
        if that is fewer, and return the combined result. This guards a decision, such as discarding
        trained weights, against noise."""
        return self._top_up(team, result, _SECOND_LOOK, self.job.seed(Purpose.SELECTION) + 2)

    def random_play(self, team: Team) -> Evaluation:
        """Evaluate random actions in the team's environment, or return the earlier result."""
        if self.random_result is None:
            episodes = min(_SECOND_LOOK, self.config.eval_episodes)
            self.random_result = random_play(team, episodes, self.job.seed(Purpose.VALIDATION))
            self.steps += steps_of(self.random_result)
        return self.random_result

    def cross_returns(self, *teams: Team) -> np.ndarray:
        """In a task with two competing sides, such as predators and prey, play all four pairings of
        two teams' sides, and return the mean returns as a (2, 2, 2) array.

        Element [i, j, s] is the mean return of side s when team i plays the first side, and team j
        the second.
        """
        sides, seed = list(teams[0].spec.side_seats), self.job.seed(Purpose.SELECTION) + 3
        episodes, returns = min(_SECOND_LOOK, self.config.eval_episodes), np.empty((2, 2, 2))
        for i, j in np.ndindex(2, 2):
            played = play(teams[i], episodes, seed, stand_ins={sides[1]: teams[j]})
            returns[i, j] = [played[f"{SIDE_PREFIX}return/{side}"].mean() for side in sides]
            self.steps += int(played["length"].sum())
        return returns

    def _play(self, team: Team, episodes: int, seed: int) -> Evaluation:
        result = summarise(play(team, episodes, seed))
        self.steps += steps_of(result)
        return result

    def _top_up(self, team: Team, result: Evaluation, episodes: int, seed: int) -> Evaluation:
        """Play further episodes until the evaluation `result` covers `episodes` in all, but no more
        than `--eval_episodes`, and return the combined evaluation."""
        more = min(episodes, self.config.eval_episodes) - result["episodes"]
        return pooled(result, self._play(team, more, seed)) if more > 0 else result

    def _play_share(self, team: Team, share: float, seed: int) -> Evaluation:
        """Play as many episodes as fit in this share of the training steps, judging by the length
        of the first few. With `--selection even`, play all of `--eval_episodes` instead."""
        if self.config.selection == "even":
            return self._play(team, self.config.eval_episodes, seed)
        first = self._play(team, self.fewest, seed)
        affordable = int(share * self.budget.steps / first["mean_length"])
        return self._top_up(team, first, affordable, seed + 1)
