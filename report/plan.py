"""What the study declares: its runs, in parts, and the comparisons that answer its questions."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from marl_epc.config import Config, config_class
from marl_epc.envs import settled_options
from marl_epc.errors import UsageError, nearest
from marl_epc.records.run_folder import RunFolder
from marl_epc.study.plan import Entry, read_study
from marl_epc.utils.textfiles import read_table

LINE = 100
"""A part's seeds that are this far apart are independent runs within one of its replicates."""
BEST = "best"
"""The method that keeps the best of a replicate's vanilla runs."""


@dataclass(frozen=True)
class Comparison:
    """Two methods, paired by seed within each of some parts."""

    parts: tuple[str, ...]
    first: str
    second: str


@dataclass(frozen=True)
class Question:
    asks: str
    measure: str
    comparisons: tuple[Comparison, ...]
    margin: float | None
    """A difference that is smaller than this does not matter."""


def part_of(entry: Entry) -> str:
    return entry.condition.split("-")[0]


def method_of(entry: Entry) -> str:
    return entry.condition.split("-")[1]


def clone_of(method: str) -> str:
    """The name of a method's team when it is cloned to a larger size, and not trained there."""
    return f"{method}-clone"


def _questions(tables: dict[str, Any]) -> dict[str, Question]:
    return {
        name: Question(
            table["asks"],
            table["measure"],
            tuple(
                Comparison(tuple(parts), *pair)
                for parts in table["parts"]
                for pair in table["pairs"]
            ),
            table.get("margin"),
        )
        for name, table in tables.items()
    }


def _config(defaults: dict[str, Any], options: dict[str, Any]) -> Config:
    own = {key: value for key, value in options.items() if key not in ("algorithm", "seeds")}
    config = config_class(options.get("algorithm", "mappo")).from_options(defaults, own)
    return dataclasses.replace(config, **settled_options(config))


class Plan:
    """A study file whose conditions are named PART-METHOD or PART-METHOD-SIZE.

    Its `entries` are made without their environments, so that to read the runs needs neither
    the extras nor the memory that training does. Only `runnable` ones can be trained.
    """

    def __init__(self, file: Path, folder: Path, workers: int | None = None):
        self.file, self.folder, self.workers = file, folder, workers
        table = read_table(file)
        self.declared: dict[str, dict[str, Any]] = {
            name: {"seeds": table["seeds"]} | table["defaults"] | options
            for name, options in table["conditions"].items()
        }
        self.entries: list[Entry] = []
        self._blocks: dict[str, dict[int, list[Entry]]] = defaultdict(lambda: defaultdict(list))
        for name, options in self.declared.items():
            config = _config(table["defaults"], table["conditions"][name])
            for seed in options["seeds"]:
                home = RunFolder(folder / name / f"seed-{seed}")
                self.entries.append(
                    entry := Entry(name, dataclasses.replace(config, seed=seed), home)
                )
                self._blocks[part_of(entry)][seed % LINE].append(entry)
        analysis = table["analysis"]
        self.episodes: int = analysis["episodes"]
        self.transfer: dict[str, int] = analysis["transfer"]
        self.spread_parts: list[str] = analysis["spread"]["parts"]
        self.heredity_parts: list[str] = analysis["heredity"]["parts"]
        self.questions, self.survey = map(_questions, (analysis["questions"], analysis["survey"]))

    def runnable(self, entries: Sequence[Entry]) -> list[Entry]:
        """These runs with their environments' defaults, checked against this machine."""
        conditions = {entry.condition for entry in entries}
        execution = {
            "workers": self.workers,
            "checkpoint_seconds": 900,  # the largest replay buffers take ten seconds to write
        }  # replay can take gigabytes
        _, found = read_study(self.file, str(self.folder), execution, conditions)
        by_name = {(entry.condition, entry.config.seed): entry for entry in found}
        return [by_name[entry.condition, entry.config.seed] for entry in entries]

    @property
    def parts(self) -> list[str]:
        return list(self._blocks)

    def entries_of(self, part: str) -> list[Entry]:
        return [entry for block in self._blocks[part].values() for entry in block]

    def block(self, part: str, seed: int) -> list[Entry]:
        """The runs of one replicate."""
        return self._blocks[part].get(seed % LINE, [])

    def seeds(self, part: str) -> list[int]:
        """The lowest of each replicate."""
        return sorted(min(e.config.seed for e in block) for block in self._blocks[part].values())

    def sizes(self, part: str) -> list[int]:
        """Those at which teams are trained."""
        return sorted({size for e in self.entries_of(part) for size in e.config.team_sizes})

    def played_sizes(self, part: str) -> list[int]:
        return self.sizes(part) + ([self.transfer[part]] if part in self.transfer else [])

    def clone_sizes(self, entry: Entry) -> list[int]:
        """By stage, the size to which its winner is cloned, if the run is one that transfers."""
        part, sizes = part_of(entry), entry.config.team_sizes
        is_cloned = part in self.transfer and sizes[-1] == self.sizes(part)[-1]
        return [*sizes[1:], self.transfer[part]] if is_cloned else []

    def teams(self, part: str, seed: int, size: int) -> dict[str, list[Entry]]:
        """By method, the runs that have a team of this size, or a clone."""
        found = defaultdict(list)
        for entry in self.block(part, seed):
            if size in entry.config.team_sizes:
                found[method_of(entry)].append(entry)
            if size in self.clone_sizes(entry):
                found[clone_of(method_of(entry))].append(entry)
        if len(lines := found.get("vanilla", [])) > 1 and size == lines[0].config.team_sizes[-1]:
            found[BEST] = lines
        return dict(found)

    def sizes_compared(self, part: str, comparison: Comparison) -> tuple[int, int]:
        """The largest that both methods have; or, if they share none, each one's largest."""
        seed = self.seeds(part)[0]
        first, second = (
            {size for size in self.played_sizes(part) if method in self.teams(part, seed, size)}
            for method in (comparison.first, comparison.second)
        )
        return max(first & second or first), max(first & second or second)

    def chosen(self, names: Sequence[str], seeds: Sequence[int]) -> list[Entry]:
        """The runs of these parts or conditions and replicates, one replicate after another.

        None means all.
        """
        for name in names:
            if name not in (*self.parts, *self.declared):
                hint = nearest(name, self.parts)
                raise UsageError(f"The study has no part or condition {name!r}. {hint}")
        named = [
            (seed, entry)
            for part in self.parts
            for seed in self.seeds(part)
            for entry in self.block(part, seed)
            if not names or {part, entry.condition} & set(names)
        ]
        declared = sorted({seed for seed, _ in named})
        if not set(seeds) <= set(declared):
            raise UsageError(f"--seeds must be among {', '.join(map(str, declared))}.")
        return [
            entry for each in sorted(seeds or declared) for seed, entry in named if seed == each
        ]
