"""The options that every learner shares, and what a learner's package adds to them."""

from __future__ import annotations

import abc
import dataclasses
import importlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from marl_epc.envs.base import MAX_AGENTS as MAX_AGENTS
from marl_epc.envs.base import Spec
from marl_epc.envs.options import EnvOptions
from marl_epc.envs.registry import REGISTRY, Entry
from marl_epc.errors import UsageError, nearest
from marl_epc.layers import matings, merge_layers
from marl_epc.utils.options import (
    Need,
    check_fields,
    earlier_defaults,
    option,
    options_of,
)

if TYPE_CHECKING:  # these import torch, which --help and bad input should not wait for
    import numpy as np

    from marl_epc.learner import Learner, StoredNetworks
    from marl_epc.nn.policy import Policy

EXECUTION_OPTIONS = ("run_dir", "workers", "ray_address", "env_workers", "render", "verbose",
                     "print_freq", "checkpoint_seconds")  # fmt: skip
"""Options that say where a run goes and what it shows. They cannot change its result."""

PRESETS = ("original", "paper", "0.1")
PAPER_EPISODES = Entry.paper_episodes
MOST_STAGES = 64
LEARNING_RATES, DISCOUNTS = (1e-5, 3e-2, "log"), (0.6, 0.997, "horizon")
"""Where `--mutate` looks for these."""

_CROSSES: Need = ("--stages 2 or more", lambda config: config.stages > 1)
_INHERITS: Need = (
    "--stages 2 or more, or --warm_start",
    lambda config: config.stages > 1 or config.warm_start is not None,
)


_ONE_SIDE = "a game with one side"


def _tuned(*modes: str) -> Need:
    words = f"{_INHERITS[0]}, and --fine_tuning {' or '.join(modes)}"
    return words, lambda config: _INHERITS[1](config) and config.tuning in modes


