"""The step from raw observations to network inputs, as a torch function that the export can trace.

A built-in environment's own feature function is traced as it is; see `marl_epc.envs.arrays`. For
another package's environment, the reordering and scaling that we apply to its observations are
rebuilt here from tables.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from marl_epc.config import Config
from marl_epc.envs.base import Spec
from marl_epc.envs.reader.probe import probe
from marl_epc.envs.registry import make_built_in


class Features(NamedTuple):
    """A traceable function from one step's observations to network inputs, and what the exported
    graph must know about it. Frame stacking and the code for an agent's index are added later."""

    function: Callable[[Tensor, Tensor], Tensor]
    """Maps (rows, width) observations and (rows,) agent indices to (rows, inputs) network
    inputs."""
    spec: Spec
    width: int
    """The number of values in one agent's flattened observation, as the environment gives it."""
    needs_seat: bool = True
    """Whether the network inputs depend on the agent's index in its team."""


def _by_seat(table: np.ndarray) -> Callable[[Tensor], Tensor]:
    """Return a function that selects rows of an (agents, values) table by agent index. If all rows
    are equal, it always gives that one row, so that the graph does not depend on the index."""
    is_uniform = (table == table[:1]).all()
    rows = torch.tensor(table[:1] if is_uniform else table)
    return lambda seats: rows if is_uniform else rows[seats]


def _of_external_env(config: Config, num_agents: int) -> Features:
    """Build the torch function that reorders and scales the observations of another package's
    environment, and shrinks a picture among them, as is done in training."""
    spec, codec, order, *_ = probe(config, num_agents)
    declared, picture = codec.declared_columns(), codec.picture
    columns, (means, deviations) = _by_seat(declared), map(_by_seat, codec.standardisation())

    def features(seen: Tensor, seats: Tensor) -> Tensor:
        if picture:
            seen, (down, across) = seen[:, columns(seats)[0]], picture.factors
            (height, width, depth), end = picture.shape, picture.size * down * across
            blocks = seen[:, :end].reshape(seen.shape[0], height, down, width, across, depth)
            pixels = blocks.sum(dim=(2, 4)).flatten(1) / (down * across)
            seen = torch.cat([pixels.ceil() if picture.is_bytes else pixels, seen[:, end:]], dim=1)
        else:
            seen = seen.gather(1, columns(seats).expand_as(seen))
            seen = seen if config.scales_by_data else (seen - means(seats)) / deviations(seats)
        return seen[:, torch.tensor(order)]

    return Features(features, spec, codec.declared_width)


def features_of(config: Config, num_agents: int) -> Features:
    """Return the traceable function from observations to network inputs for the config's
    environment with a team of `num_agents`."""
    if config.built_in is None:
        return _of_external_env(config, num_agents)
    spec = make_built_in(config.env, config.env_args, num_agents, 1, 0).spec
    # A `Spec` promises only NumPy. A built-in environment's features take tensors as well.
    function: Callable[..., Any] = spec.features
    return Features(function, spec, spec.observation.size, spec.features_use_seat)
