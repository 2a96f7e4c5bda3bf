"""Cross-play: test whether halves of separately trained teams work together, as EPC assumes when it
mixes agents from different teams."""

import itertools
from collections.abc import Mapping

import numpy as np

from marl_epc.errors import UsageError
from marl_epc.teams.evaluation import Results, check_same_task, play
from marl_epc.teams.team import Team
from marl_epc.teams.tournament import mean_with_interval, shared_results


def _gap(returns: np.ndarray) -> np.ndarray:
    """Compute how much return is lost by mixing the agents of separately trained teams.

    `returns[i, j, ...]` is the return when team i supplies the first half of the agents and team j
    the second. The result is the mean of the diagonal minus the mean of the other entries.
    """
    is_own = np.eye(len(returns), dtype=bool)
    return returns[is_own].mean(axis=0) - returns[~is_own].mean(axis=0)


def gap_to_strangers(returns: np.ndarray) -> Mapping[str, float | str]:
    """Estimate how much return is lost by mixing the agents of separately trained teams, with a 95%
    interval.

    `returns[i, j]` holds the episodes' returns when team i supplies the first half of the agents
    and team j the second. The loss is the diagonal's mean minus that of the other entries. With
    three teams or more, the interval is a jackknife over teams, and with two it is over episodes.
    """
    count, means = len(returns), returns.mean(axis=-1)
    if count < 3:
        samples = _gap(returns)
    else:  # the pseudo-values, whose mean is the gap itself
        without = [_gap(np.delete(np.delete(means, i, 0), i, 1)) for i in range(count)]
        samples = count * _gap(means) - (count - 1) * np.array(without)
    return {**mean_with_interval(samples, "value"), "over": "episodes" if count < 3 else "runs"}


def crossplay(
    teams: Mapping[str, Team], episodes: int = 200, seed: int = 0, greedy: bool = False
) -> Results:
    """Evaluate every team that can be made from the first half of one of `teams` and the second
    half of another, or of the same one.

    In the result's `returns` and `matches`, the row's team supplies the first half of the agents,
    rounded up, and the column's team the rest. All play the same episodes.
    """
    if len(teams) < 2:
        raise UsageError("crossplay needs two runs or more. Name another.")
    host = next(iter(teams.values()))
    if host.spec.sides:
        raise UsageError(f"{host.config.env} has two sides. Use python -m marl_epc tournament.")
    if host.num_agents < 2:
        raise UsageError("A team of one has no halves. Clone it with --num_agents.")
    for team in teams.values():
        check_same_task(host, team)
        if team.num_agents != host.num_agents:
            raise UsageError("The runs differ in team size. Clone them to one with --num_agents.")
    cut = (host.num_agents + 1) // 2
    returns = np.empty((len(teams), len(teams), episodes))
    for (i, first), (j, second) in itertools.product(enumerate(teams.values()), repeat=2):
        stand_ins = {range(cut): first, range(cut, host.num_agents): second}
        returns[i, j] = play(host, episodes, seed, greedy, None, stand_ins)["return"]
    matches = [[mean_with_interval(cell) for cell in row] for row in returns]
    result = {"returns": returns.mean(axis=-1).tolist(), "matches": matches}
    return shared_results(teams, host, episodes) | result | {"gap": gap_to_strangers(returns)}
