"""The interface between environments and learners: `Spec` describes an environment, and
`BatchedEnv` steps it.

Arrays have the axes (agents, copies, features) throughout. A *copy* is one of the parallel
instances of an environment, a *seat* is an agent's index in its team, and a *side* is one of two
opposed groups of agents.
"""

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
"""What an object saves in a checkpoint: nested dicts of NumPy arrays and JSON values."""
Member = Any
"""A value from a Gymnasium space, such as an observation or an action: a number, an array, or dicts
and tuples of those."""
Info = Any
"""The extra information that a user's environment returns beside its observations. It is usually a
dict, but its form is up to the environment."""

SEAT_CODE_BITS = 6
MAX_AGENTS = 2**14
SMALL_TEAM = 2**SEAT_CODE_BITS
"""The largest number of agents that counts as a small team. In a larger one, the binary codes that
tell agents their own index repeat, results are averaged and not listed by agent, and the critic
does not get the `state()` of a user's environment."""


@dataclass(frozen=True)
class Entity:
    """Describes consecutive values of an observation vector: either one object of `width` values,
    or an unordered set of `count` such objects, such as the other agents."""

    name: str
    width: int
    count: int | None = None
    flagged: bool = False
    """Whether the last value of each object in the set is a flag, which is 1 if the object is
    present and 0 if its row is only padding."""
    grid: tuple[int, int] | None = None
    """The height and the width in pixels if these values are a picture, and otherwise None."""
    is_pooled: bool = True
    """Whether networks pool over these objects, ignoring their order. It is False if the same
    objects always come in the same order, so that they can be read as one flat vector."""

    @property
    def size(self) -> int:
        return self.width * (1 if self.count is None else self.count)


@dataclass(frozen=True)
class Layout:
    """Describes how an observation vector is laid out: first the values of each of the `entities`
    (objects, or sets of objects) in order, and then `own` values about the observing agent
    itself."""

    entities: tuple[Entity, ...]
    own: int
    binary: int = 0
    """How many values at the start of the vector are always 0 or 1. A replay buffer can store each
    of those as one bit."""
    bytes: int = 0
    """How many values at the start of the vector are always whole numbers from 0 to 255. A replay
    buffer can store each of those as one byte."""
    has_seat_code: bool = False
    """Whether the vector ends with the agent's index in its team, written as binary digits."""

    @property
    def size(self) -> int:
        return sum(entity.size for entity in self.entities) + self.own

    @property
    def has_sets(self) -> bool:
        return any(entity.count is not None and entity.is_pooled for entity in self.entities)

    @property
    def widths(self) -> tuple[int, ...]:
        """The sizes of an observation's parts that fix the shapes of a network's weights: the
        values per observed object, any picture's height and width, and the number of values about
        the agent itself. The number of objects, such as other agents, is left out, so that teams of
        different sizes can have equal widths."""
        grids = (side for entity in self.entities for side in entity.grid or ())
        return (*(entity.width for entity in self.entities), *grids, self.own)


