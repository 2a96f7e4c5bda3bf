"""Time one kind of training in whichever copy of the project comes first on the path.

It uses only names that the release has too. For each line that it reads, it trains for that many
seconds of CPU time and prints the steps per second.
"""

import importlib
import json
import sys
import time


def main() -> None:
    config, game, jobs, compute = (
        importlib.import_module(f"marl_epc.{name}")
        for name in ("config", "training.game", "training.jobs", "utils.compute")
    )
    algorithm, options = json.loads(sys.argv[1])
    endless = {"stages": 1, "total_steps": 10**9, "eval_every": 10**9}
    with compute.torch_settings(1):
        settings = config.config_class(algorithm).from_options(options, endless)
        training = game.Game(jobs.Job(settings, 0, 0))
        while not getattr(training, "log", training).metrics:
            training.iterate()
        training.iterate()
        for line in sys.stdin:
            steps, started = training.episodes.steps, time.process_time()
            while time.process_time() - started < float(line):
                training.iterate()
            print((training.episodes.steps - steps) / (time.process_time() - started), flush=True)


if __name__ == "__main__":
    main()
