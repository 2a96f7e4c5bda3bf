"""The robot fleet's route planning, movement, rewards and observations, as compiled loops.

A cell is an index into the flattened, padded floor, and a copy is one of the parallel instances of
the environment. These arrays recur:

  steps       the change of cell index for each action: wait, up, down, left, right
  tolls       the cost of each of the four moves from each cell, or 0 if it leads into a wall;
              moves 0 and 1 are opposites, and so are 2 and 3
  cost_to_go  each robot's cheapest total cost from every cell to its goal, modulo 2^16, which
              is enough because only differences between nearby cells are used
  robot_at    the index of the robot on each cell, or -1
"""

import numpy as np

from marl_epc.envs.fleet import rules
from marl_epc.envs.fleet.rules import HIGHEST_TOLL, PER_CELL, PER_MOVE, STEP_COST
from marl_epc.utils.compiled import Array, kernel

_FAR = 2**30
Scratch = tuple[Array, ...]
"""The working memory of a shortest-path search on a floor, as five arrays."""
_SEARCH = "UniTuple(i4[::1], 5)"


def make_scratch(cells: int) -> Scratch:
    """Allocate the working memory for Dijkstra's algorithm on a floor with this many cells.

    The arrays are each cell's cost, the cells in order of cost, and a priority queue: the first
    entry for each cost, each entry's cell, and each entry's successor.
    """
    sizes = cells + 1, HIGHEST_TOLL + 1, 4 * cells + 1, 4 * cells + 1
    return np.full(cells, _FAR, np.int32), *(np.full(size, -1, np.int32) for size in sizes)


@kernel(f"i8, u1[:,::1], i8[::1], {_SEARCH}")
def dijkstra(goal: int, tolls: Array, steps: Array, work: Scratch) -> None:
    """Find every cell's cheapest cost to reach `goal`, by Dijkstra's algorithm with a bucket queue.

    `tolls` has the cost of each of the four moves from each cell, and `steps` each action's change
    of cell index. Afterwards `work[0]` has the costs, and `work[1]` the reachable cells in order of
    cost, followed by -1.
    """
    costs, order, buckets, queued, links = work
    for cell in order:  # undo the last search
        if cell < 0:
            break
        costs[cell] = _FAR
    costs[goal], buckets[0], queued[0], links[0] = 0, 0, goal, -1
    cost, entries, taken, settled = 0, 1, 0, 0
    while taken < entries:
        entry = buckets[cost & HIGHEST_TOLL]
        if entry < 0:
            cost += 1
            continue
        buckets[cost & HIGHEST_TOLL], cell, taken = links[entry], queued[entry], taken + 1
        if costs[cell] != cost:
            continue
        order[settled], settled = cell, settled + 1
        for move in range(4):
            source = cell - steps[move + 1]
            total = cost + tolls[source, move]
            if cost < total < costs[source]:
                costs[source], queued[entries] = total, source
                links[entries] = buckets[total & HIGHEST_TOLL]
                buckets[total & HIGHEST_TOLL] = entries
                entries += 1
    order[settled] = -1


@kernel(f"i8[::1], b1[::1], i8, f4, u1[:,::1], i8[::1], f4[:,::1], f4[:,::1], {_SEARCH}")
def estimate_traffic(
    goals: Array,
    is_source: Array,
    robots: int,
    blend: float,
    tolls: Array,
    steps: Array,
    flows: Array,
    scratch: Array,
    work: Scratch,
) -> None:
    """Raise the `tolls`, the costs of each cell's four moves, where traffic is expected to come the
    other way or to crowd. Routes planned with these costs form one-way lanes.

    For each of the `goals` in turn, an imagined robot travels there on the cheapest route from
    every cell where `is_source` is true. Those trips get the weight `blend` in a moving average,
    `flows`, of the probability that a robot makes each move from each cell in a step. The tolls are
    then set anew for a fleet of `robots`.
    """
    costs, order = work[0], work[1]
    oncoming, crowding = np.float32(robots * rules.ONCOMING), np.float32(robots * rules.CROWDING)
    most = np.float32(rules.MOST_ONCOMING)
    loads, ways = scratch[0], scratch[1]
    for turn in range(len(goals)):
        dijkstra(goals[turn], tolls, steps, work)
        count, total = 0, 0.0
        while order[count] >= 0:
            loads[order[count]] = is_source[order[count]]
            count += 1
        # From the furthest cell inwards, each cell hands its robots on along its cheapest move.
        for place in range(count - 1, 0, -1):
            cell = order[place]
            for move in range(turn, turn + 4):  # the winner of a tie changes from goal to goal
                toll, ahead = tolls[cell, move & 3], cell + steps[(move & 3) + 1]
                if toll and costs[ahead] + toll == costs[cell]:
                    loads[ahead] += loads[cell]
                    ways[cell] = move & 3
                    total += loads[cell]
                    break
        loads[order[0]], share = 0, np.float32(blend / max(total, 1))
        for cell in order[:count]:
            for move in range(4):
                flows[cell, move] *= np.float32(1) - blend
            flows[cell, int(ways[cell])] += share * loads[cell]
        for cell in order[:count]:
            for move in range(4):
                if tolls[cell, move]:
                    there = flows[cell + steps[move + 1]]
                    busy = there[0] + there[1] + there[2] + there[3]
                    extra = min(oncoming * there[move ^ 1], most) + crowding * busy
                    tolls[cell, move] = min(STEP_COST * (1 + extra) + 0.5, HIGHEST_TOLL)


