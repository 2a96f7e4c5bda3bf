"""Standardise a network's inputs by the values that have been seen in training."""

import dataclasses

import numpy as np
import torch
from torch import Tensor, nn

from marl_epc.envs.base import Layout, Spec
from marl_epc.nn.stacked import Seats

LIMIT = 5
"""Usual values are scaled to lie within this distance of 0, so that none swamps the others."""
TAIL = 3
"""Outliers are squeezed into this further distance beyond `LIMIT`."""
FENCE = 10
"""An outlier lies more than this many times the usual values' spread away from them."""
_ENOUGH_DISTINCT = 16


def _fence(distinct: np.ndarray) -> tuple[float, float]:
    """Return the range outside which a value counts as an outlier, given an input's sorted,
    distinct values. The range reaches `FENCE` times the width of their densest half beyond that
    half. A sensor's 999 for "no echo" thus counts only once, however often it comes."""
    half = max((len(distinct) - 1) // 2, 1)
    widths = distinct[half:] - distinct[:-half]
    first = widths.argmin()
    return distinct[first] - FENCE * widths[first], distinct[first + half] + FENCE * widths[first]


class Standardiser(nn.Module):
    """Subtracts a running mean from each input, and divides by a running standard deviation.

    Each set of weights has its own statistics, which change only in `observe`. All entities of one
    type, or all pixels of a picture, share theirs, so that the statistics fit any team size. An
    input that has only ever been 0 or 1 is left as it is. Outliers, which lie far from all the
    usual values, are kept out of the statistics, and come out just beyond the usual range.
    """

    sources: Tensor
    count: Tensor
    mean: Tensor
    variance: Tensor
    low: Tensor
    high: Tensor
    outlier_distance: Tensor
    """Each input's greatest distance of an outlier from the mean, or 0 if it has had none."""
    is_flag: Tensor
    is_frozen: Tensor
    coefficients: Tensor
    """(weight sets, 3, inputs): each input's shift, its factor, and how steeply its tail rises."""

    def __init__(self, seats: Seats, layout: Layout):
        super().__init__()
        self.seats, self.layout = seats, layout
        self.shapes = [(e.size // e.width, e.width) for e in layout.entities] + [(1, layout.own)]
        self.flagged = [entity.flagged for entity in layout.entities] + [False]
        sources, size = [], 0
        for members, width in self.shapes:
            sources.append(torch.arange(size, size + width).repeat(members))
            size += width
        self.register_buffer("sources", torch.cat(sources), persistent=False)
        for name in ("count", "mean", "variance", "low", "high", "outlier_distance"):
            self.register_buffer(name, torch.zeros(seats.num_sets, size, dtype=torch.float64))
        self.register_buffer("is_flag", torch.ones(seats.num_sets, size, dtype=torch.bool))
        self.register_buffer("is_frozen", torch.zeros_like(self.is_flag), persistent=False)
        self.register_buffer("coefficients", None, persistent=False)
        self.register_load_state_dict_post_hook(Standardiser._after_loading)
        self._update_coefficients()

    @property
    def is_new(self) -> bool:
        return not self.count.any()

    def freeze(self) -> None:
        """Keep the mean and variance of every input that has varied so far, other than flags.

        A larger team often has a larger arena. Following that would change what the weights behind
        this layer see of the very same scene. A scale still widens if values would be clipped.
        """
        self.is_frozen = (self.variance > 0) & ~self.is_flag

    @torch.no_grad()
    def observe(self, inputs: Tensor, alive: Tensor | None) -> None:
        """Update the running statistics from (agents, batch, values) inputs. Dead agents are left
        out, and so are the rows of an observation that are flagged as mere padding."""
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
        """Flag which of (samples, inputs) values are not outliers, for the statistics at index
        `place`.

        Normally a value is compared with the running statistics. If those have seen only two
        distinct values, or most of the samples fall outside them, the samples are compared with
        each other instead. Statistics that then turn out to include an outlier are reset.
        """
        count, mean = self.count[place], self.mean[place]
        low, high = self.low[place], self.high[place]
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
        """Merge (samples, inputs) values into the running statistics at index `place`."""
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
        share[self.is_frozen[place] & ~is_first] = 0
        self.mean[place] += share * gap
        self.variance[place] += share * (variance - self.variance[place] + (1 - share) * gap**2)
        distances = torch.where(is_usual, 0, values - self.mean[place]).abs()
        self.outlier_distance[place] = self.outlier_distance[place].maximum(distances.amax(dim=0))

    def prepare(self, network: nn.Module) -> None:
        """Ready a new `network` for any features that this scaler adds. This class adds none."""

    def _after_loading(self, _keys: object) -> None:
        self._update_coefficients()

    def _update_coefficients(self) -> None:
        """Work out each input's shift and scale factor from the running statistics.

        An input that is seldom far from its mean gets a wider scale, so that only outliers are
        clipped. Its rare values are often the ones that matter.
        """
        floor = 1e-5 * self.mean.abs() + 1e-8  # above the rounding of a value that never varies
        shift = torch.where(self.is_flag, 0, self.mean)
        reach = (self.high - self.mean).maximum(self.mean - self.low)
        deviation = self.variance.sqrt().maximum(reach / LIMIT)
        factor = torch.where(self.is_flag, 1, 1 / (deviation + floor))
        excess = self.outlier_distance * factor - LIMIT
        steepness = torch.where(excess > 0, 1 / excess.clamp_min(TAIL), 0)
        self.coefficients = torch.stack([shift, factor, steepness], dim=1).float()
        self.has_tail = bool(steepness.any())

    def _scaled(self, inputs: Tensor, coefficients: Tensor) -> Tensor:
        shift, factor, steepness = coefficients.split(1, dim=1)
        scores = (inputs - shift) * factor
        within = scores.clamp(-LIMIT, LIMIT)
        if not self.has_tail:
            return within
        # The root keeps a mild outlier apart from the usual values, beside a far larger one.
        excess = scores - within
        return within + TAIL * excess.sign() * (excess.abs() * steepness).clamp(max=1).sqrt()

    def scaled_parts(self, parts: list[Tensor]) -> list[Tensor]:
        """Standardise one agent's observation that is already split into `parts`: an array of rows
        for each type of entity, and last the agent's own values."""
        by_part = self.coefficients[:1].split([width for _, width in self.shapes], dim=-1)
        return [self._scaled(part, own) for part, own in zip(parts, by_part, strict=True)]

    def forward(self, inputs: Tensor) -> Tensor:
        """Standardise (agents, batch, values) inputs. The first axis may instead run over the sets
        of weights."""
        coefficients = self.coefficients[..., self.sources]
        if len(coefficients) != len(inputs):
            coefficients = self.seats.spread(coefficients)
        return self._scaled(inputs, coefficients)


def as_scaled(spec: Spec, scaler: Standardiser | None) -> Spec:
    """Describe the environment as the layers behind `scaler` see it, with any features that the
    scaler adds among the inputs."""
    return dataclasses.replace(spec, inputs=scaler.layout) if scaler else spec
