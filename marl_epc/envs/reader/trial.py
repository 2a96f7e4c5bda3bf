"""Play a user's environment at random before training, to test everything that training will rely
on."""

import contextlib
import time
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from marl_epc.envs.actions import random_actions
from marl_epc.envs.adapters.randomness import own_globals
from marl_epc.envs.base import Outcome
from marl_epc.envs.reader.reading import Reader
from marl_epc.errors import UsageError
from marl_epc.utils.storage import pack, unpack

TIME_LIMIT = 1000
"""The number of steps after which we truncate an episode of a user's environment that does not end
by itself. An environment that declares a longer limit keeps its own."""
COPIES = 5
"""The number of parallel instances with which a user's batched environment is tested before
training."""
_EPISODES, _FIRST_STEPS = 12, 10
_PLUMBING = {"marl_epc", "numpy", "gymnasium", "contextlib.py"}


@dataclass
class Trial:
    """What was observed in a few episodes of random play in a user's environment."""

    episodes: list[np.ndarray] = field(default_factory=list)
    """The rewards of each episode that was played, as a (steps, agents) array."""
    terminations: int = 0
    """How many of the episodes played ended with every agent terminated, and not by truncation."""
    rate: float = 0
    """The environment's speed in random play, in steps per second of one instance."""
    has_masks: bool = False
    pays_the_dead: bool = False
    state_width: int = 0
    notes: list[str] = field(default_factory=list)
    fault: str | None = None
    """The reason why nothing can be learned in this environment, such as a reward that is not
    finite, or None."""


@contextlib.contextmanager
def as_usage_error(env: str, what: str = "a first try") -> Iterator[None]:
    """Turn any exception in the `with` block into a UsageError, which says that the environment
    `env` failed on `what` and names the line of the user's own code at fault."""
    try:
        yield
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [each for each in frames if not _PLUMBING.intersection(Path(each.filename).parts)]
        where = ", as we read what it returned"
        if theirs:
            where = f", in {Path(theirs[-1].filename).name}, line {theirs[-1].lineno}"
        raise UsageError(
            f"--env {env} failed on {what} with {type(error).__name__}: {error}{where}. "
            "Check the environment, its spaces and --env_args."
        ) from error


def _random_step(reader: Reader, rng: np.random.Generator) -> Outcome:
    codec = reader.codec.actions
    actions = random_actions(rng, reader.frame().masks, codec.parts, codec.box)
    return reader.step(codec.box.in_own_units(actions) if codec.box else actions)


@own_globals()
def _play_randomly(reader: Reader, steps: int, seed: int = 0) -> np.ndarray:
    """Play `steps` steps with a fixed sequence of random actions, and return all observations,
    rewards, endings and masks as one vector, by which two plays can be compared. An episode that
    ends restarts with `seed` + 1."""
    rng, record = np.random.default_rng(0), []
    for _ in range(steps):
        record += [reader.frame().observations.ravel(), _random_step(reader, rng).rewards.ravel()]
        record += [reader.has_ended.copy(), reader.frame().masks.ravel()]
        if reader.has_ended.any():
            reader.reset(np.flatnonzero(reader.has_ended), seed + 1)
    return np.nan_to_num(np.concatenate(record))


@own_globals()
def first_steps(reader: Reader, seed: int = 0) -> np.ndarray:
    """Reset the environment with `seed`, play a few steps with a fixed sequence of random actions,
    and return all observations, rewards, endings and masks as one vector. Equal vectors show that
    two episodes began alike."""
    reader.reset(np.arange(reader.num_envs), seed)
    return _play_randomly(reader, _FIRST_STEPS, seed)


def _try_state(reader: Reader, trial: Trial) -> int:
    """Return the number of values in the environment's global state, or 0 if it has none. If asking
    for the state fails, a note is also added to `trial`."""
    try:
        return reader.states().shape[1]
    except Exception as error:
        if not isinstance(error, NotImplementedError):
            trial.notes.append(f"The critic does not see state(), which failed: {error}.")
        return 0


