"""Write the lines that a run prints as it starts, which `--explain` prints too."""

from collections.abc import Iterator, Mapping

from marl_epc.config import Config
from marl_epc.config.plan import possible_plans
from marl_epc.utils.options import OptionValue

GAME_AND_STAGE = 'A "stage" trains teams of one size. A "game" trains one team in one stage.'
CLONE = 'A "clone" is a team made from its parents\' weights, before any training at the new size.'


def title(config: Config) -> str:
    """Name a run's learner and environment, as in "MAPPO on NAME"."""
    return f"{config.algorithm.removesuffix('_epc').upper()} on {config.env}"


def shown(value: OptionValue) -> str:
    """Format an option's value much as it would be typed after its flag."""
    if isinstance(value, Mapping):
        return " ".join(f"{key}={shown(each)}" for key, each in value.items()) or "none"
    if isinstance(value, tuple | list):
        return " ".join(map(shown, value))
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return f"{value:.4g}" if isinstance(value, float) else str(value).replace("\n", "/")


def notes(config: Config) -> Iterator[str]:
    """Yield sentences on what the user should know before a run trains: how rewards and weights are
    shared, how teams are judged, and whether the budget is too small to learn from."""
    plans = [possible_plans(config, stage)[0] for stage in range(config.stages)]
    spec = plans[0].spec
    if config.team_reward:
        yield (
            f"Agents train on {config.team_reward:.0%} team reward (--team_reward), with a "
            f"discount of {config.gamma}."
        )
    if config.share_parameters and "share_parameters" not in config.origin.chosen:
        yield "Agents that are alike share weights. --share_parameters false keeps them apart."
    yield from spec.notes
    if config.grow_to:
        yield "Each team trains for as long as its return or its success rate keeps rising."
        yield "--total_steps sets a limit. After Ctrl-C, evaluate takes the best team so far."
    if spec.sides:
        yield (
            "The sides {} and {} play against each other. Each is judged by its return against "
            "the other side of every game.".format(*spec.side_seats)
        )
    elif not spec.has_success:
        yield "This environment has no measure of success, so teams are judged by return."
    for stage, plan in enumerate(plans):
        if plan.steps < (fewest := plan.config.fewest_steps(plan.config.num_envs)):
            yield (
                f"A game of stage {stage} has about {plan.steps:,} steps, and a handful of updates "
                f"takes {fewest:,}, so expect it to learn little. Raise the budget."
            )
            break


def changes(config: Config) -> Iterator[str]:
    """Yield sentences, printed as a run starts, on how its last stage fine-tunes inherited teams,
    and on any options that take other values there, such as fewer parallel environments."""
    plan, *others = possible_plans(config, config.stages - 1)
    if plan.fine_tuning:
        yield CLONE
    if plan.fine_tuning == "gentle":
        yield "Each clone carries on learning from where its parents stopped."
    if others:
        yield "If it fails where they succeeded, its policy is made more random, to explore again."
    elif plan.fine_tuning == "bold":
        yield "Each clone starts its exploration again."
    parts = [
        f"--{name} {shown(getattr(config, name))} becomes {shown(value)}"
        for name, value in plan.settings.items()
        if name not in ("soften", "kin_pooling", "freeze_scaling")
    ]
    if parts:
        yield f"With {plan.spec.num_agents} agents {', '.join(parts)}. --explain says why."
