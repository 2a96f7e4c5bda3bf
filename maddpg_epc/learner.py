"""MADDPG (Lowe et al., 2017): an actor and a centralised Q function for each agent.

Agent i's actor mu_i sees its own observation o_i. Its critic Q_i sees all agents' observations o
and actions a. The agents act with exploration, and their steps go into a replay buffer. For each
batch from it:

    1. Each critic moves towards y = r_i + gamma Q_i'(o', a'), with a'_j = mu_j'(o'_j), where Q' and
       mu' are target networks (`update_critics`).
    2. Each actor ascends Q_i(o, a) with its own action replaced by mu_i(o_i) (`update_actors`).
    3. The target networks take a small step towards the trained ones (`update_targets`).

The equations are in losses.py, and the attention networks of the EPC paper in networks.py. Each
step that we add to the update is marked "Ours". Our defaults also use n-step returns as targets,
favour recent steps in replay, and move the target networks faster. `--preset paper` restores the
published update and settings, but keeps the two additions to the critic that networks.py marks.

With discrete actions mu_i is a softmax, and mu_i(o_i) is a sample from it, in targets too.

One tensor holds all agents' data, as (agents, batch, ...), and each loss is a mean over one agent's
samples, so the sum over agents gives each agent its own gradient.
"""

import copy

import numpy as np
import torch
from torch import Tensor, nn

from maddpg_epc import losses
from maddpg_epc.config import Config
from maddpg_epc.networks import OUTPUT_SCALE, AttentionCritic, Context, Critic, logits_at
from marl_epc.envs.base import Spec, View
from marl_epc.learner import Metrics
from marl_epc.nn import training
from marl_epc.nn.distributions import Categorical, Distribution, as_vectors
from marl_epc.nn.policy import Policy, decide, on_device
from marl_epc.nn.training import RunningScale, agent_mean
from marl_epc.training.learners import OBSERVE_EVERY, OffPolicyLearner
from marl_epc.training.replay import Batch, JointObservations

REWARD_SIZE = 25
"""The root mean square to which each agent's rewards are rescaled before the critics learn from
them. The update that follows the EPC authors' code does not rescale them."""
KL_EVERY = 8
"""The KL divergence between the actors and their targets is logged once in this many updates."""
_TARGET = "target."


def _distribution(policy: Policy, observations: JointObservations) -> Distribution:
    return policy.distribution(logits_at(policy, observations), observations.masks)


