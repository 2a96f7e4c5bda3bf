"""SMAX's copies, and how it describes itself to the learners."""

import functools
import importlib
import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from marl_epc.envs.adapters.jax_copies import Compiled, JaxCopies, libraries
from marl_epc.envs.arrays import Values
from marl_epc.envs.base import Entity, Layout, Outcome, Spec, View
from marl_epc.envs.built_in import BuiltInEnv, State
from marl_epc.envs.smax import rules
from marl_epc.envs.smax.features import compiled_relations, relations
from marl_epc.envs.smax.rules import MOVES, OWN_SEEN, UNIT_SEEN, UNIT_TYPES
from marl_epc.errors import UsageError, nearest
from marl_epc.utils.options import option

SIZES, FIRST_TEAM = range(2, 65), 5
STEPS = 101
"""SMAX's limit of 100 ends an episode one step later."""
_UNIT, _TEAMS = 7 + UNIT_TYPES, 9
"""A critic's values for each unit, and for the battle as a whole."""


@dataclass(frozen=True)
class Arguments:
    """What `--env_args` takes."""

    map: str | None = option(None, "one of SMAX's maps (default: N marines meet a tenth more)")
    features: Literal["relations", "raw"] = option(
        "relations", "whether the networks also get distances and who attacks whom"
    )


def _scenarios() -> Any:
    libraries("smax")
    return importlib.import_module("jaxmarl.environments.smax.smax_env")


def _scenario(name: str) -> Any:
    if name not in (known := _scenarios().MAP_NAME_TO_SCENARIO):
        raise UsageError(f"--env_args map cannot be {name!r}. {nearest(name, known)}")
    return known[name]


def resolve(arguments: Arguments) -> tuple[int, dict[str, str]]:
    return _scenario(arguments.map).num_allies if arguments.map else FIRST_TEAM, {}


@functools.cache
def _compiled(name: str | None, allies: int) -> Compiled:
    """With the settings of JaxMARL's baselines. Once for all of a process's games."""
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
    everyone = Entity("allies", _UNIT, allies, True), Entity("enemies", _UNIT, enemies, True)
    return Spec(
        num_agents=allies,
        num_actions=MOVES + enemies,
        observation=Layout((), own=others * UNIT_SEEN + OWN_SEEN),
        inputs=inputs,
        features=related_inputs if related else lambda observations, _: observations[..., order],
        features_use_seat=related,
        state=Layout(everyone, _TEAMS),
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
    """A `BatchedEnv`. Every agent, dead or alive, gets SMAX's reward for the team."""

    def __init__(self, num_agents: int, num_envs: int, seed: int | None, arguments: Arguments):
        super().__init__(num_envs, seed)
        self._copies = JaxCopies(_compiled(arguments.map, num_agents), num_envs)
        self.game = self._copies.compiled.env
        self.spec = _spec(num_agents, self.game.num_enemies, arguments.features == "relations")
        self._full_health = np.asarray(self.game.unit_type_health)

    @functools.cached_property
    def copies(self) -> JaxCopies:
        """They start at their first use, so that to ask for the spec compiles nothing."""
        self._copies.reset(np.arange(self.num_envs), int(self.rng.integers(2**31)))
        return self._copies

    @property
    def units(self) -> Any:
        """SMAX's own state, in arrays of (copies, allies and then enemies, ...)."""
        return self.copies.now.state.state

    @property
    def health(self) -> np.ndarray:
        return self.units.unit_health / self._full_health[self.units.unit_types]

    def reset(self, copies: np.ndarray) -> None:
        self.copies.reset(copies, int(self.rng.integers(2**31)))

    def _living(self) -> tuple[np.ndarray, np.ndarray]:
        alive, size = self.units.unit_alive, self.spec.num_agents
        return alive[:, :size], alive[:, size:]

    def step(self, actions: np.ndarray) -> Outcome:
        rewards, dead, ended, _ = self.copies.step(actions)
        allies, enemies = (side.any(axis=1) for side in self._living())
        return Outcome(rewards.T, dead.T | ~enemies, ended & allies & enemies)

    def view(self, with_state: bool = False) -> View:
        now = self.copies.now
        seen, masks = now.observations.swapaxes(0, 1).copy(), now.masks.swapaxes(0, 1)
        state = self._state() if with_state else None
        state = None if state is None else np.broadcast_to(state, (len(seen), *state.shape))
        return View(seen, masks.astype(bool, order="C"), self._living()[0].T.copy(), state)

    def _state(self) -> np.ndarray:
        """(copies, values): each living unit, placed from the middle of all; then the totals."""
        units, size, health = self.units, self.spec.num_agents, self.health
        alive, places = units.unit_alive, units.unit_positions.view(np.complex64)[..., 0]
        middle = ((places * alive).sum(axis=1) / alive.sum(axis=1).clip(1))[:, None]
        gaps = np.abs(places[:, :size, None] - places[:, None, size:])
        gaps[~(alive[:, :size, None] & alive[:, None, size:])] = 15
        aims = units.prev_attack_actions - MOVES
        aims = np.where(np.arange(alive.shape[1]) < size, size + aims, size - 1 - aims)
        attacks = (units.prev_attack_actions >= MOVES) & alive
        hunters = np.zeros(alive.shape)
        np.add.at(hunters, (np.nonzero(attacks)[0], aims[attacks]), 0.5)
        columns = [
            2 * health - 1,
            (places - middle).real / 4,
            (places - middle).imag / 4,
            units.unit_weapon_cooldowns.clip(0),
            np.hstack([gaps.min(axis=2), gaps.min(axis=1)]) / 3 - 2,
            hunters,
            *(units.unit_types == kind for kind in range(UNIT_TYPES)),
            alive,
        ]
        members = np.stack(columns, axis=-1, dtype=np.float32) * alive[..., None]
        sums = np.add.reduceat(np.stack([alive, health], axis=1), [0, size], axis=-1)
        shares = 2 * sums / [size, alive.shape[1] - size] - 1
        leads = 2 * np.log((1 + sums[..., 0]) / (1 + sums[..., 1]))
        where = middle.real / 8 - 2, middle.imag / 8 - 2, np.log1p(sums[:, :1, 0]) - 1
        parts = members.reshape(len(alive), -1), shares.reshape(len(alive), -1), leads, *where
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def measures(self, copies: np.ndarray) -> dict[str, np.ndarray]:
        allies, enemies = (side[copies].any(axis=1) for side in self._living())
        return {"success": allies & ~enemies}

    def picture(self) -> np.ndarray:
        from marl_epc.envs.smax.drawing import picture

        return picture(self.game, self.units, self.health[0])

    def text(self) -> str:
        sides = zip(
            ("allies ", "enemies"), np.split(self.health[0], [self.spec.num_agents]), strict=True
        )
        return "\n".join(
            f"{name} {' '.join(f'{each:4.0%}' for each in own)}" for name, own in sides
        )

    def state_dict(self) -> State:
        # Starting the copies draws a random number, so they come before the generator's state.
        return {"copies": self.copies.state_dict()} | super().state_dict()

    def load_state_dict(self, state: State) -> None:
        self.copies.load_state_dict(state["copies"])
        super().load_state_dict(state)
