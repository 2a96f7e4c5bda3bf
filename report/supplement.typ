#import "style.typ": *
#import "diagrams.typ"
#show: paper.with([Does evolution help a team grow? \ #text(size: 13pt, weight: "regular")[Supplement: departures, every test, and every run]])

= Departures from the paper and the course project <departures>

`--preset paper` restores the starred rows of @from-paper, and `--preset original` those of @from-course.

#figure(
  words(
    (auto, 1fr, 1.35fr),
    ([], [The authors' code], [Ours]),
    [Tasks], [Food Collection, Grassland, Battle], [Those, and PressurePlate],
    [Learners], [MADDPG], [MADDPG, MAPPO, IPPO, KANs and QMIX],
    [Networks], [Attention over entities, and over agents], [Also the course project's attention, and a direct product of an agent's embedding and its action],
    [Weights], [Each agent's own], [Its own; shared within a side in Grassland and Battle, and in PressurePlate's largest teams],
    [Largest teams], [Food 24, Grassland 40, Battle 32], [12, 20 and 16 with evolution; the same as theirs without it],
    [Comparison], [Equal steps per game; one method's side against another's], [Also equal total steps; every side against every method's],
    [Settings evolve], [No], [Optionally],
    thin,
    [Actions\*], [Soft mixtures of the five moves], [One of the five],
    [Values\*], [As they are], [Rewards scaled per agent; a square-root scale],
    [Size of the actor's gradient\*], [As it is, with a penalty on logits], [Scaled to one per agent],
    [Observations\*], [Raw], [Added features],
    [Actor's gradient\*], [Gumbel-softmax], [The exact expectation],
    [Exploration\*], [Sampling alone], [An annealed bonus for entropy, with a log-barrier],
    [Critic's target\*], [One step], [Three steps],
    [Replay\*], [A million steps, sampled evenly], [At most 0.6 GB, with new steps favoured],
    [Other settings\*], [Width 32, learning rate 0.01, discount 0.95, $tau$ 0.01, a batch of 1,024 every 100 steps], [@settings],
    [Games in a stage\*], [Six or nine], [Two to six (@budgets)],
    [Episodes in a game\*], [20,000 to 100,000], [Far fewer (@budgets)],
    [Crossing\*], [Parents joined end to end], [Agents matched by job; either parent may come first],
    [Fine-tuning\*], [From the unchanged copy], [A bad child is made more random. A good one gets smaller steps, and its near-identical agents pool their gradients],
    [A game's team\*], [Its last weights], [A play-off among the last, best and inherited weights; with two sides, the last],
    [Selection\*], [By return, on as many episodes as training. Their scripts ask for 2,000, but the code never reads that; the preset plays 2,000], [On at most 15% as many steps, spent on close calls. A team that never succeeds ranks last],
  ),
  caption: [Departures from the paper.],
) <from-paper>

#figure(
  words(
    (auto, 1fr, 1.35fr),
    ([], [The course project], [Ours]),
    [Environment], [A fork with other rewards], [The original package's rules and rewards, with more levels and optional live observations],
    [Fitness], [Each agent's mean reward in training], [The team's return on fresh episodes],
    [Crossing and fine-tuning], [End to end, from the unchanged copy], [As in @from-paper],
    [`--kan`], [Has no effect], [Makes actors and critics KANs],
    [Position], [$x$ and $y$], [Position features],
    [MADDPG's values], [As they are], [Rewards scaled per agent; a square-root scale],
    thin,
    [Training\*], [One episode (MAPPO) or 1,000 (MADDPG)], [Hundreds of thousands of steps, or more],
    [Time limit\*], [500 steps (MAPPO) or 100 (MADDPG)], [$25 N$ steps],
    [MAPPO\*], [Learning rates 0.00002 and entropy bonus 0.001, both constant], [@settings, and the report's aids],
    [MADDPG\*], [Embeddings of width 512, and the paper's learning rate, discount, $tau$, batch and gradient], [Width 16, @settings, and the aids],
  ),
  caption: [Departures from the course project.],
) <from-course>

#figure(diagrams.critic, caption: [Agent $i$'s networks in MADDPG. Attention is $sum_(j != i) alpha_j x_j$, with $alpha_j = op("softmax")_j ((W_q x_i)^top W_k x_j slash sqrt(d))$ for keys of width $d$.])

= The declared runs <declared>

#if data.runs == data.declared [All #data.runs declared runs] else [Of the #data.declared declared runs, #data.runs] are published. They took #data.steps million steps, and #data.hours hours of one core of an
#data.processors.map(((name, _)) => name).join(", ", last: " or "), on a busy machine. A run repeats exactly from its `config.json` on the same processor and libraries.
On another it is as good as a new seed, and some pairs of runs were made on different ones.

#figure(numbers("conditions", left: 3, columns: (auto, auto, 1fr, auto)), caption: [The parts of the study and of the survey, with their published runs.]) <parts>

#figure(tests(data.survey), caption: [The survey's tests, which have no margins; the report has the study's. A comparison that serves two questions is corrected within each. `report/study.toml` defines the last three.])

#figure(
  numbers("games", grouped: true),
  caption: [The survey's mean returns in the paper's games. At a task's first size, scratch and vanilla are the same run. Tournament returns depend on the opponents, so compare them only within a row.],
)

#figure(image("figures/team-sizes.svg"), caption: [PressurePlate in the survey, where agents see each other. A dot is a seed, and a bar the mean. Weights are shared, except in the retuned scratch, and EPC has about three times the others' steps.])

#figure(image("figures/poor-settings.svg"), caption: [MAPPO with four agents, from the course project's learning rates and entropy bonus. The random search trains six first settings for all four generations' steps, and keeps the best.])

#for (part, name) in data.parts {
  figure(
    numbers(part, left: 2, grouped: true),
    caption: [#name: every seed, in order. Steps and minutes are a run's mean, over all its games up to that size. Where a seed has several vanilla runs, it has their mean. #if "Greedy, %" in data.tables.at(part).first() ["Greedy" is the mean share when agents always take their likeliest action.] else [Returns are from the tournament.] #if "Coverage, % by seed" in data.tables.at(part).first() [Coverage is the share of foods or landmarks covered at the last step.]],
  )
}

= Tuning and settings

#figure(image("figures/evolved-settings.svg"), caption: [*The first generation already finds usable learning rates.* Each game's settings in EPC with mutation. Within a generation, each column is a seed.]) <settings-found>

#figure(numbers("tuning", left: 2), caption: [Every try at training 24 agents from scratch with MAPPO and live observations, best last.]) <tuning>

#figure(numbers("tuning_mlp", left: 2), caption: [Every try at tuning MADDPG with MLPs, on Food Collection with 6 agents. The defaults are in @settings.]) <tuning-mlp>

#figure(numbers("budgets"), caption: [EPC's stages in each part.]) <budgets>

#figure(
  grid(columns: 2, column-gutter: 1.5cm, row-gutter: 0.5em, [*MAPPO*], [*MADDPG*], numbers("mappo_settings"), numbers("maddpg_settings")),
  kind: table,
  caption: [The learners' default settings. The bonus's $beta$ starts at `entropy_coef`, and $c$ is `barrier`. `--help_all` explains the others.],
) <settings>
