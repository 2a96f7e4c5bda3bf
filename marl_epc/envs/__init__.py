"""Environments by name."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from marl_epc.envs import food_collection
from marl_epc.envs.base import BatchedEnv, Spec
from marl_epc.envs.pressureplate import spec as pressureplate
from marl_epc.envs.pressureplate.env import PressurePlate
from marl_epc.errors import UsageError, nearest
from marl_epc.utils.options import parse_options

if TYPE_CHECKING:
    from marl_epc.config import Config

BUILT_IN: dict[str, tuple[Any, Any]] = {
    "pressureplate": (PressurePlate, pressureplate.Arguments),
    "food_collection": (food_collection.FoodCollection, food_collection.Arguments),
}


def _arguments(name: str, given: dict[str, Any]) -> Any:
    if name not in BUILT_IN:
        known = [*BUILT_IN, "pettingzoo:MODULE", "gym:MODULE:ID"]
        raise UsageError(f"--env cannot be {name!r}. {nearest(name, known)}")
    cls = BUILT_IN[name][1]
    return cls(**parse_options(cls, given, prefix="--env_args "))


def make_built_in(
    name: str, arguments: dict[str, Any], num_agents: int, num_envs: int, seed: int | None
) -> BatchedEnv:
    parsed = _arguments(name, arguments)
    return BUILT_IN[name][0](num_agents, num_envs, seed, parsed)


def make_env(config: Config, num_agents: int, num_envs: int, seed: int) -> BatchedEnv:
    """The config's environment at one team size, with an episode begun in every copy."""
    if not config.is_external:
        return make_built_in(config.env, config.env_args, num_agents, num_envs, seed)
    from marl_epc.envs.external.batched import ExternalEnv

    return ExternalEnv(config, num_agents, num_envs, seed)


def spec_of(config: Config, num_agents: int) -> Spec:
    """The spec that the config's networks are built for."""
    if config.is_external:
        from marl_epc.envs.external.spec import probe

        spec = probe(config, num_agents).spec
    else:
        spec = make_env(config, num_agents, 1, 0).spec
    return spec.with_seat_code() if config.share_parameters and spec.needs_seat_code else spec


def settled_options(config: Config) -> dict[str, Any]:
    """The first team size, and arguments that no longer point at a file which may change."""
    if config.is_external:
        from marl_epc.envs.external.spec import probe

        return {"num_agents": probe(config, config.num_agents).spec.num_agents}
    parsed, size = _arguments(config.env, config.env_args), config.default_agents
    arguments = {k: v for k, v in vars(parsed).items() if v != getattr(type(parsed), k)}
    if isinstance(parsed, food_collection.Arguments):
        size = food_collection.FIRST_TEAM
    elif level := parsed.custom_level():
        size, arguments["level"] = level.num_agents, "\n".join(level.rows)
    return {"num_agents": config.num_agents or size, "env_args": arguments}
