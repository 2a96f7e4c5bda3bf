"""Selection: measure the fitness of a stage's teams, rank them, and pick those that survive.

A team's fitness is its mean return on fresh episodes. With two opposed sides, each side's fitness
is its mean return against the other side of every team (`cross_play`), as in the EPC paper.
"""

import copy
import itertools
import math
from collections.abc import Callable, Sequence
from statistics import fmean

import numpy as np

from marl_epc.config import Config
from marl_epc.errors import RunError
from marl_epc.formats import Evaluation, GameResult
from marl_epc.teams import comparison
from marl_epc.teams.comparison import EVALUATION_SHARE, FEWEST_EPISODES, is_proven, steps_of
from marl_epc.utils.seeds import Purpose, derive_seed

ROUNDS = 4
"""How many times, at most, a stage's teams that are too close to rank play extra episodes."""


def by_fitness(fitness: Sequence[float | None]) -> list[int]:
    """Sort the indices of a stage's teams from fittest to least fit. A tie goes to the earlier
    team, and a team without a finite fitness is left out."""
    finite = ((game, x) for game, x in enumerate(fitness) if x is not None and math.isfinite(x))
    return [game for _, game in sorted((-value, game) for game, value in finite)]


def ranking(config: Config, results: Sequence[GameResult]) -> list[int]:
    """Return the indices of a stage's teams from best to worst by mean return, in a task without
    competing sides. Teams that diverged are left out.

    Unless `--selection` is "even", a team that never solves the task is ranked below all that solve
    it reliably.
    """
    games = by_fitness([result["fitness"] for result in results])
    if config.selection == "even":
        return games
    # Ours: a team that never succeeds is moved behind the last one that succeeds reliably.
    proven = [place for place, game in enumerate(games) if is_proven(_evaluation(results[game]))]
    end = max(proven, default=-1) + 1
    front = sorted(
        games[:end], key=lambda game: not comparison.succeeds(_evaluation(results[game]))
    )
    return front + games[end:]


def rankings(config: Config, results: Sequence[GameResult]) -> list[list[int]]:
    """Rank a stage's teams from best to worst, once for each of two opposed sides, or once if there
    are none."""
    if not config.has_sides:
        return [ranking(config, results)]
    return [
        by_fitness([result["sides"][side].get("fitness") for result in results])
        for side in results[0]["sides"]
    ]


def survivors(config: Config, stage: int, results: Sequence[GameResult]) -> list[list[int]]:
    """Apply the config's selection rule to a stage's results, and return the indices of the teams
    that become parents, winner first.

    The result holds one such list, or one for each side of a competitive task. A list is empty if
    every team diverged.
    """
    rng, chosen = np.random.default_rng(derive_seed(config.seed, stage, 0, Purpose.SURVIVAL)), []
    for order in rankings(config, results):
        games = [*map(int, config.select_survivors(list(order), results, rng))] if order else []
        if order and not 0 < len(set(games) & set(order)) == len(games) <= config.survivors:
            raise RunError(
                f"select_survivors must give 1 to {config.survivors} different games out of "
                f"{order}, not {games}."
            )
        chosen.append(games)
    return chosen


def _evaluation(result: GameResult) -> Evaluation:
    assert result["evaluation"] is not None
    return result["evaluation"]


def contenders(config: Config, results: Sequence[GameResult]) -> list[int]:
    """Return the indices of the teams that need more evaluation: those whose mean return is within
    two standard errors of a rival's, where the order of the two decides who wins the stage or who
    survives it."""
    order, close = ranking(config, results), set()
    for cut in (1, config.survivors):
        for above, below in itertools.product(order[:cut], order[cut:]):
            first, second = (_evaluation(results[game]) for game in (above, below))
            if comparison.lead(first, second) < 2 and (first["std_return"] or second["std_return"]):
                close |= {above, below}
    return sorted(close)


def race(
    config: Config,
    stage: int,
    results: list[GameResult],
    play: Callable[[int, int, int], Evaluation],
) -> list[GameResult]:
    """Play more evaluation episodes with those of a stage's teams whose mean returns are too close
    to rank, and return `results` with their fitness updated. With `--selection even`, do nothing.

    All evaluation in a stage is budgeted at 15% of its training steps, and this spends what is left
    of that. `play(team index, episodes, seed)` evaluates one team. The close teams are chosen anew
    a few times, and each time they play the same episodes.
    """
    results = [result.copy() for result in results]
    for number in range(ROUNDS if config.selection == "race" else 0):
        if not (games := contenders(config, results)):
            break
        left = sum(
            EVALUATION_SHARE * each["env_steps"] - each["evaluation_steps"] for each in results
        )
        cost = sum(_evaluation(results[game])["mean_length"] for game in games)
        # One round's worth stays unspent, since episodes may be longer than they have been.
        episodes = min(int(left / cost / (ROUNDS - number + 1)), config.eval_episodes)
        if episodes < min(FEWEST_EPISODES // 2, config.eval_episodes):
            continue
        for game in games:
            more = play(game, episodes, derive_seed(config.seed, stage, number, Purpose.RACE))
            result, total = results[game], comparison.pooled(_evaluation(results[game]), more)
            result["evaluation_steps"] += steps_of(more)
            result["evaluation"], result["fitness"] = total, total["mean_return"]
            if not math.isfinite(total["mean_return"]):
                result["ending"], result["evaluation"], result["fitness"] = "diverged", None, None
    return results


def cross_play(
    config: Config,
    stage: int,
    results: list[GameResult],
    match: Callable[[tuple[int, int], int, int], Evaluation],
) -> list[GameResult]:
    """Measure each side's fitness in a stage with two opposed sides, as its mean return against the
    other side of every team, and return the results with that added.

    `match` takes the indices of the teams that supply the first and the second side, a number of
    episodes and a seed.
    """
    results = copy.deepcopy(results)
    games = [game for game, result in enumerate(results) if result["evaluation"]]
    episodes = config.eval_episodes
    if config.selection == "race" and games:
        left = sum(EVALUATION_SHARE * r["env_steps"] - r["evaluation_steps"] for r in results)
        cost = len(games) ** 2 * max(_evaluation(results[game])["mean_length"] for game in games)
        episodes = min(max(int(left / cost), FEWEST_EPISODES), episodes)
    for result in results:
        for side in result["sides"].values():
            side["against"], side["fitness"] = [None] * len(results), None
    seed = derive_seed(config.seed, stage, 0, Purpose.RACE)
    for pair in itertools.product(games, games):
        evaluation = match(pair, episodes, seed)
        results[pair[0]]["evaluation_steps"] += steps_of(evaluation)
        for name, own, other in zip(results[0]["sides"], pair, pair[::-1], strict=True):
            value = evaluation["sides"][name]["mean_return"]
            results[own]["sides"][name]["against"][other] = value if math.isfinite(value) else None
    for result in results:
        for side in result["sides"].values():
            if known := [value for value in side["against"] if value is not None]:
                side["fitness"] = fmean(known)
    return results
