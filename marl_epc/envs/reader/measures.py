"""Collect the numbers that a user's environment puts in its infos, such as a score or success, so
that they can be reported for each episode.

In the arrays here, NaN stands for a value that was not given. A value that was given as NaN or as
an infinity is held as infinity, so that the two cases can be reported apart.
"""

import collections
from collections.abc import Collection, Iterator, Mapping

import numpy as np
from numpy.typing import ArrayLike

from marl_epc.envs.base import Info
from marl_epc.envs.episodes import CUT_SHORT, SIDE_PREFIX

SUCCESS = ("success", "is_success")
_RESERVED_NAMES = {"return", "length", "episodes", "success_rate", "mean_return", "std_return",
              "mean_length", "num_agents", "greedy", "sides", "agent_return", "not_finite",
              "reported_in", CUT_SHORT}  # fmt: skip
_NO_MEASURES = ("action_mask", "TimeLimit.truncated")


def leaves(info: Mapping[str, Info], prefix: str = "") -> Iterator[tuple[str, Info]]:
    """Yield each value in a nested dict together with its dotted path, such as "metrics.parcels".
    Action masks and gym's time-limit flag are skipped."""
    for key, value in info.items():
        if key in _NO_MEASURES:
            continue
        if isinstance(value, Mapping):
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def nan_to_inf(values: ArrayLike) -> np.ndarray:
    """Replace NaN by infinity in numbers that an environment reported. That frees NaN to mean that
    no number was reported at all."""
    return np.where(np.isnan(values), np.inf, values)


def _is_number(value: object) -> bool:
    scalar = value[()] if isinstance(value, np.ndarray) and not value.ndim else value
    return isinstance(scalar, int | float | np.number | np.bool_)


def _is_one_each(values: Info, count: int) -> bool:
    is_list = isinstance(values, list | tuple) or getattr(values, "ndim", 0) == 1
    return is_list and len(values) == count and all(map(_is_number, values))


def numbers_in(infos: Mapping[int | None, object], num_agents: int) -> dict[str, np.ndarray]:
    """Collect the numbers in one step's info dicts, by their dotted paths.

    `infos` is keyed by the agent's index, or by None for the whole team's info. Each result has a
    value per agent, which is NaN where the agent gave none, or is a single number for the team.
    """
    numbers: dict[str, np.ndarray] = {}
    for seat, info in infos.items():
        for path, value in leaves(info) if isinstance(info, Mapping) else ():
            if seat is None and (_is_number(value) or _is_one_each(value, num_agents)):
                numbers[path] = nan_to_inf(value).astype(float)
            elif _is_number(value):
                numbers.setdefault(path, np.full(num_agents, np.nan))[seat] = nan_to_inf(value)
    return numbers


def last_key(path: str) -> str:
    return path.rpartition(".")[2]


def is_reserved(name: str) -> bool:
    """Whether an evaluation uses this name for a metric of its own, such as "return", so that a
    number from the environment's infos cannot be reported under it."""
    return name in _RESERVED_NAMES or name.startswith(SIDE_PREFIX)


def short_names(paths: Collection[str], agents: Collection[object]) -> dict[str, str]:
    """Map the dotted paths of reported numbers to their last keys, as "stats.score" to "score",
    where that is unambiguous. A key that occurs twice, is an agent's name or is one of our own
    metrics is left out."""
    counts = collections.Counter(map(last_key, paths))
    unique = {key for key, count in counts.items() if count == 1 and not is_reserved(key)}
    unique -= set(map(str, agents))
    return {path: last_key(path) for path in paths if last_key(path) in unique}


def mean_over_agents(values: np.ndarray) -> np.ndarray:
    """Average (agents, episodes) values over the agents that gave a finite one. Where none did, the
    result is infinity if some agent gave an infinite value, and otherwise NaN."""
    is_finite = np.isfinite(values)
    mean = np.where(is_finite, values, 0).sum(axis=0) / is_finite.sum(axis=0).clip(1)
    lacking = np.where(np.isinf(values).any(axis=0), np.inf, np.nan)
    return np.where(is_finite.any(axis=0), mean, lacking)
