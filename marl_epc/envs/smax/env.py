"""SMAX, JaxMARL's simplified StarCraft battles, as a built-in environment."""

import functools
import importlib
import math
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Literal

import numpy as np

from marl_epc.envs.adapters.jax_copies import Compiled, JaxCopies, libraries
from marl_epc.envs.arrays import Values
from marl_epc.envs.base import Entity, Layout, Outcome, Spec, View
from marl_epc.envs.built_in import BuiltInEnv, State
from marl_epc.envs.smax import drawing, rules
from marl_epc.envs.smax.features import compiled_relations, relations
from marl_epc.envs.smax.rules import MOVES, OWN_SEEN, UNIT_SEEN, UNIT_TYPES
from marl_epc.errors import UsageError, nearest
from marl_epc.utils.options import option

SIZES, FIRST_TEAM = range(2, 65), 5
STEPS = 101
"""The largest number of steps in an episode. SMAX's own limit of 100 takes effect one step late."""
_UNIT_STATE, _BATTLE_STATE = 7 + UNIT_TYPES, 9
"""The number of values that the critic gets for each unit, and for the battle as a whole."""


@dataclass(frozen=True)
class Arguments:
    """The `--env_args` of SMAX: the map to fight on, and the networks' inputs."""

    map: str | None = option(None, "one of SMAX's maps (default: N marines meet a tenth more)")
    features: Literal["relations", "raw"] = option(
        "relations", "whether the networks also get distances and who attacks whom"
    )


def _scenarios() -> ModuleType:
    """Import JaxMARL's module of SMAX maps, or raise a UsageError that says how to install it."""
    libraries("smax")
    return importlib.import_module("jaxmarl.environments.smax.smax_env")


def _scenario(name: str) -> Any:
    """Return JaxMARL's `Scenario` for a map's name, or raise a UsageError with the nearest name."""
    if name not in (known := _scenarios().MAP_NAME_TO_SCENARIO):
        raise UsageError(f"--env_args map cannot be {name!r}. {nearest(name, known)}")
    return known[name]


def resolve(arguments: Arguments) -> tuple[int, dict[str, str]]:
    """Return the default number of agents, which is the named map's number of allies or else 5, and
    an empty dict, since SMAX has no `--env_args` whose files must be stored with a run."""
    return _scenario(arguments.map).num_allies if arguments.map else FIRST_TEAM, {}


@functools.cache
def _compiled(name: str | None, allies: int) -> Compiled:
    """Make JaxMARL's SMAX with the settings of its baselines, on the map `name`. With None,
    `allies` marines fight 10% more enemy marines, rounded up. The result is cached, since JAX takes
    seconds to compile it."""
    jax, jaxmarl = libraries("smax")
    if name is None:
        enemies = allies + math.ceil(allies / 10)
        marines = jax.numpy.zeros(allies + enemies, np.uint8)
        scenario = _scenarios().Scenario(marines, allies, enemies, False, False)
    elif (scenario := _scenario(name)).num_allies != allies:
        raise UsageError(
            f"The map {name} has {scenario.num_allies} agents, not {allies}. Train it with "
            "--stages 1, or drop the map, so that marines of any number meet a tenth more."
        )
    options = {"see_enemy_actions": True, "walls_cause_death": True, "attack_mode": "closest"}
    return Compiled(jaxmarl.make("HeuristicEnemySMAX", scenario=scenario, **options))


