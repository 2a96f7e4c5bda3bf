"""A team's weights as plain data, which can be stored, sent to worker processes, and crossed with
another team's."""

from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path

import numpy as np

from marl_epc.config import Config
from marl_epc.envs.base import MAX_AGENTS
from marl_epc.errors import UsageError
from marl_epc.formats import TeamFile, config_from, settings_of, upgrade
from marl_epc.migrations import migrated_critic
from marl_epc.utils.storage import pack, unpack

Arrays = dict[str, np.ndarray]
"""A team's network weights, or other inherited arrays such as a normaliser's moments, by name."""


def is_teams(name: str) -> bool:
    """Whether the weight or statistic with this name belongs to the team as a whole, as a mixing
    network's does. Its first axis then runs over the opposed sides, and not over agents."""
    return name.startswith("team.")


def _fault_in(sets: list[int], roles: list[str], repeats: list[int], arrays: Arrays) -> str | None:
    count = len(set(sets))
    fits = 0 < len(sets) == len(roles) == len(repeats) and min(repeats) > 0
    if not (fits and sum(repeats) <= MAX_AGENTS and [*dict.fromkeys(sets)] == [*range(count)]):
        return "its seats, roles and weight sets do not fit each other"
    for name, array in arrays.items():
        if not (isinstance(array, np.ndarray) and array.dtype.kind in "fiub"):
            return f"{name} is no array of numbers"
        if array.shape[:1] not in ([(1,), (2,)] if is_teams(name) else [(count,)]):
            return f"{name} has the shape {array.shape}, for {count} weight set(s)"
    return None


@dataclass(frozen=True)
class Genome:
    """The weights of all of a learner's networks for one team, with the config that is needed to
    rebuild them. The first axis of each array runs over weight sets: one agent's parameters, or
    those that several agents share."""

    config: Config
    sets: tuple[int, ...]
    """For each agent, the index of its parameters along the first axis of the weight arrays. Agents
    that share parameters have the same index."""
    roles: tuple[str, ...]
    weights: Arrays
    place: tuple[int, ...] | None = None
    """Where in the curriculum this team was trained, as the index of the stage and the index of the
    training run within that stage. None if that is not known."""
    statistics: Arrays = field(default_factory=dict)
    """Arrays other than weights that the learner passes on to later stages, such as running means
    for normalisation. Their first axis is that of the weights."""

    @property
    def num_agents(self) -> int:
        return len(self.sets)

    def with_side_of(self, other: "Genome", side: int, seats: np.ndarray) -> "Genome":
        """Return a copy of this team in which one of the two opposed sides has the weights of
        `other`, a team of the same shape. `side` is that side's index, and `seats` holds the
        indices of its agents."""
        rows = sorted({self.sets[seat] for seat in seats})

        def merged(own: Arrays, given: Arrays) -> Arrays:
            tables = {name: values.copy() for name, values in own.items()}
            for name in own.keys() & given.keys():
                taken = [side] if is_teams(name) else rows
                tables[name][taken] = given[name][taken]
            return tables

        weights = merged(self.weights, other.weights)
        return replace(self, weights=weights, statistics=merged(self.statistics, other.statistics))

    def to_bytes(self) -> bytes:
        """Serialise the team as the content of a team file. Consecutive agents with the same
        weights and role are stored once, with a count."""
        seats = zip(self.sets, self.roles, strict=True)
        runs = [(*seat, len(list(run))) for seat, run in groupby(seats)]
        sets, roles, repeats = map(list, zip(*runs, strict=True))
        record = TeamFile(
            **settings_of(self.config),
            place=list(self.place) if self.place else None,
            sets=sets,
            roles=roles,
            repeats=repeats,
            weights=self.weights,
            statistics=self.statistics,
        )
        return pack("team", dict(record))

    @classmethod
    def read(cls, path: Path) -> "Genome":
        """Load a team file of this or an earlier format, or raise a UsageError if it is damaged."""
        record = upgrade(TeamFile, unpack("team", path), path)
        place = tuple(record["place"]) if record["place"] else None
        sets, roles = record["sets"], record["roles"]
        repeats = record["repeats"] or [1] * len(sets)
        if fault := _fault_in(sets, roles, repeats, record["weights"] | record["statistics"]):
            raise UsageError(f"{path} is damaged: {fault}. Restore it from a copy, or train again.")
        seats = np.repeat(np.arange(len(sets)), repeats).tolist()
        by_seat = tuple(sets[i] for i in seats), tuple(roles[i] for i in seats)
        config = config_from(record, record["format_version"], path)
        weights = migrated_critic(record["weights"], record["format_version"], config)
        return cls(config, *by_seat, weights, place, record["statistics"])

    def finite(self, source: str | Path) -> "Genome":
        """Return this team, or raise a UsageError that names the file `source` if any weight is NaN
        or infinite, as after training has diverged."""
        for name, array in self.weights.items():
            if not np.isfinite(array).all():
                raise UsageError(
                    f"{source} holds NaN or infinite weights, in {name}. Its training diverged or "
                    "the file is damaged: restore it from a copy, or train again."
                )
        return self

    def part(self, network: str) -> Arrays:
        """Return the state dict of one of the learner's networks, such as "policy" or "critic"."""
        prefix = network + "."
        return {k.removeprefix(prefix): v for k, v in self.weights.items() if k.startswith(prefix)}
