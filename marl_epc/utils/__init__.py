"""Helpers for options, files, processes and statistics, which know nothing of reinforcement
learning."""