def _spec(allies: int, enemies: int, related: bool) -> Spec:
    """Describe the observations, actions and episodes of a SMAX battle between these numbers of
    units to the learners. With `related`, the networks also get derived inputs, such as distances
    and who attacks whom. Otherwise they get the observed values, grouped by enemy and ally."""
    others = allies - 1 + enemies

    def related_inputs(observations: Values, seats: Values) -> Values:
        if isinstance(observations, np.ndarray):
            return compiled_relations(observations, seats, allies, enemies, inputs.size)
        return relations(observations, seats, allies, enemies, kept=friends)

    # Health comes last, since it is 0 for just those who are absent.
    units = np.roll(np.arange(others * UNIT_SEEN).reshape(others, UNIT_SEEN), -1, axis=1)
    order = np.hstack([np.roll(units, enemies, axis=0).ravel(), units.size + np.arange(OWN_SEEN)])
    friends = min(allies - 1, rules.NEAREST_ALLIES) if related else allies - 1
    width, own = (rules.UNIT_INPUTS, rules.OWN_INPUTS) if related else (UNIT_SEEN, OWN_SEEN)
    sets = Entity("enemies", width, enemies, True), Entity("allies", width, friends, True)
    inputs = Layout(sets, own)
    sides = {"allies": allies, "enemies": enemies}
    everyone = tuple(Entity(name, _UNIT_STATE, count, True) for name, count in sides.items())
    return Spec(
        num_agents=allies,
        num_actions=MOVES + enemies,
        observation=Layout((), own=others * UNIT_SEEN + OWN_SEEN),
        inputs=inputs,
        features=related_inputs if related else lambda observations, _: observations[..., order],
        features_use_seat=related,
        state=Layout(everyone, _BATTLE_STATE),
        kinds=(0,) * allies,
        roles=("ally",) * allies,
        time_limit=STEPS,
        usual_length=25,
        budget=(10_000_000 // allies,) * 2,
        pays_the_dead=True,
        targets="enemies",
        has_masks=True,
        shares_state=True,
    )


class SMAX(BuiltInEnv):
    """Many parallel SMAX battles, in which each agent controls one unit against a scripted enemy.

    Every agent, dead or alive, gets SMAX's reward for the team.
    """

    def __init__(self, num_agents: int, num_envs: int, seed: int | None, arguments: Arguments):
        super().__init__(num_envs, seed)
        self._copies = JaxCopies(_compiled(arguments.map, num_agents), num_envs)
        self.game = self._copies.compiled.env
        self.spec = _spec(num_agents, self.game.num_enemies, arguments.features == "relations")
        self._full_health = np.asarray(self.game.unit_type_health)

    @functools.cached_property
    def copies(self) -> JaxCopies:
        """The parallel JaxMARL battles. They are first reset when they are first used, so that a
        caller who only wants the spec does not wait for JAX to compile."""
        self._copies.reset(np.arange(self.num_envs), int(self.rng.integers(2**31)))
        return self._copies

    @property
    def units(self) -> Any:
        """JaxMARL's state of all units. Each of its arrays has shape (parallel battles, units,
        ...), with the allies before the enemies."""
        return self.copies.now.state.state

    @property
    def health(self) -> np.ndarray:
        """Each unit's health as a share of its full health, with shape (parallel battles,
        units)."""
        return self.units.unit_health / self._full_health[self.units.unit_types]

    def reset(self, copies: np.ndarray) -> None:
        """Start new battles in the parallel instances with these indices."""
        self.copies.reset(copies, int(self.rng.integers(2**31)))

    def _living(self) -> tuple[np.ndarray, np.ndarray]:
        """Return which allies and which enemies are alive, each as (parallel battles, units)."""
        alive, size = self.units.unit_alive, self.spec.num_agents
        return alive[:, :size], alive[:, size:]

    def step(self, actions: np.ndarray) -> Outcome:
        """Apply the (agents, parallel battles) actions. An agent terminates when it dies or no
        enemy is left, and a battle that reaches the time limit with both sides alive is truncated.
        """
        rewards, dead, ended, _ = self.copies.step(actions)
        allies, enemies = (side.any(axis=1) for side in self._living())
        return Outcome(rewards.T, dead.T | ~enemies, ended & allies & enemies)

    def view(self, with_state: bool = False) -> View:
        """Return the agents' observations, action masks and alive flags, and with `with_state` the
        critic's input, which is the same for all agents."""
        now = self.copies.now
        seen, masks = now.observations.swapaxes(0, 1).copy(), now.masks.swapaxes(0, 1)
        state = self._critic_inputs() if with_state else None
        state = None if state is None else np.broadcast_to(state, (len(seen), *state.shape))
        return View(seen, masks.astype(bool, order="C"), self._living()[0].T.copy(), state)

    def _critic_inputs(self) -> np.ndarray:
        """Return the critic's view of each battle, with shape (parallel battles, values).

        A living unit has its health, offset from the centre of all units, cooldown, distance to its
        nearest opponent, number of attackers, type and a 1. Then come each side's shares of units
        and health left, the allies' lead in both, the centre's position and the number of allies.
        Each value is shifted and scaled to lie near 0.
        """
        units, size, health = self.units, self.spec.num_agents, self.health
        alive, positions = units.unit_alive, units.unit_positions.view(np.complex64)[..., 0]
        centre = ((positions * alive).sum(axis=1) / alive.sum(axis=1).clip(1))[:, None]
        distances = np.abs(positions[:, :size, None] - positions[:, None, size:])
        distances[~(alive[:, :size, None] & alive[:, None, size:])] = 15
        targets = units.prev_attack_actions - MOVES
        targets = np.where(np.arange(alive.shape[1]) < size, size + targets, size - 1 - targets)
        attacks = (units.prev_attack_actions >= MOVES) & alive
        attackers = np.zeros(alive.shape)
        np.add.at(attackers, (np.nonzero(attacks)[0], targets[attacks]), 0.5)
        columns = [
            2 * health - 1,
            (positions - centre).real / 4,
            (positions - centre).imag / 4,
            units.unit_weapon_cooldowns.clip(0),
            np.hstack([distances.min(axis=2), distances.min(axis=1)]) / 3 - 2,
            attackers,
            *(units.unit_types == kind for kind in range(UNIT_TYPES)),
            alive,
        ]
        members = np.stack(columns, axis=-1, dtype=np.float32) * alive[..., None]
        sums = np.add.reduceat(np.stack([alive, health], axis=1), [0, size], axis=-1)
        shares = 2 * sums / [size, alive.shape[1] - size] - 1
        leads = 2 * np.log((1 + sums[..., 0]) / (1 + sums[..., 1]))
        where = centre.real / 8 - 2, centre.imag / 8 - 2, np.log1p(sums[:, :1, 0]) - 1
        parts = members.reshape(len(alive), -1), shares.reshape(len(alive), -1), leads, *where
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def measures(self, copies: np.ndarray) -> dict[str, np.ndarray]:
        """Return `success` for the battles with these indices: whether only allies are left
        alive."""
        allies, enemies = (side[copies].any(axis=1) for side in self._living())
        return {"success": allies & ~enemies}

    def picture(self) -> np.ndarray:
        return drawing.picture(self.game, self.units, self.health[0])

    def text(self) -> str:
        """Return the health of the first battle's units, as a line for each side."""
        health, size = [f"{each:4.0%}" for each in self.health[0]], self.spec.num_agents
        return f"allies  {' '.join(health[:size])}\nenemies {' '.join(health[size:])}"

    def state_dict(self) -> State:
        """Return the state of all parallel battles and of the random generator, for a
        checkpoint."""
        # Starting the copies draws a random number, so they come before the generator's state.
        return {"copies": self.copies.state_dict()} | super().state_dict()

    def load_state_dict(self, state: State) -> None:
        self.copies.load_state_dict(state["copies"])
        super().load_state_dict(state)
