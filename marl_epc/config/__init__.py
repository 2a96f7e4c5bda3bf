"""A run's options, and what a learner's package adds to them.

Each concern declares its own in a module here. `layers.py` works out their values, with the
defaults that `defaults.py` reads, and `plan.py` the values of each game.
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
from marl_epc.utils.options import Need, no_effect, options_of, parse_fields

if TYPE_CHECKING:  # these import torch, which --help and bad input should not wait for
    import numpy as np

    from marl_epc.learner import Learner, StoredNetworks
    from marl_epc.nn.distributions import DistributionFactory
    from marl_epc.nn.policy import Policy
    from marl_epc.nn.stacked import Seats


@dataclass(frozen=True, kw_only=True)
class Config(ExecutionOptions, TrainingOptions, BudgetOptions):
    """A run's settings. A learner's package subclasses this and exports it as `Config`."""

    algorithm: ClassVar[str] = ""
    """The name of the learner's package. A defaults.toml beside the class that sets it is read."""
    takes_any_actions: ClassVar[bool] = False
    """Whether it takes Box and MultiDiscrete actions too."""
    needs: ClassVar[dict[str, Need]] = {}
    """What inherited options depend on in this learner."""

    def __new__(cls, **given: Any) -> Self:
        """A dataclass cannot tell what it was given, and the other options depend on that."""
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
    def from_options(cls, *layers: Mapping[str, Any]) -> Self:
        """A config from mappings with the names of the flags; later ones override earlier ones."""
        values, origin = resolve(cls, layers)
        config = cls(**values)
        vars(config)["_origin"] = origin
        return config

    def revised(self, source: str, **changes: Any) -> Self:
        """With these values, which are put down to this source unless the user gave the option."""
        config, origin = dataclasses.replace(self, **changes), self.origin
        changed = {name for name, value in changes.items() if value != getattr(self, name)}
        sources = origin.sources | dict.fromkeys(changed - origin.chosen, source)
        vars(config)["_origin"] = dataclasses.replace(origin, sources=sources)
        return config

    def as_options(self) -> dict[str, Any]:
        """Every option, in the form that `from_options` takes."""
        return dataclasses.asdict(self)

    def stored_options(self) -> dict[str, Any]:
        """Every option, in a form that keeps the environment's arguments whole through JSON."""
        return self.as_options() | {"env_args": to_stored(self.env_args)}

    def identity(self) -> dict[str, Any]:
        """The learner's name and the `stored_options` on which a run's result depends."""
        options = {k: v for k, v in self.stored_options().items() if k not in EXECUTION_OPTIONS}
        return {"algorithm": self.algorithm} | options

    def implied_options(self, origin: Origin) -> dict[str, tuple[Any, str]]:
        """Values that follow from others, each with the reason."""
        implied: dict[str, tuple[Any, str]] = {}
        is_limited = self.agents_at_once or max(self.team_sizes) > SMALL_TEAM
        if is_limited and "num_envs" in origin.chosen and "agents_at_once" not in origin.chosen:
            implied["agents_at_once"] = 0, "no limit, since --num_envs is given"
        is_open = self.is_external and "eval_episodes" not in origin.sources
        if is_open and (episodes := self.affordable_episodes()) < self.eval_episodes:
            implied["eval_episodes"] = episodes, "as many as are cheap beside the training"
        return implied

    def refuse_change(self, name: str, lack: str) -> None:
        """For an option that can have no effect in this environment."""
        if name in self.origin.chosen and getattr(self, name) != self.origin.defaults[name]:
            raise no_effect(name, lack)

    def grown_options(self, spec: Spec) -> dict[str, Any]:
        """The options that differ in any game that inherits its team."""
        return {}

    def gentle_options(self, spec: Spec) -> dict[str, Any]:
        """The options that differ while an inherited team carries on learning."""
        return {"soften": 1.0}

    def bold_options(self, spec: Spec) -> dict[str, Any]:
        """The same for one that explores again, whose copies may have to learn different jobs."""
        return {"kin_pooling": 0.0}

    def limited_options(self, spec: Spec, steps: int) -> dict[str, tuple[Any, str]]:
        """Values that a game of this size and length cannot have in full, each with the reason."""
        return {}

    def fewest_steps(self, copies: int) -> int:
        """The steps that a handful of updates take; a smaller budget gets a warning."""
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
        """The rough size of what a checkpoint holds beside the networks."""
        return 0

    @abc.abstractmethod
    def memory_bytes(self, spec: Spec, steps: int) -> dict[str, int]:
        """Rough sizes of a game's large arrays, by the flags that set them."""

    @abc.abstractmethod
    def make_policy(self, spec: Spec) -> Policy:
        """The actors, with weights from torch's global generator."""

    @abc.abstractmethod
    def make_learner(self, spec: Spec, num_envs: int, steps: int, seed: int) -> Learner:
        """A learner for one game of about `steps` steps."""

    def build(self, make: Callable[[Spec], Any], spec: Spec) -> Any:
        """The network of `make_policy` or the like, with weight sets for any ordinary modules."""
        from marl_epc.nn.ordinary import with_weight_sets
        from marl_epc.nn.stacked import Seats

        return with_weight_sets(lambda: make(spec), Seats.of(spec, self.share_parameters))

    def build_policy(self, spec: Spec) -> Policy:
        """The same for the actors, which may also be one bare module from inputs to logits."""
        from marl_epc.nn.policy import Policy

        policy = self.build(self.make_policy, spec)
        policy = policy if isinstance(policy, Policy) else Policy(policy.seats, None, policy)
        policy.distribution = self.make_distribution(spec, policy.seats)
        policy.plays_greedily = self.plays_greedily(spec)
        return policy

    def make_distribution(self, spec: Spec, seats: Seats) -> DistributionFactory:
        """What the actors' outputs mean."""
        from marl_epc.nn.distributions import distribution_factory

        return distribution_factory(spec, seats)

    def plays_greedily(self, spec: Spec) -> bool:
        """Whether a team is its most likely actions, and is evaluated, chosen and shown so."""
        return False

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


def unknown_learner(algorithm: object) -> UsageError:
    return UsageError(f"There is no learner called {algorithm!r}. Choose mappo, maddpg or qmix.")


def config_class(algorithm: Any) -> type[Config]:
    """The `Config` of a learner's package."""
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
