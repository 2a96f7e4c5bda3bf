#import "style.typ": *
#import "hyperparameters.typ": options

#pagebreak()
#counter(heading).update(0)
#set heading(numbering: "A.1", supplement: [Appendix])
#show figure: set block(breakable: true)

= Hyperparameters <hyperparameters>

The first two tables list each learner's hyperparameters, with their names on our command line. @conditions then gives each condition's stages and budgets, and the options that the study sets for it, which take precedence. When exploration restarts, gradients are not pooled, and MADDPG's entropy bonus is reset to 0.25, which is half its first value, and decays to 0.05. With MAPPO only Robots has sets of entities, which are embedded and pooled before the MLP, and only PressurePlate ever restarts exploration. With the robots' continuous actions, the log-barrier keeps an action's mean away from its bounds. No run shares its reward unless @conditions says so. All networks have ReLU activations, except the KANs, and are trained by Adam.
The runs were made on #data.processors.join(", ", last: " and ") processors. A run repeats exactly from its `config.json` with the same code, processor and libraries.

#figure(
  options("maddpg"),
  caption: [MADDPG's options, with those of EPC.],
)
#figure(
  options("mappo"),
  caption: [MAPPO's options, with those of EPC. On PressurePlate, MLPs and KANs have the same options, except for those of the splines.],
)
#figure(
  numbers(data.tables.conditions, left: 5, size: 7pt, columns: (auto, auto, auto, auto, 1fr)),
  caption: [The conditions, named as in `report/study.toml`. The three middle columns have an entry for each stage. A _twin_ is the second fine-tuning of a parent, and _patient_ is training from scratch on the curriculum's environment steps.],
) <conditions>

= Tuning <tuning>

The learners' defaults were developed on PressurePlate and on the tasks of this report, with seeds below 3000, and mostly with the attention networks. To be fair to the baselines, we gave each of the three that train from scratch the same five tries at each task's middle size. The two without attention also had those tries at the first size, and MLPs had seven more in Food Collection, where they learned little.
Each baseline uses its best try, and at the largest size that of the middle size. The curricula and EPC keep the defaults. Most tries have a single seed, so the best one may be best by chance.

#figure(
  numbers(data.tables.tuning, left: 4, grouped: true, size: 7pt, columns: (auto, auto, auto, 1fr, auto)),
  caption: [Every try that we made for this study after the defaults were fixed, on seeds from 100. On the tasks with two sides, the return is the sum of both sides' returns in a tournament among all tries.],
)

#pagebreak()
#show figure: set block(breakable: false)
= Every run <every-run>

Each table lists one part of the study, with the returns of its runs in the order of their seeds. On the paper's tasks, _scratch_ is attention from scratch. The runs with three parents chosen from six, and those of 24 agents without shaking, shared their cores with other work, so their minutes cannot be compared with the others'.

#figure(image("figures/success.svg"), caption: [The share of training episodes that succeed on the official levels, for the runs of @returns.]) <successes>

#for (name, part) in data.parts {
  figure(
    numbers(data.tables.at(name), left: 2, grouped: true, size: 7.5pt, columns: (auto, auto, auto, auto, 1fr)),
    caption: [#part.name#if name.contains(regex("maddpg|mappo|kan")) [ on PressurePlate] (#raw(name)), with #part.episodes episodes to an evaluation. Agent-steps and minutes of one core are those of an average run, over all its games up to that size.],
  )
}

#pagebreak()
= Departures from the paper and the earlier project <departures>

`--preset paper` restores the starred rows of @from-paper, and `--preset original` those of @from-course.
Four differences from the authors' code remain with `--preset paper`. We sample one batch for all agents, and not one for each. The attention networks are ours, at the authors' width. In Battle a death is terminal. Food Collection's observation lacks the authors' constant flags.

#figure(
  words(
    (auto, 1fr, 1.35fr),
    ([], [The authors' code], [Ours]),
    [Tasks], [Food Collection, Grassland, Battle], [Those three, PressurePlate, and others],
    [Team sizes], [3 to 24, 5 to 40, and 8 to 32], [3 to 12, 5 to 20, and 4 to 16],
    [Learners], [MADDPG], [MADDPG, and MAPPO with MLPs or KANs],
    [Networks], [Attention over entities, and over agents], [Also the earlier project's attention, and a bilinear term in an agent's embedding and action],
    [Weights], [Each agent's own], [Its own, or shared (@conditions)],
    [Comparison], [Equal steps per game], [Equal steps per game, and equal total steps],
    thin,
    [Actions\*], [Soft mixtures of the five moves], [One of the five],
    [Values\*], [As they are], [Rewards scaled per agent; a square-root scale],
    [Size of the actor's gradient\*], [As it is, with a penalty on logits], [Scaled to one per agent],
    [Observations\*], [Raw], [Added features],
    [Actor's gradient\*], [Gumbel-softmax], [The exact expectation],
    [Exploration\*], [Sampling alone], [An annealed bonus for entropy, with a log-barrier],
    [Critic's target\*], [One step], [Three steps],
    [Replay\*], [A million steps, sampled evenly], [At most 0.6 GB, with new steps favoured],
    [Other settings\*], [Width 32, learning rate 0.01, discount 0.95, $tau$ 0.01, a batch of 1,024 every 100 steps], [Those of @hyperparameters],
    [Games in a stage\*], [Six or nine], [Three or six],
    [Episodes in a game\*], [20,000 to 100,000], [1,500 to 11,500 in EPC on the paper's tasks],
    [Crossing\*], [Parents joined end to end], [Agents matched by job; either parent may come first],
    [Fine-tuning\*], [From the unchanged copy], [Its schedules go on, and its near-identical agents pool their gradients. One that is stuck is made more random],
    [A game's team\*], [Its last weights], [A play-off among the last, best and inherited weights; with two sides, each side's last and inherited],
    [Selection\*], [By return, on as many episodes as training. Their scripts ask for 2,000 episodes, but their code ignores that. Our preset plays 2,000], [On at most 15% as many steps as training, spent on close calls. A team that never succeeds ranks last],
  ),
  caption: [Departures from the paper.],
) <from-paper>

#figure(
  words(
    (auto, 1fr, 1.35fr),
    ([], [The earlier project], [Ours]),
    [Environment], [A fork with other rewards], [The original package's rules and rewards, with more levels and optional live observations],
    [Fitness], [Each agent's mean reward in training], [The team's return on fresh episodes],
    [Crossing and fine-tuning], [End to end, from the unchanged copy], [As in @from-paper],
    [`--kan`], [Has no effect], [Makes actors and critics KANs],
    [Position], [$x$ and $y$], [Position features],
    [MADDPG's values], [As they are], [Rewards scaled per agent; a square-root scale],
    thin,
    [Training\*], [One episode (MAPPO) or 1,000 (MADDPG)], [Hundreds of thousands of steps, or more],
    [Time limit\*], [500 steps (MAPPO) or 100 (MADDPG)], [$25 N$ steps],
    [MAPPO\*], [Learning rates 0.00002 and entropy bonus 0.001, both constant], [On PressurePlate 0.008 and 0.05, both falling, and the report's aids],
    [MADDPG\*], [Embeddings of width 512, and the paper's learning rate, discount, $tau$, batch and gradient], [Width 16, tuned settings, and the aids],
  ),
  caption: [Departures from the earlier student project @course.],
) <from-course>
