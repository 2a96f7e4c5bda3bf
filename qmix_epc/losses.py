"""The equations of Q-learning for a team's mixed value."""

from torch import Tensor


def td_target(rewards: Tensor, discounts: Tensor, next_values: Tensor) -> Tensor:
    """The target y = r + gamma Q_tot(o', a'), where a' holds each agent's best next action.

    For an n-step target, r is the discounted sum of n rewards and the discount is gamma^n. The
    discount is 0 after a termination.
    """
    return rewards + discounts * next_values


def td_loss(team_values: Tensor, targets: Tensor) -> Tensor:
    """Half the squared error (Q_tot(o, a) - y)^2 / 2 between the team's value and its target."""
    return (team_values - targets).square() / 2


def lambda_returns(
    rewards: Tensor, discounts: Tensor, next_values: Tensor, not_done: Tensor, td_lambda: float
) -> Tensor:
    """Q(lambda) targets: G_t = r_t + gamma_t ((1 - lambda) V_{t+1} + lambda G_{t+1}).

    V is the team's value when every agent takes its best action. All tensors are (teams, time,
    parallel environments). Where an episode or the rollout ends, G_{t+1} is replaced by V_{t+1}.
    """
    returns = td_target(rewards, discounts, next_values)
    decays = td_lambda * discounts * not_done
    for t in reversed(range(returns.shape[1] - 1)):
        returns[:, t] += decays[:, t] * (returns[:, t + 1] - next_values[:, t])
    return returns
