"""Find out what a user's environment is like by playing a few random episodes, and describe it as a
`Spec`."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from marl_epc.envs.adapters.naming import source_of, vector_factory
from marl_epc.envs.adapters.sizes import arguments_for
from marl_epc.envs.adapters.turn_order import change_within_a_round
from marl_epc.envs.base import MAX_AGENTS, SEAT_CODE_BITS, SMALL_TEAM, Entity, Layout, Spec
from marl_epc.envs.episodes import ValueMask
from marl_epc.envs.options import EnvOptions
from marl_epc.envs.reader import layouts, trial
from marl_epc.envs.reader.codec import Codec, Names
from marl_epc.envs.reader.measures import is_reserved, short_names
from marl_epc.envs.reader.reading import Construction, Reader
from marl_epc.envs.reader.seeding import MOST_SKIPPED, ReaderFactory, Seeding, find_seeding
from marl_epc.envs.reader.time_limits import play_first_episodes, termination_notes
from marl_epc.envs.reader.trial import TIME_LIMIT, Trial
from marl_epc.errors import UsageError, listed
from marl_epc.utils.console import quoted
from marl_epc.utils.options import options_of

_MOVES_PER_TURN = 10
"""In a turn-based environment, how many moves per agent and round our safeguard against endless
episodes allows. It is above 1 because an agent may move several times in a round."""


class Probe(NamedTuple):
    """All that was found out about a user's environment, at one team size, by playing it at
    random."""

    spec: Spec
    codec: Codec
    columns: np.ndarray
    """For each of the networks' inputs, the index of the value in the flattened observation that it
    comes from."""
    trial: Trial
    seeding: Seeding
    cuts_at_limit: bool
    """Whether we must truncate episodes at the environment's declared time limit, because it does
    not end them itself."""
    short_names: dict[str, str]
    """The short names, such as "score", under which numbers from nested infos are reported, by
    their full paths, such as "stats.score"."""


_probes: dict[str, Probe] = {}


def probe(config: EnvOptions, num_agents: int | None) -> Probe:
    """Examine a user's environment by playing it at random with `num_agents` agents or, for None,
    at its default team size. The findings are cached for the life of the process."""
    idle = ("num_agents", "frame_stack", "share_parameters", "env_workers")
    setting = [getattr(config, name) for name in options_of(EnvOptions) if name not in idle]
    key = repr((setting, config.uses_state))
    if (found := _probes.get(f"{key}{num_agents}")) is None:
        if config.team_size_arg in config.env_args:
            raise UsageError(
                f"--env_args sets the team size, {config.team_size_arg}. Use --num_agents."
            )
        with trial.as_usage_error(config.env):
            reader = _trial_reader(config, num_agents, Construction())
            with contextlib.closing(reader):
                found = _probes[f"{key}{num_agents}"] = _examine(reader, num_agents)
        if not config.team_size_arg:  # it has just this size, by which it will be asked for next
            _probes[f"{key}{found.spec.num_agents}"] = found
    if config.pools_agents and not found.trial.state_width:  # see `Reader.view`
        state = replace(found.spec.state, own=found.spec.inputs.own + SEAT_CODE_BITS)
        return found._replace(spec=replace(found.spec, state=state))
    return found


def open_reader(
    config: EnvOptions, num_agents: int, num_envs: int, seed: int, workers: int = 0
) -> Reader:
    """Make `num_envs` parallel instances of a user's environment, ready for training, with an
    episode begun in each. They run in so many `workers` processes, or in this one for 0."""
    found = probe(config, num_agents)
    workers = num_envs if found.spec.one_copy_per_process else min(workers, num_envs)
    reader = Reader(config, num_agents, num_envs, found.seeding.construction(seed), workers)
    reader.spec, reader.state_width = found.spec, found.trial.state_width
    reader.limit, reader.cuts_at_limit = found.spec.declared_limit, found.cuts_at_limit
    reader.short_names = found.short_names
    reader.value_mask = ValueMask(found.spec, getattr(config, "team_reward", 0))
    reader.rng = np.random.default_rng(seed)
    with contextlib.ExitStack() as failure:
        failure.callback(reader.close)
        reader.reset(np.arange(num_envs))
        if found.seeding is Seeding.SEQUENCE:
            skips = reader.rng.integers(MOST_SKIPPED, size=num_envs)
            for skipped in range(skips.max()):
                reader.reset(np.flatnonzero(skips > skipped))
        failure.pop_all()
    return reader


def _trial_reader(config: EnvOptions, num_agents: int | None, construction: Construction) -> Reader:
    is_vector = vector_factory(config.env, None) is not None
    return Reader(config, num_agents, trial.COPIES if is_vector else 1, construction, 0)


def _stem(name: object) -> str:
    """Strip the trailing number from an agent's name, so that "adversary_2" gives "adversary"."""
    return re.sub(r"[_ -]?[0-9]+$", "", str(name))


