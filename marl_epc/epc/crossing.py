"""Mix-and-match: make a team of any size from one or two parent teams."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from marl_epc.config import Config
from marl_epc.envs import spec_of
from marl_epc.envs.base import MAX_AGENTS, Spec, ranks
from marl_epc.errors import UsageError
from marl_epc.teams.genome import Genome, is_teams

Item = TypeVar("Item")


def choose_pairs(survivors: Sequence[int], count: int | None, seed: int) -> list[tuple[int, int]]:
    """Every unordered pair, self-pairs too, or `count` of them at random."""
    return some_of(list(itertools.combinations_with_replacement(survivors, 2)), count, seed)


def some_of(items: list[Item], count: int | None, seed: int) -> list[Item]:
    if count is None or count >= len(items):
        return items
    chosen = np.random.default_rng(seed).choice(len(items), count, replace=False)
    return [items[index] for index in sorted(chosen)]


def swap_halves(pairs: Sequence[tuple[int, int]], seed: int) -> list[tuple[int, int]]:
    """Every other pair of two parents turned round, so that a team is bred for both halves."""
    turns = itertools.count(int(np.random.default_rng(seed).integers(2)))
    return [(b, a) if a != b and next(turns) % 2 else (a, b) for a, b in pairs]


def source_seats(old_roles: Sequence[str], spec: Spec, seating: str) -> list[int]:
    """For each seat of `spec`, the seat of a parent team that it copies.

    End to end, seat N + i copies seat i. By likeness, a seat stays itself if its role is the
    same. Otherwise it copies a seat with its role: the last, where seats are ranked, or each in
    turn. Where there is none it copies the parent's last seat. With sides, the two ways agree.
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


def cross(parents: Sequence[Genome], config: Config, spec: Spec) -> tuple[Genome, list[int]]:
    """A child that owns its arrays, and which of the parents gave to it."""
    child, donors = cross_sides([parents] * len(spec.seat_groups), config, spec)
    return child, sorted({donor for side in donors for donor in side})


def cross_sides(
    couples: Sequence[Sequence[Genome]], config: Config, spec: Spec
) -> tuple[Genome, list[list[int]]]:
    """The same with its own parents for each side.

    The first half of a side's weight sets comes from its first parent, the rest from its last.
    What belongs to the side as a whole comes from the first.
    """
    sets = spec.kinds if config.share_parameters else tuple(range(spec.num_agents))
    seats = source_seats(couples[0][0].roles, spec, config.seating)
    first_seats = {index: seat for seat, index in reversed(list(enumerate(sets)))}
    sources, donors = {}, []
    for couple, side in zip(couples, spec.seat_groups, strict=True):
        own = sorted({sets[seat] for seat in side})
        givers = [place * len(couple) // len(own) for place in range(len(own))]
        for index, giver in zip(own, givers, strict=True):
            sources[index] = couple[giver], couple[giver].sets[seats[first_seats[index]]]
        donors.append(sorted(set(givers)))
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


def resized(genome: Genome, num_agents: int | None, env_args: Mapping[str, Any] = {}) -> Genome:
    """The team cloned to another size, with no training. It takes on `env_args` that leave a
    built-in environment's spaces as they are, since those may decide whether the size fits."""
    if num_agents is None or num_agents == genome.num_agents:
        return genome
    if not 1 <= num_agents <= MAX_AGENTS:
        raise UsageError(f"--num_agents must be from 1 to {MAX_AGENTS}, not {num_agents}.")
    config, own = genome.config, spec_of(genome.config, genome.num_agents)
    if env_args and config.built_in:
        other = dataclasses.replace(config, env_args=config.env_args | dict(env_args))
        config = other if _widths(spec_of(other, num_agents)) == _widths(own) else config
    check_same_widths(own, spec := spec_of(config, num_agents))
    return cross([genome], config, spec)[0]


def _widths(spec: Spec) -> tuple[Any, ...]:
    return spec.inputs.widths, spec.action_widths


def check_same_widths(small: Spec, large: Spec) -> None:
    """Refuse two team sizes between which weights cannot be carried."""
    if _widths(small) != _widths(large):
        raise UsageError(
            f"The spaces change with the team: {small.observation.size} observed values and "
            f"{small.num_actions} actions with {small.num_agents} agents, "
            f"{large.observation.size} and {large.num_actions} with {large.num_agents}. Describe "
            "the observation with --entity_layout, or fix its width through --env_args."
            + " Declare action_targets for actions that grow."
            * (small.action_widths != large.action_widths)
        )
