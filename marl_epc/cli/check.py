"""The command that tries an environment out."""

import dataclasses
from dataclasses import dataclass
from typing import Any, ClassVar

from marl_epc.envs import spec_of
from marl_epc.envs.options import EnvOptions
from marl_epc.errors import UsageError, as_run_error
from marl_epc.records.progress import table
from marl_epc.utils.console import output_to_stderr, quoted, say
from marl_epc.utils.options import check_fields


@dataclass(frozen=True, kw_only=True)
class _Options(EnvOptions):
    @property
    def default_agents(self) -> int:
        return 2


def _flags(options: dict[str, Any]) -> list[str]:
    words = []
    for name, value in options.items():
        pairs = [f"{k}={v!r}" for k, v in value.items()] if isinstance(value, dict) else None
        words += [f"--{name}", *(pairs or (value if isinstance(value, tuple) else [value]))]
    return [quoted(str(word)) for word in words]


@dataclass(frozen=True)
class Check:
    """Play a few random episodes of your environment, and say how it is read."""

    target: ClassVar = None
    borrowed: ClassVar = ("env", "env_args", "sides", "team_size_arg", "growing_args",
                          "entity_layout", "success", "images", "critic_state", "num_agents",
                          "max_steps")  # fmt: skip

    def __call__(self, **given: Any) -> None:
        config = _Options(**given)
        if not config.is_external:
            raise UsageError(
                "--env must name an environment of your own, such as pettingzoo:MODULE. The "
                "built-in ones are described in docs/environments.md."
            )
        check_fields(config)
        from marl_epc.envs import settled_options
        from marl_epc.envs.external.report import findings

        with output_to_stderr(), as_run_error("The check"):  # environments may print
            config = dataclasses.replace(config, **settled_options(config))
            spec, rows = spec_of(config, config.num_agents or 0), findings(config)
        spec.check_trainable()
        given |= {"num_envs": 4} if spec.one_copy_per_process else {}
        command = " ".join(["python -m mappo_epc.mappo", *_flags(given), "--total_steps 200000"])
        lines = [config.env, table([list(row) for row in rows.items()], (0, 1)), *spec.notes]
        say("\n".join([*lines, f"To start with:\n  {command}"]))
