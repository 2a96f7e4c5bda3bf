"""Another package's global state, as one vector."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from marl_epc.envs.external.codec import modern


def _flat(value: Any) -> np.ndarray:
    if isinstance(value, Mapping):
        value = [value[key] for key in sorted(value, key=str)]
    if isinstance(value, list | tuple) and not all(map(np.isscalar, value)):
        return np.concatenate([_flat(part) for part in value])
    return np.asarray(value, dtype=np.float32).ravel()


def read_state(env: Any, kinds: str) -> np.ndarray:
    """`kinds` is `--critic_state`. Raises NotImplementedError where there is none."""
    if kinds == "array":
        return np.asarray(env.state(), dtype=np.float32).ravel()
    inner = getattr(env, "unwrapped", env)
    method = getattr(inner, "get_state", None) or getattr(
        env, "state", getattr(inner, "state", None)
    )
    if not callable(method) or (state := method()) is None:
        raise NotImplementedError
    space = modern(getattr(env, "state_space", None))
    if isinstance(space, spaces.Dict | spaces.Tuple) and isinstance(state, Mapping | tuple):
        state = spaces.flatten(space, state)
    return _flat(state)
