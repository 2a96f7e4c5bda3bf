"""Steer robots with an exported fleet policy, using only NumPy, SciPy and onnxruntime.

    python examples/fleet_controller.py robot.onnx

Export with `--per_agent` and your floor plan, which also writes robot.floor.npz. For each step, the
program reads a line of JSON, and prints a list of actions: 0 to 4 for wait, up, down, left, right.

    {"positions": [[0, 0], [2, 5]], "goals": [[4, 7], [0, 1]], "broken": []}

docs/fleet.md specifies the view that `Controller.views` builds.
"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import ArrayLike
from scipy import sparse

MOVES = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])  # up, down, left and right
SIGHT = 3
OFFSETS = np.array(
    [
        (ahead, right)
        for ahead in range(-SIGHT, SIGHT + 1)
        for right in range(-SIGHT, SIGHT + 1)
        if 0 < abs(ahead) + abs(right) <= SIGHT
    ]
)


class Controller:
    """Chooses all robots' actions. Call `act` once in every step, with the robots in one order."""

    def __init__(self, policy: str | Path):
        self.policy = onnxruntime.InferenceSession(str(policy))
        border = (SIGHT, SIGHT), (SIGHT, SIGHT), (0, 0)  # so that no robot can see beyond the array
        with np.load(Path(policy).with_suffix(".floor.npz")) as floor:
            self.tolls, self.route_tolls = (
                np.pad(floor[k], border) for k in ("tolls", "route_tolls")
            )
        self.follows_walls = np.array_equal(self.tolls, self.route_tolls)
        self.walled_in: set[tuple[int, int]] = set()
        self.before: np.ndarray | None = None
        self._plan_anew()

    def _plan_anew(self) -> None:
        """Make graphs of the floor, with an edge for each move, and forget all routes."""

        def graph(tolls: np.ndarray) -> sparse.csr_array:
            cells, moves = tolls.reshape(-1, 4).nonzero()
            edges = cells + (MOVES @ (tolls.shape[1], 1))[moves], cells  # pointing backwards
            return sparse.csr_array((tolls[tolls > 0], edges), shape=(tolls.size // 4,) * 2)

        self.routes = graph(self.route_tolls)
        areas = sparse.csgraph.connected_components(graph(self.tolls))[1]
        self.areas = areas.reshape(self.tolls.shape[:2])
        self.costs: dict[tuple[int, int], np.ndarray] = {}

    def _wall_in(self, cell: tuple[int, int]) -> None:
        """Make a broken robot's cell a wall, so that routes go around it."""
        self.walled_in.add(cell)
        for tolls in (self.tolls, self.route_tolls) if self.follows_walls else (self.tolls,):
            tolls[cell] = tolls[*(cell - MOVES).T, range(4)] = 0
        self._plan_anew()

    def _cost_to_go(self, goal: tuple[int, int]) -> np.ndarray:
        """Return the cost of the cheapest route to `goal` from every cell, or 0 without a route."""
        if goal not in self.costs:
            index = np.ravel_multi_index(goal, self.areas.shape)
            costs = sparse.csgraph.dijkstra(self.routes, indices=index)
            self.costs[goal] = np.nan_to_num(costs, posinf=0).reshape(self.areas.shape)
        return self.costs[goal]

    def views(
        self, positions: ArrayLike, goals: ArrayLike, broken: Sequence[int] = ()
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the robots' (robots, 144) views and (robots, 5) action masks, given each one's
        [row, column] and that of its goal. `broken` lists the robots that have stopped for good."""
        cells, targets = np.add(positions, SIGHT), [*map(tuple, np.add(goals, SIGHT).tolist())]
        if self.before is None:
            self.before, self.waits = cells, np.full(len(cells), -1)
        last_moves, self.before = cells - self.before, cells
        self.waits = np.where(last_moves.any(axis=1), 0, self.waits + 1)
        for cell in {tuple(cells[robot].tolist()) for robot in broken} - self.walled_in:
            self._wall_in(cell)
        self.costs = {goal: self._cost_to_go(goal) for goal in targets}  # and drop the old ones
        robot_at = np.full(self.areas.shape, -1)
        robot_at[*cells.T] = range(len(cells))

        views = []
        for robot, (cell, goal) in enumerate(zip(cells, targets, strict=True)):
            costs, tolls = self.costs[goal], self.tolls[*cell]
            ahead = MOVES[np.where(tolls, tolls + costs[*(cell + MOVES).T], np.inf).argmin()]
            axes = np.array([ahead, (ahead[1], -ahead[0])])  # ahead, and to the right
            sides = MOVES @ np.array([axes[0], -axes[0], axes[1], -axes[1]]).T == 1

            seen = tuple((cell + OFFSETS @ axes).T)
            is_open, gaps = self.areas[seen] == self.areas[*cell], costs[seen] - costs[*cell]
            has_robot = is_open & (robot_at[seen] >= 0)
            their_moves = has_robot[:, None] * last_moves[robot_at[seen]] @ axes.T
            closeness = is_open * 2 * gaps / (np.abs(gaps) + 32)
            around = np.column_stack([~is_open, closeness, has_robot, their_moves])

            crowding = np.maximum(tolls / 8 - 1, 0) / 2 @ sides
            own = min(self.waits[robot], 16) / 8, np.abs(cell - goal).sum() <= 1
            views.append([*sides.flat, *around.flat, *crowding, *axes @ last_moves[robot], *own])
        masks = np.column_stack([np.ones(len(cells), bool), self.tolls[*cells.T] > 0])
        return np.array(views, np.float32), masks

    def act(self, positions: ArrayLike, goals: ArrayLike, broken: Sequence[int] = ()) -> list[int]:
        """Return each robot's action. The arguments are those of `views`."""
        inputs = dict(
            zip(("observations", "masks"), self.views(positions, goals, broken), strict=True)
        )
        given = {each.name: inputs[each.name] for each in self.policy.get_inputs()}
        return self.policy.run(["actions"], given)[0].tolist()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    controller = Controller(sys.argv[1])
    for line in sys.stdin:
        print(json.dumps(controller.act(**json.loads(line))), flush=True)
