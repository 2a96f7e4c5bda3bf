"""The fleet's loops over robots and cells, compiled.

A cell is an index into the padded floor. `steps` has each action's change of it, and `tolls` what
each of the four moves from a cell costs, or 0 if it leads into a wall. Moves 0 and 1 are opposites,
and so are 2 and 3. A `field` is a robot's cost-to-go from every cell, kept modulo 2^16, since only
differences between near cells are used.
"""

from typing import Any

import numpy as np

from marl_epc.envs.fleet.rules import (
    BLEND,
    CROWDING,
    HIGHEST_TOLL,
    MOST_ONCOMING,
    ONCOMING,
    OWN,
    PER_CELL,
    PER_HINT,
    PER_MOVE,
    UNIT,
)
from marl_epc.utils.compiled import kernel

_FAR = 2**30
_SEARCH = "UniTuple(i4[::1], 5)"


def scratch(cells: int) -> tuple[np.ndarray, ...]:
    """For `search`: costs, cells in order of cost, and a queue of linked entries by cost."""
    sizes = cells + 1, HIGHEST_TOLL + 1, 4 * cells + 1, 4 * cells + 1
    return np.full(cells, _FAR, np.int32), *(np.full(size, -1, np.int32) for size in sizes)


@kernel(f"i8, u1[:,::1], i8[::1], {_SEARCH}")
def search(goal: Any, tolls: Any, steps: Any, work: Any) -> None:
    """Dijkstra's algorithm from the goal outwards, with a bucket for each cost. The order of the
    cells ends in -1."""
    costs, order, buckets, queued, links = work
    for cell in order:  # of the last search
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


@kernel(f"i8[::1], b1[::1], i8, u1[:,::1], i8[::1], f4[:,::1], f4[:,::1], {_SEARCH}")
def settle_traffic(
    goals: Any,
    is_source: Any,
    robots: Any,
    tolls: Any,
    steps: Any,
    flows: Any,
    spare: Any,
    work: Any,
) -> None:
    """For each goal in turn, send a robot there from every source on the cheapest way, blend that
    into `flows`, which is where a robot is expected to move in a step, and set the tolls anew."""
    costs, order = work[0], work[1]
    oncoming, crowding = np.float32(robots * ONCOMING), np.float32(robots * CROWDING)
    blend, most = np.float32(BLEND), np.float32(MOST_ONCOMING)
    loads, ways = spare[0], spare[1]
    for turn in range(len(goals)):
        search(goals[turn], tolls, steps, work)
        count, total = 0, 0.0
        while order[count] >= 0:
            loads[order[count]] = is_source[order[count]]
            count += 1
        for place in range(count - 1, 0, -1):
            cell = order[place]
            for move in range(turn, turn + 4):  # ties go round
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
                    tolls[cell, move] = min(UNIT * (1 + extra) + 0.5, HIGHEST_TOLL)


@kernel(f"b1[:,::1], i8[:,::1], u1[:,:,::1], i8[::1], i2[:,:,::1], {_SEARCH}")
def find_ways(is_stale: Any, goals: Any, tolls: Any, steps: Any, fields: Any, work: Any) -> None:
    for copy in range(len(goals)):
        for robot in range(goals.shape[1]):
            if is_stale[copy, robot]:
                search(goals[copy, robot], tolls[copy], steps, work)
                for cell in work[1]:
                    if cell < 0:
                        break
                    fields[copy, robot, cell] = work[0][cell]
                is_stale[copy, robot] = False


@kernel("i8[:,::1], i8[:,::1], i8[::1], i4[:,::1], u1[:,:,::1], i4[::1]")
def advance(moves: Any, cells: Any, steps: Any, robot_at: Any, tolls: Any, claims: Any) -> None:
    """POGEMA's rules, for (copies, robots) moves. One that fails becomes a wait. `claims` is -1
    for every cell, before and afterwards."""
    size = cells.shape[1]
    for copy in range(len(cells)):
        move, cell, there = moves[copy], cells[copy], robot_at[copy]
        for i in range(size):
            if move[i] < 0 or move[i] > 4:
                raise RuntimeError("A robot's action must be from 0 to 4.")
            if move[i] and not tolls[copy, cell[i], move[i] - 1]:
                move[i] = 0
        for i in range(size):
            other = there[cell[i] + steps[move[i]]]
            if move[i] and other >= 0 and steps[move[other]] == -steps[move[i]]:
                move[i] = move[other] = 0
        for i in range(size):
            if move[i] and claims[cell[i] + steps[move[i]]] < 0:
                claims[cell[i] + steps[move[i]]] = i
            else:
                move[i] = 0
        for i in range(size):
            blocker = i
            while move[blocker] == 0 and claims[cell[blocker]] >= 0:
                follower = claims[cell[blocker]]
                claims[cell[blocker]], move[follower] = -1, 0
                blocker = int(follower)
        for i in range(size):
            there[cell[i]] = -1
        for i in range(size):
            cell[i] += steps[move[i]]
            there[cell[i]], claims[cell[i]] = i, -1


