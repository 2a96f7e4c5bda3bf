"""The sizes of the parts of a SMAX observation, and of the network inputs that we make from it."""

MOVES = 5
"""The number of actions that are not attacks: four directions and stop. Action MOVES + j attacks
enemy j."""
UNIT_TYPES = 6
"""The number of kinds of unit in SMAX, such as marine and stalker. A unit's type is one-hot."""
UNIT_SEEN, OWN_SEEN = 7 + UNIT_TYPES, 4 + UNIT_TYPES
"""The number of values that an agent observes of each other unit, and of itself.

Of another unit they are health, offset (2), last move (2), last attack, weapon cooldown and type,
and all are 0 if it is dead or out of sight. Of itself they are health, position (2), cooldown and
type.
"""
NEAREST_ALLIES = 8
"""The largest number of allies that an agent's networks get. They are the nearest ones."""
UNIT_INPUTS, OWN_INPUTS = 10 + UNIT_TYPES, 12 + UNIT_TYPES
"""The number of network inputs for each other unit, and for the observing agent itself."""
OFFSET_SCALE = 3
"""The factor by which offsets to other units are enlarged for the networks. SMAX gives them in
units of the sight range, and fights happen within a fraction of that."""
