"""Build the parser of a training command, with a short `--help` that is arranged by what a user
wants to do, and a `--help_all` that describes every flag."""

import argparse
import dataclasses
import textwrap
from typing import Any

from marl_epc.cli.flags import Parser, TrustSwitch
from marl_epc.config import Config
from marl_epc.config.budget import BudgetOptions
from marl_epc.config.curriculum import CurriculumOptions
from marl_epc.config.defaults import general_defaults
from marl_epc.config.execution import ExecutionOptions
from marl_epc.config.layers import PRESETS
from marl_epc.envs.options import FORMS, EnvOptions
from marl_epc.envs.registry import REGISTRY
from marl_epc.records.opening import CLONE, GAME_AND_STAGE
from marl_epc.utils.options import Option, Options, option, options_of

_CONCERNS: dict[str, type] = {
    "Environment": EnvOptions,
    "Curriculum": CurriculumOptions,
    "Budget": BudgetOptions,
    "Running": ExecutionOptions,
}
_WORDS = (
    f'{GAME_AND_STAGE} {CLONE} A "seat" is an agent\'s index in its team, a "side" is one of two '
    'opposed groups of agents, and a "copy" is one parallel instance of the environment.'
)
_SHORT = """\
usage: {command} [options]
{about}
{words}

  {command} --sizes 2 4 8 --run_dir runs/eight
  {command} --sizes 2 4 8 --explain
  {command} --env pettingzoo:MODULE --team_size_arg ARG --grow_to 24

Choose a task
{environments}
  --env_args K=V ...    its arguments (to test yours: python -m marl_epc check)
Grow a team
  --grow_to N           let the run choose its stages, and how long each trains
  --sizes N ...         each stage's team size (or --num_agents and --stages)
  --parallel_games K    teams that survive a stage; 1 is the vanilla curriculum
  --share_parameters    agents that are alike share one weight set
  --total_steps N ...   environment steps per game: one value, or one per stage
Repeat a run, or see what it would do
  --seed N, --run_dir FOLDER, --config FILE, --preset {presets}
  --explain [--json]    each value and where it comes from; trains nothing
  --trust               run code that a stored --config or --warm_start names
  --help_all            describe every flag, including those below

"""


@dataclasses.dataclass(frozen=True)
class Switches(TrustSwitch):
    """The flags that steer a training command, and are not options of the run that it trains."""

    explain: bool = option(False, "print each stage's values and their sources; train nothing")
    json: bool = option(False, "with --explain, print one JSON object that has every option")


def _by_concern(cls: type[Config]) -> dict[str, list[Option]]:
    """Group the options of a config class under the headings of the help, such as "Environment" and
    "Budget"."""
    groups: dict[str, list[Option]] = {title: [] for title in (*_CONCERNS, "Learner")}
    for name, each in options_of(cls).items():
        homes = (title for title, owner in _CONCERNS.items() if name in options_of(owner))
        groups[next(homes, "Learner")].append(each)
    return groups


def _about(cls: type) -> str:
    """The docstring of a config class, or else of its nearest ancestor that has one. The signature
    that `dataclass` puts in place of a missing docstring does not count."""
    texts = ((each.__doc__ or "", f"{each.__name__}(") for each in cls.__mro__)
    return next(text for text, signature in texts if text and not text.startswith(signature))


def _short_help(cls: type[Config], command: str) -> str:
    """Write the text of `--help` for a training command: examples, the main flags with their
    meanings, and the names of all the other flags."""
    environments = f"{', '.join(REGISTRY)}, {FORMS}"
    text = _SHORT.format(
        command=command,
        about=_about(cls).partition("\n")[0],
        words=GAME_AND_STAGE,
        presets="|".join(PRESETS),
        environments=textwrap.fill(
            environments, 80, initial_indent="  --env NAME".ljust(24), subsequent_indent=" " * 24
        ),
    )
    described = set(text.replace(",", " ").replace(")", " ").split())
    for title, options in _by_concern(cls).items():
        flags = (f"--{name}" for each in options for name in (each.name, each.rule.alias) if name)
        words = " ".join([f"{title}:", *(flag for flag in flags if flag not in described)])
        text += textwrap.fill(words, 80, subsequent_indent="  ", break_on_hyphens=False) + "\n"
    return text


class _Show(argparse.Action):
    """The argparse action of a help flag. It prints the flag's `const` text, or the full help if
    there is none, and exits."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(self.const or parser.format_help(), end="")
        parser.exit()


def training_parser(cls: type[Config], name: str, defaults: Options) -> Parser:
    """Build the parser for `python -m NAME`, with a flag for every option of the config class
    `cls`. `defaults` holds the options for which this command has other defaults than the class."""
    command = f"python -m {name}"
    parser = Parser(
        prog=command,
        usage="%(prog)s [options]",
        description=f"{_about(cls)} A task may change the defaults below: see --explain. {_WORDS}",
        add_help=False,
    )
    add = parser.add_argument
    short_help = _short_help(cls, command)
    add("-h", "--help", action=_Show, nargs=0, const=short_help, help="show the main flags")
    add("--help_all", action=_Show, nargs=0, help="show this list")
    add("--config", metavar="FILE", help="options from TOML or a run's config.json")
    presets = "use the defaults of the original course project, or those of the EPC paper"
    add("--preset", metavar="|".join(PRESETS), help=presets)
    parser.add_options("The command", options_of(Switches).values())
    defaults = general_defaults(cls) | defaults
    for title, options in _by_concern(cls).items():
        own = (dataclasses.replace(each, default=defaults[each.name]) for each in options)
        parser.add_options(title, own)
    return parser
