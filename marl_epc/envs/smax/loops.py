"""A Numba loop that turns SMAX observations into network inputs, such as distances and who attacks
whom. It is the fast equivalent, for training, of `relations` in `features.py`."""

import math

from marl_epc.envs.smax import rules
from marl_epc.envs.smax.rules import MOVES, OWN_INPUTS, OWN_SEEN, UNIT_INPUTS, UNIT_SEEN
from marl_epc.utils.compiled import Array, kernel


@kernel("f4[::1], i8, f4[::1], i8")
def _unit_inputs(seen: Array, at: int, out: Array, to: int) -> None:
    """Write the network inputs for the unit that starts at `seen[at]` into `out`, from index `to`.

    They are health, offset (2), distance, last move (2), cooldown, two values about attacks that
    the caller fills in, the unit's type, and a 1 that marks it as present.
    """
    x, y = seen[at + 1], seen[at + 2]
    out[to] = 2 * seen[at] - 1
    out[to + 1], out[to + 2] = rules.OFFSET_SCALE * x, rules.OFFSET_SCALE * y
    out[to + 3] = 2 * rules.OFFSET_SCALE * (math.sqrt(x * x + y * y) - 0.5)
    out[to + 4], out[to + 5], out[to + 6] = seen[at + 3], seen[at + 4], seen[at + 6]
    for kind in range(rules.UNIT_TYPES):
        out[to + 9 + kind] = seen[at + 7 + kind]
    out[to + UNIT_INPUTS - 1] = 1


@kernel("f4[:,::1], i8[::1], i8, i8, f4[:,::1], f4[::1]")
def fill_relations(
    rows: Array, seats: Array, allies: int, enemies: int, inputs: Array, distances: Array
) -> None:
    """Compute SMAX's network inputs for each row of observations, into `inputs`, which must be
    zeros.

    `seats` has each observer's index in its team, `allies` and `enemies` are the teams' sizes, and
    `distances` is scratch space for one value per ally. A row of inputs has all enemies in order,
    then the nearest allies, then values about the observer.
    """
    own_out = inputs.shape[1] - OWN_INPUTS
    kept = own_out // UNIT_INPUTS - enemies
    first_enemy, own = (allies - 1) * UNIT_SEEN, (allies - 1 + enemies) * UNIT_SEEN
    if rows.shape[1] != own + OWN_SEEN or not 0 <= kept < allies <= len(distances):
        raise RuntimeError("The observations do not fit the team.")
    if not len(rows) == len(seats) == len(inputs):
        raise RuntimeError("Each observation needs a seat and a row of inputs.")
    for row in range(len(rows)):
        seen, out, seat = rows[row], inputs[row], seats[row]
        if not seen[own] > 0:
            continue

        # The enemies in order. Column 3 is the distance, and 7 whether it attacks the observer.
        friends = foes = attackers = 0
        nearest, closest = -1, math.inf
        for enemy in range(enemies):
            at, to = first_enemy + enemy * UNIT_SEEN, enemy * UNIT_INPUTS
            if seen[at] > 0:
                _unit_inputs(seen, at, out, to)
                # An enemy numbers the allies backwards.
                is_on_me = round(seen[at + 5] * (allies + MOVES - 1)) == MOVES + allies - 1 - seat
                out[to + 7], foes, attackers = is_on_me, foes + 1, attackers + is_on_me
                if out[to + 3] < closest:
                    nearest, closest = to, out[to + 3]

        # Each ally in sight adds a half to column 8 of the enemy that it attacks.
        for ally in range(allies - 1):
            at, distances[ally] = ally * UNIT_SEEN, math.inf
            if seen[at] > 0:
                distances[ally], friends = seen[at + 1] ** 2 + seen[at + 2] ** 2, friends + 1
                target = round(seen[at + 5] * (enemies + MOVES - 1)) - MOVES
                if 0 <= target < enemies and out[target * UNIT_INPUTS + UNIT_INPUTS - 1]:
                    out[target * UNIT_INPUTS + 8] += 0.5

        # The nearest allies, with whether each attacks (7) and half its attackers (8).
        for place in range(min(kept, friends)):
            ally, to = 0, (enemies + place) * UNIT_INPUTS
            for other in range(1, allies - 1):
                ally = other if distances[other] < distances[ally] else ally
            _unit_inputs(seen, ally * UNIT_SEEN, out, to)
            distances[ally], out[to + 7] = math.inf, seen[ally * UNIT_SEEN + 5] > 0
            action = MOVES + allies - 1 - (ally + (ally >= seat))
            for enemy in range(enemies):
                aim = seen[first_enemy + enemy * UNIT_SEEN + 5] * (allies + MOVES - 1)
                out[to + 8] += 0.5 * (abs(aim - action) < 0.5)

        # The observer's own values, the counts of units in sight, and the nearest enemy.
        out[own_out], out[own_out + 3] = 2 * seen[own] - 1, seen[own + 3]
        out[own_out + 1], out[own_out + 2] = 4 * seen[own + 1] - 2, 4 * seen[own + 2] - 2
        for kind in range(rules.UNIT_TYPES):
            out[own_out + 4 + kind] = seen[own + 4 + kind]
        rest = own_out + OWN_SEEN
        out[rest], out[rest + 1] = math.log1p(friends) - 1, math.log1p(foes) - 1
        out[rest + 2], out[rest + 3] = math.sqrt(attackers), nearest >= 0
        if nearest >= 0:
            for value in range(4):
                out[rest + 4 + value] = out[nearest + value]
