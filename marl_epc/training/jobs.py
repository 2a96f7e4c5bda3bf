"""The messages between a run's main process and the workers that train its teams.

Workers read and write no run files, so they can be on other machines.
"""

from dataclasses import dataclass, field

from marl_epc.config import Config
from marl_epc.formats import GameResult, Row
from marl_epc.teams.genome import Genome
from marl_epc.utils.seeds import Purpose, derive_seed


@dataclass(frozen=True)
class Job:
    """Everything needed to train one team in one stage of the curriculum, which the EPC paper calls
    a game. The result depends on nothing else, such as which worker trains it."""

    config: Config
    stage: int
    game: int
    """The index of this team among those that are trained in its stage."""
    parents: tuple[int, ...] = ()
    """The indices, within the previous stage, of the teams that this team was made from."""
    start: Genome | None = None
    """The weights that training starts from, or None to train from scratch."""
    options: dict[str, float] = field(default_factory=dict)
    """This team's own values of the hyperparameters that `--mutate` varies."""
    side_parents: tuple[tuple[int, ...], ...] = ()
    """In a task with competing sides, for each side the indices of its parent teams in the previous
    stage."""
    once_succeeded: bool = False
    """Whether a smaller team of this run, or the team that the run started from, succeeded in most
    of its episodes."""
    agent_steps_before: int = 0
    """The training of all teams in the earlier stages, as environment steps times agents."""
    spare_cores: int = 0
    """The number of processes that may step the team's environment, which changes no result."""

    @property
    def num_agents(self) -> int:
        return self.config.team_sizes[self.stage]

    @property
    def place(self) -> tuple[int, int]:
        """The stage's index and the team's index within it, which identify this job in its run."""
        return self.stage, self.game

    def seed(self, purpose: Purpose) -> int:
        """Derive this job's random seed for one purpose, such as initialising the weights."""
        # All games of a stage are judged on the same episodes, which ranks them more fairly.
        game = 0 if purpose is Purpose.SELECTION else self.game
        return derive_seed(self.config.seed, self.stage, game, purpose)


@dataclass(frozen=True)
class Request:
    """Asks a worker to train for a short while.

    With a `job`, the worker begins that job, from the checkpoint `state` if one is given. Without,
    it continues its current job. With `save`, it also sends back a checkpoint.
    """

    job: Job | None = None
    state: bytes | None = None
    save: bool = False


@dataclass
class Report:
    """A worker's answer to a request to train: what happened since its last report."""

    progress: float = 0
    """The fraction of the team's training that is done, from 0 to 1."""
    rows: list[Row] = field(default_factory=list)
    """The rows of metrics logged since the last report. The first report after resuming from a
    checkpoint holds all earlier rows too."""
    lines: list[str] = field(default_factory=list)
    """Lines to print in the terminal, such as a decision about the budget, or a finished episode
    if `--print_freq` asks for those."""
    files: dict[str, bytes] = field(default_factory=dict)
    """The contents of checkpoint files by file name, in the order in which they must be written."""
    result: GameResult | None = None
    """The final result of the team's training, or None while it is still under way."""
    error: str | None = None
    """The traceback of the exception that stopped the training, if one did."""
    cause: str | None = None
    """The type and message of the exception that stopped the training, without the traceback."""
    lost: bool = False
    """Whether the training stopped because an environment's process died. It is then tried again
    from the last checkpoint."""
