"""Train and score one team for `benchmarks.defaults`, in whichever copy of the project comes first
on the path. It uses only names that the release has too.

    python benchmarks/trial.py OPTIONS_AS_JSON
"""

import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import marl_epc
from marl_epc.config import config_class
from marl_epc.teams.evaluation import play, summarise
from marl_epc.utils.options import options_of

Options = dict[str, Any]
EPISODES = 200


def main() -> None:
    """Write scores.json into the run's folder. It has the run's CPU seconds, and evaluations at the
    last size on the same fresh episodes: of the team, of random play, and of any last clone."""
    given = json.loads(sys.argv[1])
    options = {k: v for k, v in given.items() if k in options_of(config_class("mappo"))}
    run, seed = Path(options["run_dir"]), options["seed"]
    options |= {"parallel_games": 1, "workers": 1, "quiet": True}
    with tempfile.TemporaryDirectory() as folder:  # Compiling the kernels is not to be timed.
        tiny: Options = {k: v for k, v in options.items() if k not in ("grow_to", "freeze_scaling")}
        tiny["sizes"] = options.get("sizes", [given.get("grow_to")])[:1]
        tiny.update(total_steps=8, num_envs=2, max_steps=4, run_dir=folder)
        marl_epc.train("mappo", **tiny)
    started = time.process_time()
    marl_epc.train("mappo", **options)
    seconds = time.process_time() - started

    team = marl_epc.load_team(run)
    *smaller, size = team.config.team_sizes
    played = {
        "team": play(team, given.get("team_episodes", EPISODES), seed),
        "random": play(team, EPISODES, seed, stand_ins={range(size): None}),
    }
    if smaller:
        clone = marl_epc.load_team(run / f"stage-{len(smaller) - 1}" / "game-0", size)
        played["clone"] = play(clone, EPISODES, seed)
    scores = {name: summarise(each) for name, each in played.items()}
    (run / "scores.json").write_text(json.dumps(scores | {"seconds": seconds}))


if __name__ == "__main__":
    main()