class MADDPG(OffPolicyLearner):
    """Trains one team by multi-agent DDPG. The algorithm is in `update`."""

    config: Config
    needs_state = False
    saved = (*OffPolicyLearner.saved, "reward_scale", "updates")

    def __init__(self, config: Config, spec: Spec, num_envs: int, steps: int, seed: int):
        super().__init__(config, spec, seed)
        self.critic: Critic = config.build(config.make_critic, spec)
        rate = config.learning_rate
        self.set_up_optimisers(policy=(self.policy, rate), critic=(self.critic, rate))
        self.target_policy, self.target_critic = copy.deepcopy((self.policy, self.critic))
        targets = nn.ModuleDict({"policy": self.target_policy, "critic": self.target_critic})
        self.set_up_replay(self.networks, targets, num_envs, steps, seed)
        self.reward_scale = RunningScale(self.policy.seats, decay=1).to(self.device)
        self.updates, self.progress = 0, 0.0
        self.is_scaled = config.update_rule == "scaled"
        if not self.is_scaled:
            self._set_up_as_the_epc_authors()

    def act(self, view: View) -> np.ndarray:
        """Choose every agent's action in all parallel environments. An agent explores by sampling
        a discrete action from its softmax, or by adding Gaussian noise to a continuous one."""
        if self.config.scales_by_data and self.replay.written % OBSERVE_EVERY == 0:
            self._observe_inputs(view)
        return decide(self.policy, self.spec, view, self.generator).actions

    def update(self, progress: float) -> Metrics:
        """Train the critics and actors on replay batches, one for every `update_every` environment
        steps since the last call, and move the target networks after each.

        `progress`, from 0 to 1, says how far the learning rate and the entropy bonus have decayed.
        """
        metrics: Metrics = {}
        self.progress = progress
        self.anneal_learning_rates(progress)
        for batch in self.due_batches():
            # The costly part of each Q function, which does not depend on its own agent's action.
            context = self.critic.context(batch.now, batch.actions)
            if self.is_scaled:  # Ours: the actors go first, so that one context serves both steps.
                metrics |= self.update_actors(batch.now, context)
                metrics |= self.update_critics(batch, context)
            else:
                metrics |= self.update_critics(batch, context)
                with torch.no_grad():
                    context = self.critic.context(batch.now, batch.actions)
                metrics |= self.update_actors(batch.now, context)
            if self.updates % KL_EVERY == 0:
                metrics["kl"] = self._kl_from_targets(batch.now)
            self.update_targets()
            self.updates += 1
        return metrics

    def update_critics(self, batch: Batch, context: Context) -> Metrics:
        """Take one gradient step on the squared error between each Q(o, a) and its TD target.
        `context` is the critic's encoding of the batch's observations and of the other agents'
        actions."""
        counted = self.value_mask.of(batch.now.alive)
        with torch.no_grad():
            next_actions = _distribution(self.target_policy, batch.later).sample(self.generator)
            next_context = self.target_critic.context(batch.later, next_actions)
            next_values = self._q_values(self.target_critic, next_context, next_actions)
            rewards = batch.rewards
            if self.is_scaled:  # Ours: rewards get a fixed size, and Q is on a square-root scale.
                self.reward_scale.update(rewards, counted)
                rewards = rewards / self.reward_unit()
                next_values = training.from_sqrt_scale(next_values)
            targets = losses.td_target(rewards, batch.discounts, next_values)
            targets = training.to_sqrt_scale(targets) if self.is_scaled else targets

        errors = losses.critic_loss(self._q_values(self.critic, context, batch.actions), targets)
        errors = errors / 2 if self.is_scaled else errors
        loss = agent_mean(self.replay.weighted(errors, self.progress), counted)
        self.optimisers["critic"].step(loss / OUTPUT_SCALE**2 if self.is_scaled else loss)
        return {"value_loss": loss.detach()}

    def update_actors(self, observations: JointObservations, context: Context) -> Metrics:
        """Take one step up each agent's policy gradient, with the other agents' actions taken from
        replay. `context` is the critic's encoding of those actions and of all observations."""
        config, masks, alive = self.config, observations.masks, observations.alive
        if self.progress < config.critic_warm_up:  # Ours: the critics may get a head start.
            return {}
        logits = logits_at(self.policy, observations)
        pi = self.policy.distribution(logits, masks)
        if config.actor_gradient == "gumbel":
            actions = pi.differentiable_sample(self.generator, config.temperature)
            chosen = actions.detach().requires_grad_()
            values = self.critic(context, chosen.unsqueeze(1))
            (q_gradient,) = torch.autograd.grad(values.sum(), chosen)
        else:  # Ours: the exact expectation over discrete actions has no sampling noise.
            assert isinstance(pi, Categorical)
            actions, q_gradient = pi.log_probs.exp(), self._q_of_every_action(context)
        if self.is_scaled:  # Ours: the gradient has the same size for every agent.
            q_gradient = losses.unit_sized(pi.project_gradient(q_gradient), masks, alive)
        policy_loss = agent_mean(losses.actor_loss(actions, q_gradient), alive)

        # Ours: bonuses for entropy, and for keeping every action in use.
        entropy, barrier = agent_mean(pi.entropy(), alive), agent_mean(pi.log_barrier(), alive)
        entropy_coef = config.entropy_coef * config.entropy_decay**self.progress
        loss = policy_loss - entropy_coef * (entropy + config.barrier * barrier)
        if weight := config.logit_penalty:  # as in the EPC authors' code
            loss = loss + weight * agent_mean(losses.mean_squared_logit(logits, masks), alive)
        self.optimisers["policy"].step(loss)
        return {"policy_loss": policy_loss.detach(), "entropy": entropy.detach()}

    def _q_values(self, critic: Critic, context: Context, actions: Tensor) -> Tensor:
        """Compute each agent's Q value, as (agents, batch), if it takes its action in `actions`.
        `context` is the critic's encoding of all observations and of the other agents' actions."""
        return critic(context, as_vectors(self.spec, actions).unsqueeze(1))[:, 0]

    @torch.no_grad()
    def _q_of_every_action(self, context: Context) -> Tensor:
        """Each agent's Q value for each of its discrete actions, as (agents, batch, actions)."""
        one_hot = torch.eye(self.spec.num_actions, device=self.device)
        candidates = one_hot[None, :, None].expand(self.spec.num_agents, -1, -1, -1)
        return self.critic(context, candidates).transpose(1, 2)

    def reward_unit(self) -> Tensor:
        """Return the number by which each agent's rewards are divided, as (agents, 1), so that
        their root mean square is `REWARD_SIZE` whatever the environment's scale."""
        return torch.hypot(*self.reward_scale()) / REWARD_SIZE

    @torch.no_grad()
    def _kl_from_targets(self, observations: JointObservations) -> Tensor:
        now, target = (_distribution(p, observations) for p in (self.policy, self.target_policy))
        return agent_mean(now.kl(target), observations.alive)

    def _observe_inputs(self, view: View) -> None:
        """Add this step's observations to the running means and variances by which the networks and
        their targets standardise their inputs.

        An attention critic encodes every agent's observation, so it is given those of all agents.
        """
        inputs = torch.as_tensor(self.spec.team_inputs(view.observations), device=self.device)
        alive, agents = on_device(view.alive, self.device), len(inputs)
        all_inputs = inputs.flatten(0, 1).expand(agents, -1, -1)
        all_alive = None if alive is None else alive.flatten().expand(agents, -1)
        for name, network in self.networks.named_children():
            if scaler := getattr(network, "scaler", None):
                sees_all = isinstance(network, AttentionCritic)
                scaler.observe(*(all_inputs, all_alive) if sees_all else (inputs, alive))
                self.targets.get_submodule(f"{name}.scaler").load_state_dict(scaler.state_dict())

    @torch.no_grad()
    def attention(self, inputs: Tensor, actions: Tensor, alive: Tensor) -> dict[str, Tensor]:
        """The critics' attention weights at these (agents, steps, ...) inputs and actions, for a
        plot. Each is (agents, other agents, steps), under the name of what is attended to."""
        rows = torch.arange(alive.numel()).view_as(alive)
        observations = JointObservations(inputs.flatten(0, 1), rows, alive=alive)
        return self.critic.context(observations, actions).attention

    # Details of the EPC authors' code, which --update_rule plain follows

    def _set_up_as_the_epc_authors(self) -> None:
        """Match three details of the EPC authors' code: give the target networks random weights of
        their own, clip each tensor's gradient separately, and use the epsilon of TensorFlow's
        Adam."""
        policy = self.config.build_policy(self.spec)
        critic = self.config.build(self.config.make_critic, self.spec)
        self.target_policy.load_state_dict(policy.state_dict())
        self.target_critic.load_state_dict(critic.state_dict())
        for optimiser in self.optimisers.values():
            optimiser.clips_each_tensor, optimiser.eps = True, 1e-8

    def statistics(self) -> dict[str, np.ndarray]:
        """Return the target networks' weights by name, for the next curriculum stage's team to
        inherit.

        Only the update that follows the EPC authors' code (`--update_rule plain`) passes them on.
        Otherwise the result is empty, and the next team's targets start as copies of its networks.
        """
        weights = {} if self.is_scaled else self.targets.state_dict()
        return {_TARGET + name: each.cpu().numpy().copy() for name, each in weights.items()}

    def inherit_statistics(self, statistics: dict[str, np.ndarray]) -> None:
        """Load the target networks from the parent teams' target weights in `statistics`.

        Only the update that follows the EPC authors' code (`--update_rule plain`) does this.
        Otherwise, or if any weight is missing, the targets stay copies of the inherited networks.
        """
        weights = {name.removeprefix(_TARGET): each for name, each in statistics.items()}
        if not self.is_scaled and weights.keys() >= self.targets.state_dict().keys():
            self.targets.load_state_dict(training.as_tensors(weights))
