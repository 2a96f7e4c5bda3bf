"""Nearness features, which let a network see what is close by without being told what an
observation's values mean.

In a spatial task, what matters most often happens within a small part of an input's range: two
robots touch when their offset is a tenth of its usual size. An MLP on standardised inputs is slow
to find such a small region. We do not know which values form an offset, so we treat every window of
two or three neighbouring values as one. With x for those values, as the environment gave them:

    v    = x / (RADIUS * the root mean square of |x| in training)
    near = 1 / (1 + |v|^2)

Each window adds `near` and the vector `2 near v` to the inputs, times `GAIN`. Both fade to 0 with
distance, and the second points at what is near. A network learns to ignore the windows that are
not offsets.
"""

import dataclasses

import torch
from torch import Tensor, nn

from marl_epc.envs.base import SEAT_CODE_BITS, Layout
from marl_epc.nn import kernels
from marl_epc.nn.attention import Projection
from marl_epc.nn.entities import EntityEncoder
from marl_epc.nn.kan import KANLinear
from marl_epc.nn.scaling import Standardiser
from marl_epc.nn.stacked import Linear, Seats

RADIUS = 0.15
"""The distance at which `near` is one half, as a share of the usual distance."""
GAIN = 2.0
"""The largest value of a feature. A standardised input is usually smaller, so features that are
seldom active are still learned quickly."""
LENGTHS = (2, 3)
"""The numbers of values in a window, for offsets in a plane and in space."""
SHARPNESS = 3
"""The factor on the scores of attention over entities. A small team gets by with nearly even
attention, which in a large one would dilute the nearest entity's features."""
SEAT_CODE_GAIN = 4
"""The factor on the bits of the seat code in a flat observation. Agents who share weights may have
nothing else to tell their roles apart by, and beside so many features they would be slow to notice
a 0 or a 1. Agents who see sets of entities learn better without this."""
MOST_VALUES = 64
"""A row with more values than this gets no features, which would make it eight times as wide."""


def num_features(values: int) -> int:
    """The number of nearness features for a row of this many values."""
    return sum((1 + length) * max(values - length + 1, 0) for length in LENGTHS)


def _features(scaled: Tensor, table: Tensor, values: int) -> Tensor:
    """Compute the nearness features of the first `values` values in each standardised row.

    `scaled` is (agents, batch, rows, width), and `table` holds the coefficients that
    `Nearness.table` describes, for each agent or for all.
    """
    deviation, mean, *windows = table[:, :, None, None].unbind(1)
    x, features = scaled * deviation + mean, []
    for length, factor, gain in zip(LENGTHS, windows[::2], windows[1::2], strict=True):
        if (count := values - length + 1) > 0:
            v = [x[..., axis : axis + count] * factor[..., :count] for axis in range(length)]
            near = gain[..., :count] / (1 + sum(each * each for each in v))
            features += [near, *(2 * near * each for each in v)]
    return torch.cat(features, dim=-1)


class Nearness(Standardiser):
    """Standardises a network's inputs, and puts nearness features in front of each row.

    A row is one entity, such as another agent, or else the observing agent's own values. `layout`
    describes the widened result. Pictures, very wide rows and flags get no features.
    """

    table: Tensor
    """(weight sets, 6, inputs). The first two rows undo the standardisation of each input. Then
    come the factor that turns x into v, and the gain, of the window of each length that starts
    there."""

    def __init__(self, seats: Seats, layout: Layout):
        super().__init__(seats, layout)
        values = [0 if e.grid else e.width - e.flagged for e in layout.entities]
        values.append(layout.own - SEAT_CODE_BITS * layout.has_seat_code)
        self.values = [count if count <= MOST_VALUES else 0 for count in values]
        self.added = [num_features(count) for count in self.values]
        entities = tuple(
            dataclasses.replace(entity, width=entity.width + added)
            for entity, added in zip(layout.entities, self.added, strict=False)
        )
        widened = Layout(entities, layout.own + self.added[-1], has_seat_code=layout.has_seat_code)
        self.layout = widened if any(self.added) else layout

    def _update_coefficients(self) -> None:
        """Also work out the `table` of the nearness features from the running statistics."""
        super()._update_coefficients()
        shift, factor, _ = self.coefficients.unbind(1)
        if self.layout.has_seat_code and not self.layout.has_sets:
            factor[:, -SEAT_CODE_BITS:] = SEAT_CODE_GAIN
        rows, squares = [1 / factor, shift], self.variance + self.mean**2
        for length in LENGTHS:
            usual = sum(squares.roll(-axis, dims=1) for axis in range(length)) ** 0.5
            flags = torch.stack([self.is_flag.roll(-axis, dims=1) for axis in range(length)])
            rows += [1 / (RADIUS * usual + 1e-8), torch.where(flags.any(dim=0), 0, GAIN)]
        table = torch.stack([row.float() for row in rows], dim=1)
        self.register_buffer("table", table, persistent=False)

    def _widened(self, parts: list[Tensor], table: Tensor) -> list[Tensor]:
        """Put the features in front of standardised rows. `parts` has an (agents, batch, rows,
        width) tensor for each type of entity, and then one for the agent's own values."""
        tables = table.split([width for _, width in self.shapes], dim=-1)
        return [
            torch.cat([_features(part, own, values), part], dim=-1) if values > 1 else part
            for part, own, values in zip(parts, tables, self.values, strict=True)
        ]

    def scaled_parts(self, parts: list[Tensor]) -> list[Tensor]:
        *entities, own = super().scaled_parts(parts)
        *entities, own = self._widened([*entities, own.unsqueeze(2)], self.table[:1])
        return [*entities, own.select(2, 0)]

    def forward(self, inputs: Tensor) -> Tensor:
        """Map (agents, batch, values) inputs to standardised values with their features."""
        scaled, table = super().forward(inputs), self.table
        if not any(self.added):
            return scaled
        table = table if len(table) in (1, len(inputs)) else self.seats.spread(table)
        if scaled.dim() == 3 and kernels.can_run_on(scaled) and not scaled.requires_grad:
            from marl_epc.nn.kernels.nearness import widened

            return widened(scaled, table, self.shapes, self.values, self.added)
        parts = scaled.split([rows * width for rows, width in self.shapes], dim=-1)
        by_row = [
            part.reshape(*part.shape[:2], *shape)
            for part, shape in zip(parts, self.shapes, strict=True)
        ]
        return torch.cat([part.flatten(2) for part in self._widened(by_row, table)], dim=-1)

    @torch.no_grad()
    def prepare(self, network: nn.Module) -> None:
        """Sharpen the attention of a new `network` that reads this scaler's output, and initialise
        its first layer so that it ignores the features until training finds a use for them.

        Most windows are not offsets, and with random weights their features would only be noise.
        """
        is_feature = [
            torch.arange(width + added) < added
            for (_, width), added in zip(self.shapes, self.added, strict=True)
        ]
        for projection in (m for m in network.modules() if isinstance(m, Projection)):
            projection.scale *= SHARPNESS
        if isinstance(network, EntityEncoder):
            readers = zip([*network.entities, network.own], is_feature, strict=True)
        else:
            whole = [mask.repeat(n) for mask, (n, _) in zip(is_feature, self.shapes, strict=True)]
            readers = zip([network], [torch.cat(whole)], strict=True)
        for reader, mask in readers:
            if mask.any():
                first = next(m for m in reader.modules() if isinstance(m, Linear | KANLinear))
                first.start_without(mask)
