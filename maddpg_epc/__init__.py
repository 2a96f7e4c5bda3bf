"""MADDPG, as a learner for `marl_epc`."""

from maddpg_epc.config import Config

__all__ = ["Config"]
