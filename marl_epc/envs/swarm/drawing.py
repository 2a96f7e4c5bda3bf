"""Draw a swarm as a picture or as text, and lay out landmarks in the shape of a word."""

import functools

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from marl_epc.envs.swarm.rules import COVER_RADIUS, LANDMARK_RADIUS, RADIUS
from marl_epc.errors import UsageError

_NIGHT, _UNCOVERED, _SEEKING, _SETTLED = "#10141f", "#4a2733", "#f4f1e8", "#4fd0ff"
_PITCH, _MARGIN = 0.47, 0.4
"""The distance between neighbouring landmarks of a word, and the margin around a picture."""


@functools.lru_cache(maxsize=4)
def word_landmarks(word: str, count: int) -> np.ndarray:
    """Return (count, 2) landmark positions that spell `word`, centred on the origin. They are the
    points of a square lattice that fall within the letters."""
    font = ImageFont.load_default(200)
    spaced = " ".join(word[:40])
    left, top, right, bottom = map(int, font.getbbox(spaced, stroke_width=9))
    image = Image.new("1", (right - left + 1, bottom - top + 1))
    ImageDraw.Draw(image).text((-left, -top), spaced, 1, font, stroke_width=9)
    ink = np.asarray(image)
    if len(word) > 40 or not ink.any():
        raise UsageError(f"--env_args word must be 1 to 40 visible letters, not {word!r}.")
    step = 1.2 * np.sqrt(ink.sum() / count)
    points: np.ndarray = np.empty((0, 2))
    while len(points) < count:
        step *= 0.995
        rows, columns = (np.arange(0, side, step).astype(int) for side in ink.shape)
        points = np.argwhere(ink[np.ix_(rows, columns)])[:, ::-1] * (_PITCH, -_PITCH)
    points = points[np.linspace(0, len(points) - 1, count).round().astype(int)]
    return points - (points.min(axis=0) + points.max(axis=0)) / 2


def _near(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return whether each of the (n, 2) `points` has one of the `others` within covering
    distance."""
    from scipy.spatial import KDTree  # slow to import, and only drawing needs it

    return KDTree(others).query(points)[0] < COVER_RADIUS


def picture(agents: np.ndarray, landmarks: np.ndarray, half_sides: np.ndarray) -> np.ndarray:
    """Draw (n, 2) agents and landmarks as an RGB array, over an area of twice `half_sides` across.

    Only uncovered landmarks show, in red. An agent is blue on a landmark, and white elsewhere.
    Edges are not smoothed, so that a recording has few colours and stays small.
    """
    half = half_sides + _MARGIN
    unit = min(450 / half[0], 340 / half[1], 120)  # pixels
    image = Image.new("RGB", (round(2 * half[0] * unit), round(2 * half[1] * unit)), _NIGHT)
    draw = ImageDraw.Draw(image)
    uncovered = landmarks[~_near(landmarks, agents)]
    layers = [
        (uncovered, np.zeros(len(uncovered), bool), LANDMARK_RADIUS, (_UNCOVERED,)),
        (agents, _near(agents, landmarks), 1.3 * RADIUS, (_SEEKING, _SETTLED)),
    ]
    for points, flags, radius, colours in layers:
        size = max(round(radius * unit), 2)
        pixels = ((points * (1, -1) + half) * unit).round().tolist()
        for (x, y), flag in zip(pixels, flags.tolist(), strict=True):
            draw.ellipse((x - size, y - size, x + size, y + size), colours[flag])
    return np.asarray(image)


def text(agents: np.ndarray, landmarks: np.ndarray, half_sides: np.ndarray) -> str:
    """Draw (n, 2) agents as o and uncovered landmarks as x, in at most 78 columns and 22 rows of
    text. `half_sides` is half the width and height of the area to show."""
    half = half_sides + _MARGIN
    unit = min(39 / half[0], 22 / half[1])
    sides = np.maximum(half * (2 * unit, unit), 1).astype(int)
    grid = np.full(sides[::-1], " ")
    for points, mark in ((agents, "o"), (landmarks[~_near(landmarks, agents)], "x")):
        x, y = ((points * (1, -1) + half) / (2 * half) * sides).astype(int).clip(0, sides - 1).T
        grid[y, x] = mark
    return "\n".join("".join(row).rstrip() for row in grid)
