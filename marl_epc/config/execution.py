"""The options for where a run is stored, which processes train it, and what it prints."""

from dataclasses import dataclass

from marl_epc.utils.options import option

EXECUTION_OPTIONS = ("run_dir", "workers", "ray_address", "env_workers", "render", "verbose",
                     "print_freq", "checkpoint_seconds")  # fmt: skip
"""The names of the options that cannot change a run's result, because they only say where it is
stored, which processes train it, and what it prints."""


@dataclass(frozen=True, kw_only=True)
class ExecutionOptions:
    """The options for where a run is stored, which processes train it, and what it prints. None of
    them changes the trained weights."""

    run_dir: str | None = option(None, "the run folder (default: a new one under runs/)")
    workers: int | None = option(
        None, "games that run at once, each in a process (default: one per core)", low=1, high=1024
    )
    ray_address: str | None = option(None, "run the games on this Ray cluster; 'local' starts one")
    checkpoint_seconds: float = option(30.0, "seconds between a game's checkpoints", low=0)
    render: bool = option(False, "show each stage's best team, in a window or the terminal")
    verbose: bool = option(False, "print losses and other metrics as they are logged")
    print_freq: int = option(0, "print a line every N episodes; 0 prints none", low=0)
