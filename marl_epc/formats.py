"""What run folders hold, and the one way in which every version of it is read."""

import copy
import functools
import json
import math
import types
from collections.abc import Sequence
from pathlib import Path
from typing import (
    Any,
    NotRequired,
    TypedDict,
    TypeVar,
    Union,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)

from marl_epc import trust
from marl_epc.config import Config, config_class
from marl_epc.config.defaults import general_defaults
from marl_epc.errors import UsageError
from marl_epc.migrations import ADDED_KEYS, migrated_options, migrated_tensors
from marl_epc.utils.options import idle_options, options_of, parse_options
from marl_epc.utils.storage import check_version
from marl_epc.utils.textfiles import read_bytes

CONFIG, SUMMARY, TEAM, WARM_START = "config.json", "summary.json", "team.npz", "warm_start.npz"
CLOCK, LOCK, STAGE = "clock.json", ".lock", "stage.json"
EXTENDING, MATCHES = ".extending", "matches.json"
BEST, LATEST, STATE = "best.npz", "latest.npz", "state.npz"
METRICS, PACKED_METRICS, RESULT = "metrics.jsonl", "metrics.jsonl.gz", "result.json"


class Evaluation(TypedDict):
    """Means over episodes, with the environment's own measures beside these."""

    episodes: int
    success_rate: float | None
    mean_return: float
    std_return: float
    mean_length: float
    num_agents: NotRequired[int]
    sides: NotRequired[dict[str, dict[str, float]]]
    """Each side's `mean_return`, summed over its agents, its `std_return`, and its measures."""
    cut_short: NotRequired[float]
    """The share of episodes that our guard against endless ones ended, if any."""
    not_finite: NotRequired[dict[str, float]]
    """For a measure that was sometimes NaN or infinite, the share of such episodes."""
    reported_in: NotRequired[dict[str, float]]
    """For a measure that some episodes lacked, the share of episodes that had it."""


class Row(TypedDict):
    """A line of metrics.jsonl."""

    step: int
    seconds: float
    steps_per_second: float
    episodes: int
    learner: dict[str, Any]
    time_shares: NotRequired[dict[str, float]]
    """Of the time since the last row, for the environment, acting and learning."""
    train: NotRequired[Evaluation]
    eval: NotRequired[Evaluation]


class SideResult(TypedDict):
    """One side's agents of a game."""

    parents: list[int]
    against: NotRequired[list[float | None]]
    """Their mean return against the other side of each of the stage's games."""
    fitness: NotRequired[float | None]
    selected: NotRequired[bool]


class GameResult(TypedDict):
    """result.json, and with `selected` a game in summary.json."""

    parents: list[int]
    env_steps: int
    evaluation_steps: int
    episodes: int
    seconds: float
    ending: str
    updated: bool
    fitness: float | None
    evaluation: Evaluation | None
    start_fitness: float | None
    fine_tuning: str | None
    kept: str | None
    options: dict[str, float]
    settings: dict[str, Any] | None
    """The values that it trained with, where they differ from the run's. None before format 3."""
    selected: NotRequired[bool]
    sides: NotRequired[dict[str, SideResult]]


def proven_options(stages: Sequence[Sequence[GameResult]], game: int) -> dict[str, float]:
    """The mutated options that a game of the last stage owes its team to. If it kept the team
    that it inherited, those are its first parent's."""
    result = stages[-1][game]
    if result["kept"] == "inherited" and result["parents"]:
        return proven_options(stages[:-1], result["parents"][0])
    return result["options"]


class StageResult(TypedDict):
    """stage.json, and a stage in summary.json."""

    num_agents: int
    games: list[GameResult]
    winner: NotRequired[int]
    """With sides, the first side's."""
    winners: NotRequired[dict[str, int]]


class Summary(TypedDict):
    """summary.json."""

    format_version: int
    algorithm: str
    seed: NotRequired[int]
    num_agents: int
    env_steps: int
    final_steps: NotRequired[int]
    """The steps of the two final evaluations, which `env_steps` includes from format 5 on."""
    wall_seconds: float
    evaluation: Evaluation
    greedy_evaluation: Evaluation
    plays_greedily: NotRequired[bool]
    """Whether every evaluation of the run, `evaluation` too, took the most likely actions."""
    stages: list[StageResult]
    episode_returns: list[float]


class Clock(TypedDict):
    """clock.json."""

    wall_seconds: float


class Matches(TypedDict):
    """matches.json: the cross-play of a stage with two sides, while it is under way."""

    seconds: list[float]
    """Each game's, which tell whether these matches are of those games."""
    played: dict[str, Any]


class Settings(TypedDict):
    """A config as files hold it."""

    algorithm: str
    subclass: str | None
    """The user's subclass of the learner's `Config`, if the run was trained with one."""
    options: dict[str, Any]
    format_version: NotRequired[int]


