import copy
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import ONE_GAME, ROOT, TINY, assert_same_run, onnx_of, played, weights_of
from torch import nn

import maddpg_epc
import mappo_epc
import marl_epc
from marl_epc.cli.commands import main
from marl_epc.cli.help import training_parser
from marl_epc.envs import spec_of
from marl_epc.epc.curriculum import Survivor, offspring
from marl_epc.epc.selection import survivors
from marl_epc.nn.ordinary import with_weight_sets
from marl_epc.nn.policy import Policy
from marl_epc.nn.stacked import MLP, Linear, Seats
from marl_epc.teams.genome import Genome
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


def test_a_subclass_gets_help_and_a_next_step_that_works(tmp_path, capsys):
    parser = training_parser(NegatedMAPPO, "negated", {})
    assert parser.description.startswith(mappo_epc.Config.__doc__)
    marl_epc.train(NegatedMAPPO.from_options(ONE_GAME["mappo"]), run_dir=tmp_path)
    hint = capsys.readouterr().out.split("Next:\n")[1].splitlines()[0]
    assert eval(hint.strip())["episodes"] == 100
    with pytest.raises(marl_epc.UsageError, match="load_team"):
        marl_epc.evaluate(tmp_path)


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
    assert dict(game.learner.networks) == built and game.log.metrics


def examples():
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.DOTALL)


def test_the_network_in_the_docs_learns(in_tmp):
    scope = {"__name__": __name__}
    exec(examples()[0], scope)
    assert scope["summary"]["evaluation"]["success_rate"] > 0.9


def test_the_advantages_in_the_docs_are_gae_with_a_lambda_of_zero(in_tmp):
    exec(examples()[1], scope := {"__name__": "__main__"})
    options = scope["OneStep"].from_options({"stages": 1, "total_steps": 20_000}).origin.layers[0]
    ours = weights_of(Path(scope["summary"]["run_dir"], "stage-0/game-0/latest.npz"))
    for gae_lambda in (0, 0.9):
        theirs = weights_of(played(mappo_epc.Config(**options, gae_lambda=gae_lambda)))
        is_close = all(np.allclose(ours[name], theirs[name], atol=0.01) for name in ours)
        assert is_close == (gae_lambda == 0)


def test_the_rules_of_evolution_in_the_docs_are_followed(in_tmp):
    exec(
        examples()[2].replace("20_000", "128, 'first_games': 6"), scope := {"__name__": "__main__"}
    )
    first, _ = scope["summary"]["stages"]
    config = scope["Varied"].from_options({"parallel_games": 2})
    kept = {
        tuple(survivors(replace(config, seed=seed), 0, first["games"])[0]) for seed in range(20)
    }
    assert {pair[0] for pair in kept} == {first["winner"]} and len(kept) > 2
    roles = spec_of(config, 2).roles
    parents = {g: Survivor(Genome(config, (0, 1), roles, {"w": np.full(2, g)}), {}) for g in (0, 1)}
    children = [offspring(replace(config, seed=seed), 1, parents)[1].start for seed in range(30)]
    assert {child.weights["w"].sum() for child in children} == {0, 1, 2, 3, 4}


@pytest.mark.parametrize("rule", ["choose_parents", "select_survivors"])
def test_a_rule_that_gives_nonsense_is_named(rule, in_tmp):
    odd = type("Odd", (mappo_epc.Config,), {rule: lambda *_: [7]})
    with pytest.raises(marl_epc.RunError, match=rule):
        marl_epc.train(odd.from_options(TINY["mappo"], {"total_steps": 16}))


