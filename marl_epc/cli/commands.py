"""python -m marl_epc: use runs and studies."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from marl_epc.cli.analysis import Compare, Plot
from marl_epc.cli.check import Check
from marl_epc.cli.flags import TRUST, Parser, exit_status
from marl_epc.cli.playing import Crossplay, Evaluate, Export, Replay, Tournament
from marl_epc.config import Config
from marl_epc.config.execution import EXECUTION_OPTIONS
from marl_epc.envs.registry import DEFAULT
from marl_epc.errors import UsageError, nearest
from marl_epc.trust import consenting
from marl_epc.utils.options import option, options_of, parse_options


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
    c.__name__.lower(): c
    for c in (
        Check,
        Evaluate,
        Replay,
        Tournament,
        Crossplay,
        Export,
        Plot,
        Compare,
        Resume,
        Extend,
        Study,
    )
}


@dataclass(frozen=True)
class _Opening:
    trust: bool = option(False, TRUST)


def _parser() -> Parser:
    parser = Parser(
        prog="python -m marl_epc",
        description="Use runs and studies. Each command takes --help.",
        epilog="To train: python -m mappo_epc, python -m mappo_epc.mappo, python -m maddpg_epc or "
        "python -m qmix_epc. "
        f"To watch a trained team: python -m marl_epc replay pretrained:{DEFAULT}-4",
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, cls in COMMANDS.items():
        command = commands.add_parser(name, help=cls.__doc__, description=cls.__doc__)
        if target := getattr(cls, "target", ("RUN", "a run folder")):
            command.add_paths(*target)
            command.add_options("somebody else's run", options_of(_Opening).values())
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
    cls = COMMANDS[flags.pop("command")]
    targets = [flags.pop("target")] if "target" in flags else []
    trust = parse_options(_Opening, {"trust": flags.pop("trust", False)})["trust"]
    borrowed = {name: flags.pop(name) for name in getattr(cls, "borrowed", ()) if name in flags}
    with consenting(trust, flags.get("env")):
        return cls(**parse_options(cls, flags))(*targets, **parse_options(Config, borrowed))


def main(arguments: Sequence[str] | None = None) -> int:
    return exit_status(lambda: _run(list(sys.argv[1:] if arguments is None else arguments)))
