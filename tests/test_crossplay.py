import json

import numpy as np
import pytest
import torch
from helpers import ROOT, config_of

import marl_epc
from marl_epc.cli.commands import main
from marl_epc.envs import spec_of
from marl_epc.teams.crossplay import crossplay, gap_to_strangers
from marl_epc.teams.team import Team


def always(action):
    """Three agents, who each get `action` at each of three steps."""
    config = config_of("mappo", env="python:habit_env:Plain", env_args={"size": 3}, num_agents=3)
    policy = config.make_policy(spec_of(config, 3))
    with torch.no_grad():
        policy.head.last.bias[..., action] = 100
    return Team(config, spec_of(config, 3), policy)


def test_the_rows_team_fills_the_first_half():
    result = crossplay({"idle": always(0), "busy": always(1)}, 2)
    assert result["returns"] == [[0, 3], [6, 9]]
    assert result["gap"] == {"value": 0, "low": 0, "high": 0, "over": "episodes"}


def test_the_gap_over_runs_is_the_jackknifes():
    # The gap is 6 - 2 = 4. Without each team in turn it is 5, 4 and 3, so the pseudo-values are 2,
    # 4 and 6, with a standard error of 2 / sqrt(3). Student's factor for two degrees is 4.303.
    means = np.array([[6.0, 3, 2], [3, 6, 1], [2, 1, 6]])
    gap = gap_to_strangers(means[..., None].repeat(2, axis=-1))
    assert (gap["value"], gap["high"]) == pytest.approx((4, 4 + 4.303 * 2 / 3**0.5), abs=1e-3)


def test_the_command(tmp_path, capsys):
    runs = ["pretrained:pressureplate-4", str(ROOT / "runs/study/4p-maddpg/seed-0")]
    words = ["crossplay", *runs, "--episodes", "8"]
    assert main([*words, "--json", "--out", str(tmp_path / "a.svg")]) == 0
    assert np.shape(json.loads(capsys.readouterr().out)["returns"]) == (2, 2)
    assert main(words) == 0 and "with strangers" in capsys.readouterr().out
    assert "second half from" in (tmp_path / "a.svg").read_text()


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["pressureplate-4"], "two runs or more"),
        (["grassland-10", "swarm"], "tournament"),
        (["pressureplate-4", "swarm"], "one environment"),
        (["pressureplate-4", "pressureplate-24"], "--num_agents"),
    ],
)
def test_teams_that_cannot_play_together(names, message):
    with pytest.raises(marl_epc.UsageError, match=message):
        crossplay({name: marl_epc.load_team(f"pretrained:{name}") for name in names})
