"""Make the environment that a run's options name, or describe it without training in it."""

from marl_epc.envs.base import BatchedEnv, Spec
from marl_epc.envs.frames import FrameStack, stacked_spec
from marl_epc.envs.options import EnvOptions
from marl_epc.envs.reader.probe import open_reader, probe
from marl_epc.envs.registry import make_built_in
from marl_epc.utils.options import Options


def make_env(
    config: EnvOptions, num_agents: int, num_envs: int, seed: int, spare_cores: int = 0
) -> BatchedEnv:
    """Make `num_envs` parallel instances of the config's environment for a team of `num_agents`,
    each with an episode begun. A user's environment is stepped in `--env_workers` processes or,
    without that option, in one for each of the `spare_cores`."""
    if config.is_external:
        workers = spare_cores if config.env_workers is None else config.env_workers
        env: BatchedEnv = open_reader(config, num_agents, num_envs, seed, workers)
    else:
        env = make_built_in(config.env, config.env_args, num_agents, num_envs, seed)
    # A `FrameStack` passes the rest of the protocol on by `__getattr__`.
    return FrameStack(env, config.frame_stack) if config.frame_stack > 1 else env


def spec_of(config: EnvOptions, num_agents: int | None) -> Spec:
    """Describe the observations and actions of the config's environment as the networks will see
    them: with any frame stacking, and with the agent's index as an extra input if agents that share
    weights need it.

    For a user's environment, `num_agents` may be None, which stands for its default team size.
    """
    if config.is_external:
        spec = probe(config, num_agents).spec
    else:
        spec = make_built_in(config.env, config.env_args, num_agents or 0, 1, 0).spec
    if config.frame_stack > 1:
        spec = stacked_spec(spec, config.frame_stack)
    return spec.with_seat_code() if config.share_parameters and spec.needs_seat_code else spec


def resolved_options(config: EnvOptions) -> Options:
    """Work out the options that depend on the environment, to be stored with a run.

    Those are `num_agents` for the first stage and, for a built-in environment, `env_args` in which
    each file's name is replaced by its content, since the file may change later.
    """
    if (entry := config.built_in) is None:
        return {"num_agents": probe(config, config.num_agents).spec.num_agents}
    parsed = entry.parse(config.env_args)
    changed = {k: v for k, v in vars(parsed).items() if v != getattr(entry.arguments, k)}
    size, read_in = entry.resolve(parsed)
    size = config.num_agents or size or config.default_agents
    return {"num_agents": size, "env_args": changed | read_in}