@kernel("i8[:,::1], i8[:,::1], i8[::1], i4[:,::1], i2[:,:,::1], i8[::1], f4[::1], f4[:,::1]")
def pay(
    moves: Any,
    cells: Any,
    steps: Any,
    robot_at: Any,
    fields: Any,
    nearby: Any,
    progress: Any,
    rewards: Any,
) -> None:
    """After `advance`: each robot gets the mean progress of those nearby, as (robots, copies)."""
    for copy in range(len(cells)):
        for i in range(cells.shape[1]):
            field, cell = fields[copy, i], cells[copy, i]
            progress[i] = np.int16(field[cell - steps[moves[copy, i]]] - field[cell]) / UNIT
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
def look(
    cells: Any,
    goals: Any,
    moves: Any,
    waits: Any,
    fields: Any,
    tolls: Any,
    areas: Any,
    robot_at: Any,
    steps: Any,
    sight: Any,
    turns: Any,
    headings: Any,
    seen: Any,
    masks: Any,
) -> None:
    """Fill (robots, copies, ...) views, which start as zeros. A view is turned so that the robot's
    cheapest move leads ahead. `sight` has its cells for each such heading, and `turns` how far
    each action then leads ahead and to the right.

    In order: where each move leads; for each cell a wall, its cost-to-go, a robot and that one's
    last move; the moves' tolls, the own last move, the wait, and whether the goal is a step away.
    Only a critic's longer view goes on, with the headings of the robots in sight.
    """
    own = 4 * PER_MOVE + PER_CELL * sight.shape[1]
    has_hints = seen.shape[2] > own + OWN
    for copy in range(len(cells)):
        toll = tolls[copy]
        for i in range(cells.shape[1]):
            cell, field, cheapest = cells[copy, i], fields[copy, i], _FAR
            headings[i], masks[i, copy, 0] = 0, True
            for move in range(4):
                if toll[cell, move]:
                    masks[i, copy, move + 1] = True
                    cost = toll[cell, move] + np.int16(field[cell + steps[move + 1]] - field[cell])
                    if cost < cheapest:
                        headings[i], cheapest = move, cost
        for i in range(cells.shape[1]):
            cell, field, out = cells[copy, i], fields[copy, i], seen[i, copy]
            turn, at, hint = turns[headings[i]], 4 * PER_MOVE, own + OWN
            for move in range(4):
                ahead, right = turn[move + 1, 0], turn[move + 1, 1]
                side = 0 if ahead > 0 else 1 if ahead < 0 else 2 if right > 0 else 3
                out[PER_MOVE * move + side] = 1
                out[own + side] = max(toll[cell, move] / UNIT - 1, 0) / 2
            for offset in sight[headings[i]]:
                there = cell + offset
                if areas[copy, there] != areas[copy, cell]:
                    out[at] = 1
                else:
                    gap = np.float32(np.int16(field[there] - field[cell]))
                    out[at + 1] = 2 * gap / (abs(gap) + np.float32(4 * UNIT))
                    other = robot_at[copy, there]
                    if other >= 0:
                        last, wish = moves[copy, other], headings[other] + 1
                        out[at + 2], out[at + 3], out[at + 4] = 1, turn[last, 0], turn[last, 1]
                        if has_hints:
                            out[hint], out[hint + 1] = turn[wish, 0], turn[wish, 1]
                at += PER_CELL
                hint += PER_HINT
            last = moves[copy, i]
            out[own + 4], out[own + 5] = turn[last, 0], turn[last, 1]
            out[own + 6] = min(waits[copy, i], 16) / 8
            for step in steps:
                out[own + 7] += cell + step == goals[copy, i]
