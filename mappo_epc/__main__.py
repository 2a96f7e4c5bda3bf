"""The command `python -m mappo_epc`, which trains MAPPO with EPC."""

import sys
from pathlib import Path

if __name__ == "__main__":
    if not __package__:  # run as a file, from inside the package
        sys.path[0] = str(Path(__file__).resolve().parent.parent)

    from mappo_epc import Config
    from marl_epc.cli.train import main

    sys.exit(main(Config, "mappo_epc"))
