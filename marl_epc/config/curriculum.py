"""The options of EPC itself, with its rules for crossing and selection."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from marl_epc.envs.base import MAX_AGENTS
from marl_epc.envs.options import EnvOptions
from marl_epc.errors import UsageError, nearest
from marl_epc.utils.options import Need, idle_options, option, options_of

MOST_STAGES = 64
ONE_SIDE = "an environment with one side"

_CROSSES: Need = ("--stages 2 or more", lambda config: config.stages > 1)
INHERITS: Need = (
    "--stages 2 or more, or --warm_start",
    lambda config: config.stages > 1 or config.warm_start is not None,
)


def _tuned(mode: str) -> Need:
    words = f"{INHERITS[0]}, and --fine_tuning adaptive or {mode}"
    return words, lambda config: INHERITS[1](config) and config.fine_tuning in ("adaptive", mode)


GENTLE = _tuned("gentle")


def matings(survivors: int, has_sides: bool) -> int:
    """Count the child teams that EPC's mix-and-match can make from this many surviving teams: one
    for each unordered pair, including a team paired with itself.

    If the task has two competing sides, such as predators and prey, each side is paired separately,
    so the count is squared.
    """
    return (survivors * (survivors + 1) // 2) ** (1 + has_sides)


@dataclass(frozen=True, kw_only=True)
class CurriculumOptions(EnvOptions):
    """The options that say how teams grow from stage to stage, and how they are crossed and
    selected."""

    stages: int = option(
        1, "number of stages of the curriculum; each doubles the team", low=1, high=MOST_STAGES
    )
    sizes: tuple[int, ...] | None = option(
        None,
        "each stage's team size, in place of --num_agents and --stages",
        low=1,
        high=MAX_AGENTS,
    )
    grow_to: int | None = option(
        None,
        "grow a team to this many agents; the run chooses its stages, and trains in each for as "
        "long as that pays",
        low=1,
        high=MAX_AGENTS,
    )
    parallel_games: int | None = option(
        None,
        "K, the number of teams that survive a stage, on each side if there are two (default: 1 in "
        "your own environment or with one stage; otherwise 3, or 2 with two sides)",
        low=1,
        high=16,
    )
    first_games: int | None = option(
        None, "teams trained in the first stage (default: K)", low=1, high=256
    )
    pairs: int | None = option(
        None,
        "C, the teams trained in a later stage, drawn from the pairs of survivors (default: all)",
        low=1,
        needs=_CROSSES,
    )
    evolving_stages: int | None = option(
        None,
        "the stages that train several teams; each later one trains only the winner (default: all)",
        low=1,
        high=MOST_STAGES,
        needs=("a stage with several teams", lambda c: c.stages > 1 and c.games_in(0) > 1),
    )
    crossing: Literal["either", "fitter_first"] = option(
        "either",
        "which parent gives the first half of a child's agents: either in turn, or the fitter",
        needs=("two or more stages and survivors", lambda c: c.stages > 1 and c.survivors > 1),
    )
    seating: Literal["likeness", "end_to_end"] = option(
        "likeness",
        "which of a parent's agents a new agent copies: the one with the most similar job "
        "(likeness), or agent i for agent N + i, as in the paper (end_to_end)",
        needs=INHERITS,
    )
    fine_tuning: Literal["adaptive", "gentle", "bold"] = option(
        "adaptive",
        "a team that inherits its weights carries on learning (gentle), or starts to explore again "
        "(bold); adaptive is bold only if smaller teams succeeded and this one does not",
        needs=INHERITS,
    )
    soften: float = option(
        0.6,
        "multiply the actors' last layer by this before bold fine-tuning, to make them more random",
        above=0,
        high=1,
        needs=_tuned("bold"),
    )
    kin_pooling: float = option(
        0.8,
        "in gentle fine-tuning, the share of an agent's gradient that is replaced by the mean over "
        "agents with nearly the same weights",
        low=0,
        high=1,
        needs=GENTLE,
    )
    mutate: tuple[str, ...] | None = option(
        None,
        "hyperparameters that evolve with the weights: a child inherits each with a random change",
        needs=(
            "--first_games or --parallel_games 2 or more",
            lambda config: config.games_in(0) > 1,
        ),
    )
    keep: Literal["playoff", "best", "last"] = option(
        "playoff",
        "which weights a team keeps: the winner of a play-off between its last, best-evaluated and "
        "inherited ones, or always the best-evaluated, or always the last",
        needs=(ONE_SIDE, lambda config: not config.has_sides or config.keep != "best"),
    )
    selection: Literal["race", "even"] = option(
        "race",
        "race limits evaluations to 15% of the steps, gives more episodes to teams that are hard "
        "to tell apart, and ranks those that never succeed lower; even plays --eval_episodes "
        "every time, and ranks by return alone",
    )
    warm_start: str | None = option(None, "start from this run's team, at any team size")

    def choose_parents(self, num_agents: int, rng: np.random.Generator) -> Sequence[int]:
        """The crossing rule: for each agent of a child, say whether it copies an agent of the first
        parent team (0) or of the second (1).

        As in the EPC paper, each parent gives half the agents. A subclass can override this, and
        should draw any chance from `rng`. Agents that share parameters count as one, and with two
        opposed sides the rule is applied to each.
        """
        return [2 * agent // num_agents for agent in range(num_agents)]

    def select_survivors(
        self, ranking: list[int], results: Sequence[Mapping[str, Any]], rng: np.random.Generator
    ) -> Sequence[int]:
        """EPC's selection rule: return the indices of at most K (`survivors`) of a stage's trained
        teams, to be the next stage's parents. The first is the stage's winner.

        `ranking` lists the indices of the teams from fittest to least fit, and `results` has each
        team's entry in summary.json. As in the EPC paper, the K fittest survive. A subclass can
        override this, and should draw any chance from `rng`.
        """
        return ranking[: self.survivors]

    def _check_curriculum(self) -> None:
        if self.sizes is not None:
            sizes = self.sizes
            if len(sizes) > MOST_STAGES or self.num_agents not in (None, sizes[0]):
                raise UsageError(f"--sizes takes up to {MOST_STAGES} sizes, and no --num_agents.")
            object.__setattr__(self, "num_agents", sizes[0])
            object.__setattr__(self, "stages", len(sizes))
        if self.grow_to and self.has_sides:
            raise UsageError(
                "--grow_to judges progress by the return, which with two sides also depends on the "
                "opponent. Give --sizes and --total_steps instead."
            )
        self._check_mutated()
        if self.games_in(0) < self.survivors:
            raise UsageError(
                f"--first_games {self.first_games} cannot leave {self.survivors} survivors. Raise "
                "it, or lower --parallel_games."
            )
        most = matings(self.survivors, self.has_sides)
        if self.pairs is not None and not self.survivors <= self.pairs <= most:
            raise UsageError(
                f"--pairs must be from {self.survivors} to {most} with --parallel_games "
                f"{self.survivors}, not {self.pairs}."
            )

    def _check_mutated(self) -> None:
        known = [name for name, each in options_of(type(self)).items() if each.rule.search]
        for name in self.mutate or ():
            if name not in known:
                raise UsageError(f"--mutate cannot change {name!r}. {nearest(name, known)}")
            if lack := idle_options(self).get(name):
                raise UsageError(f"--mutate {name} has no effect without {lack}. Add that.")
            if self.mutate and self.mutate.count(name) > 1:
                raise UsageError(f"--mutate names {name} twice. Keep one.")

    @property
    def team_sizes(self) -> list[int]:
        """The number of agents in each stage."""
        if self.sizes:
            return list(self.sizes)
        return [(self.num_agents or self.default_agents) * 2**stage for stage in range(self.stages)]

    @property
    def survivors(self) -> int:
        """The paper's K: how many teams survive each stage, to be the parents of the next."""
        is_single = self.stages == 1 or self.is_external
        return self.parallel_games or (1 if is_single else 2 if self.has_sides else 3)

    @property
    def keeping(self) -> str:
        """Which weights a team keeps when its training ends: the "last", the "best" evaluated, or
        the winner of a "playoff" between those and the inherited ones.

        With two competing sides it is "last", since earlier weights were scored against a weaker
        opponent.
        """
        return "last" if self.has_sides else self.keep

    def games_in(self, stage: int) -> int:
        """Return how many teams this stage of the curriculum trains. Fewer are trained if the
        previous stage leaves too few survivors, as when some diverge."""
        if stage == 0:
            return self.first_games or self.survivors
        if stage >= (self.evolving_stages or MOST_STAGES):
            return 1
        return self.pairs or matings(self.survivors, self.has_sides)
