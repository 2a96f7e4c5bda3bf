import shlex
import sys
import types

import gymnasium
import numpy as np
import pytest
from helpers import config_of, played, same, summary_of, weights_of

import marl_epc
from examples import corridor
from examples.corridor import Corridor
from mappo_epc import Config
from marl_epc.cli.train import main
from marl_epc.envs import make_env, spec_of
from marl_epc.envs.episodes import Episodes
from marl_epc.teams import video

CORRIDOR = dict(env="pettingzoo:examples.corridor")
FORAGING = dict(env="gym:lbforaging:Foraging-5x5-2p-1f-v3")
SPREAD = dict(env="pettingzoo:mpe2.simple_spread_v4", team_size_arg="N")
SPEAKER = dict(env="pettingzoo:mpe2.simple_speaker_listener_v4")


def needs(options):
    pytest.importorskip(options["env"].split(":")[1])
    return options


def test_the_example_learns_by_its_own_command(tmp_path):
    words = shlex.split(corridor.__doc__.split("mappo_epc")[1])
    assert main(Config, "mappo_epc", [*words, "--stages", "1", "--run_dir", str(tmp_path)]) == 0
    assert summary_of(tmp_path)["evaluation"]["success_rate"] >= 0.9
    env, team = Corridor(4), marl_epc.load_team(tmp_path, seed=0, num_agents=4)
    observations, _ = env.reset(seed=0)
    while env.agents:
        actions = dict(zip(env.possible_agents, team.act(observations, greedy=True), strict=True))
        observations, *_ = env.step(actions)
    assert env.places == env.exits


@pytest.mark.parametrize("algorithm", ["mappo", "maddpg"])
@pytest.mark.parametrize(
    "options",
    [
        CORRIDOR,  # it raises on a masked action, and its agents finish early
        dict(env="pettingzoo:toy_env"),  # so does this, with masks in its infos
        FORAGING,
        SPEAKER | dict(share_parameters=True),
        SPREAD | dict(stages=2, parallel_games=1, entity_layout="4,Nx2,N-1x2,N-1x2"),
        SPREAD
        | dict(
            stages=2,
            parallel_games=1,
            env_args=dict(num_agent_neighbors=2, num_landmark_neighbors=2),
        ),
    ],
    ids=["corridor", "toy", "foraging", "speaker", "layout", "neighbours"],
)
def test_both_learners_train(algorithm, options, tmp_path):
    config = config_of(algorithm, **needs(options), total_steps=64, eval_every=64, eval_episodes=2)
    summary = marl_epc.train(config, run_dir=tmp_path)
    assert summary["num_agents"] == 2 * config.stages
    assert all(game["updated"] for stage in summary["stages"] for game in stage["games"])
    assert np.isfinite(summary["evaluation"]["mean_return"])


def test_without_a_success_measure_it_says_so(tmp_path, capsys):
    summary = marl_epc.train(config_of("mappo", env="pettingzoo:toy_env"), run_dir=tmp_path)
    assert summary["evaluation"]["success_rate"] is None
    assert "no measure of success" in capsys.readouterr().out
    with pytest.raises(marl_epc.UsageError, match="cannot be shown"):
        next(video.episode(marl_epc.load_team(tmp_path), 0)).picture()


@pytest.mark.films
def test_an_environment_that_takes_the_mode_at_each_render_is_drawn(tmp_path, monkeypatch):
    def render(self, mode="human"):
        return np.full((4, 4, 3), self.clock) if mode == "rgb_array" else None

    monkeypatch.setattr("toy_env.Toy.render", render)
    marl_epc.train(config_of("mappo", env="pettingzoo:toy_env"), run_dir=tmp_path)
    frames = video.preview(marl_epc.load_team(tmp_path), 0)
    assert [np.asarray(frame)[-1, -1, 0] for frame in frames] == [0, 1, 2, 3, 4]


def test_only_the_seat_of_a_dead_agent_reaches_the_critic():
    env = make_env(config_of("mappo", **CORRIDOR, critic="central"), 2, 30, 0)
    outcome = env.step(env.view().masks.argmax(axis=-1))
    view = env.view(with_state=True)
    dead = view.state[1, outcome.terminated[1]]
    assert 0 < len(dead) < 30 and (dead == [0] * 20 + [1, 0, 0, 0, 0, 0]).all()
    assert not view.state[0, outcome.terminated[1], 10:].any()


