"""The layout of SMAX's observation, and of what the networks get."""

MOVES = 5
"""Four directions and stop. The other actions each attack one enemy."""
TYPES = 6
SEEN, OWN = 7 + TYPES, 4 + TYPES
"""Observed of another unit: health, offset, last move, last target, cooldown and type. Of oneself:
health, place, cooldown and type. All are 0 for a unit that is dead or out of sight."""
ALLIES = 8
"""The networks get this many of the nearest allies."""
MEMBER, SELF = 10 + TYPES, 12 + TYPES
"""The networks' values for another unit, and for the agent itself."""
STRETCH = 3
"""Offsets come in units of the sight range, and matter within a fraction of that."""
