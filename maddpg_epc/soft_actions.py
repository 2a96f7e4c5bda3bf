"""Let an agent output a Gumbel-softmax weight for each of its moves instead of choosing one move,
as in the EPC authors' code. The flag `--soft_actions` turns this on."""

import torch
from torch import Tensor

from marl_epc.nn.categorical import gumbel_noise, log_softmax
from marl_epc.nn.distributions import Categorical


class SoftCategorical(Categorical):
    """A distribution over continuous actions that are weights, one per choice, adding up to 1.

    A weight w is returned as 2w - 1, since learners act in a Box scaled to run from -1 to 1. The
    entropy and the KL divergence are those of the categorical choice that the weights stand for.
    """

    def differentiable_sample(
        self, generator: torch.Generator | None, temperature: float
    ) -> Tensor:
        perturbed = self.logits + gumbel_noise(self.logits, generator)
        return 2 * log_softmax(perturbed / temperature).exp() - 1

    def sample(self, generator: torch.Generator | None) -> Tensor:
        return self.differentiable_sample(generator, 1)

    def mode(self) -> Tensor:
        return 2 * self.log_probs.exp() - 1
