"""Find out where the randomness of a user's environment comes from, so that its parallel instances
can be made to play different episodes.

An environment should draw everything from the seed of `reset`. One that draws a map in its
constructor, or seeds a generator there once, would otherwise play only a handful of episodes, and a
team would be scored on the very episodes that it has learned by heart.
"""

import contextlib
import enum
from collections.abc import Callable

import numpy as np

from marl_epc.envs.reader.reading import Construction, Reader
from marl_epc.envs.reader.trial import first_steps

MOST_SKIPPED = 100
"""The most episodes that an instance of an environment skips at its start, if all instances would
otherwise play the same fixed sequence of episodes."""


ReaderFactory = Callable[[Construction], Reader]
"""A function that makes another instance of the environment under examination, given how to seed
its constructor."""


class Seeding(enum.Enum):
    """The possible sources of the randomness in a user's environment, such as the seed of `reset`
    or a draw in its constructor. Each value is the note that the user is shown."""

    RESET = "The seed of reset() fixes an episode."
    UNSEEDED = "The environment ignores its seed, so this run cannot be repeated exactly."
    LAYOUT = (
        "The environment draws its layout when it is made, so training sees only one layout for "
        "each instance that we make, and evaluations see new ones. For more, draw it in reset()."
    )
    ONE_LAYOUT = (
        "The environment draws even its spaces when it is made, so all copies must get the same "
        "draw. That one layout is all that training and evaluation see."
    )
    ARGUMENT = (
        "The environment ignores the seed of reset(), so each copy is made with its own value of "
        "the argument seed. A resumed run may differ from one that was not stopped."
    )
    SEQUENCE = (
        "The environment ignores the seed of reset(), and every copy plays one fixed sequence of "
        f"episodes. Each skips up to {MOST_SKIPPED} at its start, but all of training sees only "
        f"about {MOST_SKIPPED} more distinct episodes than one copy plays, and evaluations repeat "
        "some of them. Draw them from that seed."
    )
    ONE_EPISODE = (
        "Under three seeds, the same actions gave the same first steps. If nothing is drawn later "
        "either, every score comes from one distinct episode."
    )

    def construction(self, seed: int) -> Construction:
        """Say how to seed the constructors of an environment's parallel instances, given the `seed`
        of the whole batch, so that their episodes differ wherever they can."""
        return Construction(None if self is Seeding.ONE_LAYOUT else seed, self is Seeding.ARGUMENT)


REPEATABLE = (Seeding.RESET, Seeding.LAYOUT, Seeding.ONE_LAYOUT, Seeding.ONE_EPISODE)
"""The kinds of seeding under which one instance of an environment plays the same episode again when
it is reset with the same seed."""


def _spaces(reader: Reader) -> object:
    return reader.codec.names, reader.codec.spaces, reader.codec.actions.spaces


def find_seeding(reader: Reader, fresh: np.ndarray, make: ReaderFactory) -> Seeding:
    """Find out where an environment's randomness comes from, such as the seed of `reset` or a draw
    in its constructor, by comparing its first steps between seeds and between instances.

    `reader` is one instance, and `fresh` the record of the first steps that it played when it was
    new. `make` makes another instance.
    """

    def differs(how: Construction, compare_steps: bool = True) -> bool:
        """Whether a new instance of the environment, whose constructor is seeded as `how` says, has
        different spaces from the original instance or, with `compare_steps`, begins its episode
        differently under the same actions."""
        with contextlib.closing(make(how)) as other:
            if _spaces(other) != _spaces(reader):
                return True
            return compare_steps and not np.array_equal(first_steps(other), fresh)

    repeats = np.array_equal(first_steps(reader), fresh)
    if differs(Construction(1)):
        if any(differs(Construction(seed), compare_steps=False) for seed in range(1, 6)):
            return Seeding.ONE_LAYOUT
        return Seeding.LAYOUT if repeats else Seeding.UNSEEDED
    if repeats and not all(np.array_equal(first_steps(reader, seed), fresh) for seed in (7, 13)):
        return Seeding.RESET
    if "seed" not in reader.config.env_args:
        with contextlib.suppress(Exception):  # its constructor may take no seed
            if differs(Construction(1, True)) and not differs(Construction(2, True), False):
                return Seeding.ARGUMENT
    return Seeding.ONE_EPISODE if repeats else Seeding.SEQUENCE
