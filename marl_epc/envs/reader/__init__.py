"""Interpret a user's environment for the learners: its spaces, action masks, endings, success,
reported numbers and seeding. Start at `probe.py`, which examines an environment, and `reading.py`,
which steps it."""
