"""Evolutionary Population Curriculum for discrete multi-agent reinforcement learning.

Importing this package registers the Gymnasium ids. It does not import torch.
"""

from typing import TYPE_CHECKING

import gymnasium

from marl_epc import _released
from marl_epc.envs.pressureplate.level import MAX_AGENTS, MIN_AGENTS
from marl_epc.errors import RunError, UsageError

if TYPE_CHECKING:
    from marl_epc.envs.faces import parallel_env
    from marl_epc.epc.run import resume, train
    from marl_epc.teams.evaluation import evaluate
    from marl_epc.teams.team import load_team

__version__ = "0.1.0"
__all__ = ["RunError", "UsageError", "evaluate", "load_team", "parallel_env", "resume", "train"]

__getattr__ = _released.forwarded(
    __name__,
    evaluate="marl_epc.teams.evaluation:evaluate",
    load_team="marl_epc.teams.team:load_team",
    parallel_env="marl_epc.envs.faces:parallel_env",
    resume="marl_epc.epc.run:resume",
    train="marl_epc.epc.run:train",
    **{old.removeprefix("marl_epc."): new for old, new in _released.MODULES.items()},
)

for _size in range(MIN_AGENTS, MAX_AGENTS + 1):
    gymnasium.register(
        f"pressureplate-linear-{_size}p-v0",
        "marl_epc.envs.faces:GymnasiumFace",
        kwargs={"name": "pressureplate", "num_agents": _size},
        max_episode_steps=25 * _size,
        disable_env_checker=True,  # it expects one reward, not one per agent
    )
