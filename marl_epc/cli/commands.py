"""The commands of `python -m marl_epc`, which use trained runs and run studies.

Each command is a dataclass. Its docstring is its help, its fields are its flags, and calling it
runs it. Two class attributes are optional. `target` holds the arguments of `Parser.add_paths` for
the path that it works on, by default one run folder. `borrowed` names the options of `Config` that
it also takes as flags, and gets as keywords when it is called.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from marl_epc.cli.analysis import Compare, Plot
from marl_epc.cli.check import Check
from marl_epc.cli.flags import Parser, TrustSwitch, exit_status
from marl_epc.cli.playing import Crossplay, Evaluate, Export, Replay, Tournament
from marl_epc.config import Config
from marl_epc.config.execution import EXECUTION_OPTIONS
from marl_epc.envs.registry import DEFAULT
from marl_epc.errors import UsageError, nearest
from marl_epc.trust import consenting
from marl_epc.utils.options import OptionValue, option, options_of, parse_options


@dataclass(frozen=True)
class Resume:
    """Continue a stopped run from its last checkpoints."""

    borrowed: ClassVar = tuple(name for name in EXECUTION_OPTIONS if name != "run_dir")
    total_steps: tuple[int, ...] | None = option(None, "refused: to train for longer, use extend")

    def __call__(self, run: str, **execution: OptionValue) -> None:
        from marl_epc.epc.run import resume

        if self.total_steps:
            execution["total_steps"] = self.total_steps
        resume(run, **execution)


@dataclass(frozen=True)
class Extend:
    """Train a finished run's team for longer, or grow it further, in a new folder."""

    borrowed: ClassVar = Resume.borrowed
    sizes: tuple[int, ...] | None = option(
        None, "the new stages' team sizes (default: train the final team at its size)", low=1
    )
    run_dir: str | None = option(None, "the new run's folder (required)")
    total_steps: tuple[int, ...] | None = option(
        None, "steps per game, one value or one per new stage (default: as in the run)", low=1
    )

    def __call__(self, run: str, **execution: OptionValue) -> None:
        from marl_epc.epc.extension import extend

        extend(run, self.sizes, self.run_dir, self.total_steps, **execution)


@dataclass(frozen=True)
class Study:
    """Train each set of options in a study file with each seed, skipping finished runs."""

    target: ClassVar = ("FILE.toml", "the study file")
    borrowed: ClassVar = ("workers", "ray_address", "checkpoint_seconds")
    folder: str | None = option(None, "where the runs go (default: the file's own, or runs/NAME)")
    estimate: bool = option(False, "only estimate the cost")

    def __call__(self, file: str, **execution: OptionValue) -> None:
        from marl_epc.study.runner import study

        study(file, self.folder, self.estimate, **execution)


_ON_TEAMS = (Evaluate, Replay, Tournament, Crossplay, Export)
_ON_RUNS = (Plot, Compare, Resume, Extend, Study)
COMMANDS: dict[str, type] = {cls.__name__.lower(): cls for cls in (Check, *_ON_TEAMS, *_ON_RUNS)}


def _parser() -> Parser:
    """Build the parser of `python -m marl_epc`, with a subcommand for each command."""
    parser = Parser(
        prog="python -m marl_epc",
        description="Use trained runs, or run a study. Each command takes --help.",
        epilog="To train: python -m mappo_epc, python -m mappo_epc.mappo, python -m maddpg_epc or "
        "python -m qmix_epc. "
        f"To watch a trained team: python -m marl_epc replay pretrained:{DEFAULT}-4",
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, cls in COMMANDS.items():
        command = commands.add_parser(name, help=cls.__doc__, description=cls.__doc__)
        if target := getattr(cls, "target", ("RUN", "a run folder")):
            command.add_paths(*target)
            command.add_options("somebody else's run", options_of(TrustSwitch).values())
        borrowed = [options_of(Config)[each] for each in getattr(cls, "borrowed", ())]
        command.add_options("settings", [*options_of(cls).values(), *borrowed])
    return parser


def _run(words: list[str]) -> None:
    """Run the command that these command-line words name, or print the help if they name none."""
    if words and words[0] not in (*COMMANDS, "-h", "--help"):
        raise UsageError(f"{words[0]} is not a command. {nearest(words[0], COMMANDS)}")
    parser = _parser()
    if not words or words[0] not in COMMANDS:
        return parser.print_help()
    flags = parser.read(words)
    cls = COMMANDS[flags.pop("command")]
    targets = [flags.pop("target")] if "target" in flags else []
    trust = parse_options(TrustSwitch, {"trust": flags.pop("trust", False)})["trust"]
    borrowed = {name: flags.pop(name) for name in getattr(cls, "borrowed", ()) if name in flags}
    with consenting(trust, flags.get("env")):
        return cls(**parse_options(cls, flags))(*targets, **parse_options(Config, borrowed))


def main(arguments: Sequence[str] | None = None) -> int:
    """Run `python -m marl_epc` with these arguments, by default the process's own, and return its
    exit status."""
    return exit_status(lambda: _run(list(sys.argv[1:] if arguments is None else arguments)))
