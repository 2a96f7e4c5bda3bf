"""Find out whether the parallel form of a PettingZoo environment has the same rules as its
turn-based form.

Many modules make a `parallel_env` out of a turn-based environment with PettingZoo's converter. That
is sound only if no agent's view depends on the moves made before its own in the same round.
"""

from collections.abc import Callable, Mapping
from typing import Literal, TypeAlias

import numpy as np
from gymnasium.utils.env_checker import data_equivalence
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils.conversions import aec_to_parallel_wrapper

from marl_epc.utils.options import Options

_ROUNDS = 4
EitherForm: TypeAlias = ParallelEnv | AECEnv
Change = Literal["masks", "observations"] | None
_changes: dict[str, Change] = {}


def _mask_of(env: AECEnv, agent: object) -> np.ndarray | None:
    holders = (each for each in (env.observe(agent), env.infos[agent]) if isinstance(each, Mapping))
    return next((np.array(each["action_mask"]) for each in holders if "action_mask" in each), None)


def _change_within_a_round(env: AECEnv) -> Change:
    """Play a few random rounds of a turn-based environment, and report what the earlier moves of a
    round change for an agent that moves later: its action "masks", only its "observations", or
    nothing (None)."""
    env.reset(seed=0)
    change: Change = None
    for number in range(_ROUNDS):
        at_start = {name: (env.observe(name), _mask_of(env, name)) for name in env.agents}
        is_noisy = not all(data_equivalence(env.observe(k), v[0]) for k, v in at_start.items())
        for _ in at_start:
            mover = env.agent_selection
            if env.terminations[mover] or env.truncations[mover] or mover not in at_start:
                return change
            (observation, mask), current_mask = at_start[mover], _mask_of(env, mover)
            if not data_equivalence(mask, current_mask):
                return "masks"
            if not (is_noisy or data_equivalence(observation, env.observe(mover))):
                change = "observations"
            (space := env.action_space(mover)).seed(number)
            is_choice = current_mask is not None and not space.shape
            env.step(space.sample(np.asarray(current_mask, np.int8) if is_choice else None))
    return change


def change_within_a_round(name: str, arguments: Options) -> Change:
    """Return whether earlier agents' moves in a round change a later agent's action "masks", only
    its "observations", or neither (None), in a turn-based PettingZoo environment.

    This looks up the result of a test that ran when the environment with this `--env` name and
    these arguments was made. It is also None unless that was a parallel conversion of a turn-based
    environment.
    """
    return _changes.get(repr((name, arguments)))


def make_faithful_form(
    factory: Callable[..., EitherForm], name: str, arguments: Options
) -> EitherForm:
    """Make a PettingZoo environment, and return the form of it that keeps its rules.

    If it was converted from turn-based to parallel, and its action masks depend on the earlier
    moves of a round, the turn-based original is returned, since agents who chose at once would make
    illegal moves. The finding is cached under `name` and `arguments`.
    """
    key, env = repr((name, arguments)), factory(**arguments)
    if type(env) is not aec_to_parallel_wrapper:
        return env
    if key not in _changes:
        _changes[key] = _change_within_a_round(env.aec_env)
    return env.aec_env if _changes[key] == "masks" else env
