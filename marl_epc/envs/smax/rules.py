"""The layout of SMAX's observation, and of what the networks get."""

MOVES = 5
"""Four directions and stop. The other actions each attack one enemy."""
UNIT_TYPES = 6
UNIT_SEEN, OWN_SEEN = 7 + UNIT_TYPES, 4 + UNIT_TYPES
"""Observed of another unit: health, offset, last move, last target, cooldown and type. Of oneself:
health, place, cooldown and type. All are 0 for a unit that is dead or out of sight."""
NEAREST_ALLIES = 8
"""The networks get this many of the nearest allies."""
UNIT_INPUTS, OWN_INPUTS = 10 + UNIT_TYPES, 12 + UNIT_TYPES
"""The networks' values for another unit, and for the agent itself."""
OFFSET_SCALE = 3
"""Offsets come in units of the sight range, and matter within a fraction of that."""