class TeamFile(Settings):
    """team.npz, best.npz, latest.npz and warm_start.npz."""

    place: list[int] | None
    """The stage and the game that wrote it."""
    sets: list[int]
    roles: list[str]
    repeats: list[int] | None
    """How many seats in a row have each of those sets and roles. None for one each."""
    weights: dict[str, Any]
    statistics: dict[str, Any]


class GameState(TypedDict):
    """state.npz."""

    settings: Settings | None
    place: list[int] | None
    rows: list[Row]
    best_weights: dict[str, Any]
    best_statistics: dict[str, Any]
    best_return: float
    best_succeeds: bool
    start: Evaluation | None
    gentle: bool
    evaluation_steps: int
    seconds: float
    marks: dict[str, float]
    learner: dict[str, Any]
    episodes: dict[str, Any]
    metrics: dict[str, Any]
    format_version: NotRequired[int]


Record = TypeVar("Record")


def upgrade(kind: type[Record], record: Any, source: str | Path) -> Record:
    """A stored record of any version in today's form, or an error that names its file."""
    try:
        if isinstance(record, dict) and "format_version" in record:
            check_version(record, source)
            record = migrated_tensors(record, record["format_version"])
        return _upgraded(kind, record, "its content")
    except TypeError as error:
        raise UsageError(
            f"{source} is damaged, or is another kind of file: {error}. Restore it from a copy."
        ) from None


def _upgraded(kind: Any, value: Any, name: str) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, types.UnionType):
        return None if value is None else _upgraded(arguments[0], value, name)
    if kind is float and value is None:
        return math.nan  # JSON has no word for it
    expected = dict if is_typeddict(kind) else (int, float) if kind is float else origin or kind
    allowed: Any = (list, tuple) if origin is list else expected
    if not isinstance(value, allowed):
        raise TypeError(f"{name} has the wrong type")
    if origin is list:
        return [_upgraded(arguments[0], each, name) for each in value]
    if not is_typeddict(kind):
        return value
    record = value | {
        key: copy.copy(old)
        for key, old in ADDED_KEYS.get(kind.__name__, {}).items()
        if key not in value
    }
    if missing := sorted(kind.__required_keys__ - record.keys()):
        raise TypeError(f"{missing[0]} is missing")
    hints = _hints(kind)
    return {k: _upgraded(hints[k], v, k) if k in hints else v for k, v in record.items()}


_hints = functools.cache(get_type_hints)


def settings_of(config: Config) -> Settings:
    options, cls = config.identity(), type(config)
    algorithm = options.pop("algorithm")
    subclass = None if cls is config_class(algorithm) else cls.__qualname__
    return Settings(algorithm=algorithm, subclass=subclass, options=options)


def config_from(settings: Settings, version: int, source: Path) -> Config:
    """A stored config of any format, if the user trusts what it names.

    Where a run goes and which cluster it joins are never taken from a file's word.
    """
    trust.check_learner(settings["algorithm"], source)
    try:
        cls = _subclass(config_class(settings["algorithm"]), settings["subclass"])
        stored = migrated_options(settings["options"], cls.algorithm, version, {*options_of(cls)})
        options = general_defaults(cls) | parse_options(cls, stored)
        options.update(run_dir=None, ray_address=None)
        config = cls(**options)
    except UsageError as error:
        raise UsageError(f"{source}: {error}") from None
    except (KeyError, TypeError, AttributeError, ArithmeticError) as error:  # in a migration
        raise UsageError(f"{source} is damaged: {error!r}. Restore it from a copy.") from None
    trust.check_options(cls, config.as_options(), source)
    return config


def run_around(file: Path) -> Path | None:
    """The run folder that holds this file, at its top or in a game's folder."""
    file = file.absolute()
    config = (file.parents[2] if file.match("stage-*/game-*/*") else file.parent) / CONFIG
    is_run = config.is_file() and b'"format_version"' in read_bytes(config)
    return config.parent if is_run else None


def _subclass(own: type[Config], name: str | None) -> type[Config]:
    """Among the classes that the program has defined; nothing is imported to find it."""
    family = [own]
    for cls in family:
        family += cls.__subclasses__()
    found = [own] if name is None else [cls for cls in family[1:] if cls.__qualname__ == name]
    if not found:
        raise UsageError(
            f"it was trained with {name}, a subclass of {own.algorithm}.Config. Open it from "
            "Python after defining that class, or make the class a learner's package of its own."
        )
    return found[-1]


def first_difference(stored: Config, wanted: Config, but: str = "") -> tuple[str, Any, Any] | None:
    """An option that bears on the result and differs, with both values."""
    ours, theirs = (json.loads(json.dumps(each.identity())) for each in (stored, wanted))
    ignored = {but} | idle_options(stored).keys() & idle_options(wanted).keys()
    names = (name for name in theirs if name not in ignored and ours.get(name) != theirs[name])
    return next(((name, ours.get(name), theirs[name]) for name in names), None)
