"""Shaking, one of our training aids: a team that stalls before any success explores again."""

from statistics import fmean

from marl_epc.formats import Row
from marl_epc.learner import Learner, Shakeable
from marl_epc.teams.comparison import succeeds
from marl_epc.training.jobs import Job

CHECKS = 10
"""How many times during a team's training we check whether it has stalled."""
LAST_SHAKE = 0.75
"""After this share of its training, a shaken team would have no time left to learn again."""


def has_stalled(rows: list[Row], stretches: float) -> bool:
    """Whether a team has never succeeded, and its return has stopped changing.

    The logged `rows` are divided into this many `stretches`. The return has stopped changing if its
    means over the last two differ by less than a twentieth of the team's whole gain.
    """
    log = [row["train"] for row in rows if "train" in row]
    size = int(len(log) / stretches)
    if stretches < 3 or not size or log[0]["success_rate"] is None or any(map(succeeds, log)):
        return False
    returns = [each["mean_return"] for each in log]
    before, lately = fmean(returns[-2 * size : -size]), fmean(returns[-size:])
    return abs(lately - before) < (max(returns) - returns[0]) / 20


def shake_if_stalled(
    job: Job, learner: Learner, rows: list[Row], earlier: float, progress: float
) -> None:
    """Shake the learner if it has stalled, and a check fell due as the share of its training that
    is done rose from `earlier` to `progress`.

    A team that inherited its weights has too much to lose, and one with an opponent may stall only
    because that opponent improves, so neither is shaken.
    """
    is_due = int(progress * CHECKS) > int(earlier * CHECKS) and progress <= LAST_SHAKE
    if not is_due or job.start or job.config.has_sides or not isinstance(learner, Shakeable):
        return
    if has_stalled(rows, progress * CHECKS):
        learner.shake()
