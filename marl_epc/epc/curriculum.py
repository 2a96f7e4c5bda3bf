"""The one EPC loop: train, select, cross, and again with twice the agents."""

import dataclasses
from collections.abc import Generator, Sequence
from typing import Any

from marl_epc.config import Config
from marl_epc.envs import spec_of
from marl_epc.epc.crossing import choose_pairs, cross
from marl_epc.errors import RunError
from marl_epc.records.progress import Progress
from marl_epc.records.recorder import Recorder
from marl_epc.records.run_folder import BEST, TEAM, WARM_START, RunFolder
from marl_epc.teams.genome import Genome
from marl_epc.training.jobs import Job
from marl_epc.utils.seeds import Purpose, derive_seed
from marl_epc.utils.storage import FORMAT_VERSION, write_atomically

Curriculum = Generator[list[Recorder], None, None]
"""Yields each stage's unfinished games, and expects them to be over when it is resumed."""


def select(fitness: Sequence[float | None], count: int) -> list[int]:
    """The fittest games, best first. Ties go to the earlier; a game with no fitness is out."""
    ranked = sorted((-value, game) for game, value in enumerate(fitness) if value is not None)
    return [game for _, game in ranked[:count]]


def stage_jobs(config: Config, folder: RunFolder, stage: int, survivors: list[int]) -> list[Job]:
    spec = spec_of(config, config.team_sizes[stage])
    if stage == 0:
        start = None
        if config.warm_start:
            start = cross([Genome.read(folder.path / WARM_START)], config, spec)[0]
        return [Job(config, 0, game, (), start) for game in range(config.survivors)]
    teams = {game: Genome.read(folder.game(stage - 1, game) / BEST) for game in survivors}
    seed = derive_seed(config.seed, stage, 0, Purpose.PAIRING)
    jobs = []
    for game, pair in enumerate(choose_pairs(survivors, config.pairs, seed)):
        child, donors = cross([teams[parent] for parent in pair], config, spec)
        jobs.append(Job(config, stage, game, tuple(pair[donor] for donor in donors), child))
    return jobs


def curriculum(config: Config, folder: RunFolder, progress: Progress) -> Curriculum:
    """A whole run. Games that the folder holds as finished are not played again."""
    stages: list[dict[str, Any]] = []
    survivors: list[int] = []
    for stage, size in enumerate(config.team_sizes):
        games = [
            Recorder(job, folder, progress) for job in stage_jobs(config, folder, stage, survivors)
        ]
        yield [game for game in games if not game.result]
        survivors = select([game.result["fitness"] for game in games], config.survivors)
        results = [game.result | {"selected": game.job.game in survivors} for game in games]
        stages.append({"num_agents": size, "games": results})
        progress.stage_table(stage, stages[-1])
        if not survivors:
            raise RunError(
                f"Every game of stage {stage} diverged to NaN. Train again with a lower learning "
                "rate, and check that the environment's numbers are finite."
            )
        stages[-1]["winner"] = survivors[0]
        winner = Genome.read(folder.game(stage, survivors[0]) / BEST)
        _show_winner(winner, config, folder, stage)
    _conclude(winner, config, folder, stages)


def _show_winner(winner: Genome, config: Config, folder: RunFolder, stage: int) -> None:
    from marl_epc.records.events import write_animation
    from marl_epc.teams import video
    from marl_epc.teams.team import Team

    team = Team.from_genome(winner)
    if config.render:
        video.show(team, config.seed)
    if frames := video.preview(team, config.seed):
        write_animation(folder.stage(stage), f"winner/{team.num_agents}_agents", frames)


def _conclude(winner: Genome, config: Config, folder: RunFolder, stages: list[Any]) -> None:
    from marl_epc.teams.evaluation import play, summarise
    from marl_epc.teams.team import Team

    team = Team.from_genome(dataclasses.replace(winner, config=config))
    seed = derive_seed(config.seed, config.stages, 0, Purpose.FINAL)
    sampled, greedy = (play(team, config.eval_episodes, seed, mode) for mode in (False, True))
    size = {"num_agents": team.num_agents}
    games = [game for stage in stages for game in stage["games"]]
    write_atomically(folder.path / TEAM, winner.to_bytes())
    folder.write_summary(
        {
            "format_version": FORMAT_VERSION,
            "algorithm": config.algorithm,
            **size,
            "env_steps": sum(game["env_steps"] + game["evaluation_steps"] for game in games),
            "wall_seconds": folder.wall_seconds(),
            "evaluation": size | summarise(sampled),
            "greedy_evaluation": size | summarise(greedy),
            "stages": stages,
            "episode_returns": sampled["return"].round(4).tolist(),
        }
    )
