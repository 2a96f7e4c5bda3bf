"""Bring other packages' environments to one batched protocol. They pass on, and decide nothing."""
