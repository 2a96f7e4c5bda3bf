"""The command `python -m qmix_epc`, which trains a team by QMIX."""

import sys

if __name__ == "__main__":
    from marl_epc.cli.train import main
    from qmix_epc import Config

    sys.exit(main(Config, "qmix_epc"))
