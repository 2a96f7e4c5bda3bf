"""The `check` command, which tries out a user's environment and reports how we read it."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from marl_epc.envs import resolved_options, spec_of
from marl_epc.envs.base import Spec
from marl_epc.envs.options import EnvOptions
from marl_epc.envs.reader.report import findings
from marl_epc.epc.crossing import check_same_widths
from marl_epc.errors import UsageError
from marl_epc.records.wording import table
from marl_epc.utils.console import output_to_stderr, quoted, say
from marl_epc.utils.options import Options, OptionValue, check_fields, option


@dataclass(frozen=True, kw_only=True)
class _Options(EnvOptions):
    """The options that describe an environment, without any learner's. The team size defaults to
    two agents."""

    @property
    def default_agents(self) -> int:
        return 2


def _flags(options: Options) -> list[str]:
    """Turn options into the words of a command line, quoted for the shell."""
    words = []
    for name, value in options.items():
        pairs = [f"{k}={v!r}" for k, v in value.items()] if isinstance(value, dict) else None
        words += [f"--{name}", *(pairs or (value if isinstance(value, tuple) else [value]))]
    return [quoted(str(word)) for word in words]


def _growth_fault(config: EnvOptions, first: Spec, sizes: Sequence[int]) -> str | None:
    """Return a message on why a curriculum could not grow a team to these `sizes`, such as
    observations that change their width, or None if it could. `first` describes the environment at
    the starting size."""
    for size in sizes:
        try:
            spec = spec_of(config, size)
            spec.check_trainable()
            check_same_widths(first, spec)
        except UsageError as error:
            return f"A curriculum would fail at {size} agents. {error}"
    return None


@dataclass(frozen=True)
class Check:
    """Play a few random episodes of your environment, and report how its spaces are read."""

    target: ClassVar = None
    borrowed: ClassVar = ("env", "env_args", "sides", "team_size_arg", "growing_args",
                          "entity_layout", "dict_sets", "success", "images", "channels",
                          "critic_state", "far_bound", "num_agents", "max_steps",
                          "time_limit_is")  # fmt: skip
    sizes: tuple[int, ...] | None = option(
        None,
        "the team sizes to try, with --team_size_arg (default: the first, and twice that)",
        low=1,
    )

    def __call__(self, **given: OptionValue) -> None:
        config = _Options(**given)
        if not config.is_external:
            raise UsageError(
                "--env must name an environment of your own, such as pettingzoo:MODULE. The "
                "built-in ones are described in docs/environments.md."
            )
        check_fields(config)
        config._check_environment()
        if self.sizes:
            if config.num_agents or not config.team_size_arg:
                raise UsageError(
                    "--sizes needs --team_size_arg, and takes the place of --num_agents."
                )
            config = dataclasses.replace(config, num_agents=self.sizes[0])
            given["sizes"] = self.sizes

        with output_to_stderr():  # environments may print
            config = dataclasses.replace(config, **resolved_options(config))
            spec, rows = spec_of(config, config.num_agents or 0), findings(config)
            sizes = self.sizes or (spec.num_agents, 2 * spec.num_agents)
            fault = _growth_fault(config, spec, sizes[1:]) if config.team_size_arg else None
        spec.check_trainable()
        if config.team_size_arg and not fault:
            rows["Curriculum"] = f"weights carry over between {', '.join(map(str, sizes))} agents"
        lines = [config.env, table([list(row) for row in rows.items()], (0, 1)), *spec.notes]
        say("\n".join(lines))
        if spec.rivals:
            say("The agents are rivals, so training needs their --sides.")
        if fault:
            raise UsageError(fault)
        given |= {"num_envs": 4} if spec.one_copy_per_process else {}
        sides = [spec.rivals] if spec.rivals else []
        command = " ".join(
            ["python -m mappo_epc.mappo", *_flags(given), *sides, "--total_steps 200000"]
        )
        say(f"To start with:\n  {command}")
