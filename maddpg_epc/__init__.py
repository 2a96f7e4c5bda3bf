"""MADDPG for discrete actions, as a learner for `marl_epc`."""

from maddpg_epc.config import Config
from marl_epc import _released

__all__ = ["Config"]

_released.MODULES["maddpg_epc.replay"] = "maddpg_epc.buffer"
