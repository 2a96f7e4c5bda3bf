"""The step from raw observations to network inputs, as a torch function that the ONNX export can
trace.

A built-in environment's own function is traced as it is. For another package's environment, the
reordering and scaling of observations in training are rebuilt here in torch.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from marl_epc.config import Config
from marl_epc.envs.base import Spec
from marl_epc.envs.reader.probe import probe
from marl_epc.envs.registry import make_built_in

Features = Callable[..., Any]
"""A function that torch can trace, from (batch, values) observations and the (batch,) indices in
the team of the observing agents to (batch, inputs) network inputs."""


def _row_lookup(table: np.ndarray) -> Callable[[Tensor], Tensor]:
    """Return a function that selects rows of an (agents, values) table by agent index. If all rows
    are equal, it always gives that one row, so that the graph does not depend on the index."""
    is_uniform = (table == table[:1]).all()
    rows = torch.tensor(table[:1] if is_uniform else table)
    return lambda seats: rows if is_uniform else rows[seats]


def features_of(config: Config, num_agents: int) -> tuple[Features, Spec]:
    """Return a function that torch can trace from raw observations to network inputs, and the
    description (`Spec`) of the config's environment with `num_agents` agents. Both leave out frame
    stacking, and the binary digits of its own index that an agent may get as an input.

    For a user's environment, the function reorders and scales the observation, and shrinks any
    picture in it, as training does.
    """
    if not config.is_external:
        # A `Spec` promises only NumPy, but a built-in environment's features take tensors as well.
        spec = make_built_in(config.env, config.env_args, num_agents, 1, 0).spec
        return spec.features, spec
    spec, codec, order, *_ = probe(config, num_agents)
    declared, picture = codec.declared_columns(), codec.picture
    columns, (means, deviations) = _row_lookup(declared), map(_row_lookup, codec.standardisation())

    def features(values: Tensor, seats: Tensor) -> Tensor:
        if picture:
            values, (down, across) = values[:, columns(seats)[0]], picture.factors
            (height, width, depth), end = picture.shape, picture.size * down * across
            blocks = values[:, :end].reshape(values.shape[0], height, down, width, across, depth)
            pixels = blocks.sum(dim=(2, 4)).flatten(1) / (down * across)
            pixels = pixels.ceil() if picture.is_bytes else pixels
            values = torch.cat([pixels, values[:, end:]], dim=1)
        else:
            values = values.gather(1, columns(seats).expand_as(values))
            if not config.scales_by_data:
                values = (values - means(seats)) / deviations(seats)
        return values[:, torch.tensor(order)]

    return features, spec
