"""Which teams of a stage go on."""

import math
from collections.abc import Sequence


def select(fitness: Sequence[float | None], count: int) -> list[int]:
    """The fittest games, best first. Ties go to the earlier; a game with no fitness is out."""
    finite = ((game, x) for game, x in enumerate(fitness) if x is not None and math.isfinite(x))
    return [game for _, game in sorted((-value, game) for game, value in finite)[:count]]
