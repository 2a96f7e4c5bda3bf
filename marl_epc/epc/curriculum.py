"""The one EPC loop (Long et al., 2020): mix and match, mutate, select, and grow the team."""

import functools
from collections.abc import Generator, Mapping
from typing import Any, NamedTuple, Protocol

from marl_epc._released import forwarded
from marl_epc.config import Config
from marl_epc.envs import spec_of
from marl_epc.epc.crossing import choose_pairs, cross, swap_halves
from marl_epc.epc.mutation import first_options, inherited_options
from marl_epc.epc.selection import race, ranking
from marl_epc.errors import RunError
from marl_epc.formats import Evaluation, GameResult, proven_options
from marl_epc.teams.genome import Genome
from marl_epc.training.jobs import Job
from marl_epc.utils.seeds import Purpose, derive_seed

__getattr__ = forwarded(
    __name__,
    curriculum="marl_epc.epc.recorded:curriculum",
    stage_jobs="marl_epc.epc.recorded:stage_jobs",
    select="marl_epc.epc.selection:select",
    Curriculum="marl_epc.workers.scheduler:Curriculum",
)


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

    def settled(self, stage: int) -> list[GameResult] | None:
        """The results with which the stage was closed before, if it was."""

    def close_stage(self, stage: int, results: list[GameResult], survivors: list[int]) -> None:
        """Take note of who survived, best first."""


def evolve(config: Config, arena: Arena, start: Genome | None) -> Generator[Any, None, Genome]:
    """Returns the fittest team of the last stage."""
    survivors: dict[int, Survivor] = {}
    history: list[list[GameResult]] = []
    for stage in range(config.stages):
        jobs = offspring(config, stage, survivors) if stage else founders(config, start)
        results = yield from arena.train(jobs)  # fine-tuning is the mutation
        play = functools.partial(arena.play, stage)
        results = arena.settled(stage) or race(config, stage, results, play)
        fittest = ranking(config, results)[: config.survivors]
        arena.close_stage(stage, results, fittest)
        if not fittest:
            raise RunError(
                f"Every game of stage {stage} diverged to NaN. Train again with a lower learning "
                "rate, and check that the environment's numbers are finite."
            )
        history.append(results)
        survivors = {g: Survivor(arena.team(stage, g), proven_options(history, g)) for g in fittest}
    return survivors[fittest[0]].team


def founders(config: Config, start: Genome | None) -> list[Job]:
    """The first stage's games: from scratch, or all from one team."""
    clone = start and cross([start], config, spec_of(config, config.team_sizes[0]))[0]
    return [
        Job(config, 0, game, (), clone, each) for game, each in enumerate(first_options(config))
    ]


def offspring(config: Config, stage: int, survivors: Mapping[int, Survivor]) -> list[Job]:
    """Mix and match: a game for each pair of survivors, which are given best first."""
    spec = spec_of(config, config.team_sizes[stage])
    seed = derive_seed(config.seed, stage, 0, Purpose.PAIRING)
    pairs = choose_pairs(list(survivors), config.pairs, seed)
    # A team with one set of weights has no halves, and is a copy of the pair's fitter parent.
    if config.crossing == "either" and not (config.share_parameters and max(spec.kinds) == 0):
        pairs = swap_halves(pairs, derive_seed(config.seed, stage, 0, Purpose.HALVES))
    jobs = []
    for game, pair in enumerate(pairs):
        child, donors = cross([survivors[parent].team for parent in pair], config, spec)
        parents = tuple(pair[donor] for donor in donors)
        options = inherited_options(config, [survivors[p].options for p in parents], stage, game)
        jobs.append(Job(config, stage, game, parents, child, options))
    return jobs
