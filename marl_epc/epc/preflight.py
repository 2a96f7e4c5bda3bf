"""Find all that is wrong with a run's settings before anything is written."""

import dataclasses
import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from marl_epc.config import Config
from marl_epc.config.layers import Defaults
from marl_epc.config.plan import possible_plans
from marl_epc.envs import resolved_options, spec_of
from marl_epc.envs.base import MAX_AGENTS
from marl_epc.epc.crossing import check_same_widths
from marl_epc.errors import UsageError
from marl_epc.records.finding import find_team
from marl_epc.teams.genome import Genome, is_teams
from marl_epc.trust import consenting
from marl_epc.utils.literals import from_stored, to_stored
from marl_epc.utils.machine import address_space, available_memory
from marl_epc.utils.options import OptionValue, options_of
from marl_epc.workers.capacity import local_workers

MOST_SIMULATORS = 16
"""The most parallel environments that we run if each needs a process of its own."""
PROCESS_BYTES = 400 * 2**20
"""The memory that a worker process uses before it holds any training data."""
PROCESS_ADDRESS_BYTES = 900 * 2**20
"""The virtual address space that a process maps once it has imported torch's CPU build. Most of it
is never touched, but it counts towards `ulimit -v`."""
_KEPT_BY_A_TEAM = ("scaling", "images", "channels", "far_bound", "dict_sets", "critic_state",
                   "critic", "hidden_dim", "share_parameters", "nearness")  # fmt: skip
"""The options that shape a team's networks and their inputs. A run with `--warm_start` takes them
from the stored team rather than from the defaults, so that the stored weights fit."""


def most_games(config: Config) -> int:
    """Return the largest number of teams that any one stage of the run trains."""
    return max(config.games_in(stage) for stage in range(config.stages))


def checked(config: Config) -> Config:
    """Check that a config suits its environment and fits in this machine's memory, or raise a
    `UsageError`. Return it with its team size and device filled in."""
    config = validated(config)
    check_memory(config)
    return config


def prepared(cls: type[Config], *layers: Mapping[str, OptionValue]) -> Config:
    """Build a new run's config of class `cls` from `layers` of option values, of which later ones
    override earlier ones.

    The config is fitted to the team of any `--warm_start`, and its team size and device are filled
    in. A `UsageError` is raised if it does not suit its environment.
    """
    config = cls.from_options(*layers)
    if config.warm_start:
        with consenting(False, config.env):
            stored = find_team(Path(config.warm_start)).config
        if stored.algorithm == config.algorithm and stored.is_external == config.is_external:
            kept = {k: v for k, v in stored.as_options().items() if k in _KEPT_BY_A_TEAM}
            source = f"the team of --warm_start {config.warm_start}"
            config = cls.from_options(Defaults.named(source, kept), *layers)
    config = validated(config)
    selects = most_games(config) > 1 or config.keep != "last"
    if selects and (flag := spec_of(config, config.num_agents).rivals):
        raise UsageError(
            f"The agents of {config.env} seem to be rivals, so their sum cannot rank teams. "
            f"Name the two sides, with {flag}; or select none, with --parallel_games 1 --keep last."
        )
    return config


