"""Value decomposition: what the two ways to learn it share.

Agent i has a Q function Q_i(o_i, a_i) and takes its best action. A mixer makes the team's value
Q(o, a) of the agents', and all are trained together on (Q(o, a) - y)^2 / 2. The return y is of the
team's mean reward, and ends in the value of each agent's best action. `fresh.py` and `replaying.py`
differ in where the steps come from, and so in how y is made.
"""

from collections.abc import Callable
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from marl_epc.envs.base import Spec, View
from marl_epc.envs.episodes import ValueMask
from marl_epc.nn.policy import masked, on_device
from marl_epc.nn.stacked import Seats
from marl_epc.nn.training import RunningScale, agent_mean, step_together
from marl_epc.training.core import OBSERVE_EVERY, Core
from qmix_epc.config import Config
from qmix_epc.mixers import QMIX, VDN, Independent
from qmix_epc.networks import Exploring

REWARDS_PER_UNIT = 2
"""The networks' values are in units of so many times the root mean square of the rewards."""


def chosen(values: Tensor, actions: Tensor) -> Tensor:
    """(agents, batch, actions) values at (agents, batch) actions."""
    return values.gather(-1, actions.unsqueeze(-1)).squeeze(-1)


class ValueLearner(Core):
    """With a subclass's `record` and `learn`, a `Learner`."""

    config: Config
    needs_state = False
    saved: ClassVar[tuple[str, ...]] = ("reward_scale", "steps", "progress")
    horizon: int

    def __init__(self, config: Config, spec: Spec, seed: int):
        super().__init__(config, spec, seed)
        parts: dict[str, nn.Module] = {"policy": self.policy}
        self.mixer: Independent
        if config.mixer == "qmix":
            with torch.no_grad():
                blank = torch.zeros(spec.num_agents, 1, spec.inputs.size)
                size = self.policy.with_features(blank)[1].shape[-1]
            self.mixer = QMIX(spec, self.policy.seats, size, config.embed_dim)
            parts |= {"mixer": self.mixer.agents, "team": self.mixer.team}
        else:
            self.mixer = (VDN if config.mixer == "vdn" else Independent)(spec)
        self.train(**{name: (part, config.learning_rate) for name, part in parts.items()})
        self.mixer.to(self.device)
        self.is_mixed = config.mixer != "none"
        self.value_mask = ValueMask(spec, self.is_mixed or config.team_reward)
        teams = Seats(tuple(range(len(spec.seat_groups)))) if self.is_mixed else self.policy.seats
        self.reward_scale = RunningScale(teams, decay=1).to(self.device)
        self._scale_name = "team.rewards" if self.is_mixed else "rewards"
        self.steps, self.progress = 0, 0.0

    @property
    def exploration(self) -> float:
        """The share that is left of epsilon and the temperature."""
        return self.config.exploration_decay ** min(self.progress / self.config.exploring, 1)

    @torch.no_grad()
    def act(self, view: View) -> np.ndarray:
        inputs = torch.as_tensor(self.spec.team_inputs(view.observations), device=self.device)
        masks, alive = on_device(view.masks, self.device), on_device(view.alive, self.device)
        if self.policy.scaler and self.steps % OBSERVE_EVERY == 0:
            self.policy.scaler.observe(inputs, alive)
        self.steps += 1
        values, features = self.policy.with_features(inputs)
        values = masked(values, masks)
        self._seen = inputs, values, features
        left = (self.exploration * each for each in (self.config.epsilon, self.config.temperature))
        return Exploring(values, masks, *left).sample(self.generator).cpu().numpy()

    def update(self, progress: float) -> dict[str, Tensor]:
        self.anneal(progress)
        self.progress = progress
        history = self.learn()
        if not history:
            return {}
        loss, value = torch.stack(history).mean(dim=0)
        return {"value_loss": loss, "value": value, "exploration": torch.tensor(self.exploration)}

    def learn(self) -> list[Tensor]:
        """The figures of each `descend`."""
        raise NotImplementedError

    def any_of_team(self, flags: Tensor) -> Tensor:
        """(agents, batch) to (teams, batch)."""
        return self.mixer.pooled(flags.float()) > 0

    def counted(self, alive: Tensor | None) -> Tensor | None:
        """Which teams have a stake in each step."""
        return None if alive is None else self.any_of_team(self.value_mask.of(alive))

    def unit(self) -> Tensor:
        """What a value of 1 is worth to each team, (teams, 1)."""
        return REWARDS_PER_UNIT * torch.hypot(*self.reward_scale())

    def scaled(self, rewards: Tensor, alive: Tensor | None) -> Tensor:
        """(agents, batch) rewards as the teams', in the networks' units, which they also update."""
        rewards = self.mixer.pooled(rewards)
        self.reward_scale.update(rewards, self.counted(alive))
        return rewards / self.unit()

    def descend(
        self,
        inputs: Tensor,
        actions: Tensor,
        alive: Tensor | None,
        returns: Tensor,
        weighted: Callable[[Tensor], Tensor] = lambda losses: losses,
    ) -> Tensor:
        """One gradient step. Gives each team's loss and mean value, (2, teams)."""
        values, features = self.policy.with_features(inputs)
        mixed = self.mixer(chosen(values, actions), features.detach(), alive)
        counted = self.counted(alive)
        loss = agent_mean(weighted((mixed - returns).square() / 2), counted)
        step_together([*self.optimisers.values()], loss.sum())
        return torch.stack([loss, agent_mean(mixed * self.unit(), counted)]).detach()

    def statistics(self) -> dict[str, np.ndarray]:
        """The rewards' scale, without which inherited values mean nothing."""
        return {self._scale_name: self.reward_scale.per_sample()}

    def inherit_statistics(self, statistics: dict[str, np.ndarray]) -> None:
        samples = self.config.num_envs * self.horizon
        self.reward_scale.inherit(statistics.get(self._scale_name), samples)