def _sides(names: Names, given: tuple[str, ...] | None) -> tuple[str, ...]:
    """Return, for each agent in `names`, which of two opposing teams it is in, or () if `given` is
    None. `given` has the two values of `--sides`, such as ("adversary", "agent"). Each is a
    comma-separated list of name prefixes, and the longest matching prefix decides."""
    if not given:
        return ()
    starts = {start: side for side in given for start in side.split(",")}
    fitting = [[start for start in starts if str(name).startswith(start)] for name in names]
    sides = tuple(starts[max(each, key=len)] if each else "" for each in fitting)
    if set(sides) != set(given):
        raise UsageError(
            f"--sides {' '.join(given)}: every agent's name must start with one of them, and each "
            f"needs an agent. The agents are {listed(names)}."
        )
    return sides


def _is_constant_sum(rewards: np.ndarray) -> bool:
    """Whether rewards of shape (samples, agents or teams) look like those of a constant-sum game:
    their sum over the second axis is nearly zero, or hardly varies while the single rewards do."""
    total = rewards.sum(axis=1)
    is_steady = total.var() < rewards.var(axis=0).sum() / 100 - 1e-12
    return bool(is_steady or abs(total).max() < abs(rewards).max() / 1e4)


def _rivalry(names: Names, played: Trial) -> str | None:
    """Detect a competitive environment that the user has not declared as one. If one group of
    agents gains what the other loses in the random episodes `played`, return the flag to suggest,
    such as "--sides adversary agent", and otherwise None.

    If the `names` suggest two groups but the rewards do not, a hint is added to `played.notes`.
    """
    returns = np.array([each.sum(axis=0) for each in played.episodes])
    steps, stems = np.vstack(played.episodes), np.array([*map(_stem, names)])
    if played.fault or (steps.any() and (steps == steps[:, :1]).all()):
        return None
    gains, has_two_kinds = returns if len(returns) > 2 else steps, len(set(stems)) == 2
    is_first = stems == stems[0] if has_two_kinds else gains[:, 0] @ gains > 0
    if is_first.all() or not is_first.any():
        is_first = np.arange(len(names)) < len(names) / 2
    labels = stems if has_two_kinds else np.array([*map(str, names)])
    groups = [is_first, ~is_first]
    flag = " ".join(["--sides", *(quoted(",".join(dict.fromkeys(labels[g]))) for g in groups)])
    means = np.transpose([gains[:, group].sum(axis=1) / max(group.sum(), 1) for group in groups])
    if _is_constant_sum(gains) or (has_two_kinds and _is_constant_sum(means)):
        return flag
    if has_two_kinds:
        played.notes.append(f"The agents train as one team. If they are opponents, add {flag}.")
    return None


def _try_twin(reader: Reader, another: ReaderFactory, played: Trial) -> bool:
    """Return whether a user's environment can exist twice in one process, by calling the factory
    `another` while the first instance, `reader`, is open.

    If the environment is vectorised, the two are also compared to test its checkpointing and its
    partial resets. Warnings are added to `played.notes`.
    """
    try:
        twin = another(Construction())
    except Exception:
        return False
    longest = max(map(len, played.episodes))
    with contextlib.closing(twin):
        if reader.is_vector:
            trial.first_steps(twin)
            played.notes += trial.check_saving(reader, twin, longest)
        if reader.is_vector and reader.config.env.lower().startswith("python:"):
            trial.check_lone_reset(reader, twin, longest)
    return True


