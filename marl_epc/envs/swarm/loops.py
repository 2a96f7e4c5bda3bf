"""Swarm's physics, observations and rewards, as compiled loops over the agents.

Each agent looks only at the grid cells around it, so a step's cost grows in proportion to the team.
A copy is one of the parallel instances of the environment.
"""

import math

import numpy as np

from marl_epc.envs.particles.world import CONTACT_FORCE, CONTACT_MARGIN, DAMPING, DT
from marl_epc.envs.swarm import rules
from marl_epc.envs.swarm.grid import GRID, Grid, cells_around, empty_grid, fill, nearest
from marl_epc.envs.swarm.rules import APPROACH_WEIGHT, COVER_RADIUS, NEIGHBOURS, SIGHT
from marl_epc.utils.compiled import Array, kernel

_COVER_SQUARED = COVER_RADIUS * COVER_RADIUS
Scratch = tuple[Grid, Grid, Grid, Array, Array, Array, Array]
"""The working memory of Swarm's compiled loops: three search grids, five numbers for each agent,
and the three short arrays that a nearest-neighbour search fills."""
_WORK = f"Tuple(({GRID}, {GRID}, {GRID}, i4[:,::1], i4[::1], f4[::1], i4[::1]))"


def make_scratch(size: int) -> Scratch:
    """Allocate the working memory that Swarm's compiled loops need for a team of `size` agents."""
    short = np.zeros(NEIGHBOURS, np.int32), np.zeros(NEIGHBOURS, np.float32), np.zeros(4, np.int32)
    numbers = np.zeros((5, size), np.int32)
    return empty_grid(size), empty_grid(size), empty_grid(size), numbers, *short


@kernel(f"f4[:,:,::1], f4[:,:,::1], f4[:,:,::1], f4[:,::1], {_WORK}")
def move(positions: Array, velocities: Array, headings: Array, boxes: Array, work: Scratch) -> None:
    """Advance Swarm's physics by one step of thrust, soft contact and drag, in place.

    `positions` and `velocities` are (parallel instances, agents, 2), and `headings`, the directions
    of thrust, are (agents, instances, 2). `boxes` has the area that each instance's search grid
    spans.
    """
    grid, _, _, numbers, _, _, spans = work
    frame, starts, _, points = grid
    for copy in range(len(positions)):
        fill(grid, positions[copy], numbers[0], boxes[copy], numbers[1])
        columns = int(frame[3])
        for i in range(positions.shape[1]):
            x, y = positions[copy, i, 0], positions[copy, i, 1]
            push_x = rules.THRUST * headings[i, copy, 0]
            push_y = rules.THRUST * headings[i, copy, 1]
            cells_around(grid, x, y, 1, spans)
            for row in range(spans[2], spans[3] + 1):
                first = row * columns
                for at in range(starts[first + spans[0]], starts[first + spans[1] + 1]):
                    across, up = x - points[at, 0], y - points[at, 1]
                    square = across * across + up * up
                    if 0 < square < _COVER_SQUARED:
                        distance = math.sqrt(square)
                        depth = math.log1p(math.exp((2 * rules.RADIUS - distance) / CONTACT_MARGIN))
                        force = CONTACT_FORCE * CONTACT_MARGIN * depth / distance
                        push_x, push_y = push_x + force * across, push_y + force * up
            for axis, push in ((0, push_x), (1, push_y)):  # the grid keeps the old places
                speed = (1 - DAMPING) * velocities[copy, i, axis] + DT * push
                velocities[copy, i, axis] = speed
                positions[copy, i, axis] += DT * speed


@kernel("f4[:,::1], f4, f4, i4[::1], f4[::1], f4[:]")
def _write_offsets(
    points: Array, x: float, y: float, found: Array, squares: Array, out: Array
) -> None:
    """Write into `out` what an agent at (x, y) observes of its nearest neighbours, whose indices in
    `points` are `found` and whose squared distances are `squares`.

    An offset (dx, dy) of length d gives the three bounded values 2 * (dx, dy, SIGHT) / (SIGHT + d),
    where SIGHT is a fixed length. A missing neighbour has an infinite distance, and gives zeros.
    """
    for slot in range(len(found)):
        factor = np.float32(1) / (np.float32(SIGHT) + np.sqrt(squares[slot]))  # 0 if there is none
        out[3 * slot] = 2 * (points[found[slot], 0] - x) * factor
        out[3 * slot + 1] = 2 * (points[found[slot], 1] - y) * factor
        out[3 * slot + 2] = 2 * SIGHT * factor


