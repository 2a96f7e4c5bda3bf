"""The command `python -m maddpg_epc`, which trains a team by MADDPG."""

import sys
from pathlib import Path

if __name__ == "__main__":
    if not __package__:  # run as a file, from inside the package
        sys.path[0] = str(Path(__file__).resolve().parent.parent)

    from maddpg_epc import Config
    from marl_epc.cli.train import main

    sys.exit(main(Config, "maddpg_epc"))
