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


def graph_of(tolls: np.ndarray) -> sparse.csr_array:
    """Make a graph of the floor from its (rows, columns, 4) tolls. Each move's edge points
    backwards, so that one search from a goal finds the routes to it from every cell."""
    cells, moves = tolls.reshape(-1, 4).nonzero()
    edges = cells + (MOVES @ (tolls.shape[1], 1))[moves], cells
    return sparse.csr_array((tolls[tolls > 0], edges), shape=(tolls.size // 4,) * 2)


class Controller:
    """Chooses all robots' actions. Call `act` once in every step, with the robots in one order."""

    def __init__(self, policy: str | Path):
        self.policy = onnxruntime.InferenceSession(str(policy))
        border = (SIGHT, SIGHT), (SIGHT, SIGHT), (0, 0)  # so that no robot can see beyond the array
        with np.load(Path(policy).with_suffix(".floor.npz")) as floor:
            self.tolls = np.pad(floor["tolls"], border)
            self.route_tolls = np.pad(floor["route_tolls"], border)
            self.delay_toll = float(floor["delay_toll"])
        self.follows_walls = np.array_equal(self.tolls, self.route_tolls)
        self.delays = np.zeros(self.tolls.shape[:2], np.float32)
        self.steps, self.walled_in = 0, set()
        self._forget_routes()

    def _forget_routes(self) -> None:
        """Find which cells can reach each other, and have every route planned again."""
        areas = sparse.csgraph.connected_components(graph_of(self.tolls))[1]
        self.areas = areas.reshape(self.delays.shape)
        self.routes: dict[int, tuple[list[int], np.ndarray]] = {}
        """Each robot's goal, and the cost of the cheapest route to it from every cell."""

    def _wall_in(self, cell: tuple[int, int]) -> None:
        """Make a broken robot's cell a wall, so that routes go around it."""
        self.walled_in.add(cell)
        for tolls in (self.tolls, self.route_tolls) if self.follows_walls else (self.tolls,):
            tolls[cell] = tolls[*(cell - MOVES).T, range(4)] = 0
        self._forget_routes()

    def _follow(self, cells: np.ndarray) -> np.ndarray:
        """Count the waits of the step that has brought the robots to `cells`, and return their
        moves in it, as changes of row and column."""
        if self.steps == 0:
            self.cells, self.waits = cells, np.zeros(len(cells), int)
        moves, self.cells = cells - self.cells, cells
        if self.steps > 0:
            self.waits = np.where(moves.any(axis=1), 0, self.waits + 1)
            self.delays *= 0.8 if self.steps % 10 == 1 else 1
            self.delays[*cells.T] += self.waits > 0
        self.steps += 1
        return moves

    def _plan(self, goals: list[list[int]]) -> None:
        """Plan a route for each robot whose goal is new, by the delays as they are now."""
        raised = self.route_tolls + np.floor(self.delay_toll * self.delays)[..., None]
        graph = graph_of(np.where(self.route_tolls, np.minimum(raised, 63), 0))
        for robot, goal in enumerate(goals):
            if robot not in self.routes or self.routes[robot][0] != goal:
                index = np.ravel_multi_index(goal, self.areas.shape)
                costs = np.nan_to_num(sparse.csgraph.dijkstra(graph, indices=index), posinf=0)
                self.routes[robot] = goal, costs.reshape(self.areas.shape)

    def views(
        self, positions: ArrayLike, goals: ArrayLike, broken: Sequence[int] = ()
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the robots' (robots, 144) views and (robots, 5) action masks, given each one's
        [row, column] and that of its goal. `broken` lists the robots that have stopped for good."""
        cells = np.add(positions, SIGHT)
        last_moves = self._follow(cells)
        for cell in {tuple(cells[robot].tolist()) for robot in broken} - self.walled_in:
            self._wall_in(cell)
        self._plan(np.add(goals, SIGHT).tolist())
        robot_at = np.full(self.areas.shape, -1)
        robot_at[*cells.T] = range(len(cells))

        views = []
        for robot, cell in enumerate(cells):
            (goal, costs), tolls = self.routes[robot], self.tolls[*cell]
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
