"""Discs in a square: one batched world, and the games that are played in it."""
