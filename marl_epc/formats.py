"""The names of the files in a run folder, the types of their contents, and `upgrade`, through which
the files of every format version are read.

A run is a series of stages, each at one team size. A stage consists of games, and a game is the
training of one team.
"""

import copy
import functools
import json
import math
import types
import typing
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NotRequired, TypedDict, TypeVar, Union, get_args, get_origin

from marl_epc import trust
from marl_epc.config import Config, config_class
from marl_epc.config.defaults import general_defaults
from marl_epc.errors import UsageError
from marl_epc.migrations import ADDED_KEYS, migrated_options, migrated_tensors
from marl_epc.utils.options import Options, OptionValue, idle_options, options_of, parse_options
from marl_epc.utils.storage import JsonObject, JsonValue, Tree, check_version
from marl_epc.utils.textfiles import read_bytes

CONFIG, SUMMARY, TEAM, WARM_START = "config.json", "summary.json", "team.npz", "warm_start.npz"
CLOCK, LOCK, STAGE = "clock.json", ".lock", "stage.json"
EXTENDING, MATCHES = ".extending", "matches.json"
BEST, LATEST, STATE = "best.npz", "latest.npz", "state.npz"
METRICS, PACKED_METRICS, RESULT = "metrics.jsonl", "metrics.jsonl.gz", "result.json"


class Evaluation(TypedDict):
    """A team's results, averaged over a number of episodes. An environment's own measures, such as
    coverage, appear as further keys."""

    episodes: int
    success_rate: float | None
    """The fraction of episodes that succeeded, or None if the environment has no measure of
    success."""
    mean_return: float
    """The mean over episodes of the undiscounted reward, summed over all agents."""
    std_return: float
    mean_length: float
    num_agents: NotRequired[int]
    sides: NotRequired[dict[str, dict[str, float]]]
    """In a task with two competing sides, each side's results by its name: the `mean_return` summed
    over its agents, the `std_return`, and the environment's measures."""
    cut_short: NotRequired[float]
    """The fraction of episodes that we ended ourselves, because they seemed endless. The key is
    absent if there were none."""
    not_finite: NotRequired[dict[str, float]]
    """For each measure that was sometimes NaN or infinite, the fraction of episodes in which it
    was."""
    reported_in: NotRequired[dict[str, float]]
    """For each measure that the environment did not report in every episode, the fraction of
    episodes in which it did."""


class Row(TypedDict):
    """One line of metrics.jsonl: the metrics that were logged at one point in a team's training."""

    step: int
    seconds: float
    steps_per_second: float
    episodes: int
    learner: JsonObject
    """The learner's metrics by name, such as its losses. Each is a number, or a list with a number
    for each agent."""
    time_shares: NotRequired[dict[str, float]]
    """The fractions of the time since the previous row that went to stepping the environment,
    choosing actions and learning."""
    train: NotRequired[Evaluation]
    eval: NotRequired[Evaluation]


class SideResult(TypedDict):
    """The result of one side's agents, in a task where two competing sides are trained together."""

    parents: list[int]
    against: NotRequired[list[float | None]]
    """This side's mean return against the opposing side of each team that was trained in the same
    stage. An entry is None where one of the two diverged."""
    fitness: NotRequired[float | None]
    selected: NotRequired[bool]


class GameResult(TypedDict):
    """The result of one game, which is the training of one team in one stage of the curriculum. It
    is stored as result.json, and again in summary.json with the key `selected` added."""

    parents: list[int]
    """The indices, within the previous stage, of the teams whose weights this team started from."""
    env_steps: int
    evaluation_steps: int
    episodes: int
    seconds: float
    ending: str
    """Why the training ended: "budget", "success" or "diverged"."""
    updated: bool
    """Whether the learner updated the weights at least once."""
    fitness: float | None
    """The mean return by which the team is ranked for selection, or None if its training
    diverged."""
    evaluation: Evaluation | None
    start_fitness: float | None
    """The mean return of the inherited weights before any training, or None for a team that was
    trained from scratch."""
    fine_tuning: str | None
    """How an inherited team was trained: "gentle" if it carried on learning, or "bold" if its
    exploration was restarted. It is None for a team that was trained from scratch."""
    kept: str | None
    """Which weights the team ended with: the "last", the "best" that were evaluated during
    training, or the "inherited" ones that it started from."""
    options: dict[str, float]
    """This team's own values of the hyperparameters that `--mutate` varies."""
    settings: Options | None
    """The options that this team really trained with, where they differ from those in the run's
    config.json. It is None in files from before format 3."""
    selected: NotRequired[bool]
    sides: NotRequired[dict[str, SideResult]]


