"""Environments: the interface that learners use, the built-in environments, and adapters for those
of other packages. Start at `make_env` in `factory.py` and `BatchedEnv` in `base.py`."""

from marl_epc.envs.factory import make_env, resolved_options, spec_of

__all__ = ["make_env", "resolved_options", "spec_of"]
