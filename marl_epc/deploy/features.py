"""A spec's `features` in torch: from (rows, values), as the environment gives them, and seats."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from marl_epc.config import Config
from marl_epc.deploy.registry import RELATIONS
from marl_epc.envs.base import Spec
from marl_epc.envs.reader.probe import probe
from marl_epc.envs.registry import make_built_in

_Function = Callable[[Tensor, Tensor], Tensor]


class Features(NamedTuple):
    """Of one frame, with no seat code."""

    function: _Function
    spec: Spec
    width: int
    """Of an observation."""
    needs_seat: bool = True


def _by_seat(table: np.ndarray) -> Callable[[Tensor], Tensor]:
    """Seats' rows of the table. If all are the same, the graph holds just one."""
    is_uniform = (table == table[:1]).all()
    rows = torch.tensor(table[:1] if is_uniform else table)
    return lambda seats: rows if is_uniform else rows[seats]


def _of_reader(config: Config, num_agents: int) -> Features:
    spec, codec, order, *_ = probe(config, num_agents)
    declared, picture = codec.declared_columns(), codec.picture
    columns, (means, deviations) = _by_seat(declared), map(_by_seat, codec.standardisation())

    def features(seen: Tensor, seats: Tensor) -> Tensor:
        if picture:
            seen, (down, across) = seen[:, columns(seats)[0]], picture.factors
            (height, width, depth), end = picture.shape, picture.size * down * across
            blocks = seen[:, :end].reshape(-1, height, down, width, across, depth)
            pixels = blocks.sum(dim=(2, 4)).flatten(1) / (down * across)
            seen = torch.cat([pixels.ceil() if picture.is_bytes else pixels, seen[:, end:]], dim=1)
        else:
            seen = seen.gather(1, columns(seats).expand_as(seen))
            seen = seen if config.scales_by_data else (seen - means(seats)) / deviations(seats)
        return seen[:, torch.tensor(order)]

    return Features(features, spec, codec.declared_width)


def _probed(spec: Spec) -> Features:
    """Where they are linear for each seat, plus a table that is looked up at the last few values.
    Both are found by calling the function."""
    size, keys, ranges = spec.observation.size, len(spec.coordinates), spec.coordinates or (1,)

    def inputs(rows: np.ndarray) -> np.ndarray:
        return spec.team_inputs(np.tile(rows.astype(np.float32), (spec.num_agents, 1, 1)))

    ramp = np.arange(1, size + 1)[None]
    if not keys and spec.inputs.size == size and (inputs(ramp) == ramp).all():
        return Features(lambda seen, _: seen, spec, size, needs_seat=False)
    places = np.zeros((np.prod(ranges), size))
    places[:, size - keys :] = np.indices(ranges).reshape(len(ranges), -1).T[:, :keys]
    table, step = inputs(places), 1024  # large, so that an offset's rounding does not spoil a slope
    slopes = (inputs(step * np.eye(size - keys, size)) - table[:, :1]) / step
    strides = torch.tensor([*(np.prod(ranges[i + 1 :]) for i in range(keys))], dtype=torch.float32)
    matrix, rows = _by_seat(slopes), torch.tensor(table).flatten(0, 1)

    def features(seen: Tensor, seats: Tensor) -> Tensor:
        place = (seen[:, -keys:] * strides).sum(dim=1).long() if keys else 0
        linear = (seen[:, None, : size - keys] @ matrix(seats))[:, 0]
        return linear + rows[seats * len(places) + place]

    return Features(features, spec, size, any((x != x[:1]).any() for x in (table, slopes)))


def features_of(config: Config, num_agents: int) -> Features:
    if config.built_in is None:
        return _of_reader(config, num_agents)
    spec = make_built_in(config.env, config.env_args, num_agents, 1, 0).spec
    if getattr(config.built_in.parse(config.env_args), "features", None) == "relations":
        function = functools.partial(RELATIONS[config.env], spec)
        return Features(function, spec, spec.observation.size, bool(spec.sides or spec.targets))
    return _probed(spec)