def test_the_dead_share_the_teams_reward_and_their_critic_sees_the_living():
    config = config_of("mappo", **CORRIDOR, team_reward=0.5, critic="central")
    stream = Episodes(make_env(config, 2, 30, 0), 8, team_reward=0.5, with_state=True)
    step = [stream.step(stream.view.masks.argmax(axis=-1)) for _ in range(2)][-1]
    dead = ~step.before.alive
    assert dead.any() and (step.rewards[dead] == -0.25).all()
    assert step.before.state[dead][:, 10:20].any(axis=1).all()


def test_worker_processes_change_nothing():
    games = [played(config_of("mappo", **CORRIDOR, env_workers=n, eval_every=999)) for n in (0, 3)]
    games[1].episodes.env.close()
    assert same(*map(weights_of, games))


@pytest.mark.parametrize("options", [CORRIDOR, SPEAKER], ids=["corridor", "mpe"])
def test_state_is_restored_in_mid_episode(options):
    first, second = (make_env(config_of("mappo", **needs(options)), 2, 3, seed) for seed in (0, 1))
    for _ in range(3):
        first.reset(np.flatnonzero(first.step(first.view().masks.argmax(-1)).terminated.all(0)))
    second.load_state_dict(first.state_dict())
    assert all(map(np.array_equal, first.view(True), second.view(True)))


def test_foraging_time_limit_can_be_read_as_a_truncation():
    env = make_env(config_of("mappo", **needs(FORAGING), time_limit_is="truncation"), 2, 1, 0)
    outcomes = [env.step(np.zeros((2, 1), int)) for _ in range(50)]
    assert [o.truncated[0] for o in outcomes] == [False] * 49 + [True]
    assert not outcomes[-1].terminated.any()


def test_unlike_agents_are_padded_and_masked():
    config = config_of("mappo", **needs(SPEAKER))
    assert spec_of(config, 2).kinds == (0, 1)
    assert make_env(config, 2, 1, 0).view().masks.sum(axis=-1).tolist() == [[3], [5]]


def test_a_team_plays_under_the_old_gym_api(tmp_path, monkeypatch):
    """A mock of gym whose id is also one of ours, as the reference package's are."""
    name = "pressureplate-linear-2p-v0"

    class Old:
        def __init__(self):
            self.inner, self.unwrapped = gymnasium.make(name).unwrapped, self
            self.observation_space, self.action_space = (
                self.inner.observation_space,
                self.inner.action_space,
            )
            self.close = self.inner.close

        def reset(self):
            return self.inner.reset(seed=0)[0]

        def step(self, actions):
            observations, _, done, _, _ = self.inner.step(actions)
            return observations, [1, 2], [done, done], {}

    registry = {name: types.SimpleNamespace(entry_point="old:Old", max_episode_steps=None)}
    gym = types.SimpleNamespace(
        envs=types.SimpleNamespace(registry=registry), make=lambda *_, **__: Old()
    )
    monkeypatch.setitem(sys.modules, "gym", gym)
    marl_epc.train("mappo", stages=1, stop_at_success=1, run_dir=tmp_path, quiet=True)
    result = marl_epc.evaluate(marl_epc.load_team(tmp_path), 20, env=f"gym:gym:{name}")
    assert result["success_rate"] >= 0.9
    assert result["mean_return"] == pytest.approx(3 * result["mean_length"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (SPREAD | dict(stages=2), "change with the team.*--entity_layout"),
        (SPREAD | dict(entity_layout="4,Nx2"), "describes 8 values.*has 12"),
        (SPREAD | dict(env_args={"cycles": 3}), "unexpected keyword argument 'cycles'"),
        (SPREAD | dict(stop_at_success=1), "no measure of success"),
        (SPEAKER | dict(stages=2), "--team_size_arg"),
        (dict(env="gym:gymnasium:CartPole-v1"), "not a multi-agent"),
    ],
)
def test_refusals(options, message, in_tmp):
    with pytest.raises(marl_epc.UsageError, match=message):
        marl_epc.train(config_of("mappo", **needs(options)))
    assert not list(in_tmp.iterdir())
