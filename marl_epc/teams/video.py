"""Watch or record one episode of a team."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from marl_epc.envs import make_env
from marl_epc.envs.base import BatchedEnv
from marl_epc.envs.canvas import INK
from marl_epc.errors import UsageError
from marl_epc.teams.team import Team
from marl_epc.utils.compute import torch_settings
from marl_epc.utils.display import FRAME_SECONDS, Screen

PREVIEW_FRAMES, CAPTION_HEIGHT = 40, 26


class Moment(NamedTuple):
    """A moment of an episode. It can be drawn until the next one is taken."""

    env: BatchedEnv
    caption: str
    actions: np.ndarray
    """Those that led here, (agents, 1); empty at the start."""

    def picture(self) -> Image.Image:
        picture = Image.fromarray(self.env.picture()).convert("RGB")
        picture.thumbnail((1400, 720))
        image = Image.new("RGB", (picture.width, picture.height + CAPTION_HEIGHT), "white")
        image.paste(picture, (0, CAPTION_HEIGHT))
        ImageDraw.Draw(image).text((10, 7), self.caption, INK, ImageFont.load_default(16))
        return image

    def text(self) -> str:
        return f"{self.caption}\n{self.env.text()}"


def episode(team: Team, seed: int, greedy: bool = False) -> Iterator[Moment]:
    """Every moment of an episode, the first and the last included."""
    team.seed(seed)
    limit = team.config.max_steps or team.spec.time_limit
    with contextlib.closing(make_env(team.config, team.num_agents, 1, seed)) as env:
        yield Moment(env, "step 0", np.empty(0))
        total = 0.0
        for step in itertools.count(1):
            with torch_settings(1):
                actions = team.decide(env.view(), greedy)
            outcome = env.step(actions)
            total += outcome.rewards.sum()
            cut = step == limit or (outcome.truncated is not None and outcome.truncated[0])
            over = cut or outcome.terminated.all()
            solved = over and env.measures(np.zeros(1, dtype=np.intp)).get("success", [False])[0]
            caption = f"step {step}   return {total:.0f}" + ("   solved" if solved else "")
            yield Moment(env, caption, actions)
            if over:
                return


def record(team: Team, seed: int, greedy: bool = False) -> list[Image.Image]:
    return [moment.picture() for moment in episode(team, seed, greedy)]


def preview(team: Team, seed: int) -> list[Image.Image]:
    """A few frames spread over an episode; none if the environment cannot be drawn."""
    last = sum(1 for _ in episode(team, seed)) - 1
    stride = last // PREVIEW_FRAMES + 1
    moments = enumerate(episode(team, seed))
    try:
        return [moment.picture() for step, moment in moments if (last - step) % stride == 0]
    except UsageError:
        return []


def save_gif(frames: list[Image.Image], file: IO[bytes]) -> None:
    """With one palette for all frames, so that colours do not flicker and the file is small."""
    width, height = frames[0].size
    sheet = Image.new("RGB", (2 * width, height))
    sheet.paste(frames[0])
    sheet.paste(frames[-1], (width, 0))
    palette = sheet.quantize(128, Image.Quantize.FASTOCTREE)
    first, *rest = (each.quantize(palette=palette, dither=Image.Dither.NONE) for each in frames)
    durations = [round(FRAME_SECONDS * 1000)] * len(rest) + [1500]
    first.save(
        file, "GIF", save_all=True, append_images=rest, duration=durations, loop=0, optimize=True
    )


def show(team: Team, seed: int, greedy: bool = False) -> None:
    with contextlib.closing(Screen()) as screen:
        for moment in episode(team, seed, greedy):
            screen.show(moment.picture, moment.text)
