"""python -m marl_epc"""

import sys

from marl_epc.cli.commands import main

if __name__ == "__main__":
    sys.exit(main())