@dataclass(frozen=True, kw_only=True)
class Config(EnvOptions):
    """A run's settings. A learner's package subclasses this and exports it as `Config`."""

    algorithm: ClassVar[str]
    """The name of the learner's package."""
    original: ClassVar[dict[str, Any]]
    """What `--preset original` sets."""
    paper: ClassVar[dict[str, Any]] = {
        "stages": 3,
        "parallel_games": 3,
        "first_games": 6,
        "crossing": "fitter_first",
        "seating": "end_to_end",
        "fine_tuning": "bold",
        "soften": 1.0,
        "keep": "last",
        "selection": "even",
        "eval_episodes": 2000,
        "budgets": "paper",
        "team_reward": 0.0,
    }
    """What `--preset paper` sets."""
    outside: ClassVar[dict[str, Any]] = {}
    """The defaults that differ in another package's environment."""

    stages: int = option(1, "number of stages; each one doubles the team", low=1, high=MOST_STAGES)
    sizes: tuple[int, ...] | None = option(
        None,
        "each stage's team size, in place of --num_agents and --stages",
        low=1,
        high=MAX_AGENTS,
    )
    parallel_games: int | None = option(
        None,
        "K, the teams kept per stage and side (default: 3; 2 with sides; 1 with one stage)",
        low=1,
        high=16,
    )
    first_games: int | None = option(None, "games in the first stage (default: K)", low=1, high=256)
    pairs: int | None = option(
        None,
        "C, the games of a later stage, sampled from the matings (default: all)",
        low=1,
        needs=_CROSSES,
    )
    crossing: Literal["either", "fitter_first"] = option(
        "either",
        "which parent gives the first half of a child",
        needs=("two or more stages and survivors", lambda c: c.stages > 1 and c.survivors > 1),
        before="fitter_first",
    )
    seating: Literal["likeness", "end_to_end"] = option(
        "likeness",
        "which parent seat a new seat copies; the paper's is end_to_end",
        needs=_INHERITS,
    )
    fine_tuning: Literal["adaptive", "gentle", "bold", "blind"] = option(
        "adaptive",
        "adaptive is gentle with a good inherited team and bold with a bad one; blind "
        "only softens it, and neither evaluates it nor carries its value scale over. With two "
        "sides, adaptive is bold",
        needs=_INHERITS,
        before="blind",
    )
    soften: float = option(
        0.6,
        "factor on a policy's last layer before bold fine-tuning",
        above=0,
        high=1,
        needs=_tuned("adaptive", "bold", "blind"),
    )
    kin_pooling: float = option(
        0.8,
        "in gentle fine-tuning, the share of an agent's gradient that is its near-copies' mean",
        low=0,
        high=1,
        needs=_tuned("adaptive", "gentle"),
        before=0.0,
    )
    mutate: tuple[str, ...] | None = option(
        None,
        "options that games inherit with a random change",
        needs=(
            "--first_games or --parallel_games 2 or more",
            lambda config: config.games_in(0) > 1,
        ),
    )
    keep: Literal["playoff", "best", "last"] = option(
        "playoff",
        "a game's team: the winner among its last, best-evaluated and inherited weights, or always "
        "the best-evaluated or the last. With two sides it is the last",
        needs=(_ONE_SIDE, lambda config: not config.has_sides or config.keep == "last"),
        before="best",
    )
    selection: Literal["race", "even"] = option(
        "race",
        "race limits evaluations to 15% of the steps, spends them on close calls and ranks teams "
        "that never succeed last; even plays --eval_episodes every time and ranks by return",
        before="even",
    )
    warm_start: str | None = option(None, "start from this run's team, at any team size")

    total_steps: tuple[int, ...] | None = option(
        None,
        "environment steps per game, one value or one per stage (default: by team size)",
        low=1,
        high=10**12,
    )
    budgets: Literal["full", "short", "paper"] = option(
        "full",
        "the default budgets: enough to level off, smaller, or the EPC paper's",
        needs=(
            "the default budget, in place of --total_steps or --episodes",
            lambda config: not (config.total_steps or config.episodes),
        ),
        before="short",
    )
    episodes: int | None = option(
        None,
        "episodes per game and stage, instead of steps",
        low=1,
        high=10**9,
        alias="num_episodes",
    )
    stop_at_success: float | None = option(
        None,
        "end a game once its evaluated success rate reaches this",
        above=0,
        high=1,
        needs=(_ONE_SIDE, lambda config: not config.has_sides),
    )
    eval_every: int | None = option(
        None, "steps between a game's evaluations (default: a tenth of its budget)", low=1
    )
    eval_episodes: int = option(
        100,
        "episodes of the final evaluation, and the most in any other or in a round of a race",
        low=1,
        high=10**5,
    )

    num_envs: int = option(128, "copies of the environment stepped at once", low=1, high=2**14)
    gamma: float = option(0.99, "discount", low=0, high=1, search=DISCOUNTS)
    team_reward: float = option(
        0.0,
        "share of an agent's training reward that is its side's mean reward; on a crowded level it "
        "starts from 0.9, unless the critic is local",
        low=0,
        high=1,
        search=(0, 1, "linear"),
    )
    seed: int = option(0, "fixes the result, whatever --workers is", low=0, high=2**32 - 1)
    device: Literal["cpu", "cuda", "auto"] = option("cpu", "where the networks run")
    threads: int = option(1, "torch threads per game", low=1, high=256)

    run_dir: str | None = option(None, "the run folder (default: a new one under runs/)")
    workers: int | None = option(
        None, "games played at once (default: one per core)", low=1, high=1024
    )
    ray_address: str | None = option(None, "play games on this Ray cluster; 'local' starts one")
    checkpoint_seconds: float = option(30.0, "time between a game's checkpoints", low=0)
    render: bool = option(False, "show each stage's best team, in a window or the terminal")
    verbose: bool = option(False, "print losses and other metrics as they are logged")
    print_freq: int = option(0, "print every this many episodes; 0 for progress alone", low=0)

    def __post_init__(self) -> None:
        if self.sizes is not None:
            sizes = options_of(Config)["sizes"].parse(self.sizes, "--sizes")
            if len(sizes) > MOST_STAGES or self.num_agents not in (None, sizes[0]):
                raise UsageError(f"--sizes takes up to {MOST_STAGES} sizes, and no --num_agents.")
            object.__setattr__(self, "num_agents", sizes[0])
            object.__setattr__(self, "stages", len(sizes))
        check_fields(self)
        self._check_mutated()
        if self.sides and not (len(self.sides) == len(set(self.sides)) == 2 and all(self.sides)):
            raise UsageError(
                "--sides takes two different names, with which the agents' names start."
            )
        if self.games_in(0) < self.survivors:
            raise UsageError(
                f"--first_games {self.first_games} cannot leave {self.survivors} survivors. Raise "
                "it, or lower --parallel_games."
            )
        if not self.is_external:
            object.__setattr__(self, "env", self.env.strip().lower())
        if self.total_steps and self.episodes:
            raise UsageError("--total_steps and --episodes both set the budget. Keep one.")
        if self.total_steps and len(self.total_steps) not in (1, self.stages):
            raise UsageError(
                f"--total_steps has {len(self.total_steps)} values for {self.stages} stage(s). "
                "Give one value, or one per stage."
            )
        most = matings(self.survivors, self.has_sides)
        if self.pairs is not None and not self.survivors <= self.pairs <= most:
            raise UsageError(
                f"--pairs must be from {self.survivors} to {most} with --parallel_games "
                f"{self.survivors}, not {self.pairs}."
            )

    def _check_mutated(self) -> None:
        known = {name: o.rule.needs for name, o in options_of(type(self)).items() if o.rule.search}
        for name in self.mutate or ():
            if name not in known:
                raise UsageError(f"--mutate cannot change {name!r}. {nearest(name, known)}")
            if (need := known[name]) and not need[1](self):
                raise UsageError(f"--mutate {name} has no effect without {need[0]}. Add that.")
            if self.mutate and self.mutate.count(name) > 1:
                raise UsageError(f"--mutate names {name} twice. Keep one.")

    @classmethod
    def from_options(cls, *layers: Mapping[str, Any]) -> Self:
        """A config from mappings with the names of the flags; later ones override earlier ones."""
        options = cls.merged_options(*layers)
        config = cls(**options)
        return cls(**config.crowded_defaults | options) if config.is_crowded else config

    @classmethod
    def merged_options(cls, *layers: Mapping[str, Any]) -> dict[str, Any]:
        """The layers as one, with each value checked alone and any preset spelt out."""
        return merge_layers(cls, layers)

    @classmethod
    def preset(cls, name: str, env: str) -> dict[str, Any]:
        """The options that one of the `PRESETS` sets in an environment."""
        if name not in PRESETS:
            raise UsageError(f"--preset cannot be {name!r}. Choose from: {', '.join(PRESETS)}.")
        if name == "paper":
            particular = REGISTRY[env].paper if env in REGISTRY else {}
            return {**cls.paper, **particular}
        if name == "original":
            return cls.original
        arguments = REGISTRY[env].changed_defaults(earlier=True) if env in REGISTRY else {}
        return earlier_defaults(cls) | ({"env_args": arguments} if arguments else {})

    def as_options(self) -> dict[str, Any]:
        """Every option, in the form that `from_options` takes."""
        options = dataclasses.asdict(self)
        if entry := REGISTRY.get(self.env):  # a file that lacks one is read as an earlier release's
            given = {key.strip().lower() for key in self.env_args}
            options["env_args"] |= {
                k: v for k, v in entry.changed_defaults().items() if k not in given
            }
        return options

    def identity(self) -> dict[str, Any]:
        """All that the result depends on."""
        options = {k: v for k, v in self.as_options().items() if k not in EXECUTION_OPTIONS}
        return {"algorithm": self.algorithm} | options

    @property
    def is_crowded(self) -> bool:
        """Whether, by the environment's word, agents on their own rewards block each other."""
        entry = self.built_in
        return bool(
            entry and not self.warm_start and entry.is_crowded(self.env_args, self.team_sizes)
        )

    @property
    def crowded_defaults(self) -> dict[str, Any]:
        """The defaults that differ where `is_crowded`."""
        return {"team_reward": 0.9}

    @property
    def team_sizes(self) -> list[int]:
        """The number of agents in each stage."""
        if self.sizes:
            return list(self.sizes)
        return [(self.num_agents or self.default_agents) * 2**stage for stage in range(self.stages)]

    @property
    def survivors(self) -> int:
        """K, the teams kept per stage."""
        return self.parallel_games or (1 if self.stages == 1 else 2 if self.has_sides else 3)

    @property
    def tuning(self) -> str:
        """`fine_tuning` as it applies. No team stays good against an opponent that learns."""
        return "bold" if self.has_sides and self.fine_tuning == "adaptive" else self.fine_tuning

    @property
    def keeping(self) -> str:
        """`keep` as it applies. A best so far means nothing against a moving opponent."""
        return "last" if self.has_sides else self.keep

    def games_in(self, stage: int) -> int:
        """How many games a stage plays, unless some of the stage before diverge."""
        if stage == 0:
            return self.first_games or self.survivors
        return self.pairs or matings(self.survivors, self.has_sides)

    def steps_for(self, stage: int, spec: Spec) -> int:
        """A game's budget in steps; for a budget in episodes, an estimate."""
        if self.episodes:
            return self.episodes * (self.max_steps or spec.time_limit or 100)
        if self.total_steps:
            return self.total_steps[min(stage, len(self.total_steps) - 1)]
        inherited = stage > 0 or self.warm_start is not None
        if self.budgets == "paper":
            episodes = self.built_in.paper_episodes if self.built_in else PAPER_EPISODES
            return episodes[inherited] * (self.max_steps or spec.time_limit or 100)
        if self.budgets == "short":
            spec = dataclasses.replace(spec, budget=spec.short_budget or spec.budget)
        return self.default_steps(spec, inherited)

    def gentle_options(self, spec: Spec) -> dict[str, Any]:
        """The options that differ while a good inherited team is fine-tuned."""
        return {"soften": 1.0}

    def bold_options(self, spec: Spec) -> dict[str, Any]:
        """The same for a bad one, whose copies may have to learn different jobs."""
        return {"kin_pooling": 0.0}

    def check_spec(self, spec: Spec) -> None:
        """Raise a `UsageError` if the learner, with these options, cannot take the environment."""
        if spec.turn_based:
            raise UsageError(
                f"In {self.env} agents take turns, and {self.algorithm} needs them to act at once. "
                "Use python -m mappo_epc."
            )

    def checkpoint_bytes(self, spec: Spec, steps: int) -> int:
        """The rough size of what a checkpoint holds beside the networks."""
        return 0

    @abc.abstractmethod
    def default_steps(self, spec: Spec, inherited: bool) -> int:
        """A game's budget where the user gives none."""

    @abc.abstractmethod
    def memory_bytes(self, spec: Spec, steps: int) -> dict[str, int]:
        """Rough sizes of a game's large arrays, by the flags that set them."""

    @abc.abstractmethod
    def make_policy(self, spec: Spec) -> Policy:
        """The actors, with weights from torch's global generator."""

    @abc.abstractmethod
    def make_learner(self, spec: Spec, num_envs: int, steps: int, seed: int) -> Learner:
        """A learner for one game of about `steps` steps."""

    def attention(
        self,
        spec: Spec,
        genome: StoredNetworks,
        inputs: np.ndarray,
        actions: np.ndarray,
        alive: np.ndarray | None = None,
    ) -> dict[str, np.ndarray]:
        """A team's attention at these (agents, steps, ...) inputs and actions, if it has any:
        (agents, other agents, steps) weights by what is attended to."""
        return {}


def learner_package(algorithm: Any) -> str:
    """`NAME_epc`, for a name with or without that ending."""
    return str(algorithm).strip().lower().removesuffix("_epc") + "_epc"


def config_class(algorithm: Any) -> type[Config]:
    """The `Config` of a learner's package."""
    name = learner_package(algorithm)
    try:
        package = importlib.import_module(name) if re.fullmatch(r"\w+", name) else None
    except ModuleNotFoundError:
        package = None
    found = getattr(package, "Config", None)
    if not (isinstance(found, type) and issubclass(found, Config) and found is not Config):
        raise UsageError(f"There is no learner called {algorithm!r}. Choose mappo or maddpg.")
    return found
