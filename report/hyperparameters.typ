// The tables of hyperparameters. Their values are those that the published runs stored.
#import "style.typ": *

#let meanings = (
  "Networks": (
    networks: [Kind of network],
    critic: [A critic sees the task's state for its agent (central), or also gets a term from each teammate (pooled)],
    hidden_dim: [Width of the hidden layers],
    embed_dim: [Width of the entities' embeddings],
    grid_size: [Intervals of a KAN's splines, on $[-1, 1]$],
    spline_order: [Degree of a KAN's splines],
    nearness: [Generic features that show which offsets in an observation are small],
    share_parameters: [Agents share their weights],
  ),
  "Learning": (
    num_envs: [Copies of the environment that are stepped at once],
    agents_at_once: [Most agents in all those copies together, which lowers their number in large teams],
    gamma: [Discount $gamma$],
    gae_lambda: [$lambda$ of the advantage estimates],
    n_step: [Rewards summed before bootstrapping],
    learning_rate: [Learning rate],
    policy_lr: [Learning rate of the actors],
    value_lr: [Learning rate of the critics],
    lr_decay: [Share of the learning rate that is left at the end],
    max_grad_norm: [Norm at which each agent's gradient is clipped],
    tau: [Rate $tau$ at which the target networks follow the trained ones],
    batch_size: [Transitions in a batch],
    update_every: [Environment steps between updates],
    buffer_size: [Most transitions in the replay buffer],
    buffer_gb: [Most gigabytes in the replay buffer],
    actor_gradient: [The actor's gradient is the exact expectation, or a Gumbel-softmax sample],
    rollout_steps: [Steps of each copy of the environment between updates],
    minibatches: [Minibatches in an epoch],
    max_policy_train_iters: [Epochs of the actors on each rollout],
    value_train_iters: [Epochs of the critics on each rollout],
    target_kl_div: [KL divergence at which the actors' update stops early],
    ppo_clip_val: [Clip range $epsilon$ of the probability ratio],
    value_clip: [Clip range of the critics' normalised values],
  ),
  "Training aids": (
    entropy_coef: [Entropy bonus at the start],
    entropy_decay: [Share of the entropy bonus that is left at the end],
    barrier: [Weight of the log-barrier, as a multiple of the entropy bonus],
    shake: [Factor on the last layers when a team is shaken, where 1 means never],
    update_rule: [Scaling of rewards, values and gradients],
    value_transform: [Scale on which values are learned],
    recency: [Exponent $p$ that favours new steps: a replayed step's relative age is $u^p$, for a uniform $u$],
  ),
  "EPC": (
    parallel_games: [$K$, the teams that survive a stage],
    first_games: [Games in the first stage, if not $K$],
    crossing: [Which parent gives the first half of a child],
    seating: [A new agent copies the one whose job is most alike],
    fine_tuning: [Exploration restarts only if smaller teams succeeded and the clone hardly ever does],
    soften: [Factor on the actors' last layer when exploration restarts],
    kin_pooling: [Share of an agent's gradient that is pooled],
    keep: [How a game's final weights are chosen],
    selection: [How teams are compared],
    eval_episodes: [Most episodes in one round of selection or of a play-off],
  ),
)

// Options that the study leaves switched off, with the value that does so.
#let off = (
  team_reward: "0",
  critic_warm_up: "0",
  learning_starts: "0",
  priority: "0",
  soft_actions: "false",
  logit_penalty: "0",
  spline_penalty: "0",
  memory: "none",
)
// Options whose effect another table shows, and the noise of continuous actions, which no task of
// MADDPG's has.
#let elsewhere = ("budgets", "kan", "action_noise")

// List one learner's options. One that is neither described nor switched off stops the build.
#let options(learner) = {
  let (head, ..rows) = data.tables.at(learner + " options")
  let values = rows.map(((name, ..row)) => (name, row)).to-dict()
  let described = meanings.values().sum()
  if data.published {
    for (name, row) in values {
      let is-off = name in off and row.all(value => value in (off.at(name), ""))
      assert(name in described or name in elsewhere or is-off, message: "Describe the option " + name)
    }
  }
  let body = for (group, members) in meanings {
    members.pairs().filter(((name, _)) => name in values).map(((name, meaning)) => (group, meaning, raw(name), ..values.at(name)))
  }
  let columns = (auto, 1fr) + (auto,) * head.len()
  numbers((([], [Meaning], ..head), ..body), left: 3, grouped: true, size: 7.5pt, columns: columns)
}
