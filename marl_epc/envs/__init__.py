"""Environments: the protocol, the built-in ones, and adapters for other packages'."""

from marl_epc.envs.factory import make_env, resolved_options, spec_of

__all__ = ["make_env", "resolved_options", "spec_of"]
