"""A user's `Config` whose critic has ours inside it. A stored run was trained with it."""

from torch import nn

import mappo_epc


class Halved(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, inputs):
        return self.inner(inputs) / 2


class WrappedCritic(mappo_epc.Config):
    def make_critic(self, spec):
        return Halved(super().make_critic(spec))
