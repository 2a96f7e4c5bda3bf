"""Bring the files that earlier releases wrote up to today's format.

`MIGRATIONS[n]` leads from format n to n + 1, and a file goes through all steps from its own format
on.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from marl_epc.config import Config
from marl_epc.envs import spec_of
from marl_epc.envs.fleet.floors import POGEMA_HEADER, is_ambiguous
from marl_epc.utils.options import options_of

Record = dict[str, Any]
_SIZE_SCALING_OF_2 = dict(
    above=6, value_lr=1, entropy_coef=1, entropy_decay=-1.5, rollout_steps=-0.5
)


class Migration(NamedTuple):
    """What changed in a run's options between one file format and the next."""

    lacking: Record
    """The options that were added after this format, with the values that behave as before."""
    retuned: tuple[str, ...] = ()
    """The options whose defaults changed after this format. A study that was begun in it keeps the
    old values, so that all its seeds stay comparable."""
    rewrite: Callable[[Record, str], None] = lambda options, algorithm: None
    """A function that rewrites a run's options in place, given them and the learner's name."""


def _from_1(options: Record, algorithm: str) -> None:
    if options["env"] == "food_collection":
        options["env_args"] = {"physics": "open"} | options["env_args"]


def _old_budgets(options: Record, algorithm: str) -> list[int] | None:
    """The training steps that each stage of a format 3 run had by default, or None if today's
    defaults give the same."""
    sizes = options.get("sizes") or [
        options["num_agents"] * 2**i for i in range(min(options["stages"], 64))
    ]
    is_short, steps = options["budgets"] == "short", []
    for stage, size in enumerate(sizes):
        if ":" in options["env"] and options["budgets"] != "paper":
            budget = 500_000, 250_000
        elif is_short and options["env"] == "food_collection":
            budget = 400_000, 600_000 // size
        elif is_short and options["env"] == "pressureplate":
            scratch = 40_000 * size**2 if size <= 4 else 1_500_000 if size == 5 else 700_000 * size
            budget = scratch, max(500_000, 60_000 * size)
        else:
            return None
        replays = algorithm != "mappo_epc" and options.get("replay", "n_step" in options)
        steps.append(budget[bool(stage or options["warm_start"])] * (3 if replays else 5) // 5)
    return steps


def _from_3(options: Record, algorithm: str) -> None:
    if not (options["total_steps"] or options["episodes"]):
        options["total_steps"] = _old_budgets(options, algorithm)
    if options["budgets"] == "short":
        options["budgets"] = "full"
    has_sides = options.get("sides") or options["env"] in ("grassland", "battle")
    if has_sides:
        options["keep"] = "last"
    options.pop("rescale", None)
    if options["fine_tuning"] == "blind" or (has_sides and options["fine_tuning"] == "adaptive"):
        options["fine_tuning"] = "bold"
    if options.get("buffer_gb", 0) is None:
        options["buffer_gb"] = 0.6 if options["buffer_size"] == 1_000_000 else 0.0
    if options["env_args"].get("physics") == "paper" and options["env"] == "food_collection":
        options["env_args"] = {k: v for k, v in options["env_args"].items() if k != "physics"}
    options["dict_sets"] = str(options["dict_sets"]).lower()
    if ":" in options["env"]:
        options["dict_sets"] = options["dict_sets"].replace("true", "all")
        options["channels"] = options["channels"].replace("auto", "longer")
    if options["env"].startswith("vmas:") and (options["max_steps"] or 0) > 100:
        options["env_args"] = {"max_steps": 100} | options["env_args"]
    if "n_step" in options:  # MADDPG and QMIX had it only to refuse it
        options.pop("memory", None)


def _from_4(options: Record, algorithm: str) -> None:
    options.pop("size_scaling", None)
    if options["env"] == "fleet":  # `mixed` had no depots, and floor plans were read more loosely
        plan = options["env_args"].get("map", "mixed")
        if "\n" in plan:
            rows = "".join(f"{line.strip()}\n" for line in plan.split("\n") if line.strip())
            plan = POGEMA_HEADER * (is_ambiguous(rows) and "map" not in rows.lower()) + rows
        plan = "random+maze+warehouse" if plan.strip().lower() == "mixed" else plan
        options["env_args"] = options["env_args"] | {"map": plan}
    if ":" in options["env"] and options["stages"] > 1:  # evolution was the default there too
        options["parallel_games"] = options["parallel_games"] or (2 if options.get("sides") else 3)


MIGRATIONS = {
    1: Migration(
        lacking={
            "scaling": "bounds",
            "images": "flat",
            "critic_state": "array",
            "crossing": "fitter_first",
            "fine_tuning": "blind",
            "kin_pooling": 0.0,
            "keep": "best",
            "selection": "even",
            "budgets": "short",
            "shake": 1.0,
            "buffer_gb": 0.0,
            "recency": 1.0,
        },
        retuned=("env_args",),
        rewrite=_from_1,
    ),
    2: Migration(
        lacking={
            "channels": "last",
            "dict_sets": False,
            "update_rule": "scaled",
            "logit_penalty": 0.0,
            "soft_actions": False,
            "learning_starts": 0,
            "buffer_gb": 0.0,
        },
        retuned=("shake", "num_envs", "env_args", "buffer_gb"),
    ),
    3: Migration(
        lacking={"far_bound": 1e6},
        retuned=(
            "share_parameters",
            "agents_at_once",
            "total_steps",
            "eval_episodes",
            "fine_tuning",
            "keep",
            "budgets",
            "dict_sets",
            "channels",
        ),
        rewrite=_from_3,
    ),
    4: Migration(
        lacking={"time_limit_is": "truncation", "turns": "parallel", "nearness": False},
        retuned=(
            "env_args",
            "parallel_games",
            "critic",
            "entropy_coef",
            "entropy_decay",
            "barrier",
            "gae_lambda",
            "max_policy_train_iters",
            "value_train_iters",
            "target_kl_div",
            "minibatches",
        ),
        rewrite=_from_4,
    ),
}

ADDED_KEYS: dict[str, Record] = {
    "Settings": {"subclass": None},
    "TeamFile": {"subclass": None, "place": None, "statistics": {}, "repeats": None},
    "GameState": {
        "settings": None,
        "place": None,
        "best_statistics": {},
        "best_succeeds": False,
        "start": None,
        "gentle": False,
        "options": {},
        "budget": {},
        "random_play": None,
    },
    "GameResult": {
        "start_fitness": None,
        "fine_tuning": None,
        "kept": None,
        "options": {},
        "settings": None,
    },
}
"""For each kind of stored record, the keys that older files may lack, with their values."""


def since(version: int) -> list[Migration]:
    """The migrations that lead from this format to today's, in order."""
    return [each for number, each in MIGRATIONS.items() if number >= version]


def migrated_options(options: Record, algorithm: str, version: int, known: set[str]) -> Record:
    """Convert a run's `options`, stored in file format `version`, so that today's code behaves as
    the release that wrote them did. An option that was added since gets the value that keeps the
    old behaviour, if it is among the names `known` to the run's learner."""
    own = set(options) | known
    for step in since(version):
        options = step.lacking | options
        step.rewrite(options, algorithm)
    return {name: value for name, value in options.items() if name in own}


def migrated_tensors(record: Record, version: int) -> Record:
    """Return a stored team or checkpoint with the tensors that today's networks expect.

    Up to format 4, the layer that standardises inputs kept no record of outliers. Each such layer
    gets an `outlier_distance` of zero, which means that it has seen none.
    """
    if version > 4:
        return record
    migrated = {}
    for name, value in record.items():
        migrated[name] = migrated_tensors(value, version) if isinstance(value, dict) else value
        if name.endswith(".is_flag") and isinstance(value, np.ndarray):
            migrated[name.removesuffix("is_flag") + "outlier_distance"] = np.zeros(value.shape)
    return migrated


def migrated_critic(weights: Record, version: int, config: Config) -> Record:
    """A team's weights, with today's names for those of MAPPO's critic.

    Up to format 4, a critic without a scaler or memory was a bare MLP, or a `Sequential` of an
    encoder and an MLP. Now it is always a `Policy`. A user's `make_critic` may put that inside a
    module of its own, or do without it.
    """
    make_critic = getattr(config, "make_critic", None)
    if version > 4 or not hasattr(config, "value_lr") or make_critic is None:
        return weights
    places = ["critic"]
    if make_critic.__module__ != "mappo_epc.config":
        import torch

        from marl_epc.nn.policy import Policy

        with torch.random.fork_rng(devices=[]):
            critic = make_critic(spec_of(config, config.num_agents))
        modules = critic.named_modules(prefix="critic", remove_duplicate=False)
        places = [name for name, module in modules if isinstance(module, Policy)]

    def renamed(name: str) -> str:
        for place in places:
            start = f"^{re.escape(place)}"
            name = re.sub(rf"{start}\.0\.", f"{place}.encoder.", name)
            name = re.sub(rf"{start}\.(1\.|(?=hidden\.|last\.))", f"{place}.head.", name)
        return name

    return {renamed(name): value for name, value in weights.items()}


def scaled_hyperparameters(stored: Record, version: int, config: Config, size: int) -> Record:
    """Return the hyperparameters with which an inherited team of this `size` began to train under
    the `stored` options, where they differ from those in its `config`.

    In formats 2 to 4, MAPPO multiplied some of them by (M / size)^P for teams of over M agents. The
    option `size_scaling` gave M as "above", and each hyperparameter's P.
    """
    rule = dict(stored.get("size_scaling", _SIZE_SCALING_OF_2 if version == 2 else {}))
    is_off = not stored.get("rescale", True) or stored.get("fine_tuning") == "blind"
    share, scaled = min(rule.pop("above", size) / size, 1), {}
    for name, power in () if is_off or not hasattr(config, "value_lr") else rule.items():
        declared, value = options_of(config.__class__)[name], getattr(config, name)
        value = value * share**power if power > 0 else value / share**-power
        value = min(value, declared.rule.high or value)
        scaled[name] = max(round(value), 1) if declared.kind is int else value
    return scaled


def migrated_learner(state: Record, version: int, config: Config) -> Record:
    """A learner's part of a checkpoint in today's form. Up to format 3, each of MAPPO's and
    MADDPG's optimisers had a key of its own."""
    if "networks" in state:
        state = state | {"networks": migrated_critic(state["networks"], version, config)}
    if version > 3 or "policy_optimiser" not in state:
        return state
    optimisers = {name: state.get(f"{name}_optimiser") for name in ("policy", "critic")}
    return {"memories": {}, "optimisers": optimisers} | state
