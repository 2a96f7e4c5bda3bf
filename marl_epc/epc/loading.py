"""A stored team, ready to play at any size."""

import warnings
from pathlib import Path

from marl_epc.epc.crossing import resized
from marl_epc.records.finding import find_team, unfinished_note
from marl_epc.teams.team import Team


def load_team(
    run: str | Path, num_agents: int | None = None, seed: int | None = None, *, trust: bool = False
) -> Team:
    """A run's final team, or its best so far, on the CPU. Another `num_agents` clones it.

    `run` may also be a game's folder or a team file.
    """
    genome = find_team(Path(run), trust)
    if note := unfinished_note(Path(run), genome):
        warnings.warn(note, stacklevel=2)
    return Team.from_genome(resized(genome, num_agents), seed)