@own_globals()
def try_out(reader: Reader, with_state: bool) -> Trial:
    """Play up to a dozen or so random episodes, or fewer if they are long, and record what they
    show about the environment. With `with_state`, its global state is also requested at each
    step."""
    trial, steps, everyone = Trial(), 0, np.arange(reader.num_envs)
    started = time.perf_counter()
    action_counts = reader.codec.actions.masks.sum(axis=1, keepdims=True)
    while len(trial.episodes) < _EPISODES and steps < (60 if reader.is_vector else 300):
        reader.reset(everyone, len(trial.episodes))
        rng, lengths = np.random.default_rng(len(trial.episodes)), np.zeros_like(everyone)
        history: list[np.ndarray] = []
        while not lengths.all() and len(history) < TIME_LIMIT:
            trial.state_width = _try_state(reader, trial) if with_state else 0
            with_state = trial.state_width > 0
            frame = reader.frame()
            allowed = frame.masks.sum(axis=-1)
            trial.has_masks |= bool((frame.alive & (allowed > 0) & (allowed < action_counts)).any())
            history.append(rewards := _random_step(reader, rng).rewards)
            step = len(history)
            trial.pays_the_dead |= reader.has_team_reward or bool(rewards[~frame.alive].any())
            if not np.isfinite(frame.observations).all():
                trial.fault = trial.fault or f"an observation at step {step - 1} is not finite"
            if not np.isfinite(rewards).all():
                trial.fault = trial.fault or f"a reward at step {step} is not finite"
            ends = reader.has_ended & (lengths == 0)
            lengths[ends] = step
            trial.terminations += int((ends & ~reader.alive.any(axis=0)).sum())
            if reader.has_ended.any() and not lengths.all():
                reader.reset(np.flatnonzero(reader.has_ended))
        rewards, steps = np.array(history), steps + len(history)
        for copy, length in enumerate(lengths):
            trial.episodes.append(rewards[: length or None, :, copy])
    trial.rate = steps / (time.perf_counter() - started)
    return trial


def check_saving(reader: Reader, twin: Reader, longest: int) -> Iterator[str]:
    """Test whether a batched environment can be resumed, and yield a note for the user if not.

    The state of `reader` is saved as a checkpoint's bytes and loaded into `twin`, and both should
    then play on alike. `longest` is the length of the longest episode seen so far.
    """
    if not hasattr(reader.env, "state_dict"):
        yield "The environment has no state_dict(), so a resumed run starts fresh episodes."
        return
    first_steps(reader)
    what = "a round trip of state_dict(), which must hold NumPy arrays and JSON values alone,"
    with as_usage_error(reader.config.env, what):
        twin.load_state_dict(unpack("trial", pack("trial", reader.state_dict())))
        steps = min(longest + 1, 30)
        is_whole = np.array_equal(_play_randomly(reader, steps), _play_randomly(twin, steps))
    if not is_whole:
        yield "Its state_dict() lacks something, so a resumed run differs from an unbroken one."


@own_globals()
def _reset_disturbs_others(reader: Reader, twin: Reader) -> bool:
    """Test whether resetting one instance of a batched environment changes the observations of its
    other instances. Noisy observations always change, so they count only if they then resemble
    those of `twin`, in which all instances were reset."""

    def observe(each: Reader) -> np.ndarray:
        return np.nan_to_num(each.codec.encode_batch(each.env.observe(), COPIES)[0])

    trials = []
    for copy in range(COPIES):
        for each in (reader, twin):
            each.reset(np.arange(COPIES), copy)
            _play_randomly(each, 3)
        before, again = observe(reader), observe(reader)
        reader.reset(np.array([copy]), COPIES + copy)
        twin.reset(np.arange(COPIES), COPIES + copy)
        others = reader.alive & (np.arange(COPIES) != copy)
        trials.append(np.array([before, again, observe(reader), observe(twin)])[:, others])
    before, again, after, fresh = record = np.concatenate(trials, axis=1)
    if noise := np.abs(again - before).sum():
        return np.abs(after - before).sum() > 3 * noise and np.abs(after - fresh).sum() <= 2 * noise
    return bool(((np.abs(after - before) > record.std(axis=(0, 1)) / 2).sum(axis=0) >= 3).any())


def check_lone_reset(reader: Reader, twin: Reader, longest: int) -> None:
    """Raise a UsageError if resetting one instance of a vectorised environment, `reader`, also
    restarts its other instances. The signs are that their observations change, or that their
    episodes stop ending while one instance is reset at every step.

    `longest` is the length of the longest episode seen so far, and `twin` is a second vectorised
    environment to compare with.
    """
    is_sound = not _reset_disturbs_others(reader, twin)
    limit, reader.limit, rng = reader.limit, None, np.random.default_rng(0)
    if is_sound and longest < TIME_LIMIT and not reader.needs_cutting:
        for _ in range(5 * longest):
            _random_step(reader, rng)
            if is_sound := bool(reader.has_ended[1:].any()):
                break
            reader.reset(np.arange(1))
    reader.limit = limit
    if not is_sound:
        raise UsageError(
            "--env: reset(copies, seed) also restarts copies that it was not given. Change only "
            "those, since each copy's episode ends at its own time."
        )