def validated(config: Config) -> Config:
    """Raise a `UsageError` unless a config suits its environment at every stage's team size. Return
    it with its team size and device filled in."""
    source = "default for this learner, environment and machine"
    try:  # a resumed run reads its arguments from JSON, so a fresh one must get the very same
        stored = json.loads(json.dumps(to_stored(config.env_args), allow_nan=False))
    except (TypeError, ValueError):
        raise UsageError(
            "--env_args must be finite numbers, text, booleans, lists, tuples or dicts."
        ) from None
    config = config.revised(source, env_args=from_stored(stored))
    config = config.revised(source, **resolved_options(config), device=_device(config))
    if config.team_sizes[-1] > MAX_AGENTS:
        raise UsageError(
            f"--num_agents {config.num_agents} with --stages {config.stages} ends at "
            f"{config.team_sizes[-1]} agents, and the limit is {MAX_AGENTS}. Lower either."
        )
    first, *later = [spec_of(config, size) for size in config.team_sizes]
    for spec in later:
        check_same_widths(first, spec)
    first.check_trainable()
    config.check_spec(first)
    if not (first.declared_limit or config.max_steps):
        config.refuse_change("time_limit_is", "a time limit, which --max_steps can give")
    if first.one_copy_per_process and config.num_envs > MOST_SIMULATORS:
        raise UsageError(
            f"{config.env} allows one copy in a process, so --num_envs {config.num_envs} would "
            f"start as many processes. Give --num_envs {MOST_SIMULATORS} or fewer."
        )
    if first.is_vector and config.env_workers:
        raise UsageError(f"--env_workers: {config.env} steps all its copies at once. Drop it.")
    if config.scaling == "bounds" and any(entity.grid for entity in first.inputs.entities):
        raise UsageError("--scaling bounds cannot scale a picture. Drop it, or add --images flat.")
    if config.stop_at_success is not None and not first.has_success:
        raise UsageError(
            f"--stop_at_success: {config.env} has no measure of success. Drop it, or see --success."
        )
    if type(config).__module__ == "__main__" and (config.workers or 1) > 1:
        raise UsageError(
            f"--workers {config.workers}: other processes cannot import {type(config).__name__} "
            "from your script. Move the class into a module, or use one worker."
        )
    return config


def check_memory(config: Config) -> None:
    """Raise a `UsageError` if any stage of the run could need more memory than this machine has.
    Nothing is checked for a run on a remote Ray cluster."""
    for stage in range(config.stages if config.ray_address in (None, "local") else 0):
        for plan in possible_plans(config, stage):
            sizes = plan.config.memory_bytes(plan.spec, plan.steps)
            sizes["--num_envs or the team size"] = plan.config.num_envs * plan.spec.copy_bytes
            _check_memory(config, stage, sizes)


def _check_memory(config: Config, stage: int, sizes: dict[str, int]) -> None:
    """Raise a `UsageError` if this stage's workers would not fit in memory. `sizes` holds the bytes
    of one worker's large arrays, keyed by the flags that the user can lower to shrink them."""
    arrays = sum(sizes.values())
    largest = max(sizes, key=sizes.__getitem__)
    needed = (arrays + PROCESS_BYTES) * local_workers(config, config.games_in(stage))
    if needed > (memory := available_memory()):
        raise UsageError(
            f"Stage {stage} needs about {needed / 2**30:,.1f} GB, and this machine or container "
            f"has {memory / 2**30:.1f} GB. Lower {largest}, or --workers."
        )
    if (needed := arrays + PROCESS_ADDRESS_BYTES) > (limit := address_space()):
        raise UsageError(
            f"A game of stage {stage} maps about {needed / 2**30:,.1f} GB, and ulimit allows a "
            f"process {limit / 2**30:.1f} GB. Raise that, or lower {largest}."
        )


def _device(config: Config) -> Literal["cpu", "cuda", "auto"]:
    """Choose the device to train on: "auto" becomes "cuda" if torch finds a GPU, and "cpu"
    otherwise. Asking for "cuda" without a GPU raises a `UsageError`, unless the run is on a remote
    cluster."""
    is_remote = config.ray_address not in (None, "local")
    if config.device == "cpu" or (config.device == "cuda" and is_remote):
        return config.device
    import torch

    if config.device == "cuda" and not torch.cuda.is_available():
        raise UsageError(
            "--device cuda: torch finds no GPU here. Train with --device cpu or auto; "
            "--warm_start takes over the team of a run that was begun on a GPU."
        )
    return "cuda" if torch.cuda.is_available() else "cpu"


