"""Gather the steps between two updates into one batch."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mappo_epc.losses import generalised_advantages
from marl_epc._released import forwarded
from marl_epc.envs.episodes import Transition
from marl_epc.nn.policy import log_softmax

__getattr__ = forwarded(__name__, Batch=f"{__name__}:Rollout")


class Step(NamedTuple):
    """A transition with what the actors computed for it."""

    transition: Transition
    inputs: Tensor
    logits: Tensor


class Rollout(NamedTuple):
    """The steps between two updates, each field (agents, time x copies, ...)."""

    inputs: Tensor
    critic_inputs: Tensor
    masks: Tensor | None
    alive: Tensor | None
    actions: Tensor
    log_probabilities: Tensor
    values: Tensor
    advantages: Tensor


def assemble(
    steps: list[Step],
    critic_view: Callable[[np.ndarray, np.ndarray | None], np.ndarray],
    value_of: Callable[[Tensor], Tensor],
    gamma: float,
    gae_lambda: float,
) -> Rollout:
    """Evaluate every state once and estimate advantages, in the units of the reward.

    `critic_view` makes the critic's input from observations and state.
    """
    transitions = [step.transition for step in steps]
    inputs = torch.cat([step.inputs for step in steps], dim=1)
    agents, copies = transitions[0].actions.shape
    shape, count = (agents, len(steps), copies), len(steps) * copies

    def joined(arrays: list[np.ndarray]) -> Tensor:
        return torch.as_tensor(np.concatenate(arrays, axis=1), device=inputs.device)

    def joined_flags(flags: list[np.ndarray | None]) -> Tensor | None:
        given = next((each for each in flags if each is not None), None)
        if given is None:
            return None
        return joined([np.ones_like(given) if each is None else each for each in flags])

    # The next state is the following step's, except at the rollout's end and at truncations.
    views = [critic_view(each.before.observations, each.before.state) for each in transitions]
    views.append(critic_view(transitions[-1].after.observations, transitions[-1].after.state))
    truncated = np.stack([each.truncated for each in transitions])
    for time in np.flatnonzero(truncated.any(axis=1)):
        after = transitions[time].after
        views.append(critic_view(after.observations, after.state)[:, truncated[time]])
    following = np.arange(copies, count + copies)
    following[truncated.ravel()] = count + copies + np.arange(truncated.sum())
    critic_inputs = joined(views)
    values = value_of(critic_inputs)

    advantages = generalised_advantages(
        joined([each.rewards for each in transitions]).view(shape),
        values[:, :count].reshape(shape),
        values.index_select(1, torch.as_tensor(following, device=inputs.device)).view(shape),
        joined([each.terminated for each in transitions]).view(shape),
        torch.as_tensor(truncated, device=inputs.device).expand(shape),
        gamma,
        gae_lambda,
    )
    actions = joined([each.actions for each in transitions]).unsqueeze(-1)
    log_probabilities = log_softmax(torch.cat([step.logits for step in steps], dim=1))
    return Rollout(
        inputs=inputs,
        critic_inputs=critic_inputs[:, :count],
        masks=joined_flags([each.before.masks for each in transitions]),
        alive=joined_flags([each.before.alive for each in transitions]),
        actions=actions,
        log_probabilities=log_probabilities.gather(-1, actions).squeeze(-1),
        values=values[:, :count],
        advantages=advantages.flatten(1),
    )
