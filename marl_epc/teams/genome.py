"""A team as data: what is stored, sent to workers and crossed."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from marl_epc.config import Config
from marl_epc.formats import TeamFile, config_from, settings_of, upgrade
from marl_epc.utils.storage import pack, unpack


@dataclass(frozen=True)
class Genome:
    """The weights of all of a learner's networks, and what is needed to rebuild them."""

    config: Config
    sets: tuple[int, ...]
    """For each seat, its index along the first axis of the weights."""
    roles: tuple[str, ...]
    weights: dict[str, np.ndarray]
    place: tuple[int, ...] | None = None
    """The stage and the game that trained it, where that is known."""
    statistics: dict[str, np.ndarray] = field(default_factory=dict)
    """What the learner hands on beside the weights, with the same first axis."""

    @property
    def num_agents(self) -> int:
        return len(self.sets)

    def to_bytes(self) -> bytes:
        record = TeamFile(
            **settings_of(self.config),
            place=list(self.place) if self.place else None,
            sets=list(self.sets),
            roles=list(self.roles),
            weights=self.weights,
            statistics=self.statistics,
        )
        return pack("team", dict(record))

    @classmethod
    def read(cls, path: Path) -> "Genome":
        record = upgrade(TeamFile, unpack("team", path), path)
        place = tuple(record["place"]) if record["place"] else None
        sets, roles = tuple(record["sets"]), tuple(record["roles"])
        return cls(
            config_from(record, path), sets, roles, record["weights"], place, record["statistics"]
        )

    def part(self, network: str) -> dict[str, np.ndarray]:
        """The state dict of one of the learner's networks."""
        prefix = network + "."
        return {k.removeprefix(prefix): v for k, v in self.weights.items() if k.startswith(prefix)}
