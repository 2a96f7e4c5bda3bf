"""SMAX's `features=relations`: network inputs that mean the same in a battle of any size.

SMAX reports whom a unit last attacked as an index, whose meaning changes with the team's size.
These features say who attacks whom instead. `relations` is their definition, which the ONNX export
traces. Training runs `compiled_relations`, and a test holds the two equal.
"""

import numpy as np

from marl_epc.envs.arrays import Values, as_float, as_set, flatten_set, lengths, library_of, split
from marl_epc.envs.smax.rules import MOVES, OFFSET_SCALE, OWN_SEEN, UNIT_SEEN, UNIT_TYPES

_LAST_ACTION = 5
"""The column, among the values observed of a unit, that holds its last attack scaled to 0..1."""
_X, _Y, _DISTANCE, _IS_ATTACKING, _IS_PRESENT = 1, 2, 3, 7, -1
"""The positions of the x and y offset, the distance, the attacking flag and the presence flag among
the network inputs that describe one observed unit."""


def relations(observations: Values, seats: Values, allies: int, enemies: int, kept: int) -> Values:
    """Compute the networks' inputs from SMAX observations of shape (rows, values).

    `seats` has each observing agent's index in its team, `allies` and `enemies` are the sizes of
    the two teams, and `kept` is how many of the nearest allies the networks get. A row of the
    result has all enemies in order, then those allies, then values about the agent itself. The row
    of a dead agent is all zeros.
    """
    xp, seats = library_of(observations), seats[:, None]
    widths = [(allies - 1) * UNIT_SEEN, enemies * UNIT_SEEN, OWN_SEEN]
    friends, foes, own = split(observations, widths)
    friends, foes = as_set(friends, UNIT_SEEN), as_set(foes, UNIT_SEEN)

    # Allies number their targets forwards, and enemies number theirs backwards.
    friend_targets = xp.round(friends[..., _LAST_ACTION] * (enemies + MOVES - 1)) - MOVES
    foe_targets = MOVES + allies - 1 - xp.round(foes[..., _LAST_ACTION] * (allies + MOVES - 1))
    friend_seats = xp.arange(allies - 1) + as_float(xp.arange(allies - 1) >= seats)
    on_foe = as_float(friend_targets[:, None] == xp.arange(enemies)[:, None]).sum(2)
    on_friend = as_float(foe_targets[:, None] == friend_seats[..., None]).sum(2)
    foes = _unit_inputs(foes, foe_targets == seats, on_foe)
    friends = _unit_inputs(friends, friends[..., _LAST_ACTION] > 0, on_friend)

    health, position, cooldown_and_type = split(own, [1, 2, 1 + UNIT_TYPES])
    friend_count, foe_count = friends[..., _IS_PRESENT:].sum(1), foes[..., _IS_PRESENT:].sum(1)
    attackers = foes[..., _IS_ATTACKING : _IS_ATTACKING + 1].sum(1)
    parts = [flatten_set(foes), flatten_set(_nearest(friends, kept))]
    parts += [2 * health - 1, 4 * position - 2, cooldown_and_type]
    parts += [xp.log1p(friend_count) - 1, xp.log1p(foe_count) - 1, xp.sqrt(attackers)]
    parts += [as_float(foe_count > 0), flatten_set(_nearest(foes, 1)[..., : _DISTANCE + 1])]
    return xp.concatenate(parts, axis=1) * as_float(health > 0)


def _unit_inputs(units: Values, is_attacking: Values, attackers: Values) -> Values:
    """Turn (rows, units, values) observed of other units into network inputs, zeros if absent.

    `is_attacking` says whether an enemy attacks the observer, or whether an ally attacks at all.
    `attackers` counts the units in sight that attack each unit. Both are (rows, units).
    """
    health, offset, move, _, cooldown, unit_type = split(units, [1, 2, 2, 1, 1, UNIT_TYPES])
    distance, is_present = 2 * OFFSET_SCALE * (lengths(offset) - 0.5), as_float(health > 0)
    parts = [2 * health - 1, OFFSET_SCALE * offset, distance, move, cooldown]
    parts += [as_float(is_attacking)[..., None], attackers[..., None] / 2, unit_type, is_present]
    return library_of(units).concatenate(parts, axis=2) * is_present


def _nearest(units: Values, count: int) -> Values:
    """Select the `count` units nearest to the observer from `units`, network inputs of shape
    (batch, units, inputs). The nearest comes first, and dead or unseen units last.

    Ranks are counted, not sorted, so that a tie goes to the earlier unit in every ONNX runtime.
    Distances are compared squared, since a runtime's approximate square root can break a tie.
    """
    index = library_of(units).arange(int(units.shape[1]))
    squares = units[..., _X] ** 2 + units[..., _Y] ** 2 + 1e3 * (1 - units[..., _IS_PRESENT])
    mine, theirs = squares[:, :, None], squares[:, None]
    ranks = as_float((theirs < mine) | ((theirs == mine) & (index < index[:, None]))).sum(2)
    return as_float(ranks[:, None] == index[:count, None]) @ units


def compiled_relations(
    observations: np.ndarray, seats: np.ndarray, allies: int, enemies: int, width: int
) -> np.ndarray:
    """Turn raw observations of a StarCraft battle into the networks' inputs, which add relations
    between units, such as who attacks whom. Training uses this compiled version for speed.

    `observations` is (..., values), and `seats`, each agent's index in its team, broadcasts to its
    leading axes. `allies` and `enemies` are the teams' sizes, and `width` is the number of inputs.
    """
    from marl_epc.envs.smax.loops import fill_relations

    batch = observations.shape[:-1]
    rows = np.require(observations, np.float32, ["C", "W"]).reshape(-1, observations.shape[-1])
    seats = np.broadcast_to(seats, batch).astype(np.int64).ravel()
    inputs = np.zeros((len(rows), width), np.float32)
    fill_relations(rows, seats, allies, enemies, inputs, np.empty(allies, np.float32))
    return inputs.reshape(*batch, width)
