"""Write numbers and names as the text of a table's cell."""

import json
from collections.abc import Collection
from statistics import fmean

from marl_epc.utils.options import Options, OptionValue

Table = list[list[str]]
"""Rows of text, the heading first."""
MISSING = "not run"
METHODS = {
    "random": "Random play",
    "mlp": "MADDPG with MLPs",
    "meanfield": "Mean-field",
    "scratch": "Scratch",
    "patient": "Scratch, equal environment steps",
    "clone": "Clone, not fine-tuned",
    "vanilla": "Vanilla curriculum",
    "twin": "Vanilla curriculum, second fine-tuning",
    "best": "Best of three",
    "long": "One long run",
    "epc": "EPC",
    "raw": "Scratch, no features",
    "no_bonus": "Scratch, no entropy bonus or log-barrier",
    "no_barrier": "Scratch, no log-barrier",
    "no_shaking": "Scratch, no shaking",
    "unscaled": "Scratch, no scaling",
    "gumbel": "Scratch, Gumbel-softmax",
    "one_step": "Scratch, one-step returns",
    "even_replay": "Scratch, uniform replay",
    "team": "Scratch, 90% of the reward shared",
    "end_to_end": "EPC, parents end to end",
    "no_restart": "EPC, exploration never restarted",
    "no_pooling": "EPC, no pooled gradients",
    "no_playoff": "EPC, no play-off",
    "no_race": "EPC, no race",
    "chosen_parents": "EPC, three parents chosen from six",
}
"""The names of the methods and the ablations in tables and figures."""
CURRICULA = ("scratch", "vanilla", "epc")
LEARNERS, GAMES = ("maddpg", "mappo", "kan"), ("food", "grassland", "battle")
"""The study's parts on PressurePlate's official levels, and those on the paper's games."""


def number(value: float, digits: int | None = None) -> str:
    """Write a number with this many decimals, or by default to about three digits."""
    if digits is None:
        digits = 0 if abs(value) >= 99.95 else 1 if abs(value) >= 9.995 else 2
    return f"{round(value, digits) + 0:,.{digits}f}".replace("-", "\N{MINUS SIGN}")


def mean(values: Collection[float], digits: int | None = None, unit: float = 1) -> str:
    return number(fmean(values) / unit, digits)


def count(flags: Collection[bool]) -> str:
    return f"{sum(flags)} of {len(flags)}"


def probability(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.{3 if p < 0.0995 else 2}f}"


def setting(value: OptionValue) -> str:
    """Write an option's value as a user would type it."""
    if isinstance(value, dict):
        return " ".join(f"{key}={setting(each)}" for key, each in value.items())
    if isinstance(value, float):
        return f"{value:g}"
    return value if isinstance(value, str) else json.dumps(value)


def settings(options: Options) -> str:
    return ", ".join(f"{name} {setting(value)}" for name, value in options.items())
