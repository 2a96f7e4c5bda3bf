"""Play the study's teams while their weights are at hand. No training or selection has seen these
episodes, and they are the same for every method with that seed and team size."""

from typing import Any

from marl_epc.config import Config
from marl_epc.envs import spec_of
from marl_epc.epc.crossing import cross_sides, resized
from marl_epc.formats import BEST
from marl_epc.study.plan import Entry
from marl_epc.teams.evaluation import play, summarise
from marl_epc.teams.genome import Genome
from marl_epc.teams.team import Team
from marl_epc.teams.tournament import tournament
from marl_epc.utils.seeds import Purpose, derive_seed
from report.plan import Plan, method_of, part_of

MEASURES = ("success_rate", "coverage", "mean_return", "std_return", "mean_length")
LARGE = 80
"""A team of more agents plays fewer episodes, in proportion."""


def _seed(seed: int, size: int) -> int:
    return derive_seed(seed, size, 1, Purpose.FINAL)


def _played(plan: Plan, genome: Genome, seed: int, **how: Any) -> dict[str, float]:
    size = genome.num_agents
    episodes = max(plan.episodes * LARGE // max(size, LARGE), 2)
    result: Any = summarise(play(Team.from_genome(genome), episodes, _seed(seed, size), **how))
    return {key: result[key] for key in MEASURES if result.get(key) is not None}


def _chance(plan: Plan, genome: Genome, seed: int) -> dict[str, float]:
    return _played(plan, genome, seed, stand_ins={range(genome.num_agents): None})


def scores(plan: Plan, entry: Entry) -> dict[str, Any]:
    """Per stage of a run with one side: each game's team, the winner played greedily, and chance;
    and in a part with transfer the winner's clone, and chance at that size.

    A game that diverged has None.
    """
    stages, larger = [], plan.clone_sizes(entry)
    seed = min(each.config.seed for each in plan.block(part_of(entry), entry.config.seed))
    for number, stage in enumerate(entry.folder.read_summary()["stages"]):
        teams = [
            result["evaluation"] and Genome.read(entry.folder.game(number, game) / BEST)
            for game, result in enumerate(stage["games"])
        ]
        winner = teams[stage["winner"]]
        assert winner
        found = {
            "games": [team and _played(plan, team, seed) for team in teams],
            "greedy": _played(plan, winner, seed, greedy=True),
            "random": _chance(plan, winner, seed),
        }
        if larger:
            clone = resized(winner, larger[number])
            found["clone"] = {
                "team": _played(plan, clone, seed),
                "random": _chance(plan, clone, seed),
            }
        stages.append(found)
    return {"episodes": plan.episodes, "stages": stages}


def _winners(entry: Entry, stage: int, size: int) -> Team:
    """The fittest of each side in that stage, as a team of this size."""
    config: Config = entry.folder.read_config()
    games = entry.folder.read_summary()["stages"][stage]["winners"].values()
    sides = [[Genome.read(entry.folder.game(stage, game) / BEST)] for game in games]
    return Team.from_genome(cross_sides(sides, config, spec_of(config, size))[0])


def tournaments(plan: Plan, part: str, seed: int) -> dict[str, Any]:
    """By team size, every method's sides against every method's, and against chance."""
    results = {}
    for size in plan.played_sizes(part):
        teams: dict[str, Team | None] = {}
        for method, (entry,) in plan.teams(part, seed, size).items():
            sizes = (
                entry.config.team_sizes if method == method_of(entry) else plan.clone_sizes(entry)
            )
            teams[method] = _winners(entry, sizes.index(size), size)
        results[str(size)] = tournament(teams | {"random": None}, plan.episodes, _seed(seed, size))
    return results
