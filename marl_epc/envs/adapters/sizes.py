"""Find the constructor arguments that give a user's environment a chosen number of agents."""

import bisect
import contextlib
import copy
import math
import re

from gymnasium import Space

from marl_epc.envs.adapters.naming import open_single, vector_factory
from marl_epc.envs.options import EnvOptions
from marl_epc.errors import UsageError
from marl_epc.utils.options import Options

_LARGEST_VALUE = 2**15


def count_for(text: object, num_agents: int) -> int | None:
    """Evaluate a formula in the team size N, such as "3", "N-1", "2N+4" or "N/2", for N =
    `num_agents`. A division is rounded up, or with // down. Return None if the text is not such
    a formula."""
    word = str(text).replace(" ", "").upper()
    if re.fullmatch(r"[0-9]{1,9}", word):
        return int(word)
    found = re.fullmatch(r"(?:([0-9]{1,6})\*?)?N(?://?([1-9][0-9]{0,5}))?([+-][0-9]{1,6})?", word)
    if not found:
        return None
    factor, divisor, offset = found.groups()
    rounded = math.floor if "//" in word else math.ceil
    return rounded(int(factor or 1) * num_agents / int(divisor or 1)) + int(offset or 0)


def _arguments(config: EnvOptions, num_agents: int, value: int) -> Options:
    arguments = copy.deepcopy(config.env_args) | {str(config.team_size_arg): value}
    for name, text in config.growing_args.items():
        if name in arguments:
            raise UsageError(f"--growing_args sets {name}, which is set already. Keep one.")
        arguments[name] = count_for(text, num_agents)
        if arguments[name] is None:
            raise UsageError(f"--growing_args: cannot read {text!r}. Write N, 2N+4 or N/2.")
    return arguments


_spaces: dict[str, list[Space]] = {}


def _observation_spaces(config: EnvOptions, arguments: Options) -> list[Space]:
    with contextlib.suppress(Exception):
        if vector := vector_factory(config.env, None):
            with contextlib.closing(vector(num_envs=1, **arguments)) as made:
                return [*map(made.observation_space, made.possible_agents)]
        single = open_single(config, arguments)
        single.env.close()
        return single.observation_spaces
    return []


def observed_with(config: EnvOptions, num_agents: int, value: int) -> list[Space]:
    """Make a user's environment with its size argument (the one that `--team_size_arg` names) set
    to `value`, and list its agents' observation spaces. The list is empty if making it fails.

    `num_agents` is the N in the formulas for other arguments, such as `--growing_args food=2N`.
    """
    arguments = _arguments(config, num_agents, value)
    if (key := repr((config.env, arguments))) not in _spaces:
        _spaces[key] = _observation_spaces(config, arguments)
    return _spaces[key]


def arguments_for(config: EnvOptions, num_agents: int | None) -> Options:
    """Return the constructor arguments that give a user's environment `num_agents` agents.

    They are `--env_args`, `--growing_args`, and a value for the argument that `--team_size_arg`
    names. That argument may be any whole number with which the team grows, such as a map's size, so
    its value is found by search.
    """
    if not (config.team_size_arg and num_agents):
        return copy.deepcopy(config.env_args)

    def agents(value: int) -> int:
        return len(observed_with(config, num_agents, value))

    if agents(num_agents) == num_agents:
        return _arguments(config, num_agents, num_agents)
    high = 1
    while agents(high) < num_agents and high < _LARGEST_VALUE:
        if high >= 256 and agents(high) <= agents(high // 2):  # the team has stopped growing
            break
        high *= 2
    value = bisect.bisect_left(range(high), num_agents, max(high // 2, 1), key=agents)
    if agents(value) != num_agents:  # some values may make no environment
        value = next((x for x in range(1, 65) if agents(x) == num_agents), value)
    if agents(value) and agents(value) != num_agents:
        values = filter(agents, (value, value - 1))
        near = {agents(x): f"{agents(x)} with {config.team_size_arg}={x}" for x in values}
        raise UsageError(
            f"No value of --team_size_arg {config.team_size_arg} gives {num_agents} agents. The "
            f"nearest sizes are {' and '.join(near.values())}. Choose such sizes."
        )
    return _arguments(config, num_agents, value if agents(value) else num_agents)
