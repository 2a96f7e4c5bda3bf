"""The one evaluator: play a fixed number of fresh episodes, each to its end."""

import contextlib
import dataclasses
from typing import Any, cast

import numpy as np

from marl_epc.config import Config
from marl_epc.envs import make_env, spec_of
from marl_epc.envs.episodes import Episodes
from marl_epc.errors import UsageError
from marl_epc.formats import Evaluation
from marl_epc.teams.team import Team
from marl_epc.utils.compute import torch_settings


def play(
    team: Team, episodes: int, seed: int, greedy: bool = False, setting: Config | None = None
) -> dict[str, np.ndarray]:
    """Each episode's results, along the last axis. `setting` names another environment."""
    setting = setting or team.config
    env_seed, action_seed = np.random.SeedSequence(seed).generate_state(2).tolist()
    own_features = setting is team.config or setting.is_external
    spec = team.spec if own_features else spec_of(setting, team.num_agents)
    player = Team(team.config, spec, team.policy, action_seed)
    copies = min(episodes, 10 if setting.is_external else 128)
    with (
        contextlib.closing(make_env(setting, team.num_agents, copies, env_seed)) as env,
        torch_settings(team.config.threads),
    ):
        # The same environment with other arguments may have another time limit.
        limit = (env.spec if setting.env == team.config.env else team.spec).time_limit
        stream = Episodes(env, setting.max_steps or limit, quota=episodes)
        while not stream.exhausted:
            stream.step(player.decide(stream.view, greedy))
    return stream.recent_scores()


def summarise(scores: dict[str, np.ndarray]) -> Evaluation:
    """Means over episodes. `success_rate` is None where there is no measure of success."""
    with np.errstate(invalid="ignore"):  # an infinite return is reported, not warned of
        means = {name: values.mean(axis=-1).tolist() for name, values in scores.items()}
        result = Evaluation(
            episodes=len(scores["return"]),
            success_rate=means.pop("success", None),
            mean_return=means.pop("return"),
            std_return=float(scores["return"].std()),
            mean_length=means.pop("length"),
        )
    return cast(Evaluation, result | means)


def evaluate(
    team: Team,
    episodes: int = 100,
    seed: int = 0,
    greedy: bool = False,
    env: str | None = None,
    env_args: dict[str, Any] | None = None,
    max_steps: int | None = None,
) -> dict[str, Any]:
    """A team's results in its own environment, or in `env` if that has the same spaces."""
    setting = other_setting(team, env, env_args or {}, max_steps)
    scores = play(team, episodes, seed, greedy, setting)
    return {"num_agents": team.num_agents, "greedy": greedy, **summarise(scores)}


def other_setting(
    team: Team, env: str | None, env_args: dict[str, Any], max_steps: int | None
) -> Config:
    """The team's config with another environment, checked to fit the team."""
    config = team.config
    changes: dict[str, Any] = {"max_steps": max_steps or config.max_steps}
    if env in (None, config.env):
        changes["env_args"] = config.env_args | env_args
    else:
        # Another package's version of such a game may have no other sign of success.
        by_ending = config.built_in and config.built_in.ends_on_success and ":" in str(env)
        changes |= {"env": env, "env_args": env_args, "team_size_arg": None, "entity_layout": None}
        changes["growing_args"] = {}
        changes["success"] = "termination" if by_ending else "info"
    setting = dataclasses.replace(config, **changes)
    ours, theirs = team.spec, spec_of(setting, team.num_agents)
    if (theirs.observation.size, theirs.num_actions) != (ours.observation.size, ours.num_actions):
        raise UsageError(
            f"--env {setting.env} has {theirs.observation.size} observed values and "
            f"{theirs.num_actions} actions, but the team knows {ours.observation.size} and "
            f"{ours.num_actions}. Choose an environment like the one it was trained in."
        )
    if not setting.is_external and theirs.inputs.widths != ours.inputs.widths:
        raise UsageError(
            "--env_args gives the networks other inputs than they were trained on. Keep the run's "
            "features, and the sizes that they depend on."
        )
    return setting
