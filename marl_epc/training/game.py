"""The one training loop: a learner, its environment, and the best team so far."""

import math
import time
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from marl_epc.config.plan import plan_game
from marl_epc.envs import make_env
from marl_epc.envs.base import SMALL_TEAM
from marl_epc.envs.episodes import Episodes
from marl_epc.formats import (
    BEST,
    LATEST,
    Evaluation,
    GameResult,
    GameState,
    Row,
    settings_of,
    upgrade,
)
from marl_epc.learner import CarriesStatistics, Learner, Remembers, Shakeable
from marl_epc.migrations import migrated_learner
from marl_epc.nn.training import as_tensors
from marl_epc.teams.comparison import is_proven
from marl_epc.teams.evaluation import summarise
from marl_epc.teams.genome import Genome
from marl_epc.teams.team import Team
from marl_epc.training.jobs import Job
from marl_epc.training.judge import Judge, has_stalled
from marl_epc.utils.seeds import Purpose
from marl_epc.utils.storage import FORMAT_VERSION

ROWS_PER_GAME, MOST_STEPS_PER_ROW = 50, 50_000
REPORT_SECONDS = 0.4
SHAKE_CHECKS, LAST_SHAKE = 10, 0.75
"""Per game; and the progress after which a shaken team would have no time to settle."""


def _as_logged(metric: torch.Tensor) -> Any:
    return (metric.mean() if metric.numel() > SMALL_TEAM else metric).tolist()