@dataclass(frozen=True)
class Spec:
    """Everything that a learner must know about an environment at one team size: its observations,
    its actions, which agents are alike, and how its episodes end."""

    num_agents: int
    num_actions: int
    """The length of an agent's action mask. That is the number of discrete actions, the total
    number of choices over all parts of a MultiDiscrete action, or the number of axes of a
    continuous one."""
    observation: Layout
    """The layout of one agent's observation vector, as the environment emits it."""
    inputs: Layout
    """The layout of the vector that an agent's networks receive, which the function `features`
    computes from its observation."""
    features: Callable[[np.ndarray, np.ndarray], np.ndarray]
    """The function that computes the networks' inputs from (..., values) observations and the (...)
    indices of the agents that made them. It must depend on nothing else."""
    state: Layout
    """The layout of the vector that a centralised critic receives for one agent, which describes
    the global state from that agent's point of view."""
    kinds: tuple[int, ...]
    """For each agent, the number of its kind, counted from 0. Agents of one kind have the same
    observation and action spaces, and so can share weights."""
    roles: tuple[str, ...]
    """For each agent, the name of its job, such as "runner". When a team grows, each agent of the
    larger team copies the weights of a parent agent with the same role."""
    time_limit: int | None
    budget: tuple[int, int]
    """Two numbers of environment steps within which an on-policy learner should learn the task:
    when it starts from scratch, and when it starts from the weights of smaller teams."""
    ranked: bool = False
    """Whether agents with a higher index get further in the task, and so learn all that the earlier
    ones do. The agents that are added to a growing team then copy the last one."""
    needs_seat_code: bool = False
    """Whether agents that share weights must be given their index in the team as an extra input,
    because their observations alone do not tell them apart."""
    has_success: bool = True
    measures: tuple[str, ...] = ()
    """The names of the numbers that a user's environment reports in its infos at the end of an
    episode, such as a score."""
    state_holds_inputs: bool = False
    """Whether the vector that a centralised critic receives for an agent begins with the inputs of
    that agent's policy."""
    sides: tuple[str, ...] = ()
    """For each agent, the name of its side, such as "red", if two groups of agents play against
    each other. It is empty in a cooperative task. Opponents never share weights or a role."""
    rivals: str | None = None
    """A command-line flag to suggest to the user, such as "--sides adversary agent", if random play
    shows two opposed groups of agents that the user has not declared. Otherwise None."""
    notes: tuple[str, ...] = ()
    """Remarks on the environment, as whole sentences, that are printed for the user before
    training."""
    fault: str | None = None
    """The reason why nothing can be learned in this environment, such as a reward that is not
    finite, or None if no such fault was found."""
    usual_length: int | None = None
    """The number of steps that an episode of random play took, for an environment whose episodes
    may end long before the time limit. None if it was not measured."""
    turn_based: bool = False
    """Whether agents take turns, so that a step is one agent's move. The action masks of the
    waiting agents then allow nothing."""
    one_copy_per_process: bool = False
    features_use_seat: bool = True
    """Whether the networks' inputs are computed from the agent's index in its team as well as from
    its observation. If so, a single agent's exported ONNX graph takes that index as an input."""
    pays_the_dead: bool = False
    """Whether agents go on receiving rewards after they die, as they do where the whole team shares
    one reward."""
    limit_is_ours: bool = False
    """Whether `time_limit` is only a safeguard against endless episodes, which we impose on a
    user's environment, and not a rule of the task."""
    declared_limit: int | None = None
    """The time limit that a user's environment declares and keeps to, or None. It counts steps or,
    where agents take turns, rounds."""
    evaluation_copies: int = 128
    """The largest number of parallel instances of the environment that an evaluation steps at
    once."""
    parts: tuple[int, ...] = ()
    """For a MultiDiscrete action, which is several choices made at once, the number of options in
    each choice. It is empty for other actions."""
    box: Bounds | None = None
    """The bounds of the agents' actions if those are continuous, and otherwise None."""
    targets: str | None = None
    """The name of a set of entities in the networks' inputs, if the last discrete actions each
    choose one of its members, as "attack enemy j" does. Otherwise None."""
    has_masks: bool = False
    """Whether the environment gives action masks, which say which actions each agent may take."""
    shares_state: bool = False
    """Whether all agents get the same reward and the same global state, so that a critic need
    compute only one value for the whole team."""
    copy_bytes: int = 0
    """A rough estimate of the bytes of memory that one instance of the environment takes, not
    counting its observations."""
    is_vector: bool = False
    """Whether this is an external environment that steps all its parallel instances in one call: a
    user's `VectorEnv`, or one from JaxMARL or VMAS."""

    @property
    def target_set(self) -> Entity | None:
        """The set of entities among which the last discrete actions choose, such as the enemies to
        attack, or None if no action has a target."""
        return next((each for each in self.inputs.entities if each.name == self.targets), None)

    @property
    def fixed_actions(self) -> int:
        """The number of actions that do not choose a target from a set of entities, such as the
        moves. Unlike the number of targets, it does not grow with the team."""
        return self.num_actions - ((self.target_set and self.target_set.count) or 0)

    @property
    def action_widths(self) -> tuple[int, tuple[int, ...], bool]:
        """The facts about the actions on which the shapes of a network's weights depend: the number
        of actions without a target, the sizes of a MultiDiscrete's parts, and whether actions are
        continuous."""
        return self.fixed_actions, self.parts, self.box is not None

    @property
    def is_discrete(self) -> bool:
        """Whether an action is a single discrete choice, and not MultiDiscrete or continuous."""
        return not (self.parts or self.box)

    def in_own_units(self, actions: Values, seats: Values | None = None) -> Values:
        """Convert a learner's actions to the environment's units. Continuous actions are rescaled
        to their bounds, and discrete ones are returned as they are.

        `seats` gives the agent's index for each row of `actions`. With None, the rows are the whole
        team in order.
        """
        return self.box.in_own_units(actions, seats) if self.box else actions

    @functools.cached_property
    def side_seats(self) -> dict[str, np.ndarray]:
        """The indices of the agents on each of two opposed sides, by the side's name. It is empty
        in a cooperative task."""
        sides = np.array(self.sides)
        return {name: np.flatnonzero(sides == name) for name in dict.fromkeys(self.sides)}

    @property
    def seat_groups(self) -> list[np.ndarray]:
        """The indices of the agents in each group that cooperates: one array for each of two
        opposed sides, or a single array of all agents."""
        return list(self.side_seats.values()) or [np.arange(self.num_agents)]

    @property
    def agent_names(self) -> list[str]:
        """The names that a built-in environment's agents have under PettingZoo, such as "agent_0",
        or "red_0" where there are opposed sides."""
        sides = self.sides or ("agent",) * self.num_agents
        return [f"{side}_{rank}" for side, rank in zip(sides, ranks(sides), strict=True)]

    def check_trainable(self) -> None:
        """Raise a UsageError if random play showed a fault that makes learning impossible."""
        if self.fault:
            raise UsageError(f"--env: in an episode of random play, {self.fault}. Mend that first.")

    def team_inputs(self, observations: np.ndarray) -> np.ndarray:
        """Compute the networks' inputs from all agents' raw observations, which have the shape
        (agents, parallel environments, values)."""
        return self.features(observations, np.arange(self.num_agents)[:, None])

    def with_seat_code(self) -> "Spec":
        """Return a copy of this spec whose network inputs end with the agent's index, in binary.

        That lets agents with shared weights behave differently. The code has the same width at
        every team size, so weights carry over as the team grows.
        """

        def features(observations: np.ndarray, seats: np.ndarray) -> np.ndarray:
            code = seat_code(np.broadcast_to(seats, observations.shape[:-1]))
            return np.concatenate([self.features(observations, seats), code], axis=-1)

        own = self.inputs.own + SEAT_CODE_BITS
        inputs = dataclasses.replace(self.inputs, own=own, has_seat_code=True)
        spec = dataclasses.replace(self, inputs=inputs, features=features)
        return dataclasses.replace(spec, needs_seat_code=False, state_holds_inputs=False)