def test_the_example_learner_learns_and_evolves(in_tmp, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    options = dict(sizes=[2, 2], parallel_games=1, total_steps=600, num_envs=8, eval_episodes=10)
    cue = dict(env="pettingzoo:odd_env", env_args={"habit": "cue_once", "max_cycles": 1})
    assert marl_epc.train("bandit", **options, **cue)["evaluation"]["mean_return"] > 1.8


GATED = "examples.network:Gated"


@pytest.mark.parametrize("sets", [(0, 1, 2), (0, 0, 0), (0, 1, 1)])
def test_each_agent_gets_its_own_copy_of_an_ordinary_module(sets):
    made = []

    def build():
        network = nn.Sequential(nn.Linear(4, 6), nn.LayerNorm(6), nn.Linear(6, 2))
        made.append(copy.deepcopy(network))
        return network

    stacked, x = with_weight_sets(build, Seats(sets)), torch.randn(3, 5, 4)
    expected = torch.stack([made[index](rows) for index, rows in zip(sets, x, strict=True)])
    torch.testing.assert_close(stacked(x), expected)
    assert {len(each) for each in stacked.state_dict().values()} == {max(sets) + 1}
    stacked(x)[2].sum().backward()
    gradients = torch.cat([each.grad.flatten(1) for each in stacked.parameters()], dim=1)
    assert gradients.any(dim=1).nonzero().tolist() == [[sets[2]]]
    stacked.scale_output(0.5)
    torch.testing.assert_close(copy.deepcopy(stacked)(x), expected / 2)


@dataclass(frozen=True, kw_only=True)
class Mixed(mappo_epc.Config):
    def make_policy(self, spec):
        seats = Seats.of(spec, self.share_parameters)
        encoder = nn.Sequential(Linear(seats, spec.inputs.size, 32), nn.LayerNorm(32), nn.GELU())
        head = MLP(seats, (32, 32, spec.num_actions), gain=0.01)
        head.hidden[0] = nn.Linear(32, 32)
        return Policy(seats, encoder, head)


def test_ordinary_layers_among_ours_learn_and_are_cloned(tmp_path):
    summary = marl_epc.train(Mixed(stages=1, stop_at_success=0.95), run_dir=tmp_path, quiet=True)
    assert summary["evaluation"]["success_rate"] > 0.85
    small, large = (marl_epc.load_team(tmp_path, size).policy.encoder[1] for size in (2, 4))
    assert torch.equal(large.module.weight, small.module.weight[[0, 1, 0, 1]])
    assert not torch.equal(*small.module.weight)


@pytest.mark.parametrize("algorithm", ["mappo", "maddpg"])
def test_a_named_network_works_with_workers_resume_evaluate_and_export(algorithm, tmp_path):
    options = TINY[algorithm] | dict(actor_network=GATED, total_steps=96, eval_every=96)
    marl_epc.train(algorithm, **options, run_dir=tmp_path / "whole", quiet=True)

    def stop(row):
        if row["stage"] == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cut = dict(run_dir=tmp_path / "cut", checkpoint_seconds=0, callback=stop)
        marl_epc.train(algorithm, **options, **cut, quiet=True)
    marl_epc.resume(tmp_path / "cut", workers=1 + (algorithm == "mappo"), quiet=True)
    assert_same_run(tmp_path / "whole", tmp_path / "cut")
    team = marl_epc.load_team(tmp_path / "cut", num_agents=3)
    assert type(team.policy.head.module).__name__ == "Gated"
    assert marl_epc.evaluate(team, 2)["num_agents"] == 3 and onnx_of(team)


def wrong_width(inputs, outputs):
    return nn.Linear(inputs, outputs + 1)


def batch_normed(inputs, outputs):
    return nn.Sequential(nn.BatchNorm1d(inputs), nn.Linear(inputs, outputs))


@dataclass(frozen=True, kw_only=True)
class Loose(mappo_epc.Config):
    def make_policy(self, spec):
        policy = super().make_policy(spec)
        policy.temperature = nn.Parameter(torch.ones(7))
        return policy


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (mappo_epc.Config(actor_network=f"{__name__}:wrong_width"), "each of the 5 actions"),
        (mappo_epc.Config(critic_network=f"{__name__}:batch_normed"), "BatchNorm1d"),
        (mappo_epc.Config(actor_network="shutil:absent"), "no network called 'absent'"),
        (mappo_epc.Config(actor_network="torch.nn:Conv2d"), "numbers of inputs and of outputs"),
        (Loose(), r"temperature has the shape \(7,\)"),
    ],
)
def test_a_network_that_cannot_work_is_refused_before_anything_is_written(config, message, in_tmp):
    with pytest.raises(marl_epc.UsageError, match=message):
        marl_epc.train(config)
    assert not list(in_tmp.iterdir())


def test_a_network_that_came_in_the_runs_folder_is_not_imported(in_tmp):
    options = ONE_GAME["mappo"] | dict(actor_network=GATED, total_steps=8)
    marl_epc.train("mappo", **options, run_dir="run", quiet=True)
    (in_tmp / "run/gift.py").write_text("raise SystemExit")
    path = in_tmp / "run/config.json"
    path.write_text(path.read_text().replace(GATED, "run.gift:Net"))
    with pytest.raises(marl_epc.UsageError, match="--trust"):
        marl_epc.load_team("run")


LEAST = """
import dataclasses, torch
from marl_epc import config
from marl_epc.nn.policy import Policy, decide
from marl_epc.nn.stacked import MLP, Seats

class Idle:
    horizon, needs_state = 1, False
    def __init__(self, policy, spec):
        self.policy, self.spec, self.generator = policy, spec, torch.Generator()
        self.networks = torch.nn.ModuleDict({"policy": policy})
    def inherit(self, weights): self.networks.load_state_dict(weights)
    def act(self, view): return decide(self.policy, self.spec, view, self.generator).actions
    def record(self, transition): pass
    def update(self, progress): return {}
    def state_dict(self): return {}
    def load_state_dict(self, state): pass

@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(config.Config):
    algorithm, original, default_agents = "least_epc", {}, 2
    def default_steps(self, spec, inherited): return 16
    def memory_bytes(self, spec, steps): return {}
    def make_policy(self, spec):
        seats = Seats.of(spec, self.share_parameters)
        return Policy(seats, None, MLP(seats, (spec.inputs.size, spec.num_actions)))
    def make_learner(self, spec, num_envs, steps, seed): return Idle(self.make_policy(spec), spec)
"""


def test_the_least_that_the_protocol_allows(in_tmp, monkeypatch):
    """No sizes, no metrics, and no optional method."""
    (in_tmp / "least_epc.py").write_text(LEAST)
    monkeypatch.syspath_prepend(in_tmp)
    options = dict(stages=2, parallel_games=2, num_envs=4, max_steps=4, eval_episodes=2, workers=1)
    summary = marl_epc.train("least", **options, checkpoint_seconds=0, verbose=True, run_dir="run")
    assert (
        marl_epc.evaluate(marl_epc.load_team("run"), 2)["num_agents"] == summary["num_agents"] == 4
    )
    assert main(["plot", "run", "--out", "curves.png"]) == 0