class Game:
    """Trains one team. Its state is complete between any two calls of `iterate`."""

    def __init__(self, job: Job):
        self.job, self.plan = job, plan_game(job.config, job.stage, None, job.options)
        self.config = config = self.plan.config
        self.spec, self.budget = self.plan.spec, self.plan.steps
        self.judge = Judge(job, self.plan)
        self.start: Evaluation | None = None
        self.gentle = False
        if job.start is not None:
            self.start, is_stuck = self.judge.inherited(Team.from_genome(job.start))
            self.gentle = {"gentle": True, "bold": False}.get(config.fine_tuning, not is_stuck)
        self.learner = self._make_learner()
        seed = job.seed(Purpose.ENVIRONMENT)
        self.episodes = Episodes(
            make_env(config, job.num_agents, config.num_envs, seed),
            config.max_steps or self.spec.time_limit,
            quota=config.episodes,
            stagger_seed=None if config.episodes else seed + 1,
            with_state=self.learner.needs_state,
            team_reward=config.team_reward,
        )
        self.rows: list[Row] = []
        self.episode_lines: list[str] = []
        self.metrics: dict[str, torch.Tensor] = {}
        self.best_weights: dict[str, np.ndarray] = {}
        self.best_statistics: dict[str, np.ndarray] = {}
        self.best_succeeds, self.best_return = False, -math.inf
        self.seconds = 0.0
        # Seconds since the last row of metrics.
        self._spent = dict.fromkeys(("environment", "acting", "learning"), 0.0)
        self.marks: dict[str, float] = {"row": 0, "evaluation": 0, "seconds": 0.0}
        self.ending: str | None = None

    def _make_learner(self) -> Learner:
        """For the game's `plan`, which is settled here once the inherited team has been judged."""
        job = self.job
        if job.start is not None:
            mode = "gentle" if self.gentle else "bold"
            self.plan = plan_game(job.config, job.stage, mode, job.options)
        config, copies = self.plan.config, self.plan.config.num_envs
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(job.seed(Purpose.WEIGHTS))
            learner = config.make_learner(self.spec, copies, self.budget, job.seed(Purpose.LEARNER))
        if job.start is not None:
            learner.inherit(as_tensors(job.start.weights))
            if isinstance(learner, CarriesStatistics):
                learner.inherit_statistics(job.start.statistics)
        return learner

    @property
    def evaluation_steps(self) -> int:
        return self.judge.steps

    @property
    def progress(self) -> float:
        if quota := self.job.config.episodes:
            return self.episodes.finished / quota
        return min(self.episodes.steps / self.budget, 1)

    def iterate(self) -> None:
        """Collect, update, and log or evaluate when it is time."""
        clock, spent, progress = time.perf_counter, self._spent, self.progress
        started, playing = clock(), 0.0
        for _ in range(self.learner.horizon):
            before = clock()
            actions = self.learner.act(self.episodes.view)
            chosen = clock()
            transition = self.episodes.step(actions)
            stepped = clock()
            spent["acting"] += chosen - before
            spent["environment"] += stepped - chosen
            playing += stepped - before
            self.learner.record(transition)
            if self.progress == 1:
                self.ending = "budget"
                break
        self.metrics |= self.learner.update(self.plan.along_schedules(progress))
        self._value_the_dead()
        elapsed = clock() - started
        spent["learning"] += elapsed - playing
        self.seconds += elapsed

        steps, every = self.episodes.steps, self.job.config.eval_every
        row = max(int(self.progress * ROWS_PER_GAME), steps // MOST_STEPS_PER_ROW)
        evaluation = steps // every if every else int(self.progress * self.judge.validations)
        evaluate = evaluation > self.marks["evaluation"] or self.ending is not None
        if evaluate or row > self.marks["row"]:
            self._log(evaluate)
            self.marks = {"row": row, "evaluation": evaluation, "seconds": self.seconds}
        if int(self.progress * SHAKE_CHECKS) > int(progress * SHAKE_CHECKS):
            self._shake_if_stalled()

    def _value_the_dead(self) -> None:
        """From the first time that they are paid."""
        for holder in (self.learner, self.episodes.env) if self.episodes.has_paid_dead else ():
            if value_mask := getattr(holder, "value_mask", None):
                value_mask.includes_dead = True

    def _shake_if_stalled(self) -> None:
        """Only a team from scratch: an inherited one has too much to lose."""
        if self.job.start or self.spec.sides or self.ending or self.progress > LAST_SHAKE:
            return
        if isinstance(self.learner, Shakeable) and has_stalled(
            self.rows, self.progress * SHAKE_CHECKS
        ):
            self.learner.shake()

    def play_on(self) -> None:
        """Iterate until it is time to report."""
        deadline = time.perf_counter() + REPORT_SECONDS
        self.iterate()
        while not self.ending and time.perf_counter() < deadline:
            self.iterate()

    def _log(self, evaluate: bool) -> None:
        tensors = [*self.learner.networks.parameters(), *self.metrics.values()]
        if not all(tensor.isfinite().all() for tensor in tensors):
            self.ending = "diverged"
            return
        steps = self.episodes.steps
        new_steps = steps - (self.rows[-1]["step"] if self.rows else 0)
        row: Row = {
            "step": steps,
            "seconds": self.seconds,
            "steps_per_second": new_steps / (self.seconds - self.marks["seconds"]),
            "episodes": self.episodes.finished,
            "learner": {name: _as_logged(values) for name, values in self.metrics.items()},
            "time_shares": {k: v / sum(self._spent.values()) for k, v in self._spent.items()},
        }
        self._spent = dict.fromkeys(self._spent, 0.0)
        if scores := self.episodes.recent_scores():
            row["train"] = summarise(scores)
            self._note_episodes(scores)
            self.episodes.scores.clear()
        self.rows.append(row)
        if evaluate:
            row["eval"] = self.judge.validate(Team(self.config, self.spec, self.learner.policy))
            self._act_on(row["eval"])

    def _act_on(self, result: Evaluation) -> None:
        """End the game, or remember its team."""
        config = self.config
        if not math.isfinite(result["mean_return"]):
            self.ending = "diverged"
        elif (result["success_rate"] or 0) >= (config.stop_at_success or math.inf):
            self.ending = "success"
        standing = config.keeping == "playoff" and is_proven(result), result["mean_return"]
        is_best = standing >= (self.best_succeeds, self.best_return)
        if is_best or self.ending == "success" or config.keeping == "last":
            self.best_succeeds, self.best_return = standing
            self.best_weights, self.best_statistics = self._snapshot()

    def _note_episodes(self, scores: dict[str, np.ndarray]) -> None:
        if every := self.job.config.print_freq:
            returns, lengths = scores["return"], scores["length"]
            first = self.episodes.finished - len(returns) + 1
            self.episode_lines += [
                f"episode {first + i}: return {returns[i]:.1f}, {lengths[i]} steps"
                for i in range(-first % every, len(returns), every)
            ]

    def _snapshot(self) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """The learner's weights and statistics."""
        learner = self.learner
        weights = {k: v.cpu().numpy().copy() for k, v in learner.networks.state_dict().items()}
        return weights, learner.statistics() if isinstance(learner, CarriesStatistics) else {}

    def _genome(self, weights: dict[str, np.ndarray], statistics: dict[str, np.ndarray]) -> Genome:
        sets = self.learner.policy.seats.sets
        return Genome(self.job.config, sets, self.spec.roles, weights, self.job.place, statistics)

    def team_files(self) -> dict[str, bytes]:
        latest = self._genome(*self._snapshot())
        best = (
            self._genome(self.best_weights, self.best_statistics) if self.best_weights else latest
        )
        return {LATEST: latest.to_bytes(), BEST: best.to_bytes()}

    def _choose_team(self) -> tuple[str, Evaluation]:
        """Which weights the game keeps, as its `best_weights`, and their fitness."""
        keep, teams = self.config.keeping, {"last": self._snapshot()}
        if self.spec.sides and self.job.start and self.config.keep == "playoff":
            return self._choose_sides(self._genome(*teams["last"]), self.job.start)
        if keep == "best":
            teams = {"best": (self.best_weights, self.best_statistics)}
        elif any(not np.array_equal(v, teams["last"][0][k]) for k, v in self.best_weights.items()):
            teams["best"] = self.best_weights, self.best_statistics
        players = {name: Team.from_genome(self._genome(*team)) for name, team in teams.items()}
        results = {name: self.judge.fitness(player) for name, player in players.items()}
        if keep == "playoff" and self.job.start and self.start:
            teams["inherited"] = self.job.start.weights, self.job.start.statistics
            players["inherited"], results["inherited"] = (
                Team.from_genome(self.job.start),
                self.start,
            )
        failed = [name for name, each in results.items() if not math.isfinite(each["mean_return"])]
        kept = (
            failed[0]
            if failed
            else self.judge.playoff(players, results)
            if keep == "playoff"
            else keep
        )
        self.start = results.get("inherited", self.start)
        self.best_weights, self.best_statistics = teams[kept]
        return kept, results[kept]

    def _choose_sides(self, team: Genome, clone: Genome) -> tuple[str, Evaluation]:
        """A side that training has harmed goes back to its clone."""
        harmed = self.judge.harmed_sides(Team.from_genome(team), Team.from_genome(clone))
        for side, seats in enumerate(self.spec.side_seats.values()):
            team = team.with_side_of(clone, side, seats) if harmed[side] else team
        self.best_weights, self.best_statistics = team.weights, team.statistics
        return "inherited" if any(harmed) else "last", self.judge.fitness(Team.from_genome(team))

    def finish(self) -> GameResult:
        """Choose the game's team on fresh episodes. A game that diverged has no fitness."""
        kept, evaluation = (None, None) if self.ending == "diverged" else self._choose_team()
        if evaluation and not math.isfinite(evaluation["mean_return"]):
            self.ending, kept, evaluation = "diverged", None, None
        result: GameResult = {
            "parents": list(self.job.parents),
            "options": self.job.options,
            "start_fitness": self.start["mean_return"] if self.start else None,
            "fine_tuning": self.plan.fine_tuning,
            "settings": self.plan.settings,
            "kept": kept,
            "env_steps": self.episodes.steps,
            "evaluation_steps": self.evaluation_steps,
            "episodes": self.episodes.finished,
            "seconds": self.seconds,
            "ending": self.ending or "budget",
            "updated": bool(self.metrics),
            "fitness": evaluation["mean_return"] if evaluation else None,
            "evaluation": evaluation,
        }
        if self.spec.sides:
            by_side = zip(self.spec.side_seats, self.job.side_parents or ((), ()), strict=True)
            result["sides"] = {side: {"parents": list(parents)} for side, parents in by_side}
        return result

    def state_dict(self) -> GameState:
        return GameState(
            settings=settings_of(self.job.config),
            place=list(self.job.place),
            rows=self.rows,
            best_weights=self.best_weights,
            best_statistics=self.best_statistics,
            best_return=self.best_return,
            best_succeeds=self.best_succeeds,
            start=self.start,
            gentle=self.gentle,
            evaluation_steps=self.evaluation_steps,
            seconds=self.seconds,
            marks=self.marks,
            learner=self.learner.state_dict(),
            episodes=self.episodes.state_dict(),
            metrics=self.metrics,
        )

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        saved = upgrade(GameState, state, "A checkpoint")
        self.rows, self.marks = saved["rows"], saved["marks"]
        self.best_weights, self.best_return = saved["best_weights"], saved["best_return"]
        self.best_statistics, self.best_succeeds = saved["best_statistics"], saved["best_succeeds"]
        self.judge.steps, self.seconds = saved["evaluation_steps"], saved["seconds"]
        self.start = saved["start"]
        if self.gentle != saved["gentle"]:  # where no seed fixes the environment's episodes
            self.gentle = saved["gentle"]
            self.learner = self._make_learner()
        version = saved.get("format_version", FORMAT_VERSION)
        self.learner.load_state_dict(migrated_learner(saved["learner"], version))
        self.episodes.has_paid_dead = saved["episodes"].get("wasted_pay", False)
        self._value_the_dead()
        self.episodes.load_state_dict(saved["episodes"])
        self.metrics = as_tensors(saved["metrics"])
        if count := len(self.episodes.restarted):
            self.episode_lines.append(
                f"starts fresh episodes in {count} copies, since the old ones cannot be "
                "restored. The result will differ from that of a run that was not stopped."
            )
            if isinstance(self.learner, Remembers):
                self.learner.forget(self.episodes.restarted)
