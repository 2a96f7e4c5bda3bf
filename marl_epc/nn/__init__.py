"""Neural networks in which all agents' weights are stacked, so that one product serves the team.

A *seat* is an agent's index in its team. A *weight set* is one agent's parameters, or the
parameters that several agents share. Every parameter has a first axis over the weight sets, and
inputs and outputs are (agents, batch, features). Start reading at `stacked.py`.
"""
