"""Robot fleets: lifelong pathfinding on a grid, by the rules of POGEMA (Skrynnik et al., 2025)."""
