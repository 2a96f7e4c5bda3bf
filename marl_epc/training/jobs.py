"""The messages between a run and whatever plays its games. No file is shared between them."""

from dataclasses import dataclass, field

from marl_epc.config import Config
from marl_epc.formats import GameResult, Row
from marl_epc.teams.genome import Genome
from marl_epc.utils.seeds import Purpose, derive_seed


@dataclass(frozen=True)
class Job:
    """One game. Its result depends on nothing else."""

    config: Config
    stage: int
    game: int
    parents: tuple[int, ...] = ()
    """Games of the stage before."""
    start: Genome | None = None
    options: dict[str, float] = field(default_factory=dict)
    """This game's values of the options that `--mutate` names."""
    side_parents: tuple[tuple[int, ...], ...] = ()
    """The `parents` by side."""
    once_succeeded: bool = False
    """Whether a smaller team of this run, or the one that it started from, mostly succeeded."""

    @property
    def num_agents(self) -> int:
        return self.config.team_sizes[self.stage]

    @property
    def place(self) -> tuple[int, int]:
        return self.stage, self.game

    def seed(self, purpose: Purpose) -> int:
        # All games of a stage are judged on the same episodes, which ranks them more fairly.
        game = 0 if purpose is Purpose.SELECTION else self.game
        return derive_seed(self.config.seed, self.stage, game, purpose)


@dataclass(frozen=True)
class Request:
    """Play on for a moment: begin `job`, from `state` if given, or go on with the last one."""

    job: Job | None = None
    state: bytes | None = None
    save: bool = False


@dataclass
class Report:
    """What came of a request."""

    progress: float = 0
    rows: list[Row] = field(default_factory=list)
    """New metrics; in answer to a request that begins a job, all so far."""
    episodes: list[str] = field(default_factory=list)
    """Lines for the terminal, as of `--print_freq`."""
    files: dict[str, bytes] = field(default_factory=dict)
    """Checkpoints by name, in the order in which to write them."""
    result: GameResult | None = None
    """Present once the game is over."""
    error: str | None = None
    """The traceback, if it could not go on."""
    cause: str | None = None
    """That error's own message."""
    lost: bool = False
    """Whether that error was the end of an environment's process, which is worth another try."""