def check_disk(config: Config) -> str | None:
    """Estimate the disk space that a run needs, and raise a `UsageError` if less is free. Return a
    sentence on its size if that is over 1 GB, and otherwise None."""
    import torch

    kept = temporary = 0
    for stage, size in enumerate(config.team_sizes):
        spec = spec_of(config, size)
        with torch.random.fork_rng(devices=[]):  # the critics are taken to be as large again
            team = 8 * sum(each.numel() for each in config.build_policy(spec).parameters())
        games = config.games_in(stage)
        kept += (2 * games + 1) * team  # each game's best and latest weights
        # With the optimiser's moments, and twice while it is being replaced.
        state = 5 * team + config.checkpoint_bytes(spec, config.steps_for(stage, spec))
        temporary = max(temporary, 2 * state * local_workers(config, games))
    place = Path(config.run_dir or ".").expanduser().absolute()
    free = shutil.disk_usage(next(p for p in (place, *place.parents) if os.path.exists(p))).free
    peak = kept + temporary
    words = f"The run takes about {peak / 2**30:,.1f} GB of disk while it trains"
    if peak > free:
        raise UsageError(
            f"{words}, and {free / 2**30:,.1f} GB are free. Choose another --run_dir, or smaller "
            "networks or buffers."
        )
    return f"{words}, and {kept / 2**30:,.1f} GB afterwards." if peak > 2**30 else None


def warm_start_team(config: Config) -> Genome | None:
    """Read the team that `--warm_start` names, or return None if there is none. Raise a
    `UsageError` if its networks differ from those that this run will train."""
    if config.warm_start is None:
        return None
    with consenting(False, config.env):
        genome = find_team(Path(config.warm_start))
    check_same_networks(genome, config, f"--warm_start {config.warm_start}")
    return dataclasses.replace(genome, config=config)


def _weight_shapes(config: Config, num_agents: int) -> dict[str, tuple[int, ...]]:
    """Build the run's networks for a team of `num_agents`, and return the shape of each parameter
    for a single agent.

    A `UsageError` is raised unless the parameters are stacked by agent along their first axis, as
    crossing needs, and the actors give one output for each action.
    """
    import torch

    from marl_epc.nn.kernels import plain_torch
    from marl_epc.nn.stacked import check_weight_sets

    spec = spec_of(config, num_agents)
    with torch.random.fork_rng(devices=[]):
        learner = dataclasses.replace(config, device="cpu").make_learner(spec, 1, 1, 0)
    weights = learner.networks.state_dict()
    by_seat = {name: value for name, value in weights.items() if not is_teams(name)}
    check_weight_sets(by_seat, learner.policy.seats.num_sets)
    with torch.no_grad(), plain_torch():
        logits = learner.policy(torch.zeros(num_agents, 2, spec.inputs.size))
    if logits.shape != (num_agents, 2, spec.num_actions):
        raise UsageError(
            f"The actors give {tuple(logits.shape[2:])} values for each observation. Give them "
            f"one for each of the {spec.num_actions} actions."
        )
    return {name: tuple(value.shape[1:]) for name, value in weights.items()}


def check_networks(config: Config) -> None:
    """If the user supplied their own networks or learner, build the networks at the first and last
    team sizes. Raise a `UsageError` if that fails, or if a parameter's shape depends on the team
    size."""
    declared = options_of(type(config))
    named = any(each.rule.is_import and getattr(config, name) for name, each in declared.items())
    if not named and type(config).__module__ == f"{config.algorithm}.config":
        return
    try:
        first, last = (_weight_shapes(config, config.team_sizes[end]) for end in (0, -1))
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(
            f"The networks failed on a first try with {type(error).__name__}: {error}. Mend them."
        ) from error
    if changed := sorted(dict(first.items() ^ last.items())):
        raise UsageError(
            f"The network's {changed[0]} changes its shape with the team, so no child can inherit "
            "it. Make it the same at all sizes, or train one size."
        )


def check_same_networks(genome: Genome, config: Config, name: str) -> None:
    """Raise a `UsageError` unless the stored team `genome` has parameters of the same names and
    shapes as the networks that `config` builds. `name` stands for that team in the message."""
    wanted = _weight_shapes(config, config.team_sizes[0])
    if wanted != {name: value.shape[1:] for name, value in genome.weights.items()}:
        raise UsageError(
            f"{name} holds other networks than this run's. Use the same "
            "learner, environment and network options, as with --config and its config.json."
        )
