"""The command `python -m marl_epc`, which evaluates, plots and exports trained teams, resumes runs
and runs studies."""

import sys

from marl_epc.cli.commands import main

if __name__ == "__main__":
    sys.exit(main())
