"""The one EPC loop (Long et al., 2020): mix and match, mutate, select, and grow the team."""

from collections.abc import Generator, Mapping
from typing import Any, Protocol

from marl_epc._released import forwarded
from marl_epc.config import Config
from marl_epc.envs import spec_of
from marl_epc.epc.crossing import choose_pairs, cross
from marl_epc.epc.selection import select
from marl_epc.errors import RunError
from marl_epc.formats import GameResult
from marl_epc.teams.genome import Genome
from marl_epc.training.jobs import Job
from marl_epc.utils.seeds import Purpose, derive_seed

__getattr__ = forwarded(
    __name__,
    curriculum="marl_epc.epc.recorded:curriculum",
    stage_jobs="marl_epc.epc.recorded:stage_jobs",
    Curriculum="marl_epc.workers.scheduler:Curriculum",
)


class Arena(Protocol):
    """Where games are played and kept."""

    def train(self, jobs: list[Job]) -> Generator[Any, None, list[GameResult]]:
        """Play the games of one stage, yielding until they are over."""

    def team(self, stage: int, game: int) -> Genome:
        """The team that a game ended with."""

    def close_stage(self, stage: int, results: list[GameResult], survivors: list[int]) -> None:
        """Take note of who survived, best first."""


def evolve(config: Config, arena: Arena, start: Genome | None) -> Generator[Any, None, Genome]:
    """Returns the fittest team of the last stage."""
    survivors: dict[int, Genome] = {}
    for stage in range(config.stages):
        jobs = offspring(config, stage, survivors) if stage else founders(config, start)
        results = yield from arena.train(jobs)  # fine-tuning is the mutation
        fittest = select([result["fitness"] for result in results], config.survivors)
        arena.close_stage(stage, results, fittest)
        if not fittest:
            raise RunError(
                f"Every game of stage {stage} diverged to NaN. Train again with a lower learning "
                "rate, and check that the environment's numbers are finite."
            )
        survivors = {game: arena.team(stage, game) for game in fittest}
    return survivors[fittest[0]]


def founders(config: Config, start: Genome | None) -> list[Job]:
    """The first stage's games: from scratch, or all from one team."""
    clone = start and cross([start], config, spec_of(config, config.team_sizes[0]))[0]
    return [Job(config, 0, game, (), clone) for game in range(config.games_in(0))]


def offspring(config: Config, stage: int, survivors: Mapping[int, Genome]) -> list[Job]:
    """Mix and match: a game for each pair of survivors, which are given best first."""
    spec = spec_of(config, config.team_sizes[stage])
    seed = derive_seed(config.seed, stage, 0, Purpose.PAIRING)
    jobs = []
    for game, pair in enumerate(choose_pairs(list(survivors), config.pairs, seed)):
        child, donors = cross([survivors[parent] for parent in pair], config, spec)
        jobs.append(Job(config, stage, game, tuple(pair[donor] for donor in donors), child))
    return jobs
