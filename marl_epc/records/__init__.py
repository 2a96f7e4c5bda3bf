"""The files that a run writes, the checks on them, and what a run prints."""
