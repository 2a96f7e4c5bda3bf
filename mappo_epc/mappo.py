"""python -m mappo_epc.mappo: MAPPO alone, one game and one stage."""

import sys

from mappo_epc import Config
from marl_epc.cli.train import main

if __name__ == "__main__":
    sys.exit(main(Config, "mappo_epc.mappo", stages=1))
