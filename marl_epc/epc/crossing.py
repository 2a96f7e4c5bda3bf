"""Crossing, which the EPC paper calls mix-and-match: make a larger team from the agents of two
smaller ones."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np

from marl_epc.config import Config
from marl_epc.envs import spec_of
from marl_epc.envs.base import MAX_AGENTS, Spec, ranks
from marl_epc.errors import RunError, UsageError
from marl_epc.teams.genome import Genome, is_teams

Item = TypeVar("Item")


def choose_pairs(survivors: Sequence[int], count: int | None, seed: int) -> list[tuple[int, int]]:
    """Pair the surviving teams in every way, including each with itself, which gives K (K + 1) / 2
    pairs for K survivors. With a `count`, return only that many, drawn at random."""
    return some_of(list(itertools.combinations_with_replacement(survivors, 2)), count, seed)


def some_of(items: list[Item], count: int | None, seed: int) -> list[Item]:
    """Draw `count` of the items at random, keeping their order. None keeps them all."""
    if count is None or count >= len(items):
        return items
    chosen = np.random.default_rng(seed).choice(len(items), count, replace=False)
    return [items[index] for index in sorted(chosen)]


def swap_halves(pairs: Sequence[tuple[int, int]], seed: int) -> list[tuple[int, int]]:
    """Reverse every second pair of two different parents, so that the fitter parent does not always
    give a child's first half."""
    turns = itertools.count(int(np.random.default_rng(seed).integers(2)))
    return [(b, a) if a != b and next(turns) % 2 else (a, b) for a, b in pairs]


def source_seats(old_roles: Sequence[str], spec: Spec, seating: str) -> list[int]:
    """For each agent of a new team, which `spec` describes, return the index of the agent in a
    parent team whose weights it copies.

    With `seating` "end_to_end", as in the paper, agent N + i copies agent i of a parent of N. With
    "likeness", agents take turns to copy the parent's agents that have the same role; `old_roles`
    names each parent agent's role. If the environment's later agents must learn all that earlier
    ones do (`spec.ranked`), an added agent copies the last with its role. If none has its role, it
    copies the parent's last agent.
    """
    size = len(old_roles)
    if seating == "end_to_end" and not spec.sides:
        return [seat % size for seat in range(spec.num_agents)]
    roles, sources = list(spec.roles), []
    if set(roles).isdisjoint(old_roles):  # only one has sides, whose names come before the roles'
        roles, old_roles = (
            ["/".join(role.split("/")[-2:]) for role in each] for each in (roles, old_roles)
        )
    seats_of: dict[str, list[int]] = {}
    for old, role in enumerate(old_roles):
        seats_of.setdefault(role, []).append(old)
    for seat, (role, rank) in enumerate(zip(roles, ranks(roles), strict=True)):
        alike = seats_of.get(role, [size - 1])
        if spec.ranked:
            sources.append(seat if seat < size and old_roles[seat] == role else alike[-1])
        else:
            sources.append(alike[rank % len(alike)])
    return sources


def cross(
    couples: Sequence[Sequence[Genome]], config: Config, spec: Spec, seed: int = 0
) -> tuple[Genome, list[list[int]]]:
    """EPC's mix-and-match: make a child team for the environment `spec`, each of whose agents
    copies the weights of one agent of a parent team.

    `couples` is [[first parent, second parent]], or has one such list for each side of a
    competitive task. A list may hold a single parent. Weights that belong to no agent, such as
    QMIX's mixer, come from the first parent.

    Returns the child and, for each list, the positions (0 or 1) of the parents that gave any
    agents.
    """
    rng = np.random.default_rng(seed)
    sets = spec.kinds if config.share_parameters else tuple(range(spec.num_agents))
    seats = source_seats(couples[0][0].roles, spec, config.seating)
    first_seats = {index: seat for seat, index in reversed(list(enumerate(sets)))}
    sources, donors = {}, []  # for each of the child's weight sets, a parent and one of its sets
    for couple, side in zip(couples, spec.seat_groups, strict=True):
        own = sorted({sets[seat] for seat in side})
        givers = list(config.choose_parents(len(own), rng)) if len(couple) > 1 else [0] * len(own)
        if len(givers) != len(own) or not set(givers) <= {0, 1}:
            raise RunError(f"choose_parents must give {len(own)} values of 0 or 1, not {givers}.")
        for index, giver in zip(own, map(int, givers), strict=True):
            sources[index] = couple[giver], couple[giver].sets[seats[first_seats[index]]]
        donors.append(sorted(set(map(int, givers))))
    rows = [sources[index] for index in sorted(sources)]
    parents = [parent for couple in couples for parent in couple]
    firsts = [couple[0] for couple in couples]

    def gathered(field: str, name: str) -> np.ndarray:
        if is_teams(name):
            tables = [getattr(parent, field)[name] for parent in firsts]
            return np.stack([table[side % len(table)] for side, table in enumerate(tables)])
        return np.stack([getattr(parent, field)[name][row] for parent, row in rows])

    weights = {name: gathered("weights", name) for name in parents[0].weights}
    statistics = {
        name: gathered("statistics", name)
        for name in parents[0].statistics
        if all(name in parent.statistics for parent in parents)
    }
    return Genome(config, sets, spec.roles, weights, None, statistics), donors


def cloned(parent: Genome, config: Config, spec: Spec) -> Genome:
    """Make a team for the environment `spec` by copying the agents of a single parent team."""
    return cross([[parent]] * len(spec.seat_groups), config, spec)[0]


def resized(genome: Genome, num_agents: int | None, env_args: Mapping[str, object] = {}) -> Genome:
    """Return a team of `num_agents` made by copying the agents of the trained team `genome`,
    without any training. None keeps the size.

    The new team's environment takes the arguments `env_args`, such as a map with room for more
    agents, if it is built in and they leave the networks' input and output widths unchanged.
    """
    if num_agents is None or num_agents == genome.num_agents:
        return genome
    if not 1 <= num_agents <= MAX_AGENTS:
        raise UsageError(f"--num_agents must be from 1 to {MAX_AGENTS}, not {num_agents}.")
    config, own = genome.config, spec_of(genome.config, genome.num_agents)
    if env_args and config.built_in:
        other = dataclasses.replace(config, env_args=config.env_args | dict(env_args))
        config = other if _widths(spec_of(other, num_agents)) == _widths(own) else config
    check_same_widths(own, spec := spec_of(config, num_agents))
    return cloned(genome, config, spec)


def _widths(spec: Spec) -> object:
    return spec.inputs.widths, spec.action_widths


def check_same_widths(small: Spec, large: Spec) -> None:
    """Raise a `UsageError` if weights cannot be carried from one team size to another, because the
    networks' inputs or outputs would change their width."""
    if _widths(small) != _widths(large):
        raise UsageError(
            f"The spaces change with the team: {small.observation.size} observed values and "
            f"{small.num_actions} actions with {small.num_agents} agents, "
            f"{large.observation.size} and {large.num_actions} with {large.num_agents}. Describe "
            "the observation with --entity_layout, or fix its width through --env_args."
            + " Declare action_targets for actions that grow."
            * (small.action_widths != large.action_widths)
        )
