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
    from marl_epc.envs.wrappers import parallel_env as parallel_env
    from marl_epc.epc.extension import extend as extend
    from marl_epc.epc.loading import load_team as load_team
    from marl_epc.epc.run import resume as resume
    from marl_epc.epc.run import train as train
    from marl_epc.records.rows import load_metrics as load_metrics
    from marl_epc.study.comparison import compare as compare
    from marl_epc.teams.evaluation import evaluate as evaluate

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
"""The module that defines each public function. Most of these modules import torch, which takes
seconds, so each is imported only when its function is first used."""
__all__ = ["RunError", "UsageError", "VectorEnv", *_HOMES]


def __getattr__(name: str) -> object:
    """Import and return the public function called `name`, when it is first asked for."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


register_gymnasium_ids()
