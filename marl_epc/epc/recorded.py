"""The EPC loop in a run folder: what it reads, writes and shows."""

import dataclasses
import math
from collections.abc import Generator

from marl_epc.config import Config
from marl_epc.config.budget import FINAL_SHARE
from marl_epc.envs import spec_of
from marl_epc.envs.base import Spec
from marl_epc.epc.crossing import cross, cross_sides
from marl_epc.epc.curriculum import evolve
from marl_epc.errors import UsageError, as_run_error
from marl_epc.formats import (
    BEST,
    STAGE,
    TEAM,
    WARM_START,
    Evaluation,
    GameResult,
    StageResult,
    Summary,
)
from marl_epc.records.matches import MatchLog
from marl_epc.records.progress import Progress
from marl_epc.records.recorder import Recorder
from marl_epc.records.run_folder import RunFolder
from marl_epc.teams.comparison import FEWEST_EPISODES
from marl_epc.teams.genome import Genome
from marl_epc.training.jobs import Job
from marl_epc.utils.seeds import Purpose, derive_seed
from marl_epc.utils.storage import FORMAT_VERSION, write_atomically, write_json
from marl_epc.workers.scheduler import Curriculum, Stopped, is_stopping


def curriculum(config: Config, folder: RunFolder, progress: Progress) -> Curriculum:
    """A whole run. Games that the folder holds as finished are not played again."""
    arena = _FolderArena(config, folder, progress)
    winner = yield from evolve(config, arena, arena.warm_start())
    arena.conclude(winner)


