"""The family tree of an EPC run."""

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from marl_epc.records.run_folder import RunFolder
from marl_epc.utils.palette import COLOURS

WINNER, SURVIVOR, DROPPED = COLOURS[1], "#bfe0f5", "0.93"


def family_tree(folder: RunFolder) -> Figure:
    stages = folder.read_summary()["stages"]
    rows = max(len(stage["games"]) for stage in stages)
    mutated = len(stages[0]["games"][0]["options"])
    width = 2.6 if mutated else 2.1
    figure = Figure((max(5, width * len(stages)), 1.2 + (0.55 + 0.14 * mutated) * rows))
    axis = figure.subplots()

    def place(stage: int, game: int) -> tuple[float, float]:
        return stage, (len(stages[stage]["games"]) - 1) / 2 - game

    ancestors = {stages[-1]["winner"]}
    for number, stage in reversed(list(enumerate(stages))):
        for index, game in enumerate(stage["games"]):
            for parent in set(game["parents"]):
                (x0, y0), (x1, y1) = place(number - 1, parent), place(number, index)
                colour, width, layer = (WINNER, 2, 2) if index in ancestors else ("0.7", 0.8, 1)
                axis.plot(
                    [x0 + 0.2, x1 - 0.2], [y0, y1], color=colour, linewidth=width, zorder=layer
                )
            scores = "diverged"
            if game["evaluation"] is not None:
                success = game["evaluation"]["success_rate"]
                scores = f"{game['fitness']:.1f}" + ("" if success is None else f", {success:.0%}")
            fill = SURVIVOR if game["selected"] else DROPPED
            edge = WINNER if index in ancestors else "0.6"
            box = {
                "boxstyle": "round,pad=0.35",
                "fc": fill,
                "ec": edge,
                "lw": 2 if index in ancestors else 0.6,
            }
            text = f"game {index}\n{scores:^16}"
            text += "".join(f"\n{name} {value:g}" for name, value in game["options"].items())
            axis.text(*place(number, index), text, ha="center", va="center", bbox=box, fontsize=8)
        axis.text(
            number, rows / 2 + 0.1, f"{stage['num_agents']} agents", ha="center", weight="bold"
        )
        ancestors = {parent for index in ancestors for parent in stage["games"][index]["parents"]}

    axis.set(xlim=(-0.4, len(stages) - 0.6), ylim=(-rows / 2, rows / 2 + 0.4))
    axis.set_axis_off()
    handles = [
        Patch(facecolor=SURVIVOR, label="survived"),
        Patch(facecolor=DROPPED, label="dropped"),
        Patch(
            facecolor="white", edgecolor=WINNER, linewidth=2, label="final team and its ancestors"
        ),
    ]
    title = "fitness (mean team return) and success rate"
    figure.legend(handles=handles, loc="outside lower center", ncols=3, title=title)
    return figure
