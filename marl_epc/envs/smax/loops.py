"""`features=relations`: an agent's observation, in terms that mean the same at any team size."""

import math
from typing import Any

from marl_epc.envs.smax.rules import (
    MOVES,
    OFFSET_SCALE,
    OWN_INPUTS,
    OWN_SEEN,
    UNIT_INPUTS,
    UNIT_SEEN,
    UNIT_TYPES,
)
from marl_epc.utils.compiled import kernel


@kernel("f4[::1], i8, f4[::1], i8")
def _describe(seen: Any, at: int, out: Any, to: int) -> None:
    """Health, offset, distance, move, cooldown, then two values left to the caller, type, and 1."""
    x, y = seen[at + 1], seen[at + 2]
    out[to], out[to + 1], out[to + 2] = 2 * seen[at] - 1, OFFSET_SCALE * x, OFFSET_SCALE * y
    out[to + 3] = 2 * OFFSET_SCALE * (math.sqrt(x * x + y * y) - 0.5)
    out[to + 4], out[to + 5], out[to + 6] = seen[at + 3], seen[at + 4], seen[at + 6]
    for kind in range(UNIT_TYPES):
        out[to + 9 + kind] = seen[at + 7 + kind]
    out[to + UNIT_INPUTS - 1] = 1


@kernel("f4[:,::1], i8[::1], i8, i8, f4[:,::1], f4[::1]")
def fill_relations(
    rows: Any, seats: Any, allies: int, enemies: int, inputs: Any, gaps: Any
) -> None:
    """Fill zeroed `inputs` with the enemies in order, the nearest allies, and the own values.

    A last target is observed as an index. Here an enemy says whether it attacks me and how many of
    the allies in sight attack it, and an ally whether it attacks and how many enemies attack it.
    """
    kept = (inputs.shape[1] - OWN_INPUTS) // UNIT_INPUTS - enemies
    if rows.shape[1] != (
        allies - 1 + enemies
    ) * UNIT_SEEN + OWN_SEEN or not 0 <= kept < allies <= len(gaps):
        raise RuntimeError("The observations do not fit the team.")
    if not len(rows) == len(seats) == len(inputs):
        raise RuntimeError("Each observation needs a seat and a row of inputs.")
    first_enemy, own, mine = (
        (allies - 1) * UNIT_SEEN,
        rows.shape[1] - OWN_SEEN,
        inputs.shape[1] - OWN_INPUTS,
    )
    for row in range(len(rows)):
        seen, out, seat = rows[row], inputs[row], seats[row]
        if not seen[own] > 0:
            continue
        friends = foes = hunters = 0
        nearest, closest = -1, math.inf
        for enemy in range(enemies):
            at, to = first_enemy + enemy * UNIT_SEEN, enemy * UNIT_INPUTS
            if seen[at] > 0:
                _describe(seen, at, out, to)
                # An enemy numbers the allies backwards.
                is_on_me = round(seen[at + 5] * (allies + MOVES - 1)) == MOVES + allies - 1 - seat
                out[to + 7], foes, hunters = is_on_me, foes + 1, hunters + is_on_me
                if out[to + 3] < closest:
                    nearest, closest = to, out[to + 3]
        for ally in range(allies - 1):
            at, gaps[ally] = ally * UNIT_SEEN, math.inf
            if seen[at] > 0:
                gaps[ally], friends = seen[at + 1] ** 2 + seen[at + 2] ** 2, friends + 1
                target = round(seen[at + 5] * (enemies + MOVES - 1)) - MOVES
                if 0 <= target < enemies and out[target * UNIT_INPUTS + UNIT_INPUTS - 1]:
                    out[target * UNIT_INPUTS + 8] += 0.5
        for place in range(min(kept, friends)):
            ally, to = 0, (enemies + place) * UNIT_INPUTS
            for other in range(1, allies - 1):
                ally = other if gaps[other] < gaps[ally] else ally
            _describe(seen, ally * UNIT_SEEN, out, to)
            gaps[ally], out[to + 7] = math.inf, seen[ally * UNIT_SEEN + 5] > 0
            action = MOVES + allies - 1 - (ally + (ally >= seat))
            for enemy in range(enemies):
                aim = seen[first_enemy + enemy * UNIT_SEEN + 5] * (allies + MOVES - 1)
                out[to + 8] += 0.5 * (abs(aim - action) < 0.5)

        out[mine], out[mine + 3] = 2 * seen[own] - 1, seen[own + 3]
        out[mine + 1], out[mine + 2] = 4 * seen[own + 1] - 2, 4 * seen[own + 2] - 2
        for kind in range(UNIT_TYPES):
            out[mine + 4 + kind] = seen[own + 4 + kind]
        rest = mine + OWN_SEEN
        out[rest], out[rest + 1] = math.log1p(friends) - 1, math.log1p(foes) - 1
        out[rest + 2], out[rest + 3] = math.sqrt(hunters), nearest >= 0
        if nearest >= 0:
            for value in range(4):
                out[rest + 4 + value] = out[nearest + value]
