"""The options of a training run, and the methods by which a learner's package plugs into the
curriculum.

The modules beside this one declare the options by topic. layers.py works out a run's values from
defaults, files and flags, and plan.py the values with which each team trains.
"""

from __future__ import annotations

import abc
import dataclasses
import importlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

from marl_epc.config.budget import BudgetOptions
from marl_epc.config.execution import EXECUTION_OPTIONS, ExecutionOptions
from marl_epc.config.layers import Earlier, Layer, Origin, resolve
from marl_epc.config.training import TrainingOptions
from marl_epc.envs.base import SMALL_TEAM, Spec
from marl_epc.errors import UsageError
from marl_epc.utils.literals import to_stored
from marl_epc.utils.options import Need, Options, no_effect, options_of, parse_fields

if TYPE_CHECKING:  # these import torch, which --help and bad input should not wait for
    from marl_epc.learner import Learner
    from marl_epc.nn.distributions import DistributionFactory
    from marl_epc.nn.policy import Policy
    from marl_epc.nn.stacked import Seats

Reasoned = dict[str, tuple[object, str]]
"""Values for some options, by name, each with the reason that `--explain` gives for it."""


@dataclass(frozen=True, kw_only=True)
class Config(ExecutionOptions, TrainingOptions, BudgetOptions):
    """The settings of a training run. A learner's package subclasses this, and exports the subclass
    under the name `Config`."""

    algorithm: ClassVar[str] = ""
    """The name of the learner's package, such as "mappo_epc". If a file defaults.toml lies beside
    the class that sets this name, the options' defaults are read from it."""
    takes_any_actions: ClassVar[bool] = False
    """Whether the learner takes Box and MultiDiscrete actions, as well as Discrete ones."""
    needs: ClassVar[dict[str, Need]] = {}
    """For options that a base class declares, the condition without which they have no effect in
    this learner. Changing such an option is then refused."""

    def __new__(cls, **given: Any) -> Self:
        """Note which options the caller gave, which a dataclass cannot otherwise tell, since the
        defaults of the others depend on them."""
        config = super().__new__(cls)
        vars(config)["_origin"] = Origin([Layer(given)])
        return config

    def __post_init__(self) -> None:
        (given,) = self.origin.layers
        if len(given) < len(options_of(self.__class__)):
            values, origin = resolve(type(self), [given])
            vars(self).update(values, _origin=origin)
        else:  # as from a file or from `dataclasses.replace`, which looks at no environment
            vars(self)["_origin"] = Origin([Earlier(given)])
        parse_fields(self)
        self._check_environment()
        self._check_curriculum()
        self._check_budget()

    @property
    def origin(self) -> Origin:
        return vars(self)["_origin"]

    @classmethod
    def from_options(cls, *layers: Mapping[str, object]) -> Self:
        """Make a config from dicts whose keys are the names of the flags. A later dict overrides an
        earlier one, and all other options get their defaults for the task."""
        values, origin = resolve(cls, layers)
        config = cls(**values)
        vars(config)["_origin"] = origin
        return config

    def revised(self, source: str, **changes: Any) -> Self:
        """Return a copy with some options changed. `--explain` will name `source` as where their
        values came from, unless the user gave them."""
        config, origin = dataclasses.replace(self, **changes), self.origin
        changed = {name for name, value in changes.items() if value != getattr(self, name)}
        sources = origin.sources | dict.fromkeys(changed - origin.chosen, source)
        vars(config)["_origin"] = dataclasses.replace(origin, sources=sources)
        return config

    def as_options(self) -> Options:
        """Return every option as a dict, in the form that `from_options` takes."""
        return dataclasses.asdict(self)

    def stored_options(self) -> Options:
        """Return every option as a dict for a JSON file, with any tuples among the environment's
        arguments tagged so that they are read back as tuples."""
        return self.as_options() | {"env_args": to_stored(self.env_args)}

    def identity(self) -> Options:
        """Return the learner's name and the options on which a run's result depends, which leaves
        out those such as the run's folder and the number of workers."""
        options = {k: v for k, v in self.stored_options().items() if k not in EXECUTION_OPTIONS}
        return {"algorithm": self.algorithm} | options

    def implied_options(self, origin: Origin) -> Reasoned:
        """Return the values of options that follow from other options, each with the reason. For
        example, giving `--num_envs` lifts the default limit on the agents simulated at once.
        `origin` says which options the user gave."""
        implied: Reasoned = {}
        is_limited = self.agents_at_once or max(self.team_sizes) > SMALL_TEAM
        if is_limited and "num_envs" in origin.chosen and "agents_at_once" not in origin.chosen:
            implied["agents_at_once"] = 0, "no limit, since --num_envs is given"
        is_open = self.is_external and "eval_episodes" not in origin.sources
        if is_open and (episodes := self.affordable_episodes()) < self.eval_episodes:
            implied["eval_episodes"] = episodes, "as many as are cheap beside the training"
        return implied

    def refuse_change(self, name: str, lack: str) -> None:
        """Raise a `UsageError` if the user changed the option `name`, which has no effect in this
        environment. `lack` says in words what the option would need."""
        if name in self.origin.chosen and getattr(self, name) != self.origin.defaults[name]:
            raise no_effect(name, lack)

    def gentle_options(self, spec: Spec) -> Options:
        """Return the options that take other values in gentle fine-tuning, where a team that has
        inherited its weights simply carries on learning."""
        return {"soften": 1.0}

    def bold_options(self, spec: Spec) -> Options:
        """Return the options that take other values in bold fine-tuning, where a team that has
        inherited its weights starts to explore again. Its copied agents may need to learn different
        jobs, so they do not pool their gradients."""
        return {"kin_pooling": 0.0}

    def limited_options(self, spec: Spec, steps: int) -> Reasoned:
        """Return the options that cannot have their requested values in this environment or with a
        budget of `steps`, each with the value to use instead and the reason."""
        return {}

    def fewest_steps(self, copies: int) -> int:
        """Return the environment steps that about five updates take with `copies` parallel
        environments. A user whose training budget is smaller is warned that little will be
        learned."""
        return 0

    def check_spec(self, spec: Spec) -> None:
        """Raise a `UsageError` if the learner, with these options, cannot take the environment."""
        if spec.turn_based:
            raise UsageError(
                f"In {self.env} agents take turns, and {self.algorithm} needs them to act at once. "
                "Use python -m mappo_epc."
            )
        if not (spec.is_discrete or self.takes_any_actions):
            raise UsageError(
                f"{self.env} has {'Box' if spec.box else 'MultiDiscrete'} actions, and "
                f"{self.algorithm} needs Discrete ones. Choose the environment's discrete form "
                "through --env_args, or use python -m mappo_epc or python -m maddpg_epc."
            )

    def checkpoint_bytes(self, spec: Spec, steps: int) -> int:
        """Estimate the bytes that a checkpoint holds beside the networks, such as a replay buffer,
        for a training of so many steps."""
        return 0

    @abc.abstractmethod
    def memory_bytes(self, spec: Spec, steps: int) -> dict[str, int]:
        """Estimate the bytes of the large arrays in a training of so many steps. Each key names the
        flags that would make that array smaller, for the message if memory is short."""

    @abc.abstractmethod
    def make_policy(self, spec: Spec) -> Policy:
        """Build all agents' actors, drawing their initial weights from torch's global generator."""

    @abc.abstractmethod
    def make_learner(self, spec: Spec, num_envs: int, steps: int, seed: int) -> Learner:
        """Build the learning algorithm for one team, which will train for about `steps` steps in
        `num_envs` parallel environments."""

    def build(self, make: Callable[[Spec], Any], spec: Spec) -> Any:
        """Call a network's factory, such as `make_policy`, and give each agent its own copy of any
        ordinary torch modules in the result."""
        from marl_epc.nn.ordinary import with_weight_sets
        from marl_epc.nn.stacked import Seats

        return with_weight_sets(lambda: make(spec), Seats.of(spec, self.share_parameters))

    def build_policy(self, spec: Spec) -> Policy:
        """Build all agents' actors with `make_policy`, ready to act. If that gives a bare module
        from inputs to logits, it is wrapped in a `Policy`."""
        from marl_epc.nn.policy import Policy

        policy = self.build(self.make_policy, spec)
        policy = policy if isinstance(policy, Policy) else Policy(policy.seats, None, policy)
        policy.distribution = self.make_distribution(spec, policy.seats)
        policy.plays_greedily = self.plays_greedily(spec)
        return policy

    def make_distribution(self, spec: Spec, seats: Seats) -> DistributionFactory:
        """Return the factory that turns the actors' outputs into a distribution over actions."""
        from marl_epc.nn.distributions import distribution_factory

        return distribution_factory(spec, seats)

    def plays_greedily(self, spec: Spec) -> bool:
        """Whether this learner's agents take their best action in evaluation and selection, instead
        of sampling one."""
        return False


def learner_package(algorithm: object) -> str:
    """The name of a learner's package: "mappo" and "mappo_epc" both give "mappo_epc"."""
    return str(algorithm).strip().lower().removesuffix("_epc") + "_epc"


def unknown_learner(algorithm: object) -> UsageError:
    return UsageError(f"There is no learner called {algorithm!r}. Choose mappo, maddpg or qmix.")


def config_class(algorithm: object) -> type[Config]:
    """Import a learner's package by its name, such as "mappo", and return its `Config` class."""
    name = learner_package(algorithm)
    try:
        package = importlib.import_module(name) if re.fullmatch(r"\w+", name) else None
    except ImportError as error:
        if not (isinstance(error, ModuleNotFoundError) and error.name == name):
            raise UsageError(
                f"The learner {name} cannot be imported: {error}. Install what it needs."
            ) from None
        package = None
    found = getattr(package, "Config", None)
    if not (isinstance(found, type) and issubclass(found, Config) and found is not Config):
        raise unknown_learner(algorithm)
    return found
