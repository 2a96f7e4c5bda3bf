"""Trained teams: their stored weights, how they act, and how they are evaluated, compared and
filmed."""
