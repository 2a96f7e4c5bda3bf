"""Say in words how a finished run went, and which command to run next."""

from marl_epc.config import Config
from marl_epc.formats import Summary
from marl_epc.records.run_folder import RunFolder
from marl_epc.training.trend import beats_random
from marl_epc.utils.console import quoted


def _longer(config: Config, folder: RunFolder, summary: Summary) -> str:
    """Write the command that trains a run's final team for as long again as its whole line of
    descent has trained."""
    winners = [(each["num_agents"], each["games"][each["winner"]]) for each in summary["stages"]]
    steps = sum(size * game["env_steps"] for size, game in winners) / summary["num_agents"]
    new = quoted(f"{folder.path if folder.path.stem.strip('.') else folder.path.resolve()}-longer")
    budget = f"--total_steps {float(f'{steps:.2g}'):.0f}"
    if config.episodes:  # Such a run takes no steps, and gives a new stage as many episodes.
        budget = f"--sizes {summary['num_agents']}"
    return f"{folder.command('extend')} {budget} --run_dir={new}"


def verdict(config: Config, folder: RunFolder, summary: Summary) -> tuple[str, list[str]]:
    """Return a paragraph that says whether the run's team is still improving, has levelled off, or
    is no better than random play, and the commands that fit that case."""
    team, improving = summary["evaluation"], summary.get("still_improving")
    random_play, longer = summary.get("random_evaluation"), _longer(config, folder, summary)
    use = [folder.command("replay"), f"{folder.command('evaluate')} --episodes 1000"]
    use.append(f"{folder.command('plot')} --out curves.png")
    if config.has_sides:
        words = "A side's return falls when its opponent improves, so it cannot show progress."
        return words, [f"{folder.command('tournament')} random", longer]
    if random_play is None:  # The run is from a release that did not measure this.
        return "", use
    if not beats_random(team, random_play):
        words = "The team is no better than random play"
        if improving:
            return f"{words} yet, but it is still improving.", [longer]
        advice = "Train it for longer. If that fails too, see whether the rewards show the way"
        advice += " before the first success, and whether a smaller team learns."
        return f"{words}. {advice}", [longer, use[0]]
    if improving is None:
        return "The run was too short to tell whether the team can improve.", [longer, *use]
    if improving:
        return "The team was still improving when its training ended.", [longer]
    if team["success_rate"] == 0:
        return "The team's return is level, but it does not succeed at its task.", [longer, *use]
    export = f"{folder.command('export')} --out team.onnx"
    return "The team's return is level, so more training would add little.", [*use, export]