def _layouts(reader: Reader) -> tuple[Layout, Layout, np.ndarray]:
    """Work out how a user's observation divides into a picture, unordered sets of entities such as
    the other agents, and the remaining values. Return the layout of the flattened observation, that
    of the networks' inputs, and the indices that reorder the first into the second."""
    config, codec, width = reader.config, reader.codec, max(reader.codec.widths)
    observation = Layout((), own=width)
    if config.entity_layout:
        if min(codec.widths) != width:
            raise UsageError("--entity_layout needs all agents to have the same observation space.")
        inputs, columns = layouts.parse_layout(config.entity_layout, len(codec.names), width)
        if config.dict_sets != "false":
            layouts.check_cuts(codec, inputs, columns)
        return observation, inputs, columns
    if picture := codec.picture:
        rows, across, channels = picture.shape
        image = Entity("image", channels, rows * across, grid=(rows, across))
        observation = Layout((image,), width - picture.size, bytes=picture.size * picture.is_bytes)
    has_sets = config.dict_sets != "false" and (config.team_size_arg or reader.targets)
    if has_sets and (keys := layouts.set_keys(config, codec, reader.targets)):
        return observation, *layouts.with_dict_sets(codec, observation, keys)
    return observation, observation, np.arange(width)


def _notes(reader: Reader, played: Trial, seeding: Seeding) -> Iterator[str]:
    """Yield the warnings to print about a user's environment before training, such as that it
    ignores its seed. They are drawn from the random episodes `played`, and from `seeding`, which
    says where its randomness comes from."""
    picture, limit, given = reader.codec.picture, reader.limit, reader.config.max_steps
    yield from played.notes
    if seeding is not Seeding.RESET:
        yield seeding.value
    yield from termination_notes(reader, played)
    if taken := [name for name in reader.reported if is_reserved(name)]:
        yield f"Its infos' {listed(taken)} is left out, since we use that name. Rename it."
    if any(path.startswith("shaped_reward") for path in reader.reported):
        yield "The shaped_reward in its infos is not trained on; only the reward is."
    env = reader.config.env
    change = change_within_a_round(env, arguments_for(reader.config, len(reader.codec.names)))
    if change == "masks" and reader.has_turns:
        yield "Its action masks change within a round, so it is played in turns, not in parallel."
    elif change and reader.config.turns == "auto":
        form = f"python:{env.partition(':')[2]}:env" if source_of(env) else "its turn-based form"
        yield (
            "Its observations change within a round, but in its parallel form all agents choose "
            f"at once. If they should see each other's moves, give {form} as --env."
        )
    if picture and picture.is_ambiguous:
        read, other = ("first", "last") if picture.has_channels_first else ("last", "first")
        yield (
            f"The picture of {' x '.join(map(str, picture.declared))} is read with its channels "
            f"{read}. If that is wrong, add --channels {other}."
        )
    longest = max(map(len, played.episodes))
    if limit is None and longest == TIME_LIMIT:
        yield f"Episodes are cut after {TIME_LIMIT:,} steps, unless --max_steps says otherwise."
    if limit and given and not reader.has_turns and longest <= limit + 1 < given:
        yield f"Its own limit ends episodes at {limit} steps, before --max_steps. See --env_args."