class _FolderArena:
    """An `Arena`."""

    def __init__(self, config: Config, folder: RunFolder, progress: Progress):
        self.config, self.folder, self.progress = config, folder, progress
        self.stages: list[StageResult] = []

    def warm_start(self) -> Genome | None:
        return Genome.read(self.folder.path / WARM_START) if self.config.warm_start else None

    def start_success(self, start: Genome) -> float | None:
        from marl_epc.teams.evaluation import play, summarise
        from marl_epc.teams.team import Team

        config, episodes = self.config, min(FEWEST_EPISODES, self.config.eval_episodes)
        if config.fine_tuning != "adaptive" or not spec_of(config, config.num_agents).has_success:
            return None
        try:
            team = Team.from_genome(cross([start], config, spec_of(config, start.num_agents))[0])
        except UsageError:  # this environment does not come in that size
            return None
        with as_run_error("The play of the --warm_start team"):
            return summarise(play(team, episodes, config.seed))["success_rate"]

    def train(self, jobs: list[Job]) -> Generator[list[Recorder], None, list[GameResult]]:
        games = [Recorder(job, self.folder, self.progress) for job in jobs]
        yield [game for game in games if not game.result]
        results = [game.result for game in games if game.result]
        self.matches = MatchLog(self.folder, jobs[0].stage, results)
        return results

    def team(self, stage: int, game: int) -> Genome:
        genome = Genome.read(self.folder.game(stage, game) / BEST)
        return dataclasses.replace(genome, config=self.config)

    def play(self, stage: int, game: int, episodes: int, seed: int) -> Evaluation:
        from marl_epc.teams.evaluation import play, summarise
        from marl_epc.teams.team import Team

        with as_run_error("Selection", f"Mend the cause first. {self.folder.resume_hint}"):
            return summarise(play(Team.from_genome(self.team(stage, game)), episodes, seed))

    def match(self, stage: int, games: tuple[int, int], episodes: int, seed: int) -> Evaluation:
        name, log = "{} v {}".format(*games), self.matches
        evaluation = log.find(name) or self._play_match(stage, games, episodes, seed)
        stops = is_stopping()
        log.add(name, evaluation, 0 if stops else self.config.checkpoint_seconds)
        if stops:
            raise Stopped
        self.progress.selection(stage, log.count, log.total)
        return evaluation

    def _play_match(
        self, stage: int, games: tuple[int, int], episodes: int, seed: int
    ) -> Evaluation:
        from marl_epc.teams.evaluation import play, summarise
        from marl_epc.teams.team import Team

        with as_run_error("Selection", f"Mend the cause first. {self.folder.resume_hint}"):
            first, second = (Team.from_genome(self.team(stage, game)) for game in games)
            _, side = first.spec.side_seats
            return summarise(play(first, episodes, seed, stand_ins={side: second}))

    def settled(self, stage: int) -> list[GameResult] | None:
        record = self.folder.read_stage(stage)
        return record["games"] if record else None

    def close_stage(self, stage: int, results: list[GameResult], *fittest: list[int]) -> None:
        for game, result in enumerate(results):
            result["selected"] = any(game in survivors for survivors in fittest)
            for side, survivors in zip(result.get("sides", {}).values(), fittest, strict=False):
                side["selected"] = game in survivors
        record = StageResult(num_agents=self.config.team_sizes[stage], games=results)
        winners = [survivors[0] for survivors in fittest] if all(fittest) else []
        if winners:
            record["winner"] = winners[0]
            if self.config.has_sides:
                record["winners"] = dict(zip(results[0]["sides"], winners, strict=True))
        self.progress.stage_table(stage, record)
        self.stages.append(record)
        if not self.settled(stage):
            if winners:
                teams = [[self.team(stage, game)] for game in winners]
                spec = spec_of(self.config, record["num_agents"])
                self._show(stage, cross_sides(teams, self.config, spec)[0])
            write_json(self.folder.stage(stage) / STAGE, record)
        self.matches.close()

    def _show(self, stage: int, winner: Genome) -> None:
        from marl_epc.records.events import write_animation
        from marl_epc.teams import video
        from marl_epc.teams.team import Team

        try:
            team = Team.from_genome(winner)
            if self.config.render:
                video.show(team, self.config.seed)
            if frames := video.preview(team, self.config.seed):
                write_animation(
                    self.folder.stage(stage), f"winner/{team.num_agents}_agents", frames
                )
        except (Exception, SystemExit) as error:  # the run's result does not depend on a picture
            self.progress.say(f"The stage's winner cannot be shown: {error}")

    def _longest_training_episodes(self, spec: Spec) -> float:
        """The highest mean length that episodes had while the final team was trained."""
        place = len(self.stages) - 1, self.stages[-1]["winner"]
        rows = self.folder.read_metrics(*place) if self.folder.has_metrics(*place) else []
        lengths = [row["train"]["mean_length"] for row in rows if "train" in row]
        return max(*lengths, self.config.episode_length(spec)) if lengths else math.inf

    def _final_allowance(self, expected_steps: float) -> float:
        """The steps after which a final evaluation in a user's environment winds up, since greedy
        play may never end an episode: its share of the run, or twice what is expected if more."""
        trained = sum(stage["games"][stage["winner"]]["env_steps"] for stage in self.stages)
        allowance = max(FINAL_SHARE * trained, 2 * expected_steps)
        return allowance if self.config.is_external else math.inf

    def conclude(self, winner: Genome) -> None:
        from marl_epc.teams.evaluation import play, summarise
        from marl_epc.teams.team import Team

        config, folder = self.config, self.folder
        self.progress.concluding()
        seed = derive_seed(config.seed, config.stages, 0, Purpose.FINAL)
        with as_run_error("The final evaluation", f"Mend the cause first. {folder.resume_hint}"):
            team = Team.from_genome(winner)
            ways = (True,) if team.policy.plays_greedily else (False, True)
            plays, expected = [], config.eval_episodes * self._longest_training_episodes(team.spec)
            for is_greedy in ways:
                most = self._final_allowance(expected)
                plays.append(play(team, config.eval_episodes, seed, is_greedy, most_steps=most))
                expected = plays[-1]["length"].sum()
        sampled, greedy = summarise(plays[0]), summarise(plays[-1])
        sampled["num_agents"] = greedy["num_agents"] = team.num_agents
        games = [game for stage in self.stages for game in stage["games"]]
        game_steps = sum(game["env_steps"] + game["evaluation_steps"] for game in games)
        final_steps = sum(int(each["length"].sum()) for each in plays)
        write_atomically(folder.path / TEAM, winner.to_bytes())
        folder.write_summary(
            Summary(
                format_version=FORMAT_VERSION,
                algorithm=config.algorithm,
                seed=config.seed,
                num_agents=team.num_agents,
                env_steps=game_steps + final_steps,
                final_steps=final_steps,
                wall_seconds=folder.wall_seconds(),
                evaluation=sampled,
                greedy_evaluation=greedy,
                plays_greedily=team.policy.plays_greedily,
                stages=self.stages,
                episode_returns=plays[0]["return"].round(4).tolist(),
            )
        )
