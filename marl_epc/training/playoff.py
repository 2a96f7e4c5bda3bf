"""Choose which weights a team keeps after training, so that training cannot make it worse.

Its last weights are compared with its best-evaluated ones, and with those that it inherited from
its parents (the clone). The EPC paper simply keeps the last, as `--keep last` does.
"""

import math

import numpy as np

from marl_epc.formats import Evaluation
from marl_epc.teams.comparison import FEWEST_EPISODES, is_proven, lead
from marl_epc.teams.genome import Genome
from marl_epc.teams.team import Team
from marl_epc.training.evaluator import Evaluator
from marl_epc.training.jobs import Job


class Playoff:
    """Keeps the candidates for the weights that a team's training ends with, and picks one."""

    def __init__(self, job: Job, evaluator: Evaluator):
        self.job, self.config, self.evaluator = job, job.config, evaluator
        self.clone_result: Evaluation | None = None
        self.best: Genome | None = None
        self.best_standing = False, -math.inf  # whether it succeeds reliably, and its return

    def judge_clone(self) -> str:
        """Evaluate the inherited team before any training, and choose how to fine-tune it.

        The answer is "bold", which restarts exploration, if smaller teams solved the task and this
        one hardly ever does, as happens where the new agents have a new job. Otherwise it is
        "gentle". `--fine_tuning` can force either.
        """
        assert self.job.start is not None
        clone = Team.from_genome(self.job.start)
        result, is_stuck = self.evaluator.fitness(clone), False
        if self.job.once_succeeded and result["success_rate"] is not None and not is_proven(result):
            result = self.evaluator.second_look(clone, result)
            is_stuck = result["episodes"] >= FEWEST_EPISODES and not is_proven(result)
        self.clone_result, mode = result, self.config.fine_tuning
        return mode if mode != "adaptive" else "bold" if is_stuck else "gentle"

    def enter(self, genome: Genome, result: Evaluation, is_final: bool) -> None:
        """Remember the weights `genome` as the best so far if their evaluation `result` is at least
        as good as all earlier ones. They are remembered regardless if training stops with them
        (`is_final`), or if the run always keeps the last weights."""
        keeping = self.config.keeping
        standing = keeping == "playoff" and is_proven(result), result["mean_return"]
        if standing >= self.best_standing or is_final or keeping == "last":
            self.best, self.best_standing = genome, standing

    def choose(self, last: Genome) -> tuple[str, Evaluation]:
        """Decide which weights to keep, and leave them in `best`. Returns their name, which is
        "last", "best" or "inherited", and their evaluation on fresh episodes."""
        keeping, clone, best = self.config.keeping, self.job.start, self.best or last
        if self.config.has_sides and clone and self.config.keep == "playoff":
            return self._choose_by_side(last, clone)
        genomes = {"best": best} if keeping == "best" else {"last": last}
        if any(not np.array_equal(each, last.weights[k]) for k, each in best.weights.items()):
            genomes["best"] = best
        teams = {name: Team.from_genome(genome) for name, genome in genomes.items()}
        results = {name: self.evaluator.fitness(team) for name, team in teams.items()}
        if keeping == "playoff" and clone and self.clone_result:
            genomes["inherited"], teams["inherited"] = clone, Team.from_genome(clone)
            results["inherited"] = self.clone_result
        diverged = [name for name in results if not math.isfinite(results[name]["mean_return"])]
        kept = diverged[0] if diverged else self.winner(teams, results)
        self.best, self.clone_result = genomes[kept], results.get("inherited", self.clone_result)
        return kept, results[kept]

    def winner(self, teams: dict[str, Team], results: dict[str, Evaluation]) -> str:
        """Choose among versions of a team, such as its "last" and "best" weights, and return the
        chosen one's name.

        The first in `teams` wins unless another's mean return is higher by over a standard error,
        and still is after both have played more episodes. Those episodes are added to `results` in
        place.
        """
        kept, *rivals = teams
        for rival in rivals:
            if lead(results[rival], results[kept]) > 1:
                for name in (kept, rival):
                    results[name] = self.evaluator.second_look(teams[name], results[name])
                kept = rival if lead(results[rival], results[kept]) > 1 else kept
        return kept

    def _choose_by_side(self, last: Genome, clone: Genome) -> tuple[str, Evaluation]:
        """In a competitive task, choose for each side between its trained weights, from `last`, and
        those that it inherited, from `clone`. Return "inherited" if either side went back and
        otherwise "last", with the chosen team's evaluation.

        The version with the higher mean return against both versions of the opponent is kept. A
        side's own learning curve cannot tell, since it also falls when the opponent improves.
        """
        teams = Team.from_genome(last), Team.from_genome(clone)
        returns = self.evaluator.cross_returns(*teams)
        self.best, kept = last, "last"
        for side, seats in enumerate(teams[0].spec.side_seats.values()):
            if np.diff(returns[..., side], axis=side).mean() > 0:
                self.best, kept = self.best.with_side_of(clone, side, seats), "inherited"
        return kept, self.evaluator.fitness(Team.from_genome(self.best))
