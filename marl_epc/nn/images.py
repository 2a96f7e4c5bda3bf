"""A small convolutional encoder for observations that are images."""

import torch
from torch import Tensor, nn

from marl_epc.nn.stacked import RELU_GAIN, Linear, Seats

CHANNELS = 16
SMALL_SIDE = 8
"""Strided convolutions halve an image until neither side is longer than this many pixels."""


class ImageEncoder(nn.Module):
    """Encodes each agent's image, of `grid` = (height, width) pixels, as a vector of size `width`.

    It applies 3 x 3 convolutions with stride 2 until the image is small, then one with stride 1,
    and then a linear layer. A ReLU follows each of them.
    """

    def __init__(self, seats: Seats, grid: tuple[int, int], channels: int, width: int):
        super().__init__()
        self.shape = (*grid, channels)
        self.convolutions = []  # the stride and padding of each
        while max(grid) > SMALL_SIDE:
            self.convolutions.append((2, 1))
            grid = (grid[0] + 1) // 2, (grid[1] + 1) // 2
        padding = int(min(grid) < 5)  # a board of a few cells must not shrink
        self.convolutions.append((1, padding))
        self.filters = nn.ModuleList(
            Linear(seats, 9 * (CHANNELS if index else channels), CHANNELS, RELU_GAIN)
            for index in range(len(self.convolutions))
        )
        cells = (grid[0] + 2 * padding - 2) * (grid[1] + 2 * padding - 2)
        self.last = Linear(seats, cells * CHANNELS, width, RELU_GAIN)

    def forward(self, pixels: Tensor) -> Tensor:
        """Encode flattened images, (agents, batch, height x width x channels), as vectors, (agents,
        batch, features)."""
        layers = [each.parameters_for(pixels) for each in self.filters]  # type: ignore[operator]
        maps = []
        for index, x in enumerate(pixels.reshape(len(layers[0][0]), -1, *self.shape)):
            x = x.permute(0, 3, 1, 2)
            for (weight, bias), (stride, padding) in zip(layers, self.convolutions, strict=True):
                filters = weight[index].T.reshape(CHANNELS, 3, 3, -1).permute(0, 3, 1, 2)
                x = nn.functional.conv2d(x, filters, bias[index, 0], stride, padding).relu()
            maps.append(x.permute(0, 2, 3, 1))
        joined = torch.stack(maps).reshape(*pixels.shape[:2], self.last.weight.shape[1])
        return self.last(joined).relu()
