"""Plot the family tree of an EPC run: which teams of each stage descend from which."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from marl_epc.formats import GameResult, StageResult
from marl_epc.records.run_folder import RunFolder
from marl_epc.utils.palette import COLOURS

WINNER, SURVIVOR, DROPPED = COLOURS[1], "#bfe0f5", "0.93"


def family_tree(folder: RunFolder, size: Sequence[float] | None = None) -> Figure:
    """Draw a run's family tree, with a column per stage and a box for each team that was trained.

    A competitive task gets one tree per side. The values of mutated options are shown if a figure
    of this `size`, in inches, has room for them.
    """
    stages = folder.read_summary()["stages"]
    rows = max(len(stage["games"]) for stage in stages)
    mutated, sides = len(stages[0]["games"][0]["options"]), list(stages[0].get("winners", [""]))
    with_options = not size or size[1] >= 0.11 * rows * (2 + mutated)
    width = max(3.5 if sides[0] else 5, (2.6 if mutated else 2.1) * len(stages))
    figure = Figure((width * len(sides), 1.2 + (0.55 + 0.14 * mutated) * rows))
    for axis, side in zip(figure.subplots(1, len(sides), squeeze=False)[0], sides, strict=True):
        _draw(axis, [_for_side(side, s) for s in stages] if side else stages, rows, with_options)
        axis.set_title(side, weight="bold")
    handles = [
        Patch(facecolor=SURVIVOR, label="survived"),
        Patch(facecolor=DROPPED, label="dropped"),
        Patch(facecolor="white", edgecolor=WINNER, linewidth=2, label="final team's lineage"),
    ]
    figure.legend(
        handles=handles, loc="outside lower center", ncols=3, columnspacing=1, handlelength=1.2
    )
    shown = "against all opponents" if sides[0] else "and any success rate"
    figure.set_label(f"Each box is the training of one team, and shows its mean return {shown}.")
    return figure


def _for_side(side: str, stage: Any) -> StageResult:
    """Return a stage's results as seen by one `side` of a competitive task, such as the predators:
    each team's parents and fitness, and the stage's winner, are replaced by that side's."""
    games = [game | game["sides"][side] for game in stage["games"]]
    return stage | {"games": games, "winner": stage["winners"][side]}


def _box_text(index: int, game: GameResult, with_options: bool) -> str:
    """Write the label of one team's box: its number, its scores, and any mutated options."""
    scores = "diverged"
    if game["fitness"] is not None and game["evaluation"]:
        success = game["evaluation"]["success_rate"]
        scores = f"{game['fitness']:.1f}" + ("" if success is None else f", {success:.0%}")
    options = [f"{name} {value:g}" for name, value in game["options"].items() if with_options]
    return "\n".join([f"game {index}", scores, *options])


def _draw(axis: Axes, stages: list[StageResult], rows: int, with_options: bool) -> None:
    """Draw one family tree, `rows` boxes high, and highlight the final team's ancestors."""

    def position(stage: int, game: int) -> tuple[float, float]:
        return stage, (len(stages[stage]["games"]) - 1) / 2 - game

    ancestors = {stages[-1]["winner"]}
    for number, stage in reversed(list(enumerate(stages))):
        for index, game in enumerate(stage["games"]):
            (x, y), is_ancestor = position(number, index), index in ancestors
            colour, width, layer = (WINNER, 2, 2) if is_ancestor else ("0.7", 0.8, 1)
            for parent in set(game["parents"]):
                x0, y0 = position(number - 1, parent)
                axis.plot([x0 + 0.1, x - 0.1], [y0, y], color=colour, linewidth=width, zorder=layer)
            survives = game["selected"] if number < len(stages) - 1 else is_ancestor
            box = {"boxstyle": "round,pad=0.35", "fc": SURVIVOR if survives else DROPPED}
            outline = {"ec": WINNER, "lw": 2} if is_ancestor else {"ec": "0.6", "lw": 0.6}
            text = _box_text(index, game, with_options)
            axis.text(x, y, text, ha="center", va="center", bbox=box | outline, fontsize=8)
        heading = f"{stage['num_agents']} agents"
        axis.text(number, rows / 2 + 0.1, heading, ha="center", weight="bold")
        ancestors = {parent for index in ancestors for parent in stage["games"][index]["parents"]}

    axis.set(xlim=(-0.4, len(stages) - 0.6), ylim=(-rows / 2, rows / 2 + 0.4))
    axis.set_axis_off()
