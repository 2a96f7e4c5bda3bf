"""Log the metrics of one team's training at regular intervals, and measure where its time goes."""

import time

from marl_epc.envs.base import SMALL_TEAM
from marl_epc.envs.episodes import Episodes
from marl_epc.formats import Row
from marl_epc.learner import Metrics
from marl_epc.teams.evaluation import summarise

ROWS_PER_GAME, MOST_STEPS_PER_ROW = 50, 50_000


def _rows_due(steps: int, progress: float) -> int:
    return max(int(progress * ROWS_PER_GAME), steps // MOST_STEPS_PER_ROW)


class TrainingLog:
    """Collects a team's learning curves, as entries (rows) of metrics at even intervals of its
    training. Unless `print_freq` is 0, it also keeps a line to print for one episode in every
    `print_freq`."""

    def __init__(self, print_freq: int):
        self.print_freq = print_freq
        self.rows: list[Row] = []
        self.lines: list[str] = []
        self.metrics: Metrics = {}  # the learner's newest
        self.seconds = 0.0
        # How many rows and evaluations were due, and the time, when the last row was written.
        self.marks: dict[str, float] = {"row": 0, "evaluation": 0, "seconds": 0.0}
        self._spent = dict.fromkeys(("environment", "acting", "learning"), 0.0)

    def start_clock(self) -> None:
        self._last_time = time.perf_counter()

    def clock(self, activity: str) -> None:
        """Count the time since the last call towards "environment", "acting" or "learning"."""
        now = time.perf_counter()
        self._spent[activity] += now - self._last_time
        self.seconds += now - self._last_time
        self._last_time = now

    def is_due(self, steps: int, progress: float) -> bool:
        """Whether it is time to log metrics again, given the environment `steps` so far and
        `progress`, the fraction of the training that is done."""
        return _rows_due(steps, progress) > self.marks["row"]

    def add_row(self, episodes: Episodes, progress: float, evaluations_due: int) -> Row:
        """Log and return an entry with the learner's latest metrics, and the mean results of the
        episodes that ended since the previous entry.

        `progress`, the fraction of training done, and `evaluations_due`, the number of evaluations
        scheduled so far, are noted to tell when the next entry and evaluation are due.
        """
        new_steps = episodes.steps - (self.rows[-1]["step"] if self.rows else 0)
        row: Row = {
            "step": episodes.steps,
            "seconds": self.seconds,
            "steps_per_second": new_steps / (self.seconds - self.marks["seconds"]),
            "episodes": episodes.finished,
            "learner": {
                name: (values.mean() if values.numel() > SMALL_TEAM else values).tolist()
                for name, values in self.metrics.items()
            },
            "time_shares": {k: v / sum(self._spent.values()) for k, v in self._spent.items()},
        }
        if scores := episodes.recent_scores():
            row["train"] = summarise(scores)
            episodes.scores.clear()
        if scores and self.print_freq:
            returns, lengths = scores["return"], scores["length"]
            first = episodes.finished - len(returns) + 1
            self.lines += [
                f"episode {first + i}: return {returns[i]:.1f}, {lengths[i]} steps"
                for i in range(-first % self.print_freq, len(returns), self.print_freq)
            ]
        self.rows.append(row)
        self._spent = dict.fromkeys(self._spent, 0.0)
        rows_due = _rows_due(episodes.steps, progress)
        self.marks = {"row": rows_due, "evaluation": evaluations_due, "seconds": self.seconds}
        return row
