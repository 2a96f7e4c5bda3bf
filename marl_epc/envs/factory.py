"""Make and describe the environment that a run's options name."""

from marl_epc.envs.base import BatchedEnv, Spec
from marl_epc.envs.frames import FrameStack, stacked_spec
from marl_epc.envs.options import EnvOptions
from marl_epc.envs.reader.probe import open_reader, probe
from marl_epc.envs.registry import make_built_in
from marl_epc.utils.options import Options


def make_env(config: EnvOptions, num_agents: int, num_envs: int, seed: int) -> BatchedEnv:
    """The config's environment at one team size, with an episode begun in every copy."""
    if config.is_external:
        env: BatchedEnv = open_reader(config, num_agents, num_envs, seed)
    else:
        env = make_built_in(config.env, config.env_args, num_agents, num_envs, seed)
    # A `FrameStack` passes the rest of the protocol on by `__getattr__`.
    return FrameStack(env, config.frame_stack) if config.frame_stack > 1 else env


def spec_of(config: EnvOptions, num_agents: int | None) -> Spec:
    """The spec that the networks are built for. None is the size of a user's own environment."""
    if config.is_external:
        spec = probe(config, num_agents).spec
    else:
        spec = make_built_in(config.env, config.env_args, num_agents or 0, 1, 0).spec
    if config.frame_stack > 1:
        spec = stacked_spec(spec, config.frame_stack)
    return spec.with_seat_code() if config.share_parameters and spec.needs_seat_code else spec


def resolved_options(config: EnvOptions) -> Options:
    """The first team size, and arguments that no longer point at a file which may change."""
    if (entry := config.built_in) is None:
        return {"num_agents": probe(config, config.num_agents).spec.num_agents}
    parsed = entry.parse(config.env_args)
    changed = {k: v for k, v in vars(parsed).items() if v != getattr(entry.arguments, k)}
    size, read_in = entry.resolve(parsed)
    size = config.num_agents or size or config.default_agents
    return {"num_agents": size, "env_args": changed | read_in}
