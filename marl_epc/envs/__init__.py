"""Environments: the protocol, the built-in ones, and adapters for other packages'."""

from marl_epc._released import forwarded, moved_from
from marl_epc.envs.factory import make_env, settled_options, spec_of
from marl_epc.envs.registry import REGISTRY, make_built_in

__all__ = ["BUILT_IN", "make_built_in", "make_env", "settled_options", "spec_of"]

BUILT_IN = {name: (entry.make, entry.arguments) for name, entry in REGISTRY.items()}

__getattr__ = forwarded(__name__, **moved_from(__name__))
