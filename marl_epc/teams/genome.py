"""A team as data: what is stored, sent to workers and crossed."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from marl_epc.config import Config, config_class
from marl_epc.utils.storage import pack, unpack


@dataclass(frozen=True)
class Genome:
    """The weights of all of a learner's networks, and what is needed to rebuild them."""

    config: Config
    sets: tuple[int, ...]
    """For each seat, its index along the first axis of the weights."""
    roles: tuple[str, ...]
    weights: dict[str, np.ndarray]

    @property
    def num_agents(self) -> int:
        return len(self.sets)

    def to_bytes(self) -> bytes:
        options = self.config.identity()
        tree = {
            "algorithm": options.pop("algorithm"),
            "options": options,
            "sets": self.sets,
            "roles": self.roles,
            "weights": self.weights,
        }
        return pack("team", tree)

    @classmethod
    def read(cls, path: Path) -> "Genome":
        tree = unpack("team", path)
        config = config_class(tree["algorithm"]).from_options(tree["options"])
        return cls(config, tuple(tree["sets"]), tuple(tree["roles"]), tree["weights"])

    def part(self, network: str) -> dict[str, np.ndarray]:
        """The state dict of one of the learner's networks."""
        prefix = network + "."
        return {k.removeprefix(prefix): v for k, v in self.weights.items() if k.startswith(prefix)}
