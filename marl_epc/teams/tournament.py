"""A round-robin tournament for environments with two opposed sides: each team's sides meet every
team's, on the same episodes."""

import itertools
from collections.abc import Mapping

import numpy as np

from marl_epc.envs.episodes import SIDE_PREFIX
from marl_epc.errors import UsageError
from marl_epc.teams.evaluation import Results, check_opponents, play, summarise
from marl_epc.teams.team import Team
from marl_epc.utils.statistics import estimate


def mean_with_interval(samples: np.ndarray, name: str = "mean_return") -> dict[str, float]:
    """Return the mean of independent samples under the key `name`, and the ends of its 95%
    confidence interval under "low" and "high"."""
    return dict(zip((name, "low", "high"), map(float, estimate(samples)), strict=True))


def _side_results(matches: np.ndarray, returns: np.ndarray) -> Results:
    """Score each team at playing one side of a competitive task, such as the predators, by
    averaging over its opponents. Scores are also normalised, from 0 for the worst team to 1 for the
    best.

    `matches` holds each pairing's metrics as (teams, opponents), and `returns` is (teams,
    opponents, episodes).
    """
    means, rows = np.array([row.mean(axis=0).mean() for row in returns]), []
    measures = [x for x in matches[0, 0] if x not in ("mean_return", "std_return", "low", "high")]
    for cells, row in zip(matches, returns, strict=True):
        raw = mean_with_interval(row.mean(axis=0))  # the matches share their episodes
        mean, low, high = ((x - means.min()) / (np.ptp(means) or np.nan) for x in raw.values())
        scores = raw | {"normalised": mean, "normalised_low": low, "normalised_high": high}
        rows.append(scores | {x: float(np.mean([cell[x] for cell in cells])) for x in measures})
    return {"matches": matches.tolist(), "scores": rows}


def tournament(
    teams: Mapping[str, Team | None], episodes: int = 200, seed: int = 0, greedy: bool = False
) -> Results:
    """Play each team's two sides against the opposite side of every team. `teams` is keyed by name,
    and None plays at random.

    For each side, the result has `matches`, with a row for the team that plays that side and a
    column for its opponent, and `scores`, which averages each row. A score's `normalised` return is
    0 for the worst team on that side and 1 for the best. Intervals are 95% over episodes, and say
    nothing of how another training seed would do.
    """
    host = next((team for team in teams.values() if team), None)
    if host is None:
        raise UsageError("A tournament needs a trained team. Name at least one run.")
    for team in teams.values():
        check_opponents(host, team)
    sides, size = list(host.spec.side_seats), len(teams)
    returns = np.empty((2, size, size, episodes))
    matches = np.empty((2, size, size), object)
    for (i, first), (j, second) in itertools.product(enumerate(teams.values()), repeat=2):
        scores = play(host, episodes, seed, greedy, None, {sides[0]: first, sides[1]: second})
        for side, cell in zip(sides, [(0, i, j), (1, j, i)], strict=True):
            returns[cell] = scores[f"{SIDE_PREFIX}return/{side}"]
            matches[cell] = summarise(scores)["sides"][side] | mean_with_interval(returns[cell])
    by_side = dict(zip(sides, map(_side_results, matches, returns), strict=True))
    return shared_results(teams, host, episodes) | {"sides": by_side}


def shared_results(teams: Mapping[str, Team | None], host: Team, episodes: int) -> Results:
    """Return the entries that the results of tournaments and of cross-play have in common: the
    teams' names, the team size, the episodes per match, and notes.

    All matches use the environment of the team `host`, so a note warns if another team was trained
    with other environment arguments or another time limit.
    """

    def rules(team: Team) -> tuple[Mapping[str, object], int | None]:
        return team.config.env_args | {"features": None}, team.config.max_steps

    notes = []
    if any(rules(team) != rules(host) for team in teams.values() if team):
        first = next(name for name, team in teams.items() if team is host)
        notes = [f"The runs differ in --env_args or --max_steps. All matches had those of {first}."]
    return dict(runs=list(teams), num_agents=host.num_agents, episodes=episodes, notes=notes)
