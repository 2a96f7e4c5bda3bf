"""Play each stage's winner while its weights are at hand, and keep the results with the run."""

from typing import Any

from marl_epc.epc.crossing import resized
from marl_epc.formats import BEST
from marl_epc.records.run_folder import RunFolder
from marl_epc.teams.genome import Genome
from marl_epc.utils.seeds import Purpose, derive_seed
from marl_epc.utils.storage import write_json

WINNERS = "winners.json"
MEASURES = ("success_rate", "coverage", "mean_return", "mean_length")


def measure_winners(folder: RunFolder) -> None:
    """Per stage: sampled and greedy play, and sampled play when cloned to the next stage's size.

    The episodes are those on which a run that ended with that stage would score its final team.
    """
    from marl_epc.teams.evaluation import play, summarise
    from marl_epc.teams.team import Team

    config, records = folder.read_config(), []

    def scored(genome: Genome, stage: int, greedy: bool = False) -> dict[str, Any]:
        seed = derive_seed(config.seed, stage + 1, 0, Purpose.FINAL)
        result = summarise(play(Team.from_genome(genome), config.eval_episodes, seed, greedy))
        return {key: dict(result)[key] for key in MEASURES if key in result}

    for number, stage in enumerate(folder.read_summary()["stages"]):
        genome = Genome.read(folder.game(number, stage["winner"]) / BEST)
        record = {"sampled": scored(genome, number), "greedy": scored(genome, number, True)}
        if number + 1 < config.stages:
            record["cloned"] = scored(resized(genome, 2 * genome.num_agents), number + 1)
        records.append(record)
    write_json(folder.path / WINNERS, {"stages": records})
