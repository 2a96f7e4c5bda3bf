"""The fleet's copies. Arrays are (copies, robots) or (copies, cells), as `loops.py` has them."""

import functools
from collections.abc import Sequence
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike

from marl_epc.envs.base import Outcome, View
from marl_epc.envs.built_in import BuiltInEnv, Options, State
from marl_epc.envs.fleet import drawing, floors, rules
from marl_epc.envs.fleet.rules import MOVES, REACH, UNIT
from marl_epc.envs.fleet.spec import Arguments, describe
from marl_epc.errors import UsageError

_FRAMES = np.array([[ahead, (ahead[1], -ahead[0])] for ahead in MOVES[1:]])
"""For each heading, the directions ahead and to the right."""
_TURNS = np.ascontiguousarray(MOVES @ _FRAMES.swapaxes(1, 2), np.float32)


def _loops() -> ModuleType:
    """Late, since it compiles."""
    from marl_epc.envs.fleet import loops

    return loops


class Fleet(BuiltInEnv):
    """A `BatchedEnv`. `plans` has a floor for each copy, in place of the arguments' map."""

    stored = ("cells", "goals", "moves", "waits", "arrivals", "clock", "areas", "tolls", "choices")

    def __init__(
        self,
        num_agents: int,
        num_envs: int,
        seed: int | None,
        arguments: Arguments,
        plans: Sequence[floors.Floor] = (),
    ):
        super().__init__(num_envs, seed)
        self.arguments = arguments
        self.plans = (
            plans if plans or arguments.kind else [arguments.floor_for(num_agents)] * num_envs
        )
        shapes = [plan.cells.shape for plan in self.plans] or [floors.largest_shape(num_agents)]
        self.shape = height, width = tuple(np.max(shapes, axis=0) + 2 * REACH)
        self.spec = describe(num_agents, arguments, area := int(height * width))
        self._strides, seen = np.array([width, 1]), rules.within(rules.SIGHT)
        self.steps = MOVES @ self._strides
        self._sight = seen[seen.any(axis=1)] @ _FRAMES @ self._strides
        self._nearby = rules.within(rules.NEARBY * (arguments.reward == "nearby")) @ self._strides

        robots = num_envs, num_agents
        self.cells, self.goals, self.moves, self.waits, self.arrivals = np.zeros((5, *robots), int)
        self.clock = np.zeros(num_envs, int)
        self.areas, self.robot_at, self.choices = np.zeros((3, num_envs, area), np.int32)
        self.first_choice, self.choice_count = np.zeros((2, *robots), int)
        """A robot's stretch of `choices`: the cells that can be goals, sorted by their area."""
        self.tolls = np.zeros((num_envs, area, 4), np.uint8)
        self.routes: dict[int, list[list[int]]] = {}
        """Each robot's goals, in the copies where they are given."""
        self._claims, self._is_stale = np.full(area, -1, np.int32), np.ones(robots, bool)
        self._unpriced: dict[int, floors.Floor] = {}
        for copy, plan in enumerate(self.plans):
            self._lay(copy, plan)
        self.reset(np.arange(num_envs))

    def _padded(self, values: np.ndarray) -> np.ndarray:
        grid = np.zeros(self.shape, values.dtype)
        grid[REACH : REACH + len(values), REACH : REACH + values.shape[1]] = values
        return grid.ravel()

    def _inside(self) -> np.ndarray:
        return self._padded(np.ones(np.subtract(self.shape, 2 * REACH), bool))

    def places(self, cells: np.ndarray) -> np.ndarray:
        """As rows and columns of the floor, along a new last axis."""
        return np.stack(np.divmod(cells, self.shape[1]), axis=-1) - REACH

    def _lay(self, copy: int, floor: floors.Floor) -> floors.Floor:
        self.areas[copy], self._unpriced[copy] = self._padded(floor.areas), floor
        goals = np.flatnonzero(self._padded(floor.goals))
        self.choices[copy] = 0
        self.choices[copy, -len(goals) :] = goals[self.areas[copy, goals].argsort(kind="stable")]
        return floor

    def reset(self, copies: np.ndarray) -> None:
        size, kind = self.spec.num_agents, self.arguments.kind or ""
        for copy in copies.tolist():
            if self.plans:
                floor = self.plans[copy]
            else:
                floor = self._lay(copy, floors.generated(kind, size, self.rng))
            self.routes.pop(copy, None)
            starts = np.flatnonzero(self._padded(floor.starts))
            self._place(copy, self.rng.choice(starts, size, replace=False))

    def _place(self, copy: int, cells: np.ndarray) -> None:
        self.moves[copy] = self.waits[copy] = self.arrivals[copy] = self.clock[copy] = 0
        self.cells[copy] = cells
        self._index(copy)
        self._next_goals(np.full(len(cells), copy), np.arange(len(cells)))

    def _index(self, copy: int) -> None:
        cells, areas = self.cells[copy], self.areas[copy]
        self.robot_at[copy], by_area = -1, areas[self.choices[copy]]
        self.robot_at[copy, cells] = np.arange(len(cells))
        self.first_choice[copy] = first = by_area.searchsorted(areas[cells])
        self.choice_count[copy] = by_area.searchsorted(areas[cells], "right") - first

    def _next_goals(self, copies: np.ndarray, robots: np.ndarray) -> None:
        self._is_stale[copies, robots] = True
        if self.routes:
            is_given = np.isin(copies, list(self.routes))
            for copy, robot in zip(copies[is_given], robots[is_given], strict=True):
                route = self.routes[copy][robot]
                self.goals[copy, robot] = route[self.arrivals[copy, robot] % len(route)]
            copies, robots = copies[~is_given], robots[~is_given]
        while len(robots):
            draws = self.rng.integers(self.choice_count[copies, robots])
            goals = self.choices[copies, self.first_choice[copies, robots] + draws]
            self.goals[copies, robots] = goals
            is_here = goals == self.cells[copies, robots]
            copies, robots = copies[is_here], robots[is_here]

    def _cells_at(self, copy: int, places: ArrayLike, name: str) -> np.ndarray:
        try:
            table = np.array(places)
        except ValueError:
            table = np.empty(0)
        if table.ndim != 2 or table.shape[1] != 2 or table.dtype.kind not in "iu":
            raise UsageError(f"{name} must be a list of [row, column], in whole numbers.")
        cells = (table.astype(int) + REACH).clip(0, np.subtract(self.shape, 1)) @ self._strides
        for place in table[self.areas[copy, cells] == 0][:1].tolist():
            raise UsageError(f"{name}: {place} is a wall, or is off the floor.")
        return cells

    def arrange(self, options: Options, copy: int = 0) -> None:
        """`starts` has a place for each robot, and `goals` a list of them, which starts over."""
        size, cells, areas = self.spec.num_agents, self.cells[copy].copy(), self.areas[copy]
        if "starts" in options:
            cells = self._cells_at(copy, options["starts"], "starts")
            if not len(cells) == len(set(cells.tolist())) == size:
                raise UsageError(f"starts must have {size} different cells, one for each robot.")
        if "goals" in options:
            given = options["goals"] if np.iterable(options["goals"]) else ()
            routes = [self._cells_at(copy, each, "Each robot's goals") for each in given]
            if len(routes) != size:
                raise UsageError(f"goals must have {size} lists, one for each robot.")
            for robot, route in enumerate(routes):
                for goal in self.places(route[areas[route] != areas[cells[robot]]])[:1].tolist():
                    raise UsageError(f"Robot {robot} cannot reach its goal {goal} from its start.")
            self.routes[copy] = [route.tolist() for route in routes]
        elif (np.bincount(areas[self.choices[copy]], minlength=len(areas))[areas[cells]] < 2).any():
            raise UsageError("starts: a robot there cannot reach two goals. Choose other cells.")
        self._place(copy, cells)

    @functools.cached_property
    def fields(self) -> np.ndarray:
        """Each robot's cost-to-go from every cell. It is large, and a spec needs none."""
        return np.zeros((*self.cells.shape, self.areas.shape[1]), np.int16)

    @functools.cached_property
    def _work(self) -> tuple[np.ndarray, ...]:
        return _loops().scratch(self.areas.shape[1])

    def _plain_tolls(self, is_free: np.ndarray) -> np.ndarray:
        moves = [is_free & np.roll(is_free, -step) for step in self.steps[1:]]
        return UNIT * np.stack(moves, axis=1).astype(np.uint8)

    def _tolls_of(self, floor: floors.Floor) -> np.ndarray:
        """With lanes, they follow from the floor and the fleet's size, and from no robot's goal."""
        tolls = self._plain_tolls(self._padded(floor.areas) > 0)
        if self.arguments.guide == "lanes":
            used = self._padded(floor.goals & np.isin(floor.areas, floor.areas[floor.starts]))
            goals = np.random.default_rng(0).choice(np.flatnonzero(used), rules.ROUNDS)
            flows, spare = np.zeros(tolls.shape, "f"), np.zeros((2, len(tolls)), "f")
            size = self.spec.num_agents
            _loops().settle_traffic(goals, used, size, tolls, self.steps, flows, spare, self._work)
        return tolls

    def find_ways(self) -> None:
        """Bring the tolls and the cost-to-go up to date."""
        priced = {floor: self._tolls_of(floor) for floor in set(self._unpriced.values())}
        while self._unpriced:
            copy, floor = self._unpriced.popitem()
            self.tolls[copy] = priced[floor]
        tolls = self.tolls
        if self.arguments.guide == "straight":
            tolls = np.tile(self._plain_tolls(self._inside()), (self.num_envs, 1, 1))
        _loops().find_ways(self._is_stale, self.goals, tolls, self.steps, self.fields, self._work)

    def step(self, actions: np.ndarray) -> Outcome:
        self.find_ways()
        loops, self.moves[:] = _loops(), actions.T
        robots = self.moves, self.cells, self.steps, self.robot_at
        loops.advance(*robots, self.tolls, self._claims)
        rewards, spare = np.empty(actions.shape, np.float32), np.empty(len(actions), np.float32)
        loops.pay(*robots, self.fields, self._nearby, spare, rewards)
        self.waits[:] = np.where(self.moves, 0, self.waits + 1)
        self.arrivals += (arrived := self.cells == self.goals)
        self.clock += 1
        self._next_goals(*arrived.nonzero())
        if self.arguments.reward == "goals":
            rewards[:] = arrived.T
        return Outcome(rewards, np.zeros(rewards.shape, bool))

    def view(self, with_state: bool = False) -> View:
        """A critic's view goes on with the way that each robot in sight would like to go."""
        self.find_ways()
        shape, size = self.cells.shape[::-1], self.spec.observation.size
        seen = np.zeros((*shape, self.spec.state.size if with_state else size), np.float32)
        masks, headings = np.zeros((*shape, len(MOVES)), bool), np.empty(shape[0], int)
        robots = self.cells, self.goals, self.moves, self.waits, self.fields
        floor = self.tolls, self.areas, self.robot_at, self.steps
        _loops().look(*robots, *floor, self._sight, _TURNS, headings, seen, masks)
        allowed = masks if self.spec.has_masks else None
        return View(seen[..., :size], allowed, state=seen if with_state else None)

    def measures(self, copies: np.ndarray) -> dict[str, np.ndarray]:
        return {"throughput": self.arrivals[copies].sum(axis=1) / self.clock[copies].clip(1)}

    def infos(self) -> list[dict[str, list[int]]]:
        """Of the first copy's robots."""
        pairs = self.places(np.stack([self.cells[0], self.goals[0]], axis=1)).tolist()
        return [{"position": position, "goal": goal} for position, goal in pairs]

    def global_state(self) -> np.ndarray:
        places = self.places(np.stack([self.cells[0], self.goals[0]], axis=1))
        return places.astype(np.float32).ravel()

    def _layers(self) -> tuple[np.ndarray, np.ndarray]:
        self.find_ways()
        moves = np.where(self.robot_at[0] < 0, -1, self.moves[0, self.robot_at[0]])
        return drawing.layers(self.tolls[0].reshape(*self.shape, 4), moves.reshape(self.shape))

    def picture(self) -> np.ndarray:
        return drawing.picture(*self._layers())

    def text(self) -> str:
        return drawing.text(*self._layers())

    def state_dict(self) -> State:
        self.find_ways()
        return super().state_dict() | {"routes": [*map(list, self.routes.items())]}

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        self.routes = dict(state["routes"])
        self._unpriced, self._is_stale[:] = {}, True
        for copy in range(self.num_envs):
            if not self._is_sound(copy):
                raise UsageError(
                    "A checkpoint's robots do not fit its floor. Restore it from a copy."
                )
            self._index(copy)

    def _is_sound(self, copy: int) -> bool:
        """The compiled loops check no index."""
        is_free, tolls, choices = self.areas[copy] > 0, self.tolls[copy], self.choices[copy]
        places = (
            self.cells[copy],
            self.goals[copy],
            choices[choices != 0],
            *self.routes.get(copy, ()),
        )
        return bool(
            np.isin(np.concatenate(places), np.flatnonzero(is_free)).all()
            and len(set(self.cells[copy])) == self.spec.num_agents
            and np.isin(self.moves[copy], range(len(MOVES))).all()
            and not (is_free & ~self._inside()).any()
            and np.array_equal(tolls > 0, self._plain_tolls(is_free) > 0)
            and tolls.max() <= rules.HIGHEST_TOLL
        )
