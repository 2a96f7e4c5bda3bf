"""QMIX, VDN and independent Q-learning, as learning algorithms for the curricula of `marl_epc`."""

from qmix_epc.config import Config

__all__ = ["Config"]
