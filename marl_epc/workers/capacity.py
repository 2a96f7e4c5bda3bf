"""Work out how many teams this machine can train at the same time."""

from marl_epc.config import Config
from marl_epc.utils.machine import available_cores


def local_workers(config: Config, most_games: int) -> int:
    """Choose the number of worker processes: `--workers` if given, and otherwise as many as the
    cores allow. The number never exceeds `most_games`, the most teams that could be trained at
    once."""
    # Another process could not import a class that the user's script defines.
    cores = 1 if type(config).__module__ == "__main__" else available_cores() // config.threads
    return min(config.workers or max(1, cores), most_games)
