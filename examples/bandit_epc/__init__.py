"""A learner of one's own: a policy gradient on each step's own reward.

With this folder's parent on the path, `marl_epc.train("bandit")` runs it.
"""

from dataclasses import dataclass

import torch
from torch import nn

from marl_epc import config
from marl_epc.nn.policy import Policy, decide, log_softmax, masked, on_device
from marl_epc.nn.stacked import MLP, Seats
from marl_epc.nn.training import Optimiser, agent_mean, as_tensors
from marl_epc.utils.options import option


class Bandit:
    horizon, needs_state = 1, False  # steps between updates; whether views hold the global state

    def __init__(self, config, spec, seed):
        self.config, self.spec, self.policy = config, spec, config.build_policy(spec)
        self.networks = nn.ModuleDict({"policy": self.policy})  # all that a child inherits
        self.optimiser = Optimiser(self.policy, config.learning_rate, max_grad_norm=1)
        self.generator = torch.Generator().manual_seed(seed)

    def inherit(self, weights):
        self.networks.load_state_dict(weights)
        self.optimiser.pool_kin(self.config.kin_pooling)
        self.policy.head.scale_output(self.config.soften)

    def act(self, view):
        self.decision = decide(self.policy, self.spec, view, self.generator)
        return self.decision.actions

    def record(self, transition):
        self.step = transition

    def update(self, progress):
        arrays = (
            self.step.actions,
            self.step.rewards,
            self.step.before.masks,
            self.step.before.alive,
        )
        actions, rewards, masks, alive = (on_device(each, "cpu") for each in arrays)
        log_probs = log_softmax(masked(self.policy(self.decision.inputs), masks))
        chosen = log_probs.gather(-1, actions[..., None])[..., 0]
        loss = agent_mean(-chosen * (rewards - agent_mean(rewards, alive)[:, None]), alive)
        self.optimiser.step(loss)
        return {"policy_loss": loss.detach()}

    def state_dict(self):
        state = {"networks": self.networks.state_dict(), "adam": self.optimiser.state_dict()}
        return state | {"generator": self.generator.get_state()}

    def load_state_dict(self, state):
        self.networks.load_state_dict(as_tensors(state["networks"]))
        self.optimiser.load_state_dict(state["adam"])
        self.generator.set_state(torch.as_tensor(state["generator"]))


@dataclass(frozen=True, kw_only=True)
class Config(config.Config):
    algorithm, default_agents = "bandit_epc", 2

    learning_rate: float = option(0.01, "learning rate of the actors", above=0)

    def default_steps(self, spec, inherited):
        return spec.budget[inherited]

    def memory_bytes(self, spec, steps):
        return {"--num_envs": 100 * self.num_envs * spec.num_agents * spec.inputs.size}

    def make_policy(self, spec):
        seats = Seats.of(spec, self.share_parameters)
        return Policy(seats, None, MLP(seats, (spec.inputs.size, 32, spec.num_actions), 0.01))

    def make_learner(self, spec, num_envs, steps, seed):
        return Bandit(self, spec, seed)
