"""Draw smooth shapes into an image, in an environment's own units of length and with no display."""

import math

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from marl_epc.utils.palette import COLOURS

FLOOR, INK = "#f6f3ec", "#2b2f3a"
"""The colours of the background, and of outlines and text, in all environments' pictures."""
_OVERSAMPLING = 3


def seat_colour(seat: int) -> str:
    """Return the colour of the agent with this index in its team. Colours repeat in a large
    team."""
    return COLOURS[seat % len(COLOURS)]


def paler(colour: str, share: float) -> str:
    """Mix a colour with white, and return it as "#rrggbb". A `share` of 1 gives pure white."""
    channels = (round(part + (255 - part) * share) for part in ImageColor.getrgb(colour))
    return "#" + "".join(f"{channel:02x}" for channel in channels)


class Canvas:
    """An image to draw on, `width` by `height` in an environment's units, at `unit` pixels to each.

    The origin is the top left corner, and y grows downwards. Shapes are drawn enlarged and shrunk
    at the end, because Pillow does not smooth edges.
    """

    def __init__(self, width: float, height: float, unit: int, background: str):
        self.scale = unit * _OVERSAMPLING
        size = round(width * self.scale), round(height * self.scale)
        self.image = Image.new("RGB", size, background)
        self.draw = ImageDraw.Draw(self.image)

    def _scaled(self, *values: float) -> list[float]:
        return [value * self.scale for value in values]

    def box(
        self, x: float, y: float, width: float, height: float, colour: str, radius: float = 0
    ) -> None:
        """Fill a rectangle whose top left corner is (x, y), with corners rounded by `radius`."""
        corners = [round(value) for value in self._scaled(x, y, x + width, y + height)]
        self.draw.rounded_rectangle(corners, round(radius * self.scale), colour)

    def disc(self, x: float, y: float, radius: float, colour: str) -> None:
        """Fill a circle centred on (x, y)."""
        self.draw.ellipse(self._scaled(x - radius, y - radius, x + radius, y + radius), colour)

    def line(self, x: float, y: float, to_x: float, to_y: float, width: float, colour: str) -> None:
        """Draw a straight line from (x, y) to (to_x, to_y)."""
        self.draw.line(self._scaled(x, y, to_x, to_y), colour, round(width * self.scale))

    def star(self, x: float, y: float, radius: float, colour: str) -> None:
        """Draw an outlined five-pointed star centred on (x, y), whose tips are `radius` away."""
        points = []
        for tip in range(10):
            length, angle = radius * (0.45 if tip % 2 else 1), tip * math.pi / 5
            points += self._scaled(x + length * math.sin(angle), y - length * math.cos(angle))
        self.draw.polygon(points, colour, INK, _OVERSAMPLING)

    def label(self, x: float, y: float, height: float, text: str, colour: str) -> None:
        """Write text of the given height, centred on (x, y)."""
        font = ImageFont.load_default(height * self.scale)
        place = (x * self.scale, y * self.scale)
        self.draw.text(place, text, colour, font, "mm", stroke_width=1)

    def agent(self, x: float, y: float, radius: float, colour: str, name: str) -> None:
        """Draw an agent as an outlined disc centred on (x, y), with its name written inside."""
        self.disc(x, y, radius, INK)
        self.disc(x, y, radius * 0.88, colour)
        is_light = np.dot(ImageColor.getrgb(colour), (0.3, 0.59, 0.11)) > 145
        self.label(x, y, radius * 1.2, name, INK if is_light else "white")

    def pixels(self) -> np.ndarray:
        """Return the finished picture as an array of bytes with shape (height, width, 3)."""
        return np.asarray(self.image.reduce(_OVERSAMPLING))
