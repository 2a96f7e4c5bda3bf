"""The command `python -m mappo_epc.mappo`, which trains one team by MAPPO with no curriculum."""

import sys

from mappo_epc import Config
from marl_epc.cli.train import main

if __name__ == "__main__":
    sys.exit(main(Config, "mappo_epc.mappo", stages=1))
