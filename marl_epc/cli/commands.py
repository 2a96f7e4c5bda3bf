"""python -m marl_epc: use runs and studies."""

import io
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

from marl_epc.cli.flags import Parser, exit_status
from marl_epc.config import EXECUTION_OPTIONS, MAX_AGENTS, Config
from marl_epc.epc.crossing import resized
from marl_epc.errors import UsageError, as_run_error, nearest
from marl_epc.records.finding import find_team
from marl_epc.records.progress import describe
from marl_epc.utils.console import output_to_stderr, say
from marl_epc.utils.options import option, options_of, parse_options
from marl_epc.utils.storage import check_output, to_json, write_output


@dataclass(frozen=True)
class Play:
    """The options of the commands that play a team."""

    seed: int = option(0, "fixes the episodes", low=0, high=2**32 - 1)
    greedy: bool = option(False, "take the likeliest action instead of sampling")
    num_agents: int | None = option(None, "clone the team to this size", low=1, high=MAX_AGENTS)

    def team(self, run: str) -> Any:
        genome = resized(find_team(Path(run)), self.num_agents)
        from marl_epc.teams.team import Team

        return Team.from_genome(genome)


@dataclass(frozen=True)
class Evaluate(Play):
    """Play a run's final team and print its results."""

    episodes: int = option(100, "episodes to play", low=1, high=10**7)
    json: bool = option(False, "print one JSON object and nothing else")
    env: str | None = option(None, "play in another environment that has the same spaces")
    env_args: dict[str, Any] = option({}, "arguments of the environment")
    max_steps: int | None = option(None, "time limit (default: the run's)", low=1, high=10**6)

    def __call__(self, run: str) -> None:
        with output_to_stderr(), as_run_error("The evaluation"):  # environments may print
            team = self.team(run)
            from marl_epc.teams.evaluation import evaluate

            result = evaluate(
                team, self.episodes, self.seed, self.greedy, self.env, self.env_args, self.max_steps
            )
        if self.json:
            print(to_json(result))
            return
        play = "greedy" if self.greedy else "sampled"
        print(f"{team.num_agents} agents, {self.episodes} episodes, {play}: {describe(result)}")
        if result["success_rate"] is None:
            print("This environment has no measure of success.")
        for name, values in result.items():
            if name in team.spec.measures:
                say(f"  {name}: {values:.4g}")
            elif isinstance(values, list):
                print(f"  {name} by seat: {' '.join(f'{value:.2f}' for value in values)}")


@dataclass(frozen=True)
class Replay(Play):
    """Show an episode in a window or the terminal, or record it."""

    out: str | None = option(None, "write this .gif file instead of showing")

    def __call__(self, run: str) -> None:
        path = check_output(self.out, (".gif",)) if self.out else None
        team = self.team(run)
        from marl_epc.teams import video

        with as_run_error("The episode"):
            if path is None:
                return video.show(team, self.seed, self.greedy)
            buffer = io.BytesIO()
            video.film(team, self.seed, self.greedy, buffer)
        write_output(path, buffer.getvalue())
        return say(f"Wrote {path}")


@dataclass(frozen=True)
class Plot:
    """Draw learning curves with seeds grouped, a family tree, or attention weights."""

    target: ClassVar = ("RUN", "run folders, or a study's", True)
    out: str | None = option(None, "the .png, .svg or .pdf file to write (required)")
    kind: Literal["curves", "tree", "attention"] = option("curves", "what to draw")
    seed: int | None = option(None, "the episode of --kind attention", low=0, high=2**32 - 1)

    def __call__(self, run: list[str]) -> None:
        if self.out is None:
            raise UsageError("--out is missing. Name a .png, .svg or .pdf file.")
        if self.seed is not None and self.kind != "attention":
            raise UsageError("--seed has no effect without --kind attention. Add that or drop it.")
        from marl_epc.plots import plot

        with as_run_error("The plot"):
            plot(run, self.out, self.kind, self.seed or 0)
        say(f"Wrote {self.out}")


@dataclass(frozen=True)
class Resume:
    """Go on from where a run stopped."""

    borrowed: ClassVar = tuple(name for name in EXECUTION_OPTIONS if name != "run_dir")

    def __call__(self, run: str, **execution: Any) -> None:
        from marl_epc.epc.run import resume

        resume(run, **execution)


@dataclass(frozen=True)
class Extend:
    """Breed on from a finished run's survivors, in a new folder."""

    borrowed: ClassVar = Resume.borrowed
    sizes: tuple[int, ...] | None = option(None, "the new stages' team sizes (required)", low=1)
    run_dir: str | None = option(None, "the new run's folder (required)")
    total_steps: tuple[int, ...] | None = option(
        None, "steps per game, one value or one per new stage (default: as in the run)", low=1
    )

    def __call__(self, run: str, **execution: Any) -> None:
        if not (self.sizes and self.run_dir):
            raise UsageError(
                "--sizes or --run_dir is missing. Give the new sizes and a new folder."
            )
        from marl_epc.epc.extension import extend

        extend(run, self.sizes, self.run_dir, self.total_steps, **execution)


@dataclass(frozen=True)
class Study:
    """Run a grid of settings and seeds, skipping what is done."""

    target: ClassVar = ("FILE.toml", "the study file")
    borrowed: ClassVar = ("workers", "ray_address", "checkpoint_seconds")
    folder: str | None = option(None, "where the runs go (default: the file's own, or runs/NAME)")
    estimate: bool = option(False, "only estimate the cost")

    def __call__(self, file: str, **execution: Any) -> None:
        from marl_epc.study.runner import study

        study(file, self.folder, self.estimate, **execution)


COMMANDS: dict[str, Any] = {
    c.__name__.lower(): c for c in (Evaluate, Replay, Plot, Resume, Extend, Study)
}


def _parser() -> Parser:
    parser = Parser(
        prog="python -m marl_epc",
        description="Use runs and studies. Each command takes --help.",
        epilog="To train: python -m mappo_epc, python -m mappo_epc.mappo or python -m maddpg_epc",
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, cls in COMMANDS.items():
        command = commands.add_parser(name, help=cls.__doc__, description=cls.__doc__)
        command.add_paths(*getattr(cls, "target", ("RUN", "a run folder")))
        borrowed = [options_of(Config)[each] for each in getattr(cls, "borrowed", ())]
        command.add_options("settings", [*options_of(cls).values(), *borrowed])
    return parser


def _run(words: list[str]) -> None:
    if words and words[0] not in (*COMMANDS, "-h", "--help"):
        raise UsageError(f"{words[0]} is not a command. {nearest(words[0], COMMANDS)}")
    parser = _parser()
    if not words or words[0] not in COMMANDS:
        return parser.print_help()
    flags = parser.read(words)
    cls, target = COMMANDS[flags.pop("command")], flags.pop("target")
    borrowed = {name: flags.pop(name) for name in getattr(cls, "borrowed", ()) if name in flags}
    return cls(**parse_options(cls, flags))(target, **parse_options(Config, borrowed))


def main(arguments: Sequence[str] | None = None) -> int:
    return exit_status(lambda: _run(list(sys.argv[1:] if arguments is None else arguments)))
