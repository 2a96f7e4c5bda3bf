"""A team as data: what is stored, sent to workers and crossed."""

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


def is_teams(name: str) -> bool:
    """Whether a weight or a statistic belongs to the team, and so has a row for each side."""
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
    """The weights of all of a learner's networks, and what is needed to rebuild them."""

    config: Config
    sets: tuple[int, ...]
    """For each seat, its index along the first axis of the weights."""
    roles: tuple[str, ...]
    weights: Arrays
    place: tuple[int, ...] | None = None
    """The stage and the game that trained it, where that is known."""
    statistics: Arrays = field(default_factory=dict)
    """What the learner hands on beside the weights, with the same first axis."""

    @property
    def num_agents(self) -> int:
        return len(self.sets)

    def with_side_of(self, other: "Genome", side: int, seats: np.ndarray) -> "Genome":
        """One side's weights are those of another team of the same shape."""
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
        """This team, if it can play. A checkpoint of a game that is diverging cannot."""
        for name, array in self.weights.items():
            if not np.isfinite(array).all():
                raise UsageError(
                    f"{source} holds NaN or infinite weights, in {name}. Its training diverged or "
                    "the file is damaged: restore it from a copy, or train again."
                )
        return self

    def part(self, network: str) -> Arrays:
        """The state dict of one of the learner's networks."""
        prefix = network + "."
        return {k.removeprefix(prefix): v for k, v in self.weights.items() if k.startswith(prefix)}
