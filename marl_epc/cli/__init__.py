"""The command line."""

from marl_epc._released import forwarded

_NAMES = ("main", "COMMANDS", "Play", "Evaluate", "Replay", "Plot", "Resume", "Study")
__getattr__ = forwarded(__name__, **{name: f"{__name__}.commands:{name}" for name in _NAMES})
