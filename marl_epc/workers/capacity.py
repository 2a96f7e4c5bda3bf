"""Work out how many processes to use, for training teams and for stepping their environments."""

import contextlib

import numpy as np

from marl_epc.config import Config
from marl_epc.config.plan import possible_plans
from marl_epc.envs import make_env
from marl_epc.envs.episodes import Episodes
from marl_epc.envs.reader.probe import probe
from marl_epc.utils.machine import available_cores

WORKER_SECONDS = 5e-4
"""The least time for which a process must step its share of the environments, for that to outweigh
sending it the actions."""
SLOW_SECONDS = 10
"""The time in the environment, over a team's training, from which starting processes pays."""


def local_workers(config: Config, most_games: int) -> int:
    """Choose the number of worker processes: `--workers` if given, and otherwise as many as the
    cores allow. The number never exceeds `most_games`, the most teams that could be trained at
    once."""
    # Another process could not import a class that the user's script defines.
    cores = 1 if type(config).__module__ == "__main__" else available_cores() // config.threads
    return min(config.workers or max(1, cores), most_games)


def spare_cores(config: Config, stage: int) -> int:
    """Choose how many processes should step the environment of a stage's only team. That is none,
    unless it is a user's slow environment that plays the same in another process."""
    if not config.is_external or config.env_workers is not None or config.ray_address:
        return 0
    plan = possible_plans(config, stage)[0]
    size, copies = plan.spec.num_agents, plan.config.num_envs
    seconds = 1 / probe(config, size).trial.rate  # for one step of one copy
    if plan.spec.is_vector or plan.spec.one_copy_per_process or seconds * plan.steps < SLOW_SECONDS:
        return 0
    cores = min(config.workers or available_cores(), copies, int(copies * seconds / WORKER_SECONDS))
    # The user's script may have registered the environment, or changed its module. An error that
    # the environment also raises in this process is left for the training to report.
    with contextlib.suppress(Exception):
        if cores > 1 and _random_steps(config, size, 0) == _random_steps(config, size, 1):
            return cores
    return 0


def _random_steps(config: Config, size: int, workers: int) -> list[bytes]:
    """Play 50 seeded, random steps in so many `workers` processes, and return all that is seen."""
    from marl_epc.teams.team import RandomTeam

    with contextlib.closing(make_env(config, size, 1, 0, workers)) as env:
        episodes, team = Episodes(env, env.spec.time_limit), RandomTeam(env.spec, 0)
        steps = (episodes.step(team.decide(episodes.view, False)) for _ in range(50))
        return [np.append(each.after.observations, each.rewards).tobytes() for each in steps]
