"""Plot which other agents each agent's critic attends to, over one episode."""

import dataclasses

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from marl_epc.errors import UsageError
from marl_epc.records.finding import find_team
from marl_epc.records.run_folder import RunFolder

MAX_CRITICS = 4
"""The attention plot shows the critics of at most this many agents, one per row."""


def attention(folder: RunFolder, seed: int) -> Figure:
    """Play one episode with a run's trained team, and draw its critics' attention weights.

    Each row of panels is one agent's critic, and each column one of its attention layers. A panel
    shows the weight on each other agent at each step.
    """
    import torch

    from marl_epc.nn.training import as_tensors
    from marl_epc.teams.team import Team
    from marl_epc.teams.video import episode

    genome = find_team(folder.path)
    team = Team.from_genome(genome)
    views, actions = [], []
    for scene in episode(team, seed):
        views.append(scene.env.view())
        actions.append(scene.actions)
    inputs = team.spec.team_inputs(np.concatenate([v.observations for v in views[:-1]], axis=1))
    everyone = np.ones((team.num_agents, 1), bool)
    alive = np.hstack([everyone if view.alive is None else view.alive for view in views[:-1]])
    learner = dataclasses.replace(genome.config, device="cpu").make_learner(team.spec, 1, 1, 0)
    learner.networks.load_state_dict(as_tensors(genome.weights))
    episode_data = map(torch.as_tensor, (inputs, np.concatenate(actions[1:], axis=1), alive))
    weights = learner.attention(*episode_data) if hasattr(learner, "attention") else {}
    if not weights:
        raise UsageError(
            f"{folder.path} has no attention over agents. Plot a MADDPG run with attention."
        )

    size = team.num_agents
    critics = np.unique(np.linspace(0, size - 1, MAX_CRITICS).round().astype(int))
    figure = Figure((2 * len(weights) + 1, 0.7 + len(critics) * (0.7 + 0.1 * size)))
    axes = figure.subplots(len(critics), len(weights), sharex=True, sharey=True, squeeze=False)
    for row, critic in zip(axes, critics, strict=True):
        for axis, (name, values) in zip(row, weights.items(), strict=True):
            grid = np.insert(values[critic].numpy(), critic, np.nan, axis=0)
            image = axis.imshow(
                grid, "viridis", vmin=0, vmax=1, aspect="auto", interpolation="none"
            )
            axis.yaxis.set_major_locator(MaxNLocator(min(size, 8), integer=True))
            if critic == critics[0]:
                axis.set_title(name.replace(" and ", "\nand "))
            if critic == critics[-1]:
                axis.set_xlabel("step")
        row[0].set_ylabel(f"critic {critic}:\nother agent")
    figure.colorbar(image, ax=axes, label="attention weight", shrink=0.7)
    figure.set_label("The weight that an agent's critic gives each other agent, over one episode.")
    return figure
