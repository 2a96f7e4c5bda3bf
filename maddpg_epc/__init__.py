"""Multi-agent DDPG (MADDPG), as a learning algorithm for the curricula of `marl_epc`."""

from maddpg_epc.config import Config

__all__ = ["Config"]
