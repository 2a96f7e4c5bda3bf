"""How many games this machine can play at once."""

from marl_epc.config import Config
from marl_epc.utils.machine import available_cores


def local_workers(config: Config, most_games: int) -> int:
    # Another process could not import a class that the user's script defines.
    cores = 1 if type(config).__module__ == "__main__" else available_cores() // config.threads
    return min(config.workers or max(1, cores), most_games)
