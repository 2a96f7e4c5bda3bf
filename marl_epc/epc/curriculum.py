"""The one EPC loop (Long et al., 2020): mix and match, mutate, select, and grow the team."""

import dataclasses
import functools
import itertools
from collections.abc import Generator, Mapping
from typing import Any, NamedTuple, Protocol

from marl_epc.config import Config
from marl_epc.envs import spec_of
from marl_epc.epc.crossing import choose_pairs, cross, cross_sides, some_of, swap_halves
from marl_epc.epc.mutation import first_options, inherited_options
from marl_epc.epc.selection import cross_play, race, rankings
from marl_epc.errors import RunError
from marl_epc.formats import Evaluation, GameResult, proven_options
from marl_epc.teams.genome import Genome
from marl_epc.training.jobs import Job
from marl_epc.utils.seeds import Purpose, derive_seed


class Survivor(NamedTuple):
    team: Genome
    options: Mapping[str, float]


class Arena(Protocol):
    """Where games are played and kept."""

    def train(self, jobs: list[Job]) -> Generator[Any, None, list[GameResult]]:
        """Play the games of one stage, yielding until they are over."""

    def team(self, stage: int, game: int) -> Genome:
        """The team that a game ended with."""

    def play(self, stage: int, game: int, episodes: int, seed: int) -> Evaluation:
        """More episodes of that team."""

    def match(self, stage: int, games: tuple[int, int], episodes: int, seed: int) -> Evaluation:
        """The first side of one game against the second side of another."""

    def start_success(self, start: Genome) -> float | None:
        """The success rate of the team that the run starts from, at its own size."""

    def settled(self, stage: int) -> list[GameResult] | None:
        """The results with which the stage was closed before, if it was."""

    def close_stage(self, stage: int, results: list[GameResult], *survivors: list[int]) -> None:
        """Take note of who survived on each side, best first."""


def evolve(config: Config, arena: Arena, start: Genome | None) -> Generator[Any, None, Genome]:
    """Returns the fittest team of the last stage; with two sides, the fittest of each."""
    pools: list[dict[int, Survivor]] = []  # per side
    history: list[list[GameResult]] = []
    rates = [arena.start_success(start)] if start else []  # of the teams that were bred from
    for stage in range(config.stages):
        jobs = offspring(config, stage, *pools) if stage else founders(config, start)
        if not config.has_sides and any((rate or 0) >= 0.5 for rate in rates):
            jobs = [dataclasses.replace(job, once_succeeded=True) for job in jobs]
        results = yield from arena.train(jobs)  # fine-tuning is the mutation
        if settled := arena.settled(stage):
            results = settled
        elif config.has_sides:
            results = cross_play(config, stage, results, functools.partial(arena.match, stage))
        else:
            results = race(config, stage, results, functools.partial(arena.play, stage))
        fittest = [games[: config.survivors] for games in rankings(config, results)]
        arena.close_stage(stage, results, *fittest)
        if not all(fittest):
            raise RunError(
                f"Every game of stage {stage} diverged to NaN. Train again with a lower learning "
                "rate, and check that the environment's numbers are finite."
            )
        history.append(results)
        rates += [
            each["success_rate"] for game in fittest[0] if (each := results[game]["evaluation"])
        ]
        pools = [
            {
                game: Survivor(arena.team(stage, game), proven_options(history, game))
                for game in games
            }
            for games in fittest
        ]
    winners = [[next(iter(pool.values())).team] for pool in pools]
    if not config.has_sides:
        return winners[0][0]
    return cross_sides(winners, config, spec_of(config, config.team_sizes[-1]))[0]


def founders(config: Config, start: Genome | None) -> list[Job]:
    """The first stage's games: from scratch, or all from one team."""
    clone = start and cross([start], config, spec_of(config, config.team_sizes[0]))[0]
    return [
        Job(config, 0, game, (), clone, each) for game, each in enumerate(first_options(config))
    ]


def offspring(config: Config, stage: int, *pools: Mapping[int, Survivor]) -> list[Job]:
    """Mix and match: a game for each pair of survivors, which are given per side and best first.

    With two sides, every pair of one side is trained with every pair of the other.
    """
    spec = spec_of(config, config.team_sizes[stage])
    seed = derive_seed(config.seed, stage, 0, Purpose.PAIRING)
    count = config.pairs if len(pools) == 1 else None
    sides = []
    for side, pool in enumerate(pools):
        pairs = choose_pairs(list(pool), count, seed)
        seats = spec.seat_groups[side]
        # With one set of weights there are no halves, and a child copies the fitter parent.
        is_whole = config.share_parameters and len({spec.kinds[seat] for seat in seats}) == 1
        if config.crossing == "either" and not is_whole:
            pairs = swap_halves(pairs, derive_seed(config.seed, stage, side, Purpose.HALVES))
        sides.append(pairs)
    jobs = []
    for game, mating in enumerate(some_of(list(itertools.product(*sides)), config.pairs, seed)):
        couples = [[pool[g] for g in pair] for pool, pair in zip(pools, mating, strict=True)]
        child, donors = cross_sides([[each.team for each in c] for c in couples], config, spec)
        by_side = tuple(tuple(pair[d] for d in ds) for pair, ds in zip(mating, donors, strict=True))
        givers = [c[d].options for c, ds in zip(couples, donors, strict=True) for d in ds]
        options = inherited_options(config, givers, stage, game)
        jobs.append(Job(config, stage, game, sum(by_side, ()), child, options, by_side))
    return jobs
