"""Detect that a team's learning has stalled before it ever solved the task, and then make its
policy more random so that it explores again. We call this shaking."""

from statistics import fmean

from marl_epc.formats import Row
from marl_epc.learner import Learner, Shakeable
from marl_epc.teams.comparison import succeeds
from marl_epc.training.jobs import Job

CHECKS = 10
"""How many times during a team's training we check whether it has stalled."""
LAST_SHAKE = 0.75
"""After this fraction of its training, a stalled team's policy is no longer made random again,
since it would have no time left to relearn."""


def has_stalled(rows: list[Row], stretches: float) -> bool:
    """Whether a team has never solved the task, and its training return has stopped changing.

    The log entries `rows` are cut into `stretches` equal parts, of which there must be at least 3.
    The return has stopped changing if its means over the last two parts differ by less than a
    twentieth of its rise from the first entry to its peak.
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
    """Make the learner's policy more random again if the training log `rows` shows that it has
    stalled without any success.

    `earlier` and `progress` are the fractions of training done before and after the latest update.
    The check is made when they cross a tenth, up to three quarters of the way. Inherited teams are
    exempt, since they have much to lose, and so are competing ones, which may stall only because
    the opponent improves.
    """
    is_due = int(progress * CHECKS) > int(earlier * CHECKS) and progress <= LAST_SHAKE
    if not is_due or job.start or job.config.has_sides or not isinstance(learner, Shakeable):
        return
    if has_stalled(rows, progress * CHECKS):
        learner.shake()
