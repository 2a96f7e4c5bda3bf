"""Helpers with which an environment's features are written once, for NumPy and torch alike.

Features are the networks' inputs, computed from an agent's observation and its seat (its index in
the team). Training calls the function with NumPy arrays. The ONNX export traces the same function
with tensors of shape (rows, values), where there may be no rows at all.

Arithmetic, comparisons and slices work on both kinds of array as they are. For functions such as
`tanh` and `concatenate`, ask `library_of`. Do not assign into an array or branch on its values,
since a trace records neither. This module never imports torch.
"""

import itertools
import sys
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, TypeVar

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

Values = TypeVar("Values", np.ndarray, "Tensor")
"""The type of a function's arrays when they are either all NumPy arrays or all torch tensors."""
FeatureFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""A function from observations and the agents' indices in their team to the networks' inputs."""


def library_of(values: Values) -> ModuleType:
    """Return the module `numpy` for an array, and the module `torch` for a tensor."""
    return np if isinstance(values, np.ndarray) else sys.modules["torch"]


def as_float(values: Values) -> Values:
    """Convert an array or a tensor to float32, so that true and false become 1 and 0."""
    return values.astype(np.float32) if isinstance(values, np.ndarray) else values.float()


def look_up(table: np.ndarray, indices: Values) -> Values:
    """Return `table[indices]`, as a tensor if `indices` is one.

    The indices may be whole numbers stored as floats, as coordinates in an observation are.
    """
    if isinstance(indices, np.ndarray):
        return table.take(indices.astype(np.intp), axis=0)
    return library_of(indices).from_numpy(table)[indices.long()]


def split(values: Values, widths: Sequence[int]) -> list[Values]:
    """Cut the last axis into consecutive parts of these widths, and drop whatever is left over."""
    edges = itertools.accumulate(widths, initial=0)
    return [values[..., start:end] for start, end in itertools.pairwise(edges)]


def as_set(values: Values, width: int) -> Values:
    """Split flat (batch, entities * width) values into (batch, entities, width), so that each
    entity, such as another agent, has its own vector."""
    return values.reshape(values.shape[0], int(values.shape[1]) // width, width)


def flatten_set(members: Values) -> Values:
    """Join the vectors of several entities, such as the other agents: reshape (batch, entities,
    width) to (batch, entities * width)."""
    return members.reshape(members.shape[0], int(members.shape[1] * members.shape[2]))


def lengths(vectors: Values) -> Values:
    """Return the Euclidean lengths of (..., 2) vectors, with shape (..., 1)."""
    x, y = split(vectors, [1, 1])
    return library_of(vectors).sqrt(x * x + y * y)


def row_wise(function: FeatureFunction) -> FeatureFunction:
    """Wrap a function of (batch, values) observations and (batch,) agent indices so that it accepts
    any number of batch axes, such as (agents, parallel environments).

    The leading axes of NumPy arrays are merged for the call and restored in the result. Torch
    tensors must have a single batch axis already, and pass straight through.
    """

    def features(observations: np.ndarray, seats: np.ndarray) -> np.ndarray:
        if library_of(observations) is not np:
            return function(observations, seats)
        *batch, width = observations.shape
        # In column-major order NumPy's inner loops run over the many rows, not over an x and a y.
        rows = np.asfortranarray(observations.reshape(-1, width))
        inputs = function(rows, np.broadcast_to(seats, batch).ravel())
        return np.ascontiguousarray(inputs).reshape(*batch, -1)

    return features
