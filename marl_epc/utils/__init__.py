"""Plumbing that knows nothing of reinforcement learning."""
