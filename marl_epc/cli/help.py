"""A training command's flags: a short `--help` by what a user wants to do, and `--help_all`."""

import argparse
import dataclasses
import textwrap
from typing import Any

from marl_epc.cli.flags import TRUST, Parser
from marl_epc.config import Config
from marl_epc.config.budget import BudgetOptions
from marl_epc.config.curriculum import CurriculumOptions
from marl_epc.config.defaults import general_defaults
from marl_epc.config.execution import ExecutionOptions
from marl_epc.config.layers import PRESETS
from marl_epc.envs.adapters.naming import FORMS
from marl_epc.envs.options import EnvOptions
from marl_epc.envs.registry import REGISTRY
from marl_epc.utils.options import Option, options_of

_CONCERNS: dict[str, type] = {
    "Environment": EnvOptions,
    "Curriculum": CurriculumOptions,
    "Budget": BudgetOptions,
    "Running": ExecutionOptions,
}
_SHORT = """\
usage: {command} [options]
{about}

  {command} --sizes 2 4 8 --run_dir runs/eight
  {command} --sizes 2 4 8 --explain
  {command} --env pettingzoo:MODULE --total_steps 200000

Choose a task
{environments}
  --env_args K=V ...    its arguments (python -m marl_epc check tries your own)
Grow a team
  --sizes N ...         each stage's team size (or --num_agents and --stages)
  --parallel_games K    teams kept per stage; with 1 there is no evolution
  --share_parameters    one set of weights for all agents that are alike
  --total_steps N ...   steps per game, one value or one per stage
Repeat a run, or see what it would do
  --seed N, --run_dir FOLDER, --config FILE, --preset {presets}
  --explain [--json]    each value and where it comes from; trains nothing
  --trust               import what another's --config or --warm_start names
  -h, --help; --help_all describes all of the following too

"""


def _by_concern(cls: type[Config]) -> dict[str, list[Option]]:
    groups: dict[str, list[Option]] = {title: [] for title in (*_CONCERNS, "Learner")}
    for name, each in options_of(cls).items():
        homes = (title for title, owner in _CONCERNS.items() if name in options_of(owner))
        groups[next(homes, "Learner")].append(each)
    return groups


def _short_help(cls: type[Config], command: str) -> str:
    environments = f"{', '.join(REGISTRY)}, {FORMS}"
    text = _SHORT.format(
        command=command,
        about=(cls.__doc__ or "").partition("\n")[0],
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
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(self.const or parser.format_help(), end="")
        parser.exit()


def training_parser(cls: type[Config], name: str, defaults: dict[str, Any]) -> Parser:
    """`defaults` are those in which the command differs from the class."""
    command = f"python -m {name}"
    parser = Parser(
        prog=command,
        usage="%(prog)s [options]",
        description=f"{cls.__doc__} A task may change the defaults below: see --explain.",
        add_help=False,
    )
    add = parser.add_argument
    add(
        "-h",
        "--help",
        action=_Show,
        nargs=0,
        const=_short_help(cls, command),
        help="the main flags",
    )
    add("--help_all", action=_Show, nargs=0, help="this list")
    add("--config", metavar="FILE", help="options from TOML or a run's config.json")
    add(
        "--preset",
        metavar="|".join(PRESETS),
        help="other defaults: the course project's, or the EPC paper's",
    )
    switch: Any = {"nargs": "?", "const": True, "metavar": "BOOL"}
    add("--explain", help="print each stage's values and their sources; train nothing", **switch)
    add("--json", help="print that as one JSON object, with every option", **switch)
    add("--trust", help=TRUST, **switch)
    defaults = general_defaults(cls) | defaults
    for title, options in _by_concern(cls).items():
        own = (dataclasses.replace(each, default=defaults[each.name]) for each in options)
        parser.add_options(title, own)
    return parser