def proven_options(stages: Sequence[Sequence[GameResult]], game: int) -> dict[str, float]:
    """Return the values of the `--mutate` hyperparameters that produced the weights of team number
    `game` in the last of `stages`.

    Usually those are the team's own. But if its training did not help and it kept its inherited
    weights, its own values proved nothing, and its first parent's are returned.
    """
    result = stages[-1][game]
    if result["kept"] == "inherited" and result["parents"]:
        return proven_options(stages[:-1], result["parents"][0])
    return result["options"]


class StageResult(TypedDict):
    """The results of all the teams that were trained in one stage of the curriculum. It is stored
    as stage.json, and again in summary.json."""

    num_agents: int
    games: list[GameResult]
    winner: NotRequired[int]
    """The index in `games` of the fittest team, or with two competing sides that of the fittest
    first side. The key is absent if every team diverged."""
    winners: NotRequired[dict[str, int]]
    """In a task with two competing sides, the index in `games` of each side's fittest team, by the
    side's name."""


class Summary(TypedDict):
    """The contents of summary.json, which is written when a run finishes: the final team's results,
    the run's cost, and the results of every stage."""

    format_version: int
    algorithm: str
    seed: NotRequired[int]
    num_agents: int
    env_steps: int
    final_steps: NotRequired[int]
    """The environment steps spent on evaluating the final team. From format 5 on, `env_steps`
    includes them."""
    wall_seconds: float
    evaluation: Evaluation
    greedy_evaluation: Evaluation
    plays_greedily: NotRequired[bool]
    """Whether agents took their most likely actions in every evaluation of the run, including the
    one under the key `evaluation`, where they otherwise sample them."""
    random_evaluation: NotRequired[Evaluation]
    """The results of random actions at the final size. It is absent with two competing sides."""
    still_improving: NotRequired[bool | None]
    """Whether the final team's return was still rising when its training ended, or None if that
    cannot be told."""
    stages: list[StageResult]
    episode_returns: list[float]


class Clock(TypedDict):
    """The contents of clock.json: the time that an unfinished run has taken so far, over all its
    resumptions."""

    wall_seconds: float


class Matches(TypedDict):
    """The contents of matches.json: the evaluation matches played so far between one stage's
    competing teams. They are saved so that a resumed run need not play them again."""

    seconds: list[float]
    """The training time of each team in the stage. These times serve as a fingerprint, to check
    that the saved matches were played by the same teams."""
    played: JsonObject


class Settings(TypedDict):
    """A run's config as it is stored in a file: the learner's name and the values of its
    options."""

    algorithm: str
    subclass: str | None
    """The name of the user's subclass of the learner's `Config`, or None if the run used the
    learner's own class."""
    options: Options
    format_version: NotRequired[int]


class TeamFile(Settings):
    """The contents of a file that holds a team's weights and its config, such as team.npz,
    best.npz, latest.npz or warm_start.npz."""

    place: list[int] | None
    """The index of the stage in which this team was trained, and the team's index within that
    stage, or None if the file does not say."""
    sets: list[int]
    """For each run of consecutive agents that are alike, the index of their networks along the
    first axis of the arrays in `weights`."""
    roles: list[str]
    repeats: list[int] | None
    """The lists `sets` and `roles` are run-length encoded, and this says how many consecutive
    agents each of their entries stands for. None means one agent each."""
    weights: Tree
    statistics: Tree


class GameState(TypedDict):
    """The contents of state.npz: all that is needed, beside the latest weights, to resume one
    team's training exactly where it stopped."""

    settings: Settings | None
    place: list[int] | None
    rows: list[Row]
    best_weights: Tree
    best_statistics: Tree
    best_return: float
    best_succeeds: bool
    start: Evaluation | None
    gentle: bool
    options: dict[str, float]
    """The hyperparameters that this team has its own values of."""
    budget: dict[str, float]
    random_play: Evaluation | None
    evaluation_steps: int
    seconds: float
    marks: dict[str, float]
    learner: Tree
    episodes: Tree
    metrics: Tree
    format_version: NotRequired[int]


