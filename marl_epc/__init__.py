"""Evolutionary Population Curriculum for multi-agent reinforcement learning.

Importing this package registers the Gymnasium ids. It does not import torch.
"""

from marl_epc import _launch  # noqa: F401

# isort: split
import importlib
from typing import TYPE_CHECKING

from marl_epc._version import __version__  # noqa: F401
from marl_epc.envs.adapters.protocol import VectorEnv
from marl_epc.envs.registry import register_gymnasium_ids
from marl_epc.errors import RunError, UsageError

if TYPE_CHECKING:
    from marl_epc.envs.wrappers import parallel_env
    from marl_epc.epc.extension import extend
    from marl_epc.epc.loading import load_team
    from marl_epc.epc.run import resume, train
    from marl_epc.records.rows import load_metrics
    from marl_epc.study.comparison import compare
    from marl_epc.teams.evaluation import evaluate

__all__ = [
    "RunError",
    "UsageError",
    "VectorEnv",
    "compare",
    "evaluate",
    "extend",
    "load_metrics",
    "load_team",
    "parallel_env",
    "resume",
    "train",
]
_HOMES = {
    "compare": "study.comparison",
    "evaluate": "teams.evaluation",
    "extend": "epc.extension",
    "load_metrics": "records.rows",
    "load_team": "epc.loading",
    "parallel_env": "envs.wrappers",
    "resume": "epc.run",
    "train": "epc.run",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


register_gymnasium_ids()
