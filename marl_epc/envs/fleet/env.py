"""The robot fleet as a built-in environment: its state, and the calls into its compiled loops."""

import functools
from collections.abc import Sequence
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike

from marl_epc.envs.base import Outcome, View
from marl_epc.envs.built_in import BuiltInEnv, Options, State
from marl_epc.envs.fleet import drawing, floors, rules
from marl_epc.envs.fleet.rules import MOVES, PADDING, STEP_COST
from marl_epc.envs.fleet.spec import Arguments, describe
from marl_epc.errors import UsageError

_AXES = np.array([[ahead, (ahead[1], -ahead[0])] for ahead in MOVES[1:]])
"""For each of a robot's four headings, the directions ahead and to its right, as (row, column)."""
_TURNED_MOVES = np.ascontiguousarray(MOVES @ _AXES.swapaxes(1, 2), np.float32)
"""For each of a robot's four headings, how far each action leads ahead and to its right."""


def _loops() -> ModuleType:
    """Import the compiled loops at their first use, so that `--help` need not wait for Numba."""
    from marl_epc.envs.fleet import loops

    return loops


class Fleet(BuiltInEnv):
    """Robots on a grid, each of which gets a new goal as soon as it reaches one.

    The environment steps `num_envs` copies (parallel instances) at once. If `plans` is given, it
    has a floor for each copy, which replaces the map in `arguments`. A cell is an index into the
    flattened floor, after padding with wall. The state is:

      cells, goals     (copies, robots)    where each robot is, and where it should go
      moves, waits     (copies, robots)    its last move, and for how many steps it has stood
      arrivals         (copies, robots)    how many goals it has reached
      areas            (copies, cells)     each cell's connected component, or 0 for a wall
      choices          (copies, cells)     zeros, then the possible goals, sorted by component
      tolls            (copies, cells, 4)  the cost of each move, or 0 if it leads into a wall
    """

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
        uses_file = not plans and not arguments.kind
        self.plans = [arguments.floor_for(num_agents)] * num_envs if uses_file else plans
        shapes = [plan.cells.shape for plan in self.plans] or [floors.largest_shape(num_agents)]
        self.shape = height, width = tuple(np.max(shapes, axis=0) + 2 * PADDING)
        self.spec = describe(num_agents, arguments, area := int(height * width))
        self._strides, seen = np.array([width, 1]), rules.offsets_within(rules.SIGHT)
        self.steps = MOVES @ self._strides
        self._sight = seen[seen.any(axis=1)] @ _AXES @ self._strides
        self._nearby = (
            rules.offsets_within(rules.NEARBY * (arguments.reward == "nearby")) @ self._strides
        )

        robots = num_envs, num_agents
        self.cells, self.goals, self.moves, self.waits, self.arrivals = np.zeros((5, *robots), int)
        self.clock = np.zeros(num_envs, int)
        self.areas, self.robot_at, self.choices = np.zeros((3, num_envs, area), np.int32)
        self.first_choice, self.choice_count = np.zeros((2, *robots), int)
        """Where each robot's possible goals begin in `choices`, and how many there are."""
        self.tolls = np.zeros((num_envs, area, 4), np.uint8)
        self.routes: dict[int, list[list[int]]] = {}
        """Every robot's list of goals, for the parallel instances where the user has set them."""
        self._claims, self._is_stale = np.full(area, -1, np.int32), np.ones(robots, bool)
        self._without_tolls: dict[int, floors.Floor] = {}
        for copy, plan in enumerate(self.plans):
            self._set_floor(copy, plan)
        self.reset(np.arange(num_envs))

    def _padded(self, values: np.ndarray) -> np.ndarray:
        """Turn a (rows, columns) array over the map's cells into a flat one, after adding a border
        of zeros so that it has the padded size that all parallel environments share."""
        grid = np.zeros(self.shape, values.dtype)
        grid[PADDING : PADDING + len(values), PADDING : PADDING + values.shape[1]] = values
        return grid.ravel()

    def _inside(self) -> np.ndarray:
        """Return a flat boolean array that is true for the map's own cells, and false for the
        border of wall cells that is added around it."""
        return self._padded(np.ones(np.subtract(self.shape, 2 * PADDING), bool))

    def places(self, cells: np.ndarray) -> np.ndarray:
        """Convert flat cell indices to rows and columns of the floor plan, along a new last
        axis."""
        return np.stack(np.divmod(cells, self.shape[1]), axis=-1) - PADDING

    def _set_floor(self, copy: int, floor: floors.Floor) -> floors.Floor:
        """Make `floor` the map of the parallel environment with index `copy`, and return it. The
        map's move costs for route planning are computed later, when they are first needed."""
        self.areas[copy], self._without_tolls[copy] = self._padded(floor.areas), floor
        goals = np.flatnonzero(self._padded(floor.goals))
        self.choices[copy] = 0
        self.choices[copy, -len(goals) :] = goals[self.areas[copy, goals].argsort(kind="stable")]
        return floor

    def reset(self, copies: np.ndarray) -> None:
        """Start new episodes in the parallel instances with these indices, with random starts and
        goals, and on a newly generated floor unless the floor is fixed."""
        size, kind = self.spec.num_agents, self.arguments.kind or ""
        for copy in copies.tolist():
            if self.plans:
                floor = self.plans[copy]
            else:
                floor = self._set_floor(copy, floors.generate_floor(kind, size, self.rng))
            self.routes.pop(copy, None)
            starts = np.flatnonzero(self._padded(floor.starts))
            self._place(copy, self.rng.choice(starts, size, replace=False))

    def _place(self, copy: int, cells: np.ndarray) -> None:
        """Begin an episode in the parallel environment with index `copy`: put the robots on
        `cells`, which are indices into the flattened map, and give them new goals."""
        self.moves[copy] = self.waits[copy] = self.arrivals[copy] = self.clock[copy] = 0
        self.cells[copy] = cells
        self._rebuild_lookups(copy)
        self._next_goals(np.full(len(cells), copy), np.arange(len(cells)))

    def _rebuild_lookups(self, copy: int) -> None:
        """Work out, for one parallel instance, which robot is on each cell and which goals each
        robot can reach."""
        cells, areas = self.cells[copy], self.areas[copy]
        self.robot_at[copy], by_area = -1, areas[self.choices[copy]]
        self.robot_at[copy, cells] = np.arange(len(cells))
        self.first_choice[copy] = first = by_area.searchsorted(areas[cells])
        self.choice_count[copy] = by_area.searchsorted(areas[cells], "right") - first

    def _next_goals(self, copies: np.ndarray, robots: np.ndarray) -> None:
        """Give robot `robots[i]` of parallel instance `copies[i]` its next goal, for each i. That
        is the next on its list if the user gave one, and else a random reachable cell other than
        its own."""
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
        """Convert a user's list of [row, column] to flat cell indices on one instance's floor.
        Raise a UsageError, which calls the list `name`, if any is not a free cell."""
        try:
            table = np.array(places)
        except ValueError:
            table = np.empty(0)
        if table.ndim != 2 or table.shape[1] != 2 or table.dtype.kind not in "iu":
            raise UsageError(f"{name} must be a list of [row, column], in whole numbers.")
        cells = (table.astype(int) + PADDING).clip(0, np.subtract(self.shape, 1)) @ self._strides
        for place in table[self.areas[copy, cells] == 0][:1].tolist():
            raise UsageError(f"{name}: {place} is a wall, or is off the floor.")
        return cells

    def arrange(self, options: Options, copy: int = 0) -> None:
        """Restart the episode of one parallel instance with given starts or goals.

        `options["starts"]` has a [row, column] for each robot. `options["goals"]` has a list of
        such places for each robot, which it visits in turn and then from the beginning again.
        """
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
    def cost_to_go(self) -> np.ndarray:
        """Each robot's cheapest cost to its goal from every cell, as (parallel instances, robots,
        cells). The array is large, so it is allocated only at its first use."""
        return np.zeros((*self.cells.shape, self.areas.shape[1]), np.int16)

    @functools.cached_property
    def _work(self) -> tuple[np.ndarray, ...]:
        return _loops().make_scratch(self.areas.shape[1])

    def _plain_tolls(self, is_free: np.ndarray) -> np.ndarray:
        """Return the route-planning cost of each of the four moves from each cell, as (cells, 4),
        ignoring traffic. It is a constant between two cells where `is_free` is true, and otherwise
        0, which marks an impossible move."""
        moves = [is_free & np.roll(is_free, -step) for step in self.steps[1:]]
        return STEP_COST * np.stack(moves, axis=1).astype(np.uint8)

    def _tolls_of(self, floor: floors.Floor) -> np.ndarray:
        """Return the route-planning cost of each of the four moves from each cell of a map, as
        (cells, 4), with 0 for a move into a wall. With the option `guide=lanes`, moves against the
        expected traffic cost more, so that routes form one-way lanes."""
        tolls = self._plain_tolls(self._padded(floor.areas) > 0)
        if self.arguments.guide == "lanes":
            used = self._padded(floor.goals & np.isin(floor.areas, floor.areas[floor.starts]))
            goals = np.random.default_rng(0).choice(np.flatnonzero(used), rules.ROUNDS)
            flows, scratch = np.zeros(tolls.shape, "f"), np.zeros((2, len(tolls)), "f")
            size = self.spec.num_agents
            _loops().estimate_traffic(
                goals, used, size, tolls, self.steps, flows, scratch, self._work
            )
        return tolls

    def update_cost_to_go(self) -> None:
        """Compute the move costs of any new floors, and the cheapest cost from every cell to the
        goal for any robot whose goal has changed."""
        by_floor = {floor: self._tolls_of(floor) for floor in set(self._without_tolls.values())}
        while self._without_tolls:
            copy, floor = self._without_tolls.popitem()
            self.tolls[copy] = by_floor[floor]
        tolls = self.tolls
        if self.arguments.guide == "straight":
            tolls = np.tile(self._plain_tolls(self._inside()), (self.num_envs, 1, 1))
        _loops().update_cost_to_go(
            self._is_stale, self.goals, tolls, self.steps, self.cost_to_go, self._work
        )

    def step(self, actions: np.ndarray) -> Outcome:
        """Move the robots by their (robots, parallel instances) actions, pay them, and give a new
        goal to those that have arrived. Actions 0 to 4 are wait, up, down, left and right."""
        self.update_cost_to_go()
        loops, self.moves[:] = _loops(), actions.T
        robots = self.moves, self.cells, self.steps, self.robot_at
        loops.resolve_moves(*robots, self.tolls, self._claims)
        rewards, scratch = np.empty(actions.shape, np.float32), np.empty(len(actions), np.float32)
        loops.share_progress(*robots, self.cost_to_go, self._nearby, scratch, rewards)
        self.waits[:] = np.where(self.moves, 0, self.waits + 1)
        self.arrivals += (arrived := self.cells == self.goals)
        self.clock += 1
        self._next_goals(*arrived.nonzero())
        if self.arguments.reward == "goals":
            rewards[:] = arrived.T
        return Outcome(rewards, np.zeros(rewards.shape, bool))

    def view(self, with_state: bool = False) -> View:
        """Return the robots' observations of the cells around them, and their action masks.

        With `with_state`, each critic gets its robot's observation followed by the direction in
        which each robot in sight would like to go.
        """
        self.update_cost_to_go()
        shape, size = self.cells.shape[::-1], self.spec.observation.size
        seen = np.zeros((*shape, self.spec.state.size if with_state else size), np.float32)
        masks, headings = np.zeros((*shape, len(MOVES)), bool), np.empty(shape[0], int)
        robots = self.cells, self.goals, self.moves, self.waits, self.cost_to_go
        floor = self.tolls, self.areas, self.robot_at, self.steps
        _loops().observe(*robots, *floor, self._sight, _TURNED_MOVES, headings, seen, masks)
        allowed = masks if self.spec.has_masks else None
        return View(seen[..., :size], allowed, state=seen if with_state else None)

    def measures(self, copies: np.ndarray) -> dict[str, np.ndarray]:
        """Return `throughput` for the parallel instances with these indices: the goals that all
        robots together have reached, per step."""
        return {"throughput": self.arrivals[copies].sum(axis=1) / self.clock[copies].clip(1)}

    def infos(self) -> list[dict[str, list[int]]]:
        """Return each robot's `position` and `goal` in the first parallel instance, as [row,
        column]."""
        return [{"position": here, "goal": goal} for here, goal in self._trips().tolist()]

    def global_state(self) -> np.ndarray:
        """Return the row and column of each robot and of its goal, in the first parallel
        instance."""
        return self._trips().astype(np.float32).ravel()

    def _trips(self) -> np.ndarray:
        """Return each robot's position and goal in the first parallel instance, as (robots, 2,
        2)."""
        return self.places(np.stack([self.cells[0], self.goals[0]], axis=1))

    def _palette_indices(self) -> tuple[np.ndarray, np.ndarray]:
        self.update_cost_to_go()
        moves = np.where(self.robot_at[0] < 0, -1, self.moves[0, self.robot_at[0]])
        return drawing.palette_indices(
            self.tolls[0].reshape(*self.shape, 4), moves.reshape(self.shape)
        )

    def picture(self) -> np.ndarray:
        return drawing.picture(*self._palette_indices())

    def text(self) -> str:
        return drawing.text(*self._palette_indices())

    def state_dict(self) -> State:
        """Return the fleet's state for a checkpoint, including the move costs for route planning
        and any lists of goals that the user has set for the robots."""
        self.update_cost_to_go()
        return super().state_dict() | {"routes": [*map(list, self.routes.items())]}

    def load_state_dict(self, state: State) -> None:
        """Restore a checkpoint, and raise a UsageError if its robots do not fit its floor."""
        super().load_state_dict(state)
        self.routes = dict(state["routes"])
        self._without_tolls, self._is_stale[:] = {}, True
        for copy in range(self.num_envs):
            if not self._is_consistent(copy):
                raise UsageError(
                    "A checkpoint's robots do not fit its floor. Restore it from a copy."
                )
            self._rebuild_lookups(copy)

    def _is_consistent(self, copy: int) -> bool:
        """Return whether the robots, goals and move costs of the parallel environment with index
        `copy` are valid on its map: no robot stands in a wall, for example. A loaded checkpoint
        must be checked, because the compiled loops do not check array bounds."""
        is_free, tolls, choices = self.areas[copy] > 0, self.tolls[copy], self.choices[copy]
        routes = self.routes.get(copy, ())
        places = self.cells[copy], self.goals[copy], choices[choices != 0], *routes
        return bool(
            np.isin(np.concatenate(places), np.flatnonzero(is_free)).all()
            and len(set(self.cells[copy])) == self.spec.num_agents
            and np.isin(self.moves[copy], range(len(MOVES))).all()
            and not (is_free & ~self._inside()).any()
            and np.array_equal(tolls > 0, self._plain_tolls(is_free) > 0)
            and tolls.max() <= rules.HIGHEST_TOLL
        )
