"""The equations of PPO (Schulman et al., 2017), as MAPPO (Yu et al., 2022) uses them."""

import torch
from torch import Tensor

from mappo_epc.rollout import Rollout
from marl_epc.nn.training import agent_mean, set_totals


def generalised_advantages(rollout: Rollout, gamma: float, gae_lambda: float) -> Tensor:
    """Generalised advantage estimation (GAE), for each of (agents, time, parallel environments):

        delta_t = r_t + gamma V(s_{t+1}) - V(s_t)
        A_t     = delta_t + gamma lambda A_{t+1}

    A termination drops V(s_{t+1}), and a truncation keeps it. Both end the sum.
    """
    discounts = torch.full_like(rollout.values, gamma)
    decays = torch.full_like(rollout.values, gamma * gae_lambda)
    if rollout.not_my_turn is not None:
        # Time stands still while an agent waits, so the rewards between two of its turns add up.
        discounts[rollout.not_my_turn] = decays[rollout.not_my_turn] = 1
    next_values = torch.where(rollout.terminated, 0, rollout.next_values)
    td_errors = rollout.rewards + discounts * next_values - rollout.values
    decays = decays * ~(rollout.terminated | rollout.truncated)

    advantages = [td_errors[:, -1]]
    for t in reversed(range(td_errors.shape[1] - 1)):
        advantages.append(td_errors[:, t] + decays[:, t] * advantages[-1])
    return torch.stack(advantages[::-1], dim=1)


def clipped_policy_loss(ratio: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """PPO's clipped surrogate loss for each sample: -min(rho A, clip(rho, 1 - eps, 1 + eps) A).

    The ratio rho is pi(a | o) / pi_old(a | o), A is the advantage, and eps is `clip`.
    """
    return -torch.minimum(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages)


def clipped_value_loss(values: Tensor, old_values: Tensor, returns: Tensor, clip: float) -> Tensor:
    """The critic's loss for each sample: max((V - R)^2, (clip(V, V_old - c, V_old + c) - R)^2) / 2.

    V_old is the value from before this update, R is the return, and c is `clip`.
    """
    clipped = old_values + (values - old_values).clamp(-clip, clip)
    return torch.maximum((values - returns).square(), (clipped - returns).square()) / 2


def approximate_kl(log_ratio: Tensor) -> Tensor:
    """Estimate KL(old policy || new policy) from each sample, as rho - 1 - log rho, where rho is
    the ratio of the action's new probability to its old one."""
    return log_ratio.expm1() - log_ratio


def standardised(values: Tensor, counted: Tensor | None, groups: Tensor | None = None) -> Tensor:
    """Shift and scale (agents, batch) values to mean 0 and standard deviation 1 for each agent.

    Only the samples flagged in `counted` enter the statistics. If `groups` gives each agent a
    group's index, the agents of a group are standardised together.
    """
    weights = torch.ones_like(values) if counted is None else counted.to(values.dtype)

    def total(of: Tensor) -> Tensor:
        sums = (of * weights).sum(dim=1, keepdim=True)
        return sums if groups is None else set_totals(sums, groups)

    count = total(weights).clamp_min(1)
    centred = values - total(values) / count
    return centred / ((total(centred.square()) / count).sqrt() + 1e-6)


def explained_variance(values: Tensor, returns: Tensor, alive: Tensor | None) -> Tensor:
    """How well each agent's critic predicts (agents, batch) returns: 1 - Var(R - V) / Var(R).

    It is 0 for an agent whose returns do not vary.
    """
    whole, left = (
        agent_mean((each - agent_mean(each, alive)[:, None]).square(), alive)
        for each in (returns, returns - values)
    )
    return torch.where(whole > 1e-12, 1 - left / whole, 0)
