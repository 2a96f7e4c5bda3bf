"""Plot how each curriculum stage's best team does at other team sizes, without further training."""

import re
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from marl_epc.epc.crossing import resized
from marl_epc.epc.loading import stage_winners
from marl_epc.errors import UsageError, nearest
from marl_epc.plots import drawing, groups
from marl_epc.records.run_folder import RunFolder
from marl_epc.study.results import figures_of_play
from marl_epc.teams.genome import Genome


def _evaluate(genome: Genome, episodes: int, seed: int) -> dict[str, float]:
    """Evaluate a stored team over this many episodes, and return its mean metrics by name. Each
    return is also given divided by the number of agents, as in "return_per_agent"."""
    from marl_epc.teams.evaluation import evaluate
    from marl_epc.teams.team import Team

    team = Team.from_genome(genome)
    played = evaluate(team, episodes, seed)
    del played["greedy"]
    return groups.with_agent_returns(figures_of_play(played), team.num_agents)


def transfer(
    folders: list[RunFolder],
    measures: Sequence[str] | None = None,
    team_sizes: Sequence[int] | None = None,
    episodes: int | None = None,
    seed: int = 0,
    size: Sequence[float] | None = None,
) -> Figure:
    """Evaluate each stage's best team at each of `team_sizes`, and draw one line per stage.

    A team is resized by cloning its agents, and is not trained further. `folders` must be runs that
    differ only in their seed, and each of the metrics in `measures` gets a panel. `team_sizes`
    defaults to the curriculum's own, and `size` is the figure's size in inches.
    """
    if len(groups.groups_of(folders)) > 1:
        raise UsageError("--kind transfer draws one run, or seeds of one setting. Give those.")
    trained, episodes = folders[0].read_config().team_sizes, episodes or groups.EPISODES
    sizes = sorted(set(team_sizes or trained))
    # Indexed by stage, size and run. All are cloned first, so an impossible size fails at once.
    by_stage = zip(*map(stage_winners, folders), strict=True)
    teams = [[[resized(team, n) for team in seeds] for n in sizes] for seeds in by_stage]
    known = _evaluate(teams[0][0][0], 1, seed)
    # A team's return says nothing across sizes, so here that name too means the return per agent.
    measures = [re.sub(r"(^|/)return$", r"\1" + groups.PER_AGENT, name) for name in measures or ()]
    measures = measures or groups.default_measures([known], size)
    if unknown := [name for name in measures if name not in known]:
        raise UsageError(f"--measure: the run has no {unknown[0]!r}. {nearest(unknown[0], known)}")
    scores = [[[_evaluate(t, episodes, seed) for t in seeds] for seeds in row] for row in teams]

    figure, axes = drawing.make_panels(len(measures), len(trained), size)
    for axis, measure in zip(axes, measures, strict=True):
        handles = []
        for stage, row in enumerate(scores):
            values = [[each.get(measure, np.nan) for each in seeds] for seeds in row]
            handles.append(drawing.error_bars(axis, sizes, values, measure, stage))
        drawing.set_size_ticks(axis, sizes)
        drawing.format_axes(axis, measure, "agents in the evaluation")
        if measure in drawing.SHARES and axis.dataLim.ymin > 0.8:  # or it would be one flat line
            axis.set_ylim(min(axis.dataLim.ymin - 0.01, 0.95), max(axis.dataLim.ymax, 1) + 0.003)
    names = [f"stage {stage}: {count} agents" for stage, count in enumerate(trained)]
    notes = [f"Each stage's best team is cloned to each size, and plays {episodes} episodes."]
    if len(folders) > 1:
        notes.append(f"Means of {len(folders)} seeds, with {drawing.INTERVALS}.")
    drawing.add_legend(figure, handles, names, notes)
    return figure
