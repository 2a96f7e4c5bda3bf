"""What learners know of an environment. Arrays are (agents, copies, features) throughout."""

import collections
import dataclasses
import functools
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from marl_epc.envs.actions import Bounds
from marl_epc.envs.arrays import Values
from marl_epc.errors import UsageError

State = dict[str, Any]
Member = Any
Info = Any

SEAT_CODE_BITS = 6
MAX_AGENTS = 2**14
SMALL_TEAM = 2**SEAT_CODE_BITS
"""Up to this size every seat has a code and figures of its own, and a critic gets a user's global
state. Beyond it the codes repeat, and what is per seat is pooled."""


@dataclass(frozen=True)
class Entity:
    """A stretch of a vector: one thing of `width` values, or a set of `count` such things."""

    name: str
    width: int
    count: int | None = None
    flagged: bool = False
    """Whether a member's last value is 0 where it is absent."""
    grid: tuple[int, int] | None = None
    """For a picture, whose members are its pixels: its height and its width."""
    is_pooled: bool = True
    """False for a set that always has the same members in the same order, like plain values."""

    @property
    def size(self) -> int:
        return self.width * (1 if self.count is None else self.count)


@dataclass(frozen=True)
class Layout:
    """A vector as its entities in order, then `own` values about the agent itself."""

    entities: tuple[Entity, ...]
    own: int
    binary: int = 0
    """How many leading values are always 0 or 1."""
    bytes: int = 0
    """How many leading values are always whole numbers from 0 to 255."""
    has_seat_code: bool = False
    """Whether the own values end in one."""

    @property
    def size(self) -> int:
        return sum(entity.size for entity in self.entities) + self.own

    @property
    def has_sets(self) -> bool:
        return any(entity.count is not None and entity.is_pooled for entity in self.entities)

    @property
    def widths(self) -> tuple[int, ...]:
        """All that the shapes of a network's weights depend on."""
        grids = (side for entity in self.entities for side in entity.grid or ())
        return (*(entity.width for entity in self.entities), *grids, self.own)


@dataclass(frozen=True)
class Spec:
    """An environment at one team size, as it describes itself."""

    num_agents: int
    num_actions: int
    """The length of a mask: the choices, those of all `parts` together, or the axes of a `box`."""
    observation: Layout
    """What the environment emits."""
    inputs: Layout
    """What `features` makes of it for the networks."""
    features: Callable[[np.ndarray, np.ndarray], np.ndarray]
    """Inputs from observations (..., values) and their seats (...), and from nothing else."""
    state: Layout
    """An agent's view of the global state, for a centralised critic."""
    kinds: tuple[int, ...]
    """Per seat, numbered from 0: agents of one kind can share weights."""
    roles: tuple[str, ...]
    """Per seat: seats with the same role resemble each other, also across team sizes."""
    time_limit: int | None
    budget: tuple[int, int]
    """Steps in which an on-policy learner should learn: from scratch, and from smaller teams."""
    ranked: bool = False
    """Whether later seats get further in the game, and so learn all that earlier ones do."""
    needs_seat_code: bool = False
    """Whether shared weights need more than `inputs` to tell the agents apart."""
    has_success: bool = True
    measures: tuple[str, ...] = ()
    """The numbers in the last infos of another package's episode."""
    state_holds_inputs: bool = False
    """Whether an agent's view of the state begins with its inputs."""
    sides: tuple[str, ...] = ()
    """Per seat, if two sides play against each other. No kind or role is on both."""
    rivals: str | None = None
    """The flag that would name the sides, where it plainly has rivals and none is given."""
    notes: tuple[str, ...] = ()
    """What a user should know before training."""
    fault: str | None = None
    """Why it cannot be trained in."""
    usual_length: int | None = None
    """Of an episode of random play, where that may be far below `time_limit`."""
    turn_based: bool = False
    """Whether a step is one agent's move. All actions of the others are then masked."""
    one_copy_per_process: bool = False
    features_use_seat: bool = True
    """Whether `features` reads the agent's index in its team. If it does, the exported graph of a
    single agent takes that index as an input."""
    pays_the_dead: bool = False
    """Whether agents go on earning after they die, as with one reward for the team."""
    limit_is_ours: bool = False
    """Whether `time_limit` is a guard of ours, at which no episode is meant to end."""
    declared_limit: int | None = None
    """The time limit that a user's environment declares and keeps to, in steps or rounds."""
    evaluation_copies: int = 128
    """The most copies of the environment that an evaluation steps at once."""
    parts: tuple[int, ...] = ()
    """If an action is several choices at once: how many each part has."""
    box: Bounds | None = None
    """If actions are continuous."""
    targets: str | None = None
    """A set of `inputs`, if the last actions are one for each of its members."""
    has_masks: bool = False
    """Whether its views come with masks."""
    shares_state: bool = False
    """Whether all agents get the same reward and view of the state, so one value serves all."""
    copy_bytes: int = 0
    """Roughly what one copy of it takes, beside its views."""
    is_vector: bool = False
    """Whether it is a user's `VectorEnv`, JaxMARL's or VMAS's."""

    @property
    def target_set(self) -> Entity | None:
        return next((each for each in self.inputs.entities if each.name == self.targets), None)

    @property
    def fixed_actions(self) -> int:
        """Those that have no target."""
        return self.num_actions - ((self.target_set and self.target_set.count) or 0)

    @property
    def action_widths(self) -> tuple[int, tuple[int, ...], bool]:
        """All of the actions that a network's weights depend on."""
        return self.fixed_actions, self.parts, self.box is not None

    @property
    def is_discrete(self) -> bool:
        """Whether an action is one choice."""
        return not (self.parts or self.box)

    def in_own_units(self, actions: Values, seats: Values | None = None) -> Values:
        """A learner's actions as the environment takes them. `where` is as for `Bounds`."""
        return self.box.in_own_units(actions, seats) if self.box else actions

    @functools.cached_property
    def side_seats(self) -> dict[str, np.ndarray]:
        """Each side's seats, in the order of their first."""
        sides = np.array(self.sides)
        return {name: np.flatnonzero(sides == name) for name in dict.fromkeys(self.sides)}

    @property
    def seat_groups(self) -> list[np.ndarray]:
        """Each side's seats, or all as one group."""
        return list(self.side_seats.values()) or [np.arange(self.num_agents)]

    @property
    def agent_names(self) -> list[str]:
        """As PettingZoo knows a built-in environment's agents."""
        sides = self.sides or ("agent",) * self.num_agents
        return [f"{side}_{rank}" for side, rank in zip(sides, ranks(sides), strict=True)]

    def check_trainable(self) -> None:
        if self.fault:
            raise UsageError(f"--env: in an episode of random play, {self.fault}. Mend that first.")

    def team_inputs(self, observations: np.ndarray) -> np.ndarray:
        """`features` for a whole team's observations."""
        return self.features(observations, np.arange(self.num_agents)[:, None])

    def with_seat_code(self) -> "Spec":
        """This spec with the seat appended to the inputs, in a width that fits every team."""

        def features(observations: np.ndarray, seats: np.ndarray) -> np.ndarray:
            code = seat_code(np.broadcast_to(seats, observations.shape[:-1]))
            return np.concatenate([self.features(observations, seats), code], axis=-1)

        own = self.inputs.own + SEAT_CODE_BITS
        inputs = dataclasses.replace(self.inputs, own=own, has_seat_code=True)
        spec = dataclasses.replace(self, inputs=inputs, features=features)
        return dataclasses.replace(spec, needs_seat_code=False, state_holds_inputs=False)


