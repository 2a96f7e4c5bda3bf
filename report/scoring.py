"""Score the study's teams while their weights are at hand, on episodes that no training or
selection has seen."""

from collections.abc import Mapping

from marl_epc.epc.crossing import resized
from marl_epc.epc.loading import stage_winners
from marl_epc.records.run_folder import RunFolder
from marl_epc.teams.evaluation import play, random_play, summarise
from marl_epc.teams.team import Team
from marl_epc.teams.tournament import tournament
from marl_epc.utils.seeds import Purpose, derive_seed
from report.plan import GROUP, VANILLA, Declared, Part

TEAM, CLONE, RANDOM = "team", "clone", "random"
RETURN, SUCCESS = "mean_return", "success_rate"
FITNESS = "fitness"
"""The mean return by which the best of several teams is chosen. As in EPC's selection, it is
measured on other episodes than the scores, and with two sides each side has its own."""
Metrics = dict[str, float]
Scores = dict[str, dict[str, Metrics]]
"""A run's metrics, by team size and then by player: its `TEAM` of that size, `RANDOM` play, and the
`CLONE`, which is the previous stage's team enlarged without training."""


def _episodes_seed(size: int) -> int:
    """All teams of one size play the same episodes."""
    return derive_seed(3000, size, 1, Purpose.FINAL)


def _numbers(evaluation: Mapping[str, object]) -> Metrics:
    return {name: value for name, value in evaluation.items() if isinstance(value, float)}


def scores(folder: RunFolder, part: Part) -> Scores:
    """Score the best team of each of a cooperative run's stages, at the sizes of its `part`."""
    found: Scores = {}
    winners, stages = stage_winners(folder), folder.read_summary()["stages"]
    for before, winner, stage in zip([None, *winners[:-1]], winners, stages, strict=True):
        if (size := winner.num_agents) in part.sizes:
            team, how = Team.from_genome(winner), (part.episodes, _episodes_seed(size))
            played = {TEAM: summarise(play(team, *how)), RANDOM: random_play(team, *how)}
            if before:
                played[CLONE] = summarise(play(Team.from_genome(resized(before, size)), *how))
            found[str(size)] = {player: _numbers(each) for player, each in played.items()}
            found[str(size)][TEAM] |= _numbers(
                {FITNESS: stage["games"][stage["winner"]]["fitness"]}
            )
    return found


def _fitness_in_group(teams: Mapping[Declared, Team], run: Declared, episodes: int) -> Metrics:
    """Measure each side's fitness in one vanilla curriculum, as its mean return against the
    opposite sides of all those in its group."""
    group = {
        other.home: team
        for other, team in teams.items()
        if (other.method, other.seed % GROUP) == (VANILLA, run.seed % GROUP)
    }
    sides, place = tournament(group, episodes, run.seed % GROUP)["sides"], [*group].index(run.home)
    return {f"{side}/{FITNESS}": each["scores"][place][RETURN] for side, each in sides.items()}


def tournament_scores(folders: Mapping[Declared, RunFolder], part: Part) -> dict[Declared, Scores]:
    """Score all runs of a part with two sides against the same opponents.

    At each size, both sides of every run's best team meet the opposite sides of all those teams,
    and of random play. A side's metrics are named "SIDE/NAME", and a team's return is the sum of
    its two sides' mean returns.
    """
    winners = {run: stage_winners(folder) for run, folder in folders.items()}
    found: dict[Declared, Scores] = {run: {} for run in folders}
    for size in part.sizes:
        entrants = {
            run: Team.from_genome(winner)
            for run, stages in winners.items()
            for winner in stages
            if winner.num_agents == size
        }
        teams = {run.home: team for run, team in entrants.items()}
        sides = tournament({**teams, RANDOM: None}, part.episodes, _episodes_seed(size))["sides"]
        rows = []
        for own in zip(*(side["scores"] for side in sides.values()), strict=True):
            by_side = {
                f"{side}/{name}": value
                for side, metrics in zip(sides, own, strict=True)
                for name, value in metrics.items()
                if not name.startswith(("low", "high", "normalised"))
            }
            rows.append({RETURN: sum(metrics[RETURN] for metrics in own)} | by_side)
        for run, row in zip(entrants, rows[:-1], strict=True):
            if run.method == VANILLA:
                row |= _fitness_in_group(entrants, run, part.episodes)
            found[run][str(size)] = {TEAM: row, RANDOM: rows[-1]}
    return found