def ranks(items: Iterable[Hashable]) -> list[int]:
    """Count, for each item, how many equal items come before it. So "aba" gives [0, 0, 1]."""
    counters: dict[Hashable, Iterator[int]] = collections.defaultdict(itertools.count)
    return [next(counters[item]) for item in items]


def seat_code(seats: np.ndarray) -> np.ndarray:
    """Write agents' indices as binary digits along a new last axis, lowest digit first. Only the
    lowest `SEAT_CODE_BITS` digits are kept, as float32."""
    return ((seats[..., None] >> np.arange(SEAT_CODE_BITS)) & 1).astype(np.float32)


class View(NamedTuple):
    """What the agents observe at one moment, in all parallel instances of an environment. The
    arrays are never changed afterwards, so they can be kept without copying."""

    observations: np.ndarray  # (agents, copies, values) float32
    masks: np.ndarray | None = None  # (agents, copies, actions) bool; None: all are allowed
    alive: np.ndarray | None = None  # (agents, copies) bool; None: all are
    state: np.ndarray | None = None  # (agents, copies, values) float32, if asked for


class Outcome(NamedTuple):
    """The rewards and the endings that one step brought, in all parallel instances of an
    environment.

    An agent that is neither `terminated` nor alive at the next step was truncated while the others
    play on. The next step's observations then still hold its last one, from which a critic can
    bootstrap.
    """

    rewards: np.ndarray  # (agents, copies)
    terminated: np.ndarray  # (agents, copies): the agent has nothing more to gain or lose
    truncated: np.ndarray | None = None  # (copies,): cut by the environment's own time limit


class BatchedEnv(Protocol):
    """Parallel instances ("copies") of one environment, which are stepped together. Nothing is
    reset automatically: the caller resets the copies whose episodes have ended."""

    spec: Spec
    num_envs: int

    def reset(self, copies: np.ndarray) -> None:
        """Start new episodes in the parallel instances whose indices are in `copies`."""

    def step(self, actions: np.ndarray) -> Outcome:
        """Advance every parallel environment by one step, and return the rewards and endings.
        `actions` is (agents, parallel environments, ...), and continuous ones are already rescaled
        to the environment's bounds."""

    def view(self, with_state: bool = False) -> View:
        """Return the agents' current observations and action masks, and who is alive. With
        `with_state`, also return the global state for a centralised critic."""

    def measures(self, copies: np.ndarray) -> dict[str, np.ndarray]:
        """Return the environment's own results, such as "success", for the episodes that have just
        ended in the parallel environments whose indices are in `copies`. Each array has the shape
        (len(copies),) or (agents, len(copies))."""

    def picture(self) -> np.ndarray:
        """Draw the first of the parallel instances as a (height, width, RGB) array of bytes."""

    def text(self) -> str:
        """Describe the first of the parallel instances as text for a terminal."""

    def state_dict(self) -> State:
        """Return all that is needed to resume the current episodes, as arrays and JSON values."""

    def load_state_dict(self, state: State) -> None:
        """Resume the episodes that `state_dict` saved."""

    def close(self) -> None:
        """Release any processes and windows that the environment holds."""
