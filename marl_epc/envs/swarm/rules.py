"""The constants of Swarm. Its world is that of VACL (Chen et al., 2021), and its observations and
rewards are ours."""

STEPS, LAST_STEPS = 70, 5
"""The steps in an episode, and the number of final steps over which its coverage is averaged."""
SPACING = 0.6
"""N agents and N landmarks start in a square of side SPACING * sqrt(N), so the density is fixed."""
RADIUS, LANDMARK_RADIUS, THRUST = 0.1, 0.15, 5.0
"""The radius of an agent and of a landmark, and the force of an agent's full thrust."""
COVER_RADIUS = RADIUS + LANDMARK_RADIUS
"""A landmark counts as covered while some agent's centre is nearer to it than this distance."""

NEIGHBOURS = 4
"""The number of landmarks, of uncovered landmarks and of other agents that an agent observes. They
are the nearest of each."""
SIGHT = 0.5
"""The distance scale of Swarm's observations. An offset v is observed as the three values 2 (v,
SIGHT) / (SIGHT + |v|), which are detailed nearby and bounded in a world of any size."""
OBSERVED = 10 * NEIGHBOURS + 2
"""The number of values in one agent's observation."""
APPROACH_WEIGHT = 1.0
"""The reward, per unit of distance, for approaching the nearest uncovered landmark. It goes only to
an agent that is not the sole one on any landmark.

This is added to the agent's difference reward: the landmarks that are covered, less those that
would be if it alone had not moved. If agents were paid for merely being alone on a landmark, two on
the same one would each wait for the other to leave.
"""
