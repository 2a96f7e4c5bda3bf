"""The options that MAPPO, MADDPG and QMIX have in common. Their defaults are in each learner's
defaults.toml."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from marl_epc.config import Config
from marl_epc.config.curriculum import GENTLE
from marl_epc.envs.base import Layout, Spec
from marl_epc.utils.options import TUNED, Need, Options, option

if TYPE_CHECKING:
    from marl_epc.nn.scaling import Standardiser
    from marl_epc.nn.stacked import Seats

LEARNING_RATES = (1e-5, 3e-2, "log")
"""The range and the scale on which `--mutate` tries learning rates."""
_BONUS: Need = (
    "an --entropy_coef above 0",
    lambda c: c.entropy_coef or "entropy_coef" in (c.mutate or ()),
)


@dataclass(frozen=True, kw_only=True)
class LearnerConfig(Config):
    """The options of the networks and optimisers that all our learners have."""

    hidden_dim: int = option(TUNED, "width of the hidden layers", low=1, high=4096)
    embed_dim: int = option(TUNED, "width of entity embeddings, and of a mixer", low=1, high=4096)
    actor_network: str | None = option(
        None, "MODULE:NAME of your own torch module, in place of the actors' MLP", is_import=True
    )
    nearness: bool = option(
        True,
        "give the networks features that show which offsets in an observation are small, so that "
        "they see what is near",
        needs=("an environment of your own, and --scaling data", lambda c: c.scales_by_data),
    )
    freeze_scaling: bool = option(
        False,
        "in gentle fine-tuning, keep the parents' means and variances for standardising inputs",
        needs=(
            f"an environment of your own, --scaling data, {GENTLE[0]}",
            lambda c: c.scales_by_data and GENTLE[1](c),
        ),
    )
    lr_decay: float = option(
        TUNED,
        "the share of the learning rate that is left at the end",
        low=0,
        high=1,
        search=(0.01, 1, "log"),
    )
    max_grad_norm: float = option(
        TUNED,
        "the norm at which each agent's gradient is clipped",
        above=0,
        search=(0.1, 10, "log"),
    )

    def bold_options(self, spec: Spec) -> Options:
        return super().bold_options(spec) | {"freeze_scaling": False}

    def make_scaler(
        self, seats: Seats, layout: Layout, is_ours: bool = True
    ) -> Standardiser | None:
        """Build the layer that prepares a network's inputs, or return None if the environment
        scales them itself. Nearness features are added only if the layer that reads them
        `is_ours`, since a user's network may rely on the order of its inputs."""
        from marl_epc.nn.nearness import Nearness
        from marl_epc.nn.scaling import Standardiser

        cls = Nearness if self.nearness and is_ours else Standardiser
        return cls(seats, layout) if self.scales_by_data else None

    def feature_values(self, spec: Spec) -> int:
        """Estimate from above how many values the nearness features add to an agent's inputs."""
        rows = [
            (entity.count or 1, entity.width) for entity in spec.inputs.entities if not entity.grid
        ]
        values = sum(count * min(width, 64) for count, width in [*rows, (1, spec.inputs.own)])
        return 7 * values if self.nearness and self.scales_by_data else 0

    def weight_bytes(self, spec: Spec, width: int) -> dict[str, int]:
        """Estimate the bytes that networks with hidden layers of this `width` take in training.
        Each key names the flag that would shrink that part, for the error message if memory is
        short."""
        sets = 1 if self.share_parameters and not any(spec.kinds) else spec.num_agents
        return {
            "--hidden_dim": 40 * sets * width * (self.hidden_dim + spec.inputs.size),
            "the weight sets, with --share_parameters": 16 * sets**2,  # to find near-copies
        }


@dataclass(frozen=True, kw_only=True)
class ActorCriticOptions:
    """The options that MAPPO and MADDPG share, for their exploration bonuses and critics."""

    entropy_coef: float = option(
        TUNED, "entropy bonus at the start", low=0, search=(1e-3, 0.3, "log")
    )
    entropy_decay: float = option(
        TUNED,
        "the share of the entropy bonus that is left at the end",
        above=0,
        high=1,
        search=(0.01, 1, "log"),
        needs=_BONUS,
    )
    barrier: float = option(
        TUNED,
        "bonus for the mean log-probability of all actions, as a multiple of the entropy bonus",
        low=0,
        search=(0, 1.5, "linear"),
        needs=_BONUS,
    )
    critic_warm_up: float = option(
        0.0, "the share of training, at its start, in which only the critics learn", low=0, high=0.9
    )
