"""Let hyperparameters evolve along with the weights: each child team inherits them with a random
change. This is our extension of EPC, for the options that `--mutate` names.

What the paper itself calls mutation is the fine-tuning of a child, which is in training/game.py.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from marl_epc.config import Config
from marl_epc.utils.options import options_of
from marl_epc.utils.seeds import Purpose, derive_seed

STEP = 0.12
"""The standard deviation of a child's change to a hyperparameter, as a share of its range."""


class _Range:
    """Maps a hyperparameter's values to positions from 0 to 1 within its search range, on a linear
    or logarithmic scale."""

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
        """The hyperparameter's value at this position from 0 to 1, rounded to three digits so that
        a printed flag repeats it exactly."""
        point = self.low + min(max(place, 0), 1) * (self.high - self.low)
        size = float(f"{point if self.scale == 'linear' else math.exp(point):.3g}")
        return round(1 - size, 12) if self.scale == "horizon" else size


def first_options(config: Config) -> list[dict[str, float]]:
    """Choose each first-stage team's starting values of the hyperparameters that are to evolve.

    One team has the user's values. The others form a Latin hypercube, which tries every part of
    each range. Options with the same range, such as two learning rates, are high or low together,
    since a low one would hold the others back.
    """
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
    """Choose a child's mutated hyperparameters, each from a random one of its parents and with a
    random change."""
    rng = np.random.default_rng(derive_seed(config.seed, stage, game, Purpose.MUTATION))
    if config.games_in(stage) == 1:  # nothing would select among the changes
        return dict(parents[0])
    options = {}
    for name in config.mutate or ():
        span, parent = _Range(config, name), parents[int(rng.integers(len(parents)))]
        options[name] = span.value_at(span.place_of(parent[name]) + rng.normal(0, STEP))
    return options
