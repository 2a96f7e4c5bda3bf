"""Play one random episode of another package's environment, and note what happens."""

import contextlib
from dataclasses import dataclass, field

import numpy as np

from marl_epc.envs.external.results import Adapter
from marl_epc.envs.external.state import read_state

FIRST_STEPS = 10
TIME_LIMIT = 1000
"""For environments that never end by themselves. One that declares a longer limit keeps it."""


@dataclass
class Trial:
    rewards: list[np.ndarray] = field(default_factory=list)
    observations: list[np.ndarray] = field(default_factory=list)
    """Those of the `FIRST_STEPS`."""
    has_success: bool = False
    has_masks: bool = False
    state_width: int = 0
    state_fault: str | None = None
    """Why a state that the environment offers cannot be used."""
    fault: str | None = None
    """Why nothing can be learned here."""


def try_out(adapter: Adapter, seed: int, state: str = "none", steps: int = TIME_LIMIT) -> Trial:
    """`state` is `--critic_state`."""
    trial, frame, rng = Trial(), adapter.reset(seed), np.random.default_rng(seed)
    if state == "array":
        with contextlib.suppress(NotImplementedError, AttributeError, TypeError):
            trial.state_width = read_state(adapter.env, state).size
    for step in range(steps):
        if state == "any" and (step == 0 or trial.state_width):
            _try_state(adapter, trial)
        if not np.isfinite(frame.observations).all():
            trial.fault = trial.fault or f"an observation at step {step} is not finite"
        if step < FIRST_STEPS:
            trial.observations.append(frame.observations)
        allowed = frame.masks.sum(axis=1)
        trial.has_masks |= bool(
            (frame.alive & (allowed > 0) & (allowed < adapter.codec.counts)).any()
        )
        result = adapter.step((rng.random(frame.masks.shape) * frame.masks).argmax(axis=1))
        frame, trial.has_success = result.frame, trial.has_success or result.success is not None
        trial.rewards.append(result.rewards)
        if not np.isfinite(result.rewards).all():
            trial.fault = trial.fault or f"a reward at step {step + 1} is not finite"
        if result.truncated or not frame.alive.any():
            break
    return trial


def repeats(adapter: Adapter, seed: int, trial: Trial) -> bool:
    """Whether the seed and the actions bring that trial's first observations again."""
    return np.array_equal(
        try_out(adapter, seed, steps=FIRST_STEPS).observations, trial.observations, equal_nan=True
    )


def _try_state(adapter: Adapter, trial: Trial) -> None:
    try:
        width = read_state(adapter.env, "any").size
        if trial.state_width not in (0, width):
            raise ValueError(f"its size changes from {trial.state_width} to {width}")
        trial.state_width = width
    except NotImplementedError:
        trial.state_width = 0
    except Exception as error:
        trial.state_width, trial.state_fault = 0, f"{type(error).__name__}: {error}"