def _examine(reader: Reader, num_agents: int | None) -> Probe:
    """Play a newly made environment at random, check that it can be trained in, and gather the
    findings."""
    config, codec, size = reader.config, reader.codec, len(reader.codec.names)
    if num_agents not in (None, size):
        raise UsageError(
            f"--env {config.env} has {size} agents, not {num_agents}. To change the team size, as "
            "--num_agents and --stages do, name the argument that sets it with --team_size_arg."
        )
    if size > MAX_AGENTS:
        raise UsageError(f"--env {config.env} has {size} agents, and the limit is {MAX_AGENTS}.")
    sides, (observation, inputs, columns) = _sides(codec.names, config.sides), _layouts(reader)
    targets = layouts.target_set(codec, inputs, columns, reader.targets) if reader.targets else None
    # A global state grows with the team, and each agent's critic would hold a copy of it.
    with_state = config.critic_state != "none" and config.uses_state and not config.team_size_arg
    takes_state = with_state and not codec.picture and size <= SMALL_TEAM
    fresh, played = play_first_episodes(reader, takes_state)
    if with_state and size > SMALL_TEAM:
        played.notes.append(
            f"Above {SMALL_TEAM} agents the critic gets no state(), whatever --critic_state is."
        )
    reader.short_names = short_names(reader.reported, codec.names)
    measures = reader.measures(np.arange(1))

    def another(construction: Construction) -> Reader:
        other = _trial_reader(config, num_agents, construction)
        other.limit, other.cuts_at_limit = reader.limit, reader.cuts_at_limit
        return other

    has_twin = _try_twin(reader, another, played)
    seeding = find_seeding(reader, fresh, another) if has_twin else Seeding.RESET
    # Copies that are stepped one by one gain little from being many, unless each has its layout.
    copies = {Seeding.SEQUENCE: 1, Seeding.LAYOUT: 128, Seeding.ARGUMENT: 128}.get(seeding, 10)

    # Agents are alike if they have the same spaces and, but for a number, the same name.
    counts = [count - ((targets and targets.count) or 0) for count in codec.actions.counts]
    seats = zip(sides or [""] * size, codec.names, counts, strict=True)
    roles = tuple(f"{side}/{_stem(name)}/{n}".removeprefix("/") for side, name, n in seats)
    kinds = list(zip(roles, codec.widths, strict=True))
    numbers = {kind: number for number, kind in enumerate(dict.fromkeys(kinds))}
    # Bounds may follow the team size, and would change the units of a team's inherited statistics.
    is_raw, (means, deviations) = codec.picture or config.scales_by_data, codec.standardisation()

    def features(observations: np.ndarray, seats: np.ndarray) -> np.ndarray:
        scaled = observations if is_raw else (observations - means[seats]) / deviations[seats]
        return scaled if inputs is observation else scaled.take(columns, axis=-1)

    moves = _MOVES_PER_TURN * size if reader.has_turns else 1
    steps = int(500_000 * min(2 / size, 1) ** 0.5)
    state_own = inputs.own + (played.state_width or inputs.own) + SEAT_CODE_BITS
    spec = Spec(
        num_agents=size,
        num_actions=codec.actions.num_actions,
        parts=codec.actions.parts,
        box=codec.actions.box,
        targets=targets.name if targets else None,
        has_masks=True,
        is_vector=reader.is_vector,
        observation=observation,
        inputs=inputs,
        features=features,
        state=Layout(inputs.entities, state_own, bytes=inputs.bytes, has_seat_code=True),
        kinds=tuple(numbers[kind] for kind in kinds),
        roles=roles,
        time_limit=max(TIME_LIMIT, moves * (reader.limit or 0) + 1),
        limit_is_ours=True,
        declared_limit=reader.limit,
        evaluation_copies=128 if reader.is_vector else copies,
        pays_the_dead=played.pays_the_dead,
        budget=(steps, steps // 2),
        needs_seat_code=True,
        has_success=measures.pop("success", None) is not None,
        measures=tuple(measures),
        sides=sides,
        rivals=None if sides else _rivalry(codec.names, played),
        notes=tuple(_notes(reader, played, seeding)),
        fault=played.fault,
        usual_length=len(played.episodes[0]),
        turn_based=reader.has_turns,
        one_copy_per_process=not has_twin,
    )
    return Probe(spec, codec, columns, played, seeding, reader.cuts_at_limit, reader.short_names)
