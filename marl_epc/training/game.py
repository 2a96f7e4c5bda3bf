"""The training loop, which is the same for every learner.

Following the EPC paper, the training of one team in one stage of the curriculum is called a game.
"""

import math

import torch

from marl_epc.config.plan import plan_game
from marl_epc.envs import make_env
from marl_epc.envs.episodes import Episodes
from marl_epc.formats import Evaluation, GameResult
from marl_epc.learner import CarriesStatistics, Learner
from marl_epc.nn.training import as_tensors
from marl_epc.teams.genome import Genome
from marl_epc.teams.team import Team
from marl_epc.training.budget import Budget
from marl_epc.training.evaluator import Evaluator
from marl_epc.training.jobs import Job
from marl_epc.training.log import TrainingLog
from marl_epc.training.playoff import Playoff
from marl_epc.training.shaking import shake_if_stalled
from marl_epc.utils.seeds import Purpose


class Game:
    """Trains one team. Call `iterate` until `ending` is set, and then `finish`.

    A checkpoint can be taken between any two calls of `iterate`.
    """

    def __init__(self, job: Job):
        self.job, self.options = job, job.options
        self.plan = plan_game(job.config, job.stage, None, self.options)
        self.config, self.spec = config, spec = self.plan.config, self.plan.spec
        self.budget, self.log = Budget(job, self.plan), TrainingLog(config.print_freq)
        self.evaluator = Evaluator(job, self.plan, self.budget)
        self.playoff = Playoff(job, self.evaluator)
        self.ending: str | None = None  # "budget", "success" or "diverged"
        self.set_up_learner(self.playoff.judge_clone() if job.start else None)
        seed = job.seed(Purpose.ENVIRONMENT)
        self.episodes = Episodes(
            make_env(config, job.num_agents, config.num_envs, seed, job.spare_cores),
            config.max_steps or spec.time_limit,
            quota=config.episodes,
            stagger_seed=None if config.episodes else seed + 1,
            with_state=self.learner.needs_state,
            team_reward=config.team_reward,
        )

    def iterate(self) -> None:
        """Collect one rollout, learn from it, and log or evaluate if that is due."""
        learner, episodes, log, progress = self.learner, self.episodes, self.log, self.progress
        log.start_clock()
        for _ in range(learner.horizon):
            actions = learner.act(episodes.view)
            log.clock("acting")
            transition = episodes.step(actions)
            log.clock("environment")
            learner.record(transition)
            log.clock("learning")
            if self.progress == 1:
                self.ending = "budget"
                break
        log.metrics |= learner.update(self.plan.along_schedules(progress))
        log.clock("learning")

        self.value_the_dead_if_paid()
        laps = self.progress if self.config.episodes else self.budget.laps(episodes.steps)
        evaluations_due = self.evaluator.validations_due(episodes.steps, laps)
        evaluates = evaluations_due > log.marks["evaluation"] or self.ending is not None
        if evaluates or log.is_due(episodes.steps, laps):
            if self._has_diverged():
                self.ending = "diverged"
                return
            row = log.add_row(episodes, laps, evaluations_due)
            if evaluates:
                row["eval"] = self._validate()
        if not self.ending:
            shake_if_stalled(self.job, learner, log.rows, progress, self.progress)
        if not self.ending and self.budget.is_due(episodes.steps):
            baseline = self.evaluator.random_play(Team(self.config, self.spec, learner.policy))
            log.lines.append(self.budget.review(episodes.steps, log.rows, baseline))

    def finish(self) -> GameResult:
        """End the team's training: choose whether it keeps its last, best-evaluated or inherited
        weights, and return the result with their fitness on fresh episodes. If training diverged,
        the fitness is None."""
        has_diverged = self.ending == "diverged"
        kept, evaluation = (None, None) if has_diverged else self.playoff.choose(self.genome())
        clone = self.playoff.clone_result
        if evaluation and not math.isfinite(evaluation["mean_return"]):
            self.ending, kept, evaluation = "diverged", None, None
        result: GameResult = {
            "parents": list(self.job.parents),
            "options": self.job.options,
            "start_fitness": clone["mean_return"] if clone else None,
            "fine_tuning": self.plan.fine_tuning,
            "settings": self.plan.settings,
            "kept": kept,
            "env_steps": self.episodes.steps,
            "evaluation_steps": self.evaluator.steps,
            "episodes": self.episodes.finished,
            "seconds": self.log.seconds,
            "ending": self.ending or "budget",
            "updated": bool(self.log.metrics),
            "fitness": evaluation["mean_return"] if evaluation else None,
            "evaluation": evaluation,
        }
        if self.spec.sides:
            by_side = zip(self.spec.side_seats, self.job.side_parents or ((), ()), strict=True)
            result["sides"] = {side: {"parents": list(parents)} for side, parents in by_side}
        return result

    @property
    def progress(self) -> float:
        """The fraction, from 0 to 1, of the team's training steps or episodes that has been
        used."""
        if quota := self.config.episodes:
            return self.episodes.finished / quota
        return min(self.episodes.steps / self.budget.steps, 1)

    def set_up_learner(self, fine_tuning: str | None) -> None:
        """Build the learner, and give it the parents' weights if there are any. `fine_tuning` is
        "gentle" to carry on learning from those, "bold" to restart exploration, and None for a team
        that starts from scratch."""
        job = self.job
        self.plan = plan = plan_game(job.config, job.stage, fine_tuning, self.options)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(job.seed(Purpose.WEIGHTS))
            self.learner: Learner = plan.config.make_learner(
                plan.spec, plan.config.num_envs, plan.steps, job.seed(Purpose.LEARNER)
            )
        if job.start is not None:
            self.learner.inherit(as_tensors(job.start.weights))
            if isinstance(self.learner, CarriesStatistics):
                self.learner.inherit_statistics(job.start.statistics)

    def genome(self) -> Genome:
        """Return a copy of the team's current weights, with the other arrays that a child team
        inherits, such as the value normaliser's moments."""
        learner, job = self.learner, self.job
        weights = {k: v.cpu().numpy().copy() for k, v in learner.networks.state_dict().items()}
        statistics = learner.statistics() if isinstance(learner, CarriesStatistics) else {}
        sets = learner.policy.seats.sets
        return Genome(job.config, sets, self.spec.roles, weights, job.place, statistics)

    def value_the_dead_if_paid(self) -> None:
        """If the environment has ever rewarded an agent after its death, make the critics learn
        values for dead agents too, instead of taking death as the end of an agent's return."""
        for holder in (self.learner, self.episodes.env) if self.episodes.has_paid_dead else ():
            if value_mask := getattr(holder, "value_mask", None):
                value_mask.includes_dead = True

    def _has_diverged(self) -> bool:
        tensors = [*self.learner.networks.parameters(), *self.log.metrics.values()]
        return not all(tensor.isfinite().all() for tensor in tensors)

    def _validate(self) -> Evaluation:
        """Evaluate the team during training, and remember its weights if they are the best so far.
        End the training if the return is not finite, or if the success rate has reached
        `--stop_at_success`."""
        result = self.evaluator.validate(Team(self.config, self.spec, self.learner.policy))
        if not math.isfinite(result["mean_return"]):
            self.ending = "diverged"
        elif (result["success_rate"] or 0) >= (self.config.stop_at_success or math.inf):
            self.ending = "success"
        self.playoff.enter(self.genome(), result, is_final=self.ending == "success")
        return result
