import re
from dataclasses import dataclass

import pytest
from helpers import ONE_GAME, ROOT, played

import maddpg_epc
import mappo_epc
import marl_epc
from marl_epc.nn.policy import Policy
from marl_epc.nn.stacked import MLP, Seats
from marl_epc.utils import storage


class Negated(MLP):
    """Its weights have the shapes of the usual network's, and mean the opposite."""

    def forward(self, inputs):
        return -super().forward(inputs)


@dataclass(frozen=True, kw_only=True)
class NegatedMAPPO(mappo_epc.Config):
    def make_policy(self, spec):
        seats, width = Seats.of(spec, self.share_parameters), self.hidden_dim
        return Policy(
            seats, None, Negated(seats, (spec.inputs.size, width, width, spec.num_actions), 0.01)
        )


def test_a_subclass_trains_plays_and_is_stored_with_its_own_policy(tmp_path):
    config = NegatedMAPPO(stages=1, stop_at_success=0.95)
    assert marl_epc.train(config, run_dir=tmp_path, quiet=True)["evaluation"]["success_rate"] > 0.85
    assert marl_epc.evaluate(marl_epc.load_team(tmp_path))["success_rate"] > 0.85

    tree = storage.unpack("team", tmp_path / "team.npz") | {"subclass": "Undefined"}
    (tmp_path / "copy.npz").write_bytes(storage.pack("team", tree))
    with pytest.raises(marl_epc.UsageError, match="trained with Undefined"):
        marl_epc.load_team(tmp_path / "copy.npz")


@pytest.mark.parametrize("package", [mappo_epc, maddpg_epc])
def test_a_learner_trains_the_networks_that_its_config_builds(package):
    built = {}

    class Own(package.Config):
        def make_policy(self, spec):
            policy = super().make_policy(spec)
            built.setdefault("policy", policy)
            return policy

        def make_critic(self, spec):
            return built.setdefault("critic", super().make_critic(spec))

    game = played(Own.from_options(ONE_GAME[package.__name__.removesuffix("_epc")]))
    assert dict(game.learner.networks) == built and game.metrics


def examples():
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.DOTALL)


def test_the_network_in_the_docs_learns(in_tmp):
    scope = {"__name__": __name__}
    exec(examples()[0], scope)
    assert scope["summary"]["evaluation"]["success_rate"] > 0.9


def test_the_learner_in_the_docs_learns_and_evolves(in_tmp, monkeypatch):
    (in_tmp / "bandit_epc").mkdir()
    (in_tmp / "bandit_epc/__init__.py").write_text(examples()[1])
    monkeypatch.syspath_prepend(in_tmp)
    options = dict(sizes=[2, 2], parallel_games=1, total_steps=600, num_envs=8, eval_episodes=10)
    cue = dict(env="pettingzoo:odd_env", env_args={"habit": "cue_once", "max_cycles": 1})
    assert marl_epc.train("bandit", **options, **cue)["evaluation"]["mean_return"] > 1.8
