"""Memory, stacked frames, pictures and turns."""

import numpy as np
import pytest
import torch
from helpers import advantages_of, config_of, played, weights_of
from odd_env import Odd, Turns

import marl_epc
from marl_epc.envs import make_env, spec_of
from marl_epc.nn.memory import GRU
from marl_epc.nn.stacked import Seats
from marl_epc.teams.team import Team
from marl_epc.training.checkpoint import restore, saved_state
from marl_epc.training.game import Game
from marl_epc.training.jobs import Job
from marl_epc.utils.compute import torch_settings
from marl_epc.utils.storage import pack, unpack


@pytest.fixture(autouse=True)
def one_thread():
    with torch_settings(1):
        yield


def odd(habit, algorithm="mappo", **options):
    arguments = {"habit": habit, "max_cycles": 3}
    return config_of(algorithm, env=Odd, env_args=arguments, max_steps=None, **options)


def by_name(team, habit, episodes=10):
    env, total = Odd(habit, 3), 0
    for seed in range(episodes):
        observations, infos = env.reset(seed=seed)
        team.reset()
        while env.agents:
            observations, rewards, *_, infos = env.step(team.act_by_name(observations, infos, True))
            total += sum(rewards.values())
    return total / episodes


@pytest.mark.parametrize(
    ("habit", "algorithm", "options"),
    [
        ("cue_once", "mappo", dict(memory="gru", minibatches=1)),
        ("cue_once", "maddpg", dict(frame_stack=3, update_every=8, learning_rate=0.01, n_step=1)),
        ("picture", "mappo", dict(total_steps=480, minibatches=1, share_parameters=True)),
        (
            "picture",
            "maddpg",
            dict(
                total_steps=640, update_every=8, learning_rate=0.01, n_step=1, share_parameters=True
            ),
        ),
    ],
)
def test_what_needs_memory_or_eyes_is_learned(habit, algorithm, options):
    game = played(
        odd(habit, algorithm, **dict(total_steps=1600, eval_every=10**6, hidden_dim=32) | options)
    )
    team = Team(game.config, game.spec, game.learner.policy)
    assert by_name(team, habit) == marl_epc.evaluate(team, 25, greedy=True)["mean_return"] == 6


def test_the_unit_is_torchs_gru():
    ours, theirs = GRU(Seats((0,)), 3, 4), torch.nn.GRU(4, 4)
    for name, layer in (("ih", ours.from_inputs.last), ("hh", ours.from_memory)):
        layer.bias.data.normal_()
        getattr(theirs, f"weight_{name}_l0").data = layer.weight.data[0].T.contiguous()
        getattr(theirs, f"bias_{name}_l0").data = layer.bias.data[0, 0]
    x, start = torch.randn(1, 10, 3), torch.randn(1, 2, 4)
    expected = theirs(ours.from_inputs.hidden[0](x).relu().view(5, 2, 4), start)[0]
    torch.testing.assert_close(ours(x, start, None, None)[1].view(5, 2, 4), expected)


def collected(game):
    steps = []
    for _ in range(game.learner.horizon):
        steps.append(game.episodes.step(game.learner.act(game.episodes.view)))
        game.learner.record(steps[-1])
    return steps


@pytest.mark.parametrize(
    "options",
    [
        dict(env="battle", num_agents=16, max_steps=5, share_parameters=True),
        dict(env="pettingzoo:examples.corridor"),
        dict(env=Turns),
    ],
    ids=["sets", "deaths", "turns"],
)
def test_a_replayed_sequence_gives_the_logits_that_were_acted_on(options):
    game = Game(Job(config_of("mappo", memory="gru", rollout_steps=7, **options), 0, 0))
    learner = game.learner
    game.iterate()
    learner.policy.head.scale_output(10)
    collected(game)
    assert learner.memories["policy"].any() and learner.memories["critic"].any()
    for optimiser in (learner.optimisers["policy"], learner.optimisers["critic"]):
        optimiser.step = lambda *_: None
    assert learner.update(0)["kl"].max() < 1e-7
    collected(game)
    learner.memories["policy"] = 30 * torch.randn_like(learner.memories["policy"])
    assert learner.update(0)["kl"].max() > 1e-5


def test_no_memory_leaks_across_episodes_or_copies():
    game = Game(Job(odd("cue_once", memory="gru", rollout_steps=9, share_parameters=False), 0, 0))
    learner, steps = game.learner, collected(game)
    with torch.no_grad():
        rollout = learner.buffer.take(learner._evaluate_states)
    logits, values = rollout.logits, rollout.values
    truncations = [(t, c) for t, step in enumerate(steps) for c in np.flatnonzero(step.truncated)]
    for end, copy in truncations:
        if end >= 3:  # a whole episode, played again alone
            views = [step.before for step in steps[end - 2 : end + 1]] + [steps[end].after]
            states = torch.tensor(np.stack([view.state[:, copy] for view in views], axis=1))
            empty = torch.zeros(2, 1, 8)
            with torch.no_grad():
                alone = learner._in_reward_units(learner.critic.unroll(states, empty)[0])
                acted = learner.policy.unroll(states[:, :3, :2], empty)[0]
            torch.testing.assert_close(alone[:, :3], values[:, end - 2 : end + 1, copy])
            torch.testing.assert_close(alone[:, 3], rollout.next_values[:, end, copy])
            np.testing.assert_allclose(acted, logits[:, end - 2 : end + 1, copy], atol=1e-6)
    assert len(truncations) > 16