@kernel(f"b1[:,::1], i8[:,::1], u1[:,:,::1], i8[::1], i2[:,:,::1], {_SEARCH}")
def update_cost_to_go(
    is_stale: Array, goals: Array, tolls: Array, steps: Array, cost_to_go: Array, work: Scratch
) -> None:
    """Recompute the cheapest cost from every cell to its goal, for each robot that `is_stale`
    marks.

    `is_stale` and `goals` are (parallel instances, robots), and the marks are cleared. The results
    go into `cost_to_go`, which is (instances, robots, cells).
    """
    for copy in range(len(goals)):
        for robot in range(goals.shape[1]):
            if is_stale[copy, robot]:
                dijkstra(goals[copy, robot], tolls[copy], steps, work)
                for cell in work[1]:
                    if cell < 0:
                        break
                    cost_to_go[copy, robot, cell] = work[0][cell]
                is_stale[copy, robot] = False


@kernel("i8[:,::1], i8[:,::1], i8[::1], i4[:,::1], u1[:,:,::1], i4[::1]")
def resolve_moves(
    moves: Array, cells: Array, steps: Array, robot_at: Array, tolls: Array, claims: Array
) -> None:
    """Move all robots at once, updating `cells` (each robot's cell) and `robot_at` (each cell's
    robot) in place. A move fails if it leads into a wall, swaps two robots, or enters a cell whose
    robot stays or that a robot with a lower index also wants.

    `moves` has the (parallel environments, robots) actions, and a failed one is overwritten with 0,
    a wait. `steps` is each action's change of cell index, and `tolls` is 0 for moves into walls.
    `claims` is scratch space that must be -1 for every cell, and is left so.
    """
    size = cells.shape[1]
    for copy in range(len(cells)):
        move, cell, there = moves[copy], cells[copy], robot_at[copy]
        # A move into a wall fails.
        for i in range(size):
            if move[i] < 0 or move[i] > 4:
                raise RuntimeError("A robot's action must be from 0 to 4.")
            if move[i] and not tolls[copy, cell[i], move[i] - 1]:
                move[i] = 0
        # Two robots cannot swap cells.
        for i in range(size):
            other = there[cell[i] + steps[move[i]]]
            if move[i] and other >= 0 and steps[move[other]] == -steps[move[i]]:
                move[i] = move[other] = 0
        # Of the robots that head for one cell, the first claims it.
        for i in range(size):
            if move[i] and claims[cell[i] + steps[move[i]]] < 0:
                claims[cell[i] + steps[move[i]]] = i
            else:
                move[i] = 0
        # A robot that waits stops the one that claimed its cell, and so on down the queue.
        for i in range(size):
            blocker = i
            while move[blocker] == 0 and claims[cell[blocker]] >= 0:
                follower = claims[cell[blocker]]
                claims[cell[blocker]], move[follower] = -1, 0
                blocker = int(follower)
        # All remaining moves happen at once.
        for i in range(size):
            there[cell[i]] = -1
        for i in range(size):
            cell[i] += steps[move[i]]
            there[cell[i]], claims[cell[i]] = i, -1


