"""Standardise a network's inputs by the values that have been seen in training."""

import numpy as np
import torch
from torch import Tensor, nn

from marl_epc.envs.base import Layout
from marl_epc.nn.stacked import Seats

LIMIT = 5
"""Usual values are scaled to lie within this distance of 0, so that none swamps the others."""
TAIL = 3
"""Wild values are squeezed into this further distance beyond `LIMIT`."""
FENCE = 10
"""A value is wild if it lies more than this many times the usual values' spread away from them."""
_ENOUGH_DISTINCT = 16


def _fence(distinct: np.ndarray) -> tuple[float, float]:
    """The range outside which values are wild, from the narrowest half of the sorted, distinct
    ones. A stand-in such as 999 for "no echo" thus counts once, however often it comes."""
    half = max((len(distinct) - 1) // 2, 1)
    widths = distinct[half:] - distinct[:-half]
    first = widths.argmin()
    return distinct[first] - FENCE * widths[first], distinct[first + half] + FENCE * widths[first]


class Standardiser(nn.Module):
    """Subtracts a running mean from each input, and divides by a running standard deviation.

    Each weight set has its own statistics, which change only in `observe`. The members of a set
    of entities, or the pixels of a picture, share theirs, so that they fit any team size. An input
    that has only ever been 0 or 1 is left as it is. Wild values, which lie far from all the usual
    ones, are kept out of the statistics, and come out just beyond the usual range.
    """

    sources: Tensor
    count: Tensor
    mean: Tensor
    variance: Tensor
    low: Tensor
    high: Tensor
    wildest: Tensor
    """Each input's greatest distance of a wild value from the mean, or 0 if it has had none."""
    is_flag: Tensor
    coefficients: Tensor
    """(weight sets, 3, inputs): each input's shift, its factor, and how steeply its tail rises."""

    def __init__(self, seats: Seats, layout: Layout):
        super().__init__()
        self.seats = seats
        self.shapes = [(e.size // e.width, e.width) for e in layout.entities] + [(1, layout.own)]
        self.flagged = [entity.flagged for entity in layout.entities] + [False]
        sources, size = [], 0
        for members, width in self.shapes:
            sources.append(torch.arange(size, size + width).repeat(members))
            size += width
        self.register_buffer("sources", torch.cat(sources), persistent=False)
        for name in ("count", "mean", "variance", "low", "high", "wildest"):
            self.register_buffer(name, torch.zeros(seats.num_sets, size, dtype=torch.float64))
        self.register_buffer("is_flag", torch.ones(seats.num_sets, size, dtype=torch.bool))
        self.register_buffer("coefficients", None, persistent=False)
        self.register_load_state_dict_post_hook(Standardiser._update_coefficients)
        self._update_coefficients()

    @property
    def is_new(self) -> bool:
        return not self.count.any()

    @torch.no_grad()
    def observe(self, inputs: Tensor, alive: Tensor | None) -> None:
        """Update the statistics from (agents, batch, values) inputs. Dead agents are left out, and
        so are the members of a set that are flagged as absent."""
        for index, seats in enumerate(self.seats.members):
            own = inputs[seats]
            rows, start = own.flatten(0, 1) if alive is None else own[alive[seats]], 0
            parts = rows.split([members * width for members, width in self.shapes], dim=1)
            for part, (_, width), flagged in zip(parts, self.shapes, self.flagged, strict=True):
                members = part.reshape(-1, width) if part.numel() else part
                members = members[members[:, -1] != 0] if flagged and part.numel() else members
                if members.numel():
                    self._add(members, (index, slice(start, start + width)))
                if flagged:  # it must stay 0 for the absent, whatever it is for the others
                    self.is_flag[index, start + width - 1] = True
                start += width
        self._update_coefficients()

    def _usual(self, values: Tensor, place: tuple[int, slice]) -> Tensor:
        """Flag which of (samples, inputs) values are not wild.

        The statistics so far decide, unless they rest on just two values, or most of the samples
        fall outside them. Then the samples decide among themselves, and statistics that turn out
        to hold a wild value start over.
        """
        count, mean, low, high = (
            self.count[place],
            self.mean[place],
            self.low[place],
            self.high[place],
        )
        reach = FENCE * self.variance[place].sqrt()
        is_usual = (values >= low.minimum(mean - reach)) & (values <= high.maximum(mean + reach))
        # The variance meets this bound only if all values so far lay at the two ends.
        is_unsettled = self.variance[place] >= 0.99 * (mean - low) * (high - mean)
        has_news = ((values != low) & (values != high)).any(dim=0) | (count == 0)
        is_open = torch.where(is_unsettled, has_news, 2 * is_usual.sum(dim=0) < len(values))
        for column in is_open.nonzero().flatten().tolist():
            samples = values[:, column]
            ends = [float(low[column]), float(high[column])] if count[column] else []
            distinct = np.union1d(samples.numpy(force=True), ends)
            if is_unsettled[column]:
                start, end = _fence(distinct) if len(distinct) > 2 else (-np.inf, np.inf)
                is_usual[:, column] = (samples >= start) & (samples <= end)
                count[column] *= all(start <= each <= end for each in ends)
            elif len(distinct) >= _ENOUGH_DISTINCT:
                start, end = _fence(distinct)
                is_usual[:, column] |= (samples >= start) & (samples <= end)
        return is_usual

    def _add(self, samples: Tensor, place: tuple[int, slice]) -> None:
        """Merge (samples, inputs) into one weight set's statistics for those inputs."""
        self.is_flag[place] &= ((samples == 0) | (samples == 1)).all(dim=0)
        values = samples.double()
        is_usual = self._usual(values, place)
        added, is_first = is_usual.sum(dim=0), self.count[place] == 0
        mean = torch.where(is_usual, values, 0).sum(dim=0) / added.clamp_min(1)
        mean = torch.where(added > 0, mean, self.mean[place])
        usual = torch.where(is_usual, values, mean)
        variance = (usual - mean).square().sum(dim=0) / added.clamp_min(1)
        low, high = usual.aminmax(dim=0)
        self.low[place] = torch.where(is_first, low, low.minimum(self.low[place]))
        self.high[place] = torch.where(is_first, high, high.maximum(self.high[place]))
        self.count[place] += added
        share, gap = added / self.count[place].clamp_min(1), mean - self.mean[place]
        self.mean[place] += share * gap
        self.variance[place] += share * (variance - self.variance[place] + (1 - share) * gap**2)
        distances = torch.where(is_usual, 0, values - self.mean[place]).abs()
        self.wildest[place] = self.wildest[place].maximum(distances.amax(dim=0))

    def _update_coefficients(self, _loaded_keys: object = None) -> None:
        """Work out the `coefficients` from the statistics.

        An input that is seldom far from its mean gets a wider scale, so that no usual value is
        clipped: the rare values are often the news.
        """
        floor = 1e-5 * self.mean.abs() + 1e-8  # above the rounding of a value that never varies
        shift = torch.where(self.is_flag, 0, self.mean)
        reach = (self.high - self.mean).maximum(self.mean - self.low)
        deviation = self.variance.sqrt().maximum(reach / LIMIT)
        factor = torch.where(self.is_flag, 1, 1 / (deviation + floor))
        excess = self.wildest * factor - LIMIT
        steepness = torch.where(excess > 0, 1 / excess.clamp_min(TAIL), 0)
        self.coefficients = torch.stack([shift, factor, steepness], dim=1).float()
        self.has_tail = bool(steepness.any())

    def _scaled(self, inputs: Tensor, coefficients: Tensor) -> Tensor:
        shift, factor, steepness = coefficients.split(1, dim=1)
        scores = (inputs - shift) * factor
        within = scores.clamp(-LIMIT, LIMIT)
        if not self.has_tail:
            return within
        # The root keeps a mildly wild value apart from the usual ones, beside a far wilder one.
        excess = scores - within
        return within + TAIL * excess.sign() * (excess.abs() * steepness).clamp(max=1).sqrt()

    def scaled_parts(self, parts: list[Tensor]) -> list[Tensor]:
        """Scale one weight set's inputs in parts: each set's members, then the own values."""
        by_part = self.coefficients[:1].split([width for _, width in self.shapes], dim=-1)
        return [self._scaled(part, own) for part, own in zip(parts, by_part, strict=True)]

    def forward(self, inputs: Tensor) -> Tensor:
        """Scale (agents or weight sets, batch, values) inputs."""
        coefficients = self.coefficients[..., self.sources]
        if len(coefficients) != len(inputs):
            coefficients = self.seats.spread(coefficients)
        return self._scaled(inputs, coefficients)
