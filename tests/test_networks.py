import pytest
import torch
from helpers import config_of

from maddpg_epc.networks import logits_at, make_critic
from marl_epc.envs import spec_of
from marl_epc.nn.attention import attend
from marl_epc.nn.entities import EntityEncoder
from marl_epc.nn.stacked import Seats
from marl_epc.training.replay import JointObservations


def random_play(spec, batch=6):
    torch.manual_seed(0)
    index = torch.arange(spec.num_agents * batch).view(-1, batch)
    return JointObservations(torch.rand(index.numel(), spec.inputs.size), index), torch.randint(
        5, index.shape
    )


def q_values(critic, moment, actions):
    return critic(critic.context(moment, actions), torch.eye(5)[actions].unsqueeze(1))[:, 0]


@pytest.mark.parametrize("env", ["pressureplate", "food_collection"])
@pytest.mark.parametrize("algorithm", ["mappo", "maddpg"])
def test_no_weight_depends_on_the_team_size(algorithm, env):
    config = config_of(algorithm, env=env)
    learners = [config.make_learner(spec_of(config, size), 1, 1, 0) for size in (3, 12)]
    small, large = ({k: v.shape[1:] for k, v in x.networks.state_dict().items()} for x in learners)
    assert small == large


def test_q_ignores_the_order_of_the_others_but_not_what_they_see_and_do():
    config = config_of("maddpg")
    spec = spec_of(config, 4)
    moment, actions = random_play(spec)
    critic = make_critic(config, spec).double()
    moment = moment._replace(rows=moment.rows.double())

    def own(index, actions):
        situation = critic.context(moment._replace(row_of=index), actions)
        return critic(situation, torch.eye(5).double()[actions].unsqueeze(1))[0]

    expected, order = own(moment.row_of, actions), [0, 3, 1, 2]
    torch.testing.assert_close(
        own(moment.row_of[order], actions[order]), expected, atol=1e-12, rtol=0
    )
    assert (own(moment.row_of[order], actions) - expected).abs().max() > 1e-6
    assert (own(moment.row_of[[0, 1, 1, 1]], actions) - expected).abs().max() > 1e-6


def test_sets_are_pooled_in_any_order():
    spec = spec_of(config_of("mappo", env="food_collection", env_args={"features": "raw"}), 3)
    encoder, inputs = EntityEncoder(Seats((0,)), spec.inputs, 8), torch.rand(1, 5, spec.inputs.size)
    swapped = inputs[..., [2, 3, 0, 1, *range(4, spec.inputs.size)]]
    torch.testing.assert_close(encoder(swapped), encoder(inputs))


@pytest.mark.parametrize("networks", ["attention", "mlp"])
def test_no_gradient_leaks_between_agents(networks):
    config = config_of("maddpg", networks=networks)
    spec = spec_of(config, 3)
    moment, actions = random_play(spec)
    learner = config.make_learner(spec, 1, 1, 0)
    outputs = q_values(learner.critic, moment, actions)[1], logits_at(learner.policy, moment)[1]
    sum(output.square().sum() for output in outputs).backward()
    gradients = torch.cat([p.grad.flatten(1) for p in learner.networks.parameters()], dim=1)
    assert gradients.any(dim=1).tolist() == [False, True, False]


@pytest.mark.parametrize("options", [{}, {"kan": True}, {"share_parameters": True}])
def test_an_actor_sees_only_its_own_observation(options):
    config = config_of("mappo", **options)
    spec = spec_of(config, 3)
    inputs = torch.rand(3, 4, spec.inputs.size, requires_grad=True)
    config.make_policy(spec)(inputs)[1].square().sum().backward()
    assert inputs.grad.flatten(1).any(dim=1).tolist() == [False, True, False]


def test_encoding_distinct_rows_once_is_exact():
    config = config_of("maddpg")
    spec = spec_of(config, 2)
    learner = config.make_learner(spec, 1, 1, 0)
    few = JointObservations(torch.rand(3, spec.inputs.size), torch.randint(3, (2, 20)))
    every = JointObservations(few.rows[few.row_of.flatten()], torch.arange(40).view(2, 20))
    actions = torch.randint(5, (2, 20))
    torch.testing.assert_close(*(logits_at(learner.policy, m) for m in (few, every)))
    torch.testing.assert_close(*(q_values(learner.critic, m, actions) for m in (few, every)))


@pytest.mark.parametrize("count", [0, 3])
def test_attention_over_nobody_is_zero(count):
    absent = torch.zeros(1, count, 2, dtype=torch.bool)
    pooled, _ = attend(torch.rand(1, 2, 4), torch.rand(1, count, 2, 4), absent)
    assert pooled.tolist() == [[[0] * 4] * 2]
