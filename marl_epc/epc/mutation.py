"""Evolve the options that `--mutate` names, along with the weights."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from marl_epc.config import Config
from marl_epc.utils.options import options_of
from marl_epc.utils.seeds import Purpose, derive_seed

STEP = 0.12
"""The deviation of a child's change, as a share of the option's range."""


class _Range:
    """An option's values as places from 0 to 1, on the scale on which its changes matter alike."""

    def __init__(self, config: Config, name: str):
        search = options_of(type(config))[name].rule.search
        assert search is not None
        *ends, self.scale = search
        # The range grows to hold the user's value, unless the scale has no place for that.
        given = self._stretched(getattr(config, name))
        points = [*map(self._stretched, ends), *([given] if math.isfinite(given) else [])]
        self.low, self.high = min(points), max(points)

    def _stretched(self, value: float) -> float:
        if self.scale == "linear":
            return value
        size = value if self.scale == "log" else 1 - value
        return math.log(size) if size > 0 else -math.inf

    def place_of(self, value: float) -> float:
        return max((self._stretched(value) - self.low) / (self.high - self.low), 0)

    def value_at(self, place: float) -> float:
        """To three digits, so that the printed flags are the very values."""
        point = self.low + min(max(place, 0), 1) * (self.high - self.low)
        size = float(f"{point if self.scale == 'linear' else math.exp(point):.3g}")
        return round(1 - size, 12) if self.scale == "horizon" else size


def first_options(config: Config) -> list[dict[str, float]]:
    """Per game of the first stage. One has the given values; the others are a Latin hypercube,
    which tries every part of each option's range. Options with the same range, as the learning
    rates have, are high or low together, since a low one holds the others back."""
    rng = np.random.default_rng(derive_seed(config.seed, 0, 0, Purpose.MUTATION))
    others = config.games_in(0) - 1
    games: list[dict[str, float]] = [{} for _ in range(others + 1)]
    orders: dict[object, np.ndarray] = {}
    for name in config.mutate or ():
        search = options_of(type(config))[name].rule.search
        order = orders.setdefault(search, rng.permutation(others))
        places = (order + rng.uniform(0.25, 0.75, others)) / others
        values = [getattr(config, name), *map(_Range(config, name).value_at, places)]
        for game, value in zip(games, values, strict=True):
            game[name] = value
    return games


def inherited_options(
    config: Config, parents: Sequence[Mapping[str, float]], stage: int, game: int
) -> dict[str, float]:
    """Each option from one of the parents, with a random change."""
    rng = np.random.default_rng(derive_seed(config.seed, stage, game, Purpose.MUTATION))
    if config.games_in(stage) == 1:  # nothing would select among the changes
        return dict(parents[0])
    options = {}
    for name in config.mutate or ():
        span, parent = _Range(config, name), parents[int(rng.integers(len(parents)))]
        options[name] = span.value_at(span.place_of(parent[name]) + rng.normal(0, STEP))
    return options
