"""Multi-agent PPO (MAPPO), as a learning algorithm for the curricula of `marl_epc`."""

from mappo_epc.config import Config

__all__ = ["Config"]
