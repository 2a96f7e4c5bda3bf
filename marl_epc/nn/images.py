"""A small convolutional encoder for pictures."""

import torch
from torch import Tensor, nn

from marl_epc.nn.stacked import RELU_GAIN, Linear, Seats

CHANNELS, SMALL_SIDE = 16, 8


class ImageEncoder(nn.Module):
    """3 x 3 convolutions with stride 2 until the picture is small, one with stride 1, and a
    linear layer. Each has a ReLU."""

    def __init__(self, seats: Seats, grid: tuple[int, int], channels: int, width: int):
        super().__init__()
        self.shape, self.steps = (*grid, channels), []
        while max(grid) > SMALL_SIDE:
            self.steps.append((2, 1))
            grid = (grid[0] + 1) // 2, (grid[1] + 1) // 2
        padding = int(min(grid) < 5)  # a board of a few cells must not shrink
        self.steps.append((1, padding))
        self.filters = nn.ModuleList(
            Linear(seats, 9 * (CHANNELS if index else channels), CHANNELS, RELU_GAIN)
            for index in range(len(self.steps))
        )
        cells = (grid[0] + 2 * padding - 2) * (grid[1] + 2 * padding - 2)
        self.last = Linear(seats, cells * CHANNELS, width, RELU_GAIN)

    def forward(self, pixels: Tensor) -> Tensor:
        """(agents, batch, height x width x channels) to (agents, batch, width)."""
        layers = [each.parameters_for(pixels) for each in self.filters]  # type: ignore[operator]
        maps = []
        for index, x in enumerate(pixels.reshape(len(layers[0][0]), -1, *self.shape)):
            x = x.permute(0, 3, 1, 2)
            for (weight, bias), (stride, padding) in zip(layers, self.steps, strict=True):
                filters = weight[index].T.reshape(CHANNELS, 3, 3, -1).permute(0, 3, 1, 2)
                x = nn.functional.conv2d(x, filters, bias[index, 0], stride, padding).relu()
            maps.append(x.permute(0, 2, 3, 1))
        joined = torch.stack(maps).reshape(*pixels.shape[:2], self.last.weight.shape[1])
        return self.last(joined).relu()