@pytest.mark.parametrize(
    "options", [dict(memory="gru"), dict(frame_stack=2), dict(memory="gru", env=Turns)]
)
def test_a_checkpoint_changes_nothing(options):
    config = config_of("mappo", rollout_steps=3, total_steps=120, eval_every=999, **options)
    first, second = Game(Job(config, 0, 0)), Game(Job(config, 0, 0))
    first.iterate()
    restore(second, unpack("state", pack("state", saved_state(first))))
    for game in (first, second):
        while not game.ending:
            game.iterate()
    np.testing.assert_equal(weights_of(first), weights_of(second))


def test_memory_goes_through_a_curriculum_and_reset_clears_it(tmp_path):
    marl_epc.train(
        config_of("mappo", memory="gru", stages=2, parallel_games=1, total_steps=64),
        run_dir=tmp_path,
    )
    team, seen = marl_epc.load_team(tmp_path), marl_epc.parallel_env().reset(seed=0)[0]
    memories = []
    for begins in (True, False, True):
        if begins:
            team.reset()
        assert team.act_by_name(seen).keys() == seen.keys()
        memories.append(team.memory)
    assert torch.equal(memories[0], memories[2]) and not torch.equal(memories[0], memories[1])


def test_rewards_between_turns_go_to_the_move_before_them():
    game = Game(Job(config_of("mappo", env=Turns, num_envs=1), 0, 0))
    game.episodes.head_start[:] = 0
    collected(game)
    values = torch.tensor([[1.0, 99, 3, 99], [99, 2, 99, 4]])  # those while waiting must cancel
    rollout, advantages = advantages_of(game, values, torch.zeros(2, 1), gamma=0.5, gae_lambda=0.1)
    a_last, b_last = 100 + 1000 - 3, 2000 - 4
    a_first = (1 + 10) + 0.5 * 3 - 1 + 0.05 * a_last
    b_first = (20 + 200) + 0.5 * 4 - 2 + 0.05 * b_last
    moves = rollout.masks.any(dim=-1)
    assert moves.tolist() == [[1, 0, 1, 0], [0, 1, 0, 1]]
    assert advantages[moves].tolist() == pytest.approx([a_first, a_last, b_first, b_last])


def test_an_actor_learns_nothing_from_the_turns_of_another():
    learners = []
    for other in (0, 2):
        game = Game(Job(config_of("mappo", env=Turns), 0, 0))
        collected(game)
        arrays = game.learner.buffer.arrays
        waits = ~arrays["masks"].any(axis=-1)
        arrays["actions"][waits], game.learner.buffer.inputs[waits] = other, other
        game.learner.update(0)
        learners.append(game.learner.policy.head.state_dict())
    torch.testing.assert_close(*learners, atol=0, rtol=0)


def test_pictures_are_shrunk_and_stored_as_bytes():
    games = [
        played(odd("picture", name, total_steps=32, eval_every=99)) for name in ("mappo", "maddpg")
    ]
    assert games[0].spec.inputs.entities[0].grid == (66, 4)
    assert (
        games[0].learner.buffer.inputs.dtype
        == games[0].learner.buffer.critic_inputs.dtype
        == np.uint8
    )
    assert games[1].learner.replay.arrays["now"][0, 0, 0].nbytes == 66 * 4 * 3
    assert spec_of(odd("picture", images="flat"), 2).observation.own == 200 * 12 * 3


def test_frames_are_stacked_within_an_episode():
    env = make_env(config_of("mappo", env=Turns, frame_stack=2), 2, 1, 0)
    for _ in range(2):
        env.step(np.zeros((2, 1), int))
    assert env.view().observations[0, 0].tolist() == [0, 0.5]  # its own two turns
    env.step(np.zeros((2, 1), int))
    env.reset(np.array([0]))
    assert not env.view().observations.any()


def test_a_run_too_large_for_the_disk_is_refused(in_tmp, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: type("Usage", (), {"free": 10**4}))
    with pytest.raises(marl_epc.UsageError, match="GB of disk"):
        marl_epc.train(config_of("mappo"))
    assert not list(in_tmp.iterdir())


@pytest.mark.parametrize(
    ("options", "message"), [(dict(memory="gru"), "--memory"), (dict(env=Turns), "take turns")]
)
def test_what_maddpg_cannot_do_is_refused(options, message, in_tmp):
    with pytest.raises(marl_epc.UsageError, match=message):
        marl_epc.train("maddpg", **options)
