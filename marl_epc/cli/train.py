"""The training command of any learner."""

import dataclasses
import sys
from collections.abc import Sequence
from typing import Any

from marl_epc.cli.flags import Parser, exit_status
from marl_epc.config import PRESETS, Config, config_class
from marl_epc.errors import UsageError
from marl_epc.formats import CONFIG, TEAM, check_env
from marl_epc.layers import Earlier
from marl_epc.records.run_folder import options_in, stored_config
from marl_epc.utils.options import options_of
from marl_epc.utils.textfiles import read_table, user_path


def main(
    cls: type[Config], name: str, arguments: Sequence[str] | None = None, **defaults: Any
) -> int:
    """`python -m NAME`; `defaults` are those in which the command differs from the class."""

    def command() -> None:
        config = read_config(cls, name, arguments, defaults)
        from marl_epc.epc.run import train

        train(config)

    return exit_status(command)


def read_config(
    cls: type[Config], name: str, arguments: Sequence[str] | None, defaults: dict[str, Any]
) -> Config:
    parser = Parser(prog=f"python -m {name}", usage="%(prog)s [options]", description=cls.__doc__)
    parser.add_argument("--config", metavar="FILE", help="options from TOML or a run's config.json")
    parser.add_argument(
        "--preset",
        metavar="|".join(PRESETS),
        help="other defaults: the course project's, the EPC paper's, or those of release 0.1",
    )
    options = [
        dataclasses.replace(each, default=defaults.get(each.name, each.default))
        for each in options_of(cls).values()
    ]
    shared = options_of(Config)
    parser.add_options("run", (each for each in options if each.name in shared))
    parser.add_options("learner", (each for each in options if each.name not in shared))
    flags = parser.read(arguments)
    from_file = _file_options(cls, flags.pop("config")) if "config" in flags else {}
    return cls.from_options(defaults, from_file, flags)


def _is_cluster(key: str) -> bool:
    return key.strip().lower().replace("-", "_") == "ray_address"


def _file_options(cls: type[Config], path: str) -> dict[str, Any]:
    record = read_table(path)
    if not record:
        raise UsageError(f"{path} sets no option. Fill it in, or drop --config.")
    options, file = options_in(record, path), user_path(path)
    if "format_version" in record or file.name == CONFIG:  # a run's, and maybe somebody else's
        if any(value for key, value in options.items() if _is_cluster(key)):
            print(f"{path} names a Ray cluster. To use it, give --ray_address.", file=sys.stderr)
        is_run = any(file.with_name(name).exists() for name in ("stage-0", TEAM))
        if "format_version" in record:
            options = Earlier(stored_config(record, file, is_run).as_options())
        else:
            options = {key: value for key, value in options.items() if not _is_cluster(key)}
            check_env(cls.merged_options(options).get("env", ""), file, file.parent, is_run)
    algorithm = next((v for k, v in record.items() if k.lower() == "algorithm"), cls.algorithm)
    try:
        if (other := config_class(algorithm)) is not cls:
            raise UsageError(f"it is for another learner. Use python -m {other.algorithm}.")
        cls.merged_options(options)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    return options