Record = TypeVar("Record")
Difference = tuple[str, OptionValue, OptionValue]
"""The name of an option in which two configs differ, and its value in each."""


def upgrade(kind: type[Record], record: JsonValue, source: str | Path) -> Record:
    """Check a record that was read from the file `source` against the type `kind`, and convert it
    from any earlier format version to the current one. A record that does not fit raises a
    `UsageError` that names the file."""
    try:
        if isinstance(record, dict) and "format_version" in record:
            check_version(record, source)
            record = migrated_tensors(record, record["format_version"])
        return _upgraded(kind, record, "its content")
    except TypeError as error:
        raise UsageError(
            f"{source} is damaged, or is another kind of file: {error}. Restore it from a copy."
        ) from None


def _upgraded(kind: Any, value: JsonValue, name: str) -> JsonValue:
    """Check a stored value recursively against the type annotation `kind`, and fill in the keys
    that earlier formats lacked. A mismatch raises a `TypeError`, in which `name` stands for the
    value."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, types.UnionType):
        return None if value is None else _upgraded(arguments[0], value, name)
    if kind is float and value is None:
        return math.nan  # JSON stores NaN as null
    expected = dict if typing.is_typeddict(kind) else origin or kind
    fits = isinstance(value, {float: (int, float), list: (list, tuple)}.get(expected, expected))
    if not fits:
        raise TypeError(f"{name} has the wrong type")
    if origin is list:
        return [_upgraded(arguments[0], each, name) for each in value]
    if not typing.is_typeddict(kind):
        return value
    added = ADDED_KEYS.get(kind.__name__, {})
    record = value | {key: copy.copy(old) for key, old in added.items() if key not in value}
    if missing := sorted(kind.__required_keys__ - record.keys()):
        raise TypeError(f"{missing[0]} is missing")
    hints = _hints(kind)
    return {k: _upgraded(hints[k], v, k) if k in hints else v for k, v in record.items()}


_hints = functools.cache(typing.get_type_hints)


def settings_of(config: Config) -> Settings:
    """Convert a config to the form in which checkpoints store it. Options that cannot affect the
    result, such as the number of workers, are left out."""
    options, cls = config.identity(), type(config)
    algorithm = options.pop("algorithm")
    subclass = None if cls is config_class(algorithm) else cls.__qualname__
    return Settings(algorithm=algorithm, subclass=subclass, options=options)


def config_from(settings: Settings, version: int, source: Path) -> Config:
    """Rebuild a config from the `settings` that the file `source` holds in format `version`.

    A `UsageError` is raised if the settings are damaged, or name code that the user has not
    consented to import. Any stored `run_dir` and `ray_address` are dropped, since a file must not
    decide where we write or which cluster we join.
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
    """Return the run folder that this file belongs to, or None if it belongs to none. The file may
    lie at the top of the run folder, or in one of its `stage-S/game-G` folders."""
    file = file.absolute()
    config = (file.parents[2] if file.match("stage-*/game-*/*") else file.parent) / CONFIG
    is_run = config.is_file() and b'"format_version"' in read_bytes(config)
    return config.parent if is_run else None


def _subclass(own: type[Config], name: str | None) -> type[Config]:
    """Find the subclass of the config class `own` that is called `name`, or return `own` if `name`
    is None. Only classes that the program has already defined are searched, so nothing is
    imported."""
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


def first_difference(stored: Config, wanted: Config, but: str = "") -> Difference | None:
    """Find an option that affects training and differs between two configs, ignoring the option
    named `but`. Return its name, its stored value and its wanted value, or None if they agree."""
    old, new = (json.loads(json.dumps(each.identity())) for each in (stored, wanted))
    ignored = {but} | (idle_options(stored).keys() & idle_options(wanted).keys())
    differing = (name for name in new if name not in ignored and old.get(name) != new[name])
    return next(((name, old.get(name), new[name]) for name in differing), None)
