"""Compare the time limit that a user's environment declares with what it does in random play."""

import numpy as np

from marl_epc.envs.reader.reading import Reader
from marl_epc.envs.reader.trial import TIME_LIMIT, Trial, first_steps, try_out


def play_first_episodes(reader: Reader, with_state: bool) -> tuple[np.ndarray, Trial]:
    """Play a newly made environment at random, and set on `reader` whether we must enforce its
    declared time limit. We do so only if it crashes beyond the limit, or if it has no wrapper and
    its overlong episodes never end by themselves.

    Return a vector that records its first steps, for later comparisons, and the findings from a few
    episodes. With `with_state`, its global state is tested too.
    """
    limit = reader.limit if not (reader.has_turns or reader.cuts_at_limit) else None
    try:
        fresh, played = first_steps(reader), try_out(reader, with_state)
    except Exception:
        if not limit or reader.clock.max() < limit:
            raise
    else:
        late = {len(each) for each in played.episodes if limit and len(each) > limit + 1}
        if late and (reader.is_wrapped or late != {TIME_LIMIT}):
            reader.limit = None
            played.notes.append(
                f"It declares a limit of {limit} steps but plays on, so we let it. "
                f"--max_steps {limit} ends episodes there."
            )
        if not (late and reader.limit):
            return fresh, played
    reader.cuts_at_limit = True
    return first_steps(reader), try_out(reader, with_state)


def termination_notes(reader: Reader, played: Trial) -> list[str]:
    """Return a note that suggests `--time_limit_is truncation` if the random episodes in `played`
    seem to report their time limit as a termination. Otherwise the list is empty."""
    if reader.config.time_limit_is != "reported" or played.terminations < len(played.episodes):
        return []
    moves = len(reader.codec.names) if reader.has_turns else 1
    lengths = [-(-len(each) // moves) for each in played.episodes]
    longest, flags = max(lengths), "--time_limit_is truncation"
    if not reader.limit and not reader.has_turns and lengths.count(longest) == len(lengths) > 2:
        flags = f"--max_steps {longest} {flags}"
    elif not reader.limit or longest - reader.limit not in (0, 1):
        return []
    return [
        f"Random episodes that last {longest} {'rounds' if reader.has_turns else 'steps'} end in "
        f"a termination, which we take for a true end. If that is only a time limit, add {flags}."
    ]
