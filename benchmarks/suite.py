"""The tasks on which `benchmarks.defaults` tests the general defaults.

An entry says only what a user must say: the environment, how to read and grow it, and a budget.
"""

from typing import Any

Task = dict[str, Any]

_ROBOTS = {
    "env": "python:benchmarks.robots:Robots",
    "team_size_arg": "robots",
    "sizes": [3, 6, 12],
    "total_steps": [200_000, 100_000, 50_000],
}
TASKS: dict[str, Task] = {
    "robots": _ROBOTS,
    "robots-shared": _ROBOTS | {"env_args": {"shared": True}},
    "flyers": _ROBOTS | {"env": "python:benchmarks.flyers:Flyers"},
    "drones": {
        "env": "python:examples.drones:Drones",
        "team_size_arg": "drones",
        "sizes": [2, 4, 8],
        "total_steps": [160_000, 80_000, 40_000],
    },
    "boxes": {
        "env": "pettingzoo:examples.boxes",
        "team_size_arg": "n_agents",
        "entity_layout": "3,N/2x3,N-1x2",
        "sizes": [6, 12],
        "total_steps": [60_000, 30_000],
    },
    "navigation": {
        "env": "vmas:navigation",
        "team_size_arg": "n_agents",
        "sizes": [4, 8, 16],
        "total_steps": [200_000, 100_000, 50_000],
    },
    "balance": {
        "env": "vmas:balance",
        "team_size_arg": "n_agents",
        "sizes": [3, 6],
        "total_steps": [200_000, 100_000],
    },
    "het-mass": {"env": "vmas:het_mass", "sizes": [2], "total_steps": [100_000]},  # no geometry
    "foraging": {
        "env": "gym:lbforaging:Foraging-8x8-2p-2f-v3",
        "time_limit_is": "truncation",
        "team_size_arg": "players",
        "growing_args": {"max_num_food": "N"},
        "entity_layout": "Nx3,3,N-1x3",
        "sizes": [2, 3, 4],
        "total_steps": [90_000, 60_000, 45_000],
    },
    "spread": {
        "env": "pettingzoo:mpe2.simple_spread_v4",
        "team_size_arg": "N",
        "entity_layout": "4,Nx2,N-1x2,N-1x2",
        "sizes": [3, 6],
        "total_steps": [50_000, 25_000],
    },
    "formation": {
        "env": "pettingzoo:mpe2.simple_formation_v2",
        "team_size_arg": "N",
        "sizes": [3, 6],
        "total_steps": [40_000, 20_000],
    },
    # The last two are held out: no default may be tuned on them.
    "dispersion": {
        "env": "vmas:dispersion",
        "team_size_arg": "n_agents",
        "entity_layout": "4,Nx3",
        "sizes": [3, 6],
        "total_steps": [160_000, 80_000],
    },
    "line": {
        "env": "pettingzoo:mpe2.simple_line_v2",
        "team_size_arg": "N",
        "sizes": [3, 6],
        "total_steps": [40_000, 20_000],
    },
}


def agent_steps(task: Task) -> int:
    return sum(size * steps for size, steps in zip(task["sizes"], task["total_steps"], strict=True))


def with_agent_steps(task: Task, work: int) -> Task:
    """The task with all its stages' steps scaled alike, to this many agent-steps in all."""
    return task | {
        "total_steps": [each * work // agent_steps(task) for each in task["total_steps"]]
    }


def from_scratch(task: Task) -> Task:
    """The task at its last size only, with as many agent-steps as all its stages have together."""
    size = task["sizes"][-1]
    return task | {"sizes": [size], "total_steps": [agent_steps(task) // size]}
