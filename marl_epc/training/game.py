"""The one training loop: a learner, its environment, and the best team so far."""

import math
import time
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from marl_epc._released import forwarded
from marl_epc.envs import make_env, spec_of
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
from marl_epc.nn.training import as_tensors
from marl_epc.teams.evaluation import play, summarise
from marl_epc.teams.genome import Genome
from marl_epc.teams.team import Team
from marl_epc.training.jobs import Job
from marl_epc.utils.seeds import Purpose

ROWS_PER_GAME, MOST_STEPS_PER_ROW, EVALUATIONS_PER_GAME = 50, 50_000, 10
REPORT_SECONDS = 0.4

__getattr__ = forwarded(__name__, Player="marl_epc.training.worker:Worker")


class Game:
    """Trains one team. Its state is complete between any two calls of `iterate`."""

    def __init__(self, job: Job):
        self.job, config = job, job.config
        self.spec = spec_of(config, job.num_agents)
        self.budget = config.steps_for(job.stage, self.spec)
        # Progress is counted in finished episodes, so they must not all be played at once.
        most = max(1, config.episodes // EVALUATIONS_PER_GAME) if config.episodes else self.budget
        copies = min(config.num_envs, most)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(job.seed(Purpose.WEIGHTS))
            self.learner = config.make_learner(
                self.spec, copies, self.budget, job.seed(Purpose.LEARNER)
            )
        if job.start is not None:
            self.learner.inherit(as_tensors(job.start.weights))
        seed = job.seed(Purpose.ENVIRONMENT)
        self.episodes = Episodes(
            make_env(config, job.num_agents, copies, seed),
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
        self.best_return = -math.inf
        self.evaluation_steps, self.seconds = 0, 0.0
        self.marks: dict[str, float] = {"row": 0, "evaluation": 0, "seconds": 0.0}
        self.ending: str | None = None

    @property
    def progress(self) -> float:
        if quota := self.job.config.episodes:
            return self.episodes.finished / quota
        return min(self.episodes.steps / self.budget, 1)

    def iterate(self) -> None:
        """Collect, update, and log or evaluate when it is time."""
        started, progress = time.perf_counter(), self.progress
        for _ in range(self.learner.horizon):
            self.learner.record(self.episodes.step(self.learner.act(self.episodes.view)))
            if self.progress == 1:
                self.ending = "budget"
                break
        self.metrics |= self.learner.update(progress)
        self.seconds += time.perf_counter() - started

        steps, every = self.episodes.steps, self.job.config.eval_every
        row = max(int(self.progress * ROWS_PER_GAME), steps // MOST_STEPS_PER_ROW)
        evaluation = steps // every if every else int(self.progress * EVALUATIONS_PER_GAME)
        evaluate = evaluation > self.marks["evaluation"] or self.ending is not None
        if evaluate or row > self.marks["row"]:
            self._log(evaluate)
            self.marks = {"row": row, "evaluation": evaluation, "seconds": self.seconds}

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
            "learner": {name: values.tolist() for name, values in self.metrics.items()},
        }
        if scores := self.episodes.recent_scores():
            row["train"] = summarise(scores)
            self._note_episodes(scores)
            self.episodes.scores.clear()
        if evaluate:
            row["eval"] = result = self._evaluate(Purpose.VALIDATION)
            goal = self.job.config.stop_at_success
            if not math.isfinite(result["mean_return"]):
                self.ending = "diverged"
            elif goal is not None and (result["success_rate"] or 0) >= goal:
                self.ending = "success"
            if result["mean_return"] >= self.best_return or self.ending == "success":
                self.best_weights, self.best_return = self._weights(), result["mean_return"]
        self.rows.append(row)

    def _note_episodes(self, scores: dict[str, np.ndarray]) -> None:
        if every := self.job.config.print_freq:
            returns, lengths = scores["return"], scores["length"]
            first = self.episodes.finished - len(returns) + 1
            self.episode_lines += [
                f"episode {first + i}: return {returns[i]:.1f}, {lengths[i]} steps"
                for i in range(-first % every, len(returns), every)
            ]

    def _evaluate(self, purpose: Purpose) -> Evaluation:
        config = self.job.config
        team = Team(config, self.spec, self.learner.policy)
        scores = play(team, config.eval_episodes, self.job.seed(purpose))
        self.evaluation_steps += int(scores["length"].sum())
        return summarise(scores)

    def _weights(self) -> dict[str, np.ndarray]:
        return {k: v.cpu().numpy().copy() for k, v in self.learner.networks.state_dict().items()}

    def team_files(self) -> dict[str, bytes]:
        latest, seats = self._weights(), self.learner.policy.seats
        return {
            name: Genome(
                self.job.config, seats.sets, self.spec.roles, weights, self.job.place
            ).to_bytes()
            for name, weights in ((LATEST, latest), (BEST, self.best_weights or latest))
        }

    def finish(self) -> GameResult:
        """Judge the best team on fresh episodes. A game that diverged has no fitness."""
        evaluation = None
        if self.ending != "diverged":
            self.learner.networks.load_state_dict(as_tensors(self.best_weights))
            evaluation = self._evaluate(Purpose.SELECTION)
            if not math.isfinite(evaluation["mean_return"]):
                self.ending, evaluation = "diverged", None
        return {
            "parents": list(self.job.parents),
            "env_steps": self.episodes.steps,
            "evaluation_steps": self.evaluation_steps,
            "episodes": self.episodes.finished,
            "seconds": self.seconds,
            "ending": self.ending or "budget",
            "updated": bool(self.metrics),
            "fitness": evaluation["mean_return"] if evaluation else None,
            "evaluation": evaluation,
        }

    def state_dict(self) -> GameState:
        return GameState(
            settings=settings_of(self.job.config),
            place=list(self.job.place),
            rows=self.rows,
            best_weights=self.best_weights,
            best_return=self.best_return,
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
        self.evaluation_steps, self.seconds = saved["evaluation_steps"], saved["seconds"]
        self.learner.load_state_dict(saved["learner"])
        self.episodes.load_state_dict(saved["episodes"])
        self.metrics = as_tensors(saved["metrics"])