@kernel(
    "i8[:,::1], i8[:,::1], i8[::1], i4[:,::1], i2[:,:,::1], i8[::1], f8[::1], f4[::1], f4[:,::1]"
)
def share_progress(
    moves: Array,
    cells: Array,
    steps: Array,
    robot_at: Array,
    cost_to_go: Array,
    nearby: Array,
    wait_costs: Array,
    progress: Array,
    rewards: Array,
) -> None:
    """Fill `rewards`, (robots, parallel instances), with the mean progress of the robots near each
    one.

    A robot's progress is how much the move that it has just made lowered its remaining cost to its
    goal, in units of a free step. That of a robot that waited is minus its instance's entry in
    `wait_costs`. `nearby` has the offsets of the cells that count as near, the robot's own
    included. `progress` is scratch space.
    """
    for copy in range(len(cells)):
        for i in range(cells.shape[1]):
            costs, cell = cost_to_go[copy, i], cells[copy, i]
            progress[i] = np.int16(costs[cell - steps[moves[copy, i]]] - costs[cell]) / STEP_COST
            progress[i] -= wait_costs[copy] * (moves[copy, i] == 0)
        for i in range(cells.shape[1]):
            total = count = np.float32(0)
            for offset in nearby:
                other = robot_at[copy, cells[copy, i] + offset]
                total += np.float32(other >= 0) * progress[max(other, 0)]
                count += np.float32(other >= 0)
            rewards[i, copy] = total / count


@kernel(
    "i8[:,::1], i8[:,::1], i8[:,::1], i8[:,::1], i2[:,:,::1], u1[:,:,::1], i4[:,::1], i4[:,::1], "
    "i8[::1], i8[:,::1], f4[:,:,::1], i8[::1], f4[:,:,::1], b1[:,:,::1]"
)
def observe(
    cells: Array,
    goals: Array,
    moves: Array,
    waits: Array,
    cost_to_go: Array,
    tolls: Array,
    areas: Array,
    robot_at: Array,
    steps: Array,
    sight: Array,
    turns: Array,
    headings: Array,
    seen: Array,
    masks: Array,
) -> None:
    """Fill `seen` and `masks`, which are (robots, parallel instances, ...) and must start as zeros,
    with each robot's observation and the actions that do not lead into a wall.

    An observation is rotated so that the robot's cheapest move, its heading, points ahead. For each
    heading, `sight` has the offsets of the visible cells, and `turns` how far each action leads
    ahead and to the right. `headings` is scratch space. The values are, in order:

      for each move, whether it leads ahead, back, right or left
      for each visible cell: a wall, its relative cost-to-go, a robot, and that robot's last move
      the four moves' tolls, the own last move, the time waited, and whether the goal is adjacent
      if `seen` is long enough, as a critic's is: the heading of the robot on each visible cell
    """
    own = 4 * PER_MOVE + PER_CELL * sight.shape[1]
    is_for_critic = seen.shape[2] > own + rules.OWN
    for copy in range(len(cells)):
        toll = tolls[copy]
        for i in range(cells.shape[1]):
            cell, costs, cheapest = cells[copy, i], cost_to_go[copy, i], _FAR
            headings[i], masks[i, copy, 0] = 0, True
            for move in range(4):
                if toll[cell, move]:
                    masks[i, copy, move + 1] = True
                    cost = toll[cell, move] + np.int16(costs[cell + steps[move + 1]] - costs[cell])
                    if cost < cheapest:
                        headings[i], cheapest = move, cost
        for i in range(cells.shape[1]):
            cell, costs, out = cells[copy, i], cost_to_go[copy, i], seen[i, copy]
            turn, at, hint = turns[headings[i]], 4 * PER_MOVE, own + rules.OWN
            for move in range(4):
                ahead, right = turn[move + 1, 0], turn[move + 1, 1]
                side = 0 if ahead > 0 else 1 if ahead < 0 else 2 if right > 0 else 3
                out[PER_MOVE * move + side] = 1
                out[own + side] = max(toll[cell, move] / STEP_COST - 1, 0) / 2
            for offset in sight[headings[i]]:
                there = cell + offset
                if areas[copy, there] != areas[copy, cell]:
                    out[at] = 1
                else:
                    gap = np.float32(np.int16(costs[there] - costs[cell]))
                    out[at + 1] = 2 * gap / (abs(gap) + np.float32(4 * STEP_COST))
                    other = robot_at[copy, there]
                    if other >= 0:
                        last, heading = moves[copy, other], headings[other] + 1
                        out[at + 2], out[at + 3], out[at + 4] = 1, turn[last, 0], turn[last, 1]
                        if is_for_critic:
                            out[hint], out[hint + 1] = turn[heading, 0], turn[heading, 1]
                at += PER_CELL
                hint += rules.PER_CELL_CRITIC
            last = moves[copy, i]
            out[own + 4], out[own + 5] = turn[last, 0], turn[last, 1]
            out[own + 6] = min(waits[copy, i], 16) / 8
            for step in steps:
                out[own + 7] += cell + step == goals[copy, i]
