"""Read what a study file declares: its runs, in parts, and the comparisons that it will test."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from marl_epc.errors import UsageError, nearest
from marl_epc.utils.options import Options

GROUP = 100
"""The runs of one condition whose seeds differ by multiples of this number form a group, of which
the best can be chosen."""
VANILLA, TWIN = "vanilla", "twin"
QUICK = {"eval_every": 400, "eval_episodes": 4, "num_envs": 8, "max_steps": 10}
QUICK_REPLAY = {"batch_size": 32, "update_every": 64}


class Declared(NamedTuple):
    """One run of the study. Its condition is named PART-METHOD or PART-METHOD-SIZE."""

    condition: str
    seed: int

    @property
    def part(self) -> str:
        return self.condition.split("-")[0]

    @property
    def method(self) -> str:
        return self.condition.split("-")[1]

    @property
    def home(self) -> str:
        """The run's folder, within the study's folder or its part's archive."""
        return f"{self.condition}/seed-{self.seed}"


@dataclass(frozen=True)
class Part:
    """A set of runs on one task, which are scored in the same way and stored in one archive."""

    name: str
    sizes: list[int]
    """The team sizes at which its runs are scored."""
    episodes: int
    """The fresh episodes that each team plays, or with two sides plays against each opponent."""


class Comparison(NamedTuple):
    """Two methods at one team size of a part. The `second` method may be that of another part, and
    is then named "PART-METHOD"."""

    part: str
    size: int
    first: str
    second: str


@dataclass(frozen=True)
class Question:
    """A family of comparisons, which share one correction for multiple tests."""

    test: Literal["returns", "scores", "spread", "parents"]
    comparisons: tuple[Comparison, ...]

    @property
    def parts(self) -> set[str]:
        """The parts whose runs the comparisons need."""
        others = (each.second.split("-")[0] for each in self.comparisons if "-" in each.second)
        return {each.part for each in self.comparisons}.union(others)


class Plan:
    """The contents of a file such as study.toml, whose comments describe its tables.

    Reading it imports no environment, so the published runs can be analysed without `--trust`.
    """

    def __init__(self, table: Options):
        self.margin: float = table.get("margin", 0)
        self.solved: float = table.get("solved", 1)
        self.shown: list[str] = table.get("shown", [])
        self.parts: dict[str, Part] = {}
        self.options: dict[str, Options] = {}  # by condition
        for name, part in table["parts"].items():
            self.parts[name] = Part(part["name"], part["sizes"], part["episodes"])
            common = {"seeds": table["seeds"]} | part["options"]
            own = {method: common | options for method, options in part["methods"].items()}
            if part.get("twins"):
                second_stage = {key: own[VANILLA][key][1:2] for key in ("sizes", "total_steps")}
                own[TWIN] = own[VANILLA] | second_stage
            self.options |= {f"{name}-{method}": options for method, options in own.items()}
        self.runs = [
            Declared(name, seed) for name, each in self.options.items() for seed in each["seeds"]
        ]
        self.questions = {
            name: Question(
                each["test"],
                tuple(Comparison(part, size, *each["pair"]) for part, size in each["at"]),
            )
            for name, each in table.get("questions", {}).items()
        }

    def runs_of(self, part: str) -> list[Declared]:
        return [run for run in self.runs if run.part == part]

    def archive(self, folder: Path, part: str) -> Path:
        """Return the path of a part's archive. Runs that name an environment to import are kept in
        a folder of their own, because users need `--trust` to open them."""
        is_outside = ":" in self.options[self.runs_of(part)[0].condition].get("env", "")
        return (folder / "outside" if is_outside else folder) / f"{part}.zip"

    def chosen(self, names: Sequence[str], seeds: Sequence[int]) -> list[Declared]:
        """List the runs of these parts or conditions and these seeds, seed by seed. An empty
        sequence stands for all."""
        for name in names:
            if name not in (*self.parts, *self.options):
                hint = nearest(name, self.parts)
                raise UsageError(f"The study has no part or condition {name!r}. {hint}")
        named = [run for run in self.runs if not names or {run.part, run.condition} & set(names)]
        declared = sorted({run.seed for run in named})
        if not set(seeds) <= set(declared):
            raise UsageError(f"--seeds must be among {', '.join(map(str, declared))}.")
        kept = [run for run in named if not seeds or run.seed in seeds]
        return sorted(kept, key=lambda run: run.seed % GROUP)


def shrunk(table: Options) -> Options:
    """Return a study with the same conditions as `table`, but with two seeds to a group, tiny
    budgets and short episodes. Its seeds are below 1000, and so are not those of the real study."""

    def fewer(seeds: list[int]) -> list[int]:
        return [seed % 1000 for seed in seeds if seed % GROUP < 2]

    table = copy.deepcopy(table) | {"seeds": fewer(table["seeds"])}
    for part in table["parts"].values():
        part["episodes"] = 4
        if part["options"]["algorithm"] == "maddpg":
            part["options"] |= QUICK_REPLAY
        for options in part["methods"].values():
            options |= QUICK | {"total_steps": [400] * len(options["sizes"])}
            options["seeds"] = fewer(options.get("seeds", table["seeds"]))
    return table