@kernel(
    f"i8[::1], f4[:,:,::1], f4[:,:,::1], f4[:,:,::1], f4[:,::1], f4[:,:,::1], f4[:,::1], {_WORK}"
)
def observe(
    copies: Array,
    positions: Array,
    velocities: Array,
    landmarks: Array,
    boxes: Array,
    seen: Array,
    merits: Array,
    work: Scratch,
) -> None:
    """Compute the Swarm agents' observations, and their contributions to the reward, in the
    parallel environments whose indices are in `copies`.

    `seen`, (agents, environments, values), gets each observation followed by the share of landmarks
    that are covered. `merits`, (agents, environments), gets how many more landmarks are covered
    because the agent moved, plus its progress towards an uncovered landmark unless it is alone on
    one. `positions`, `velocities` and `landmarks` are (environments, agents, 2). `boxes` has the
    area of each neighbour-search grid, and `work` is scratch space.
    """
    agent_grid, landmark_grid, uncovered_grid, numbers, found, squares, spans = work
    none, cell_of = numbers[0], numbers[1]  # `none` stays 0, and so leaves no point out of a grid
    # By landmark, its number of agents and one of them. By agent, the landmarks it covers alone.
    covers, coverer, alone = numbers[2], numbers[3], numbers[4]
    frame, starts, indices, points = agent_grid
    _, mark_starts, mark_indices, mark_points = landmark_grid
    size, width = positions.shape[1], 3 * NEIGHBOURS
    for copy in copies:
        agent_xy, landmark_xy = positions[copy], landmarks[copy]
        fill(agent_grid, agent_xy, none, boxes[copy], cell_of)
        fill(landmark_grid, landmark_xy, none, boxes[copy], cell_of)

        # Count the agents on each landmark.
        covered, columns = 0, int(frame[3])
        for i in range(size):
            covers[i] = alone[i] = 0
        for landmark in range(size):
            x, y = landmark_xy[landmark, 0], landmark_xy[landmark, 1]
            cells_around(agent_grid, x, y, 1, spans)
            for row in range(spans[2], spans[3] + 1):
                first = row * columns
                for at in range(starts[first + spans[0]], starts[first + spans[1] + 1]):
                    if (points[at, 0] - x) ** 2 + (points[at, 1] - y) ** 2 < _COVER_SQUARED:
                        covers[landmark] += 1
                        coverer[landmark] = indices[at]
            covered += covers[landmark] > 0
            if covers[landmark] == 1:
                alone[coverer[landmark]] += 1
        fill(uncovered_grid, landmark_xy, covers, boxes[copy], cell_of)

        for i in range(size):
            x, y, out = agent_xy[i, 0], agent_xy[i, 1], seen[i, copy]
            nearest(landmark_grid, x, y, -1, found, squares, spans)
            _write_offsets(landmark_xy, x, y, found, squares, out)
            for slot in range(NEIGHBOURS):  # whether another agent covers it
                is_mine = squares[slot] < _COVER_SQUARED
                out[3 * width + slot] = found[slot] >= 0 and covers[found[slot]] > is_mine
            nearest(uncovered_grid, x, y, -1, found, squares, spans)
            _write_offsets(landmark_xy, x, y, found, squares, out[width:])

            # The merit: the landmarks that it covers alone, less those from its old place.
            old_x, old_y = x - DT * velocities[copy, i, 0], y - DT * velocities[copy, i, 1]
            merit = float(alone[i])
            if found[0] >= 0 and not alone[i]:
                target = landmark_xy[found[0]]
                before = math.hypot(target[0] - old_x, target[1] - old_y)
                merit = APPROACH_WEIGHT * (before - math.sqrt(squares[0]))
            cells_around(landmark_grid, old_x, old_y, 1, spans)
            for row in range(spans[2], spans[3] + 1):
                first = row * columns
                for at in range(mark_starts[first + spans[0]], mark_starts[first + spans[1] + 1]):
                    mark_x, mark_y = mark_points[at, 0], mark_points[at, 1]
                    if (mark_x - old_x) ** 2 + (mark_y - old_y) ** 2 < _COVER_SQUARED:
                        is_mine = (mark_x - x) ** 2 + (mark_y - y) ** 2 < _COVER_SQUARED
                        merit -= covers[mark_indices[at]] == is_mine
            merits[i, copy] = merit

            nearest(agent_grid, x, y, i, found, squares, spans)
            _write_offsets(agent_xy, x, y, found, squares, out[2 * width :])
            out[-3], out[-2] = velocities[copy, i, 0], velocities[copy, i, 1]
            out[-1] = covered / size
