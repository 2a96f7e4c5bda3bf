"""Evaluate a team by playing a fixed number of fresh episodes, each to its end."""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any, Literal, cast

import numpy as np

from marl_epc.config import Config
from marl_epc.envs import make_env, spec_of
from marl_epc.envs.base import SMALL_TEAM, Spec
from marl_epc.envs.episodes import CUT_SHORT, SIDE_PREFIX, Episodes
from marl_epc.envs.footprint import copies_that_fit
from marl_epc.errors import UsageError
from marl_epc.formats import Evaluation
from marl_epc.teams.team import RandomTeam, Team, policy_with_weights
from marl_epc.utils.compute import torch_settings
from marl_epc.utils.options import Options
from marl_epc.utils.processes import ProcessLostError

Results = dict[str, Any]
"""The results of an evaluation or a tournament, as nested dicts and lists that can be written as
JSON."""
Watcher = Callable[[Any, np.ndarray], None]
"""A function that is called before each step, with the environment and the indices of its parallel
instances that are playing."""


def play(
    team: Team,
    episodes: int,
    seed: int,
    greedy: bool = False,
    setting: Config | None = None,
    stand_ins: Mapping[Any, Team | None] | None = None,
    most_steps: float = math.inf,
    watch: Watcher | None = None,
) -> dict[str, np.ndarray]:
    """Play fresh episodes, and return arrays of their returns, lengths and other results, whose
    last axis runs over the episodes.

    With `greedy`, agents take their most likely actions. `setting` is a config whose environment
    replaces the team's own. `stand_ins` maps a competing side's name, or a range of agent indices,
    to another team that controls those agents, or to None for random actions.

    `most_steps` limits the environment steps of all episodes together. Once it is reached, no new
    episode begins, so fewer than `episodes` may be played. Those under way are played to their end
    if there is a time limit, and are otherwise cut off at once.
    """
    env_seed, action_seed, other_seed = np.random.SeedSequence(seed).generate_state(3).tolist()
    setting = setting or team.config

    def attempt() -> dict[str, np.ndarray]:
        is_own = setting is team.config and not setting.is_external
        env_spec = team.spec if is_own else spec_of(setting, team.num_agents)
        spec = team.spec if setting.is_external else env_spec
        player = Team(team.config, spec, team.policy, action_seed)
        others = {key: _stand_in(x, spec, other_seed) for key, x in (stand_ins or {}).items()}
        most_copies = max(128 * SMALL_TEAM // team.num_agents, 1)
        copies = min(episodes, env_spec.evaluation_copies, most_copies, copies_that_fit(env_spec))
        env = make_env(setting, team.num_agents, copies, env_seed)
        with contextlib.closing(env), torch_settings(team.config.threads):
            # The same environment with other arguments may have another time limit.
            limit = (env.spec if setting.env == team.config.env else team.spec).time_limit
            stream = Episodes(env, setting.max_steps or limit, quota=episodes)
            while not stream.exhausted:
                if stream.steps >= most_steps:
                    stream.wind_up(cut=not (env.spec.declared_limit or setting.max_steps))
                if watch:
                    watch(env, np.flatnonzero(stream.active))
                actions = player.decide(stream.view, greedy)
                for side, other in others.items():
                    seats = side if isinstance(side, range) else spec.side_seats[side]
                    actions[seats] = other.decide(stream.view, greedy)[seats]
                transition = stream.step(actions)
                for each in (player, *others.values()):
                    each.follow(transition)
        return stream.recent_scores()

    for _ in range(2):
        with contextlib.suppress(ProcessLostError):  # an environment's worker was killed
            return attempt()
    return attempt()


def random_play(team: Team, episodes: int, seed: int, most_steps: float = math.inf) -> Evaluation:
    """Evaluate uniformly random actions in the environment of `team`, as a baseline for it."""
    everybody = {range(team.num_agents): None}
    return summarise(play(team, episodes, seed, stand_ins=everybody, most_steps=most_steps))


def _stand_in(team: Team | None, spec: Spec, seed: int) -> Team | RandomTeam:
    return Team(team.config, team.spec, team.policy, seed) if team else RandomTeam(spec, seed)


def summarise(scores: dict[str, np.ndarray]) -> Evaluation:
    """Average the results of single episodes into one evaluation. Its `success_rate` is None if the
    environment does not define success.

    A number that the environment reports is averaged over the episodes that have a finite value for
    it.
    """
    with np.errstate(invalid="ignore"):  # an infinite return is reported, not warned of
        means = {name: values.mean(axis=-1).tolist() for name, values in scores.items()}
        if not means.get(CUT_SHORT):
            means.pop(CUT_SHORT, None)
        for name, values in scores.items():
            if values.ndim == 2 and len(values) > SMALL_TEAM:
                means[name] = float(np.mean(means[name]))
            is_measure = values.ndim == 1 and "return" not in name.split("/")
            if is_measure and not (finite := np.isfinite(values)).all():
                means[name] = float(values[finite].mean()) if finite.any() else None
                if np.isinf(values).any():
                    means.setdefault("not_finite", {})[name] = float(np.isinf(values).mean())
                if np.isnan(values).any():
                    means.setdefault("reported_in", {})[name] = float(1 - np.isnan(values).mean())
        result = Evaluation(
            episodes=len(scores["return"]),
            success_rate=means.pop("success", None),
            mean_return=means.pop("return"),
            std_return=float(scores["return"].std()),
            mean_length=means.pop("length"),
        )
        for key in [key for key in means if key.startswith(SIDE_PREFIX)]:
            _, name, side = key.split("/", 2)
            metrics, mean = result.setdefault("sides", {}).setdefault(side, {}), means.pop(key)
            spread = {"mean_return": mean, "std_return": float(scores[key].std())}
            metrics |= spread if name == "return" else {name: mean}
    return cast(Evaluation, result | means)


def _against(
    team: Team, opponent: Team | None, episodes: int, seed: int, greedy: bool, setting: Config
) -> tuple[Evaluation, dict[str, dict[str, float]]]:
    """Evaluate a team against `opponent` in a competitive task, such as predators and prey. The
    team plays each side in one match, while the opponent, or random actions for None, plays the
    other. `setting` gives the environment.

    Returns the team's evaluation, and the opponent's metrics by side. A metric that belongs to no
    side or agent, such as the episode length, is the mean over both matches.
    """
    check_opponents(team, opponent)
    sides = team.spec.side_seats
    opposing = [{side: opponent} for side in reversed(sides)]
    first, second = (play(team, episodes, seed, greedy, setting, each) for each in opposing)
    scores = {key: np.add(first[key], second[key], dtype=float) / 2 for key in first}
    for side, match in zip(sides, (first, second), strict=True):
        for key, values in match.items():
            if key.startswith(SIDE_PREFIX) and key.split("/", 2)[2] == side:
                scores[key] = values
            elif values.ndim == 2:
                scores[key][sides[side]] = values[sides[side]]
    scores["return"] = scores["agent_return"].sum(axis=0)
    theirs = zip(sides, (second, first), strict=True)
    return summarise(scores), {side: summarise(match)["sides"][side] for side, match in theirs}


def check_opponents(team: Team, other: Team | None) -> None:
    """Raise a UsageError unless `team` has two opposed sides, and `other` can play in the same
    environment. None stands for random play, which always can."""
    if not team.spec.sides:
        raise UsageError(
            f"This team of {team.config.env} has no sides, so it has no opponent. Train in one "
            "with two sides, or give your own environment --sides."
        )
    if other is not None:
        check_same_task(team, other)


def check_same_task(team: Team, other: Team) -> None:
    """Raise a UsageError unless two teams have the same environment, sides, observations and
    actions, so that their agents can play in one episode."""
    if other.config.env != team.config.env or set(other.spec.sides) != set(team.spec.sides):
        raise UsageError(
            f"One team plays {team.config.env} and the other {other.config.env}, or with other "
            "sides. Choose runs of one environment."
        )
    if other.spec.action_widths != team.spec.action_widths:
        raise UsageError("The runs differ in their kind of action. Choose runs with the same.")
    if other.config.frame_stack != team.config.frame_stack:
        raise UsageError("The runs differ in --frame_stack. Choose runs with the same.")
    if (other.spec.sides, other.spec.observation) != (team.spec.sides, team.spec.observation):
        raise UsageError(
            f"One run has {team.num_agents} agents that observe {team.spec.observation.size} "
            f"values, and the other {other.num_agents} and {other.spec.observation.size}. Clone "
            "both to one size with --num_agents, or choose runs with the same --env_args."
        )


def evaluate(
    team: Team,
    episodes: int = 100,
    seed: int = 0,
    greedy: bool = False,
    env: str | None = None,
    env_args: Options | None = None,
    max_steps: int | None = None,
    opponent: Team | Literal["random"] | None = None,
    *,
    watch: Watcher | None = None,
) -> Results:
    """Play `episodes` fresh episodes with a team, and return its mean return, success rate and
    other results.

    With `greedy`, agents take their most likely actions. `env`, `env_args` and `max_steps` change
    the environment, whose spaces must still fit the team. With an `opponent`, each of the team's
    two sides meets the opponent's other side.
    """
    if not isinstance(team, Team):
        raise UsageError(f"evaluate takes a team, not {team!r}. Get one with marl_epc.load_team.")
    team, setting = moved(team, env, env_args or {}, max_steps)
    about = {"num_agents": team.num_agents, "greedy": greedy or team.policy.plays_greedily}
    if opponent is None:
        return {**about, **summarise(play(team, episodes, seed, greedy, setting, watch=watch))}
    if not (isinstance(opponent, Team) or opponent == "random"):
        raise UsageError(f'opponent must be a team from load_team, or "random", not {opponent!r}.')
    other = opponent if isinstance(opponent, Team) else None
    ours, theirs = _against(team, other, episodes, seed, greedy, setting)
    return {**about, **ours, "opponent_sides": theirs}


def moved(
    team: Team, env: str | None, env_args: Options, max_steps: int | None
) -> tuple[Team, Config]:
    """Prepare a team to play in another environment, or with other arguments or another time limit.

    Return the team and a config for that environment. The team is rebuilt if only the number of
    entities that it observes differs. If its networks do not fit, a UsageError is raised.
    """
    config = team.config
    changes: Options = {"max_steps": max_steps or config.max_steps}
    if env in (None, config.env):
        changes["env_args"] = config.env_args | env_args
    else:
        changes |= {"env": env, "env_args": env_args, "team_size_arg": None, "entity_layout": None}
        changes |= {"growing_args": {}, "dict_sets": "true", "sides": None, "success": "info"}
        if ":" in str(env):
            changes["sides"] = tuple(team.spec.side_seats) or None
            if config.built_in:
                changes["images"] = "flat"
                # Another package's version of the task may have no other sign of success.
                changes["success"] = "termination" if config.built_in.ends_on_success else "info"
        else:  # these options say how to read another package's environment
            names = "scaling", "images", "channels", "critic_state"
            changes |= {name: getattr(Config, name) for name in names}
    setting = dataclasses.replace(config, **changes)
    if env_args and (entry := setting.built_in):  # so that a doubtful name is refused
        entry.resolve(entry.parse(env_args))
    ours, theirs = team.spec, spec_of(setting, team.num_agents)
    copies_that_fit(theirs)
    sets = [[e.count for e in each.inputs.entities] for each in (ours, theirs)]
    shapes = [(each.inputs.widths, each.action_widths) for each in (ours, theirs)]
    if sets[0] != sets[1] and shapes[0] == shapes[1]:  # only the lengths of its sets differ
        policy = policy_with_weights(setting, theirs, team.policy.state_dict())
        return Team(setting, theirs, policy), setting
    if (theirs.observation.size, theirs.num_actions) != (ours.observation.size, ours.num_actions):
        raise UsageError(
            f"--env {setting.env} has {theirs.observation.size} observed values and "
            f"{theirs.num_actions} actions, but the team knows {ours.observation.size} and "
            f"{ours.num_actions}. Choose an environment like the one it was trained in."
        )
    if theirs.action_widths[1:] != ours.action_widths[1:]:
        raise UsageError(
            f"--env {setting.env} has another kind of action than the team was trained with. "
            "Choose the same through --env_args."
        )
    if not setting.is_external and theirs.inputs.widths != ours.inputs.widths:
        raise UsageError(
            "--env_args gives the networks other inputs than they were trained on. Keep the run's "
            "features, and the sizes that they depend on."
        )
    return team, setting