def ranks(items: Iterable[Hashable]) -> list[int]:
    """For each item, how many equal ones come before it."""
    counters: dict[Hashable, Iterator[int]] = collections.defaultdict(itertools.count)
    return [next(counters[item]) for item in items]


def seat_code(seats: np.ndarray) -> np.ndarray:
    """The lowest bits of seat numbers, along a new last axis."""
    return ((seats[..., None] >> np.arange(SEAT_CODE_BITS)) & 1).astype(np.float32)


class View(NamedTuple):
    """The present moment of every copy. Its arrays are never changed afterwards."""

    observations: np.ndarray  # (agents, copies, values) float32
    masks: np.ndarray | None = None  # (agents, copies, actions) bool; None: all are allowed
    alive: np.ndarray | None = None  # (agents, copies) bool; None: all are
    state: np.ndarray | None = None  # (agents, copies, values) float32, if asked for


class Outcome(NamedTuple):
    """What a step brought.

    An agent that is not alive in the next view, and not `terminated`, was cut short alone. That one
    view still holds its last observation, to bootstrap from.
    """

    rewards: np.ndarray  # (agents, copies)
    terminated: np.ndarray  # (agents, copies): the agent has nothing more to gain or lose
    truncated: np.ndarray | None = None  # (copies,): cut by the environment's own time limit


class BatchedEnv(Protocol):
    """Copies of one environment, stepped together. The caller resets those that end."""

    spec: Spec
    num_envs: int

    def reset(self, copies: np.ndarray) -> None:
        """Start new episodes in the copies with these indices."""

    def step(self, actions: np.ndarray) -> Outcome:
        """Apply (agents, copies, ...) actions, in the environment's own units."""

    def view(self, with_state: bool = False) -> View:
        """What the agents see now."""

    def measures(self, copies: np.ndarray) -> dict[str, np.ndarray]:
        """Results of the episodes that just ended, each (copies,) or (agents, copies)."""

    def picture(self) -> np.ndarray:
        """The first copy as (height, width, RGB) bytes."""

    def text(self) -> str:
        """The first copy for a terminal."""

    def state_dict(self) -> State:
        """All that is needed to go on from here, as arrays and JSON values."""

    def load_state_dict(self, state: State) -> None:
        """Go on from a `state_dict`."""

    def close(self) -> None:
        """Release any processes and windows."""
