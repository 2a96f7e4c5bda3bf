#import "style.typ": *

= Departures from the paper and the course project <departures>

`--preset paper` restores the starred rows of @from-paper, and `--preset original` those of @from-course.

#figure(
  words(
    (auto, 1fr, 1.35fr),
    ([], [The authors' code], [Ours]),
    [Tasks], [Food Collection, Grassland, Battle], [Those, and PressurePlate],
    [Learners], [MADDPG], [MADDPG, MAPPO, IPPO and KANs],
    [Actions], [Soft mixtures of the five moves], [One of the five],
    [Networks], [Attention over entities, and over agents], [Also the course project's attention, and a direct product of an agent's embedding and its action],
    [Values], [As they are], [Rewards scaled per agent; a square-root scale],
    [Size of the actor's gradient], [As it is], [Scaled to one per agent],
    [Weights], [Each agent's own], [Its own; shared within a side in Grassland and Battle, and in PressurePlate's largest teams],
    [Largest teams], [Food 24, Grassland 40, Battle 32], [12, 20 and 16],
    [Comparison], [Equal steps per game; one method's side against another's], [Also equal total steps; every side against every method's],
    [Settings evolve], [No], [Optionally],
    thin,
    [Observations\*], [Raw], [Added features (@aids)],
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
    [Selection\*], [By return, on as many episodes as training; the preset plays the 2,000 that their scripts ask for], [On at most 15% as many steps, spent on close calls. A team that never succeeds ranks last],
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
    [MAPPO\*], [Learning rates 0.00002 and entropy bonus 0.001, both constant], [@settings, and the aids of @aids],
    [MADDPG\*], [Embeddings of width 512, and the paper's learning rate, discount, $tau$, batch and gradient], [Width 16, @settings, and the aids],
  ),
  caption: [Departures from the course project.],
) <from-course>

= The declared study <declared>

The #data.runs runs took #data.steps million steps, and #data.hours hours of one core of an
#data.processors.map(((name, _)) => name).join(", ", last: " or "), on a busy machine. A run repeats exactly from its `config.json` on the same processor and libraries.
On another it is as good as a new seed, and some pairs of runs were made on different ones.

#figure(numbers("conditions", left: 3, columns: (auto, auto, 1fr, auto)), caption: [The study's parts.]) <parts>

#figure(
  {
    set text(size: 8.5pt)
    let asked = none
    let body = for found in data.survey.values() {
      if found.asks != asked { (thin, table.cell(colspan: 7, emph(found.asks))) }
      asked = found.asks
      (found.compares, found.where, found.at("ahead", default: [$n =$ #found.pairs]), found.gap, found.p_alone, found.p, greyed(found.verdict))
    }
    ruled(
      (3cm, 1fr, auto, auto, auto, auto, auto),
      (x, _) => if x in (2, 3, 4, 5) { end } else { start },
      ([Difference], [Where, and agents], [Ahead], [Mean \[95%\]], [$p$], [$p_"Holm"$], [Verdict]).map(strong),
      ..body,
    )
  },
  caption: [Every declared test, under its question and measure. "Ahead" counts the pairs in which the first method leads. The interval and $p$ make no allowance for the other tests. A comparison that serves two questions is corrected within each.],
) <tests>

#for (part, name) in data.parts {
  figure(
    numbers(part, left: 2, grouped: true),
    caption: [#name: every run, in order of seed. Steps and minutes are a run's mean, over all its games up to that size. #if "Greedy, %" in data.tables.at(part).first() ["Greedy" is the mean share when agents always take their likeliest action.] else [Returns are from the tournament.] #if "Coverage, % by seed" in data.tables.at(part).first() [Coverage is the share of foods covered at the last step.]],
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
  caption: [The learners' default settings. The bonus's $beta$ starts at `entropy_coef`, and $c$ is `barrier`. `docs/options.md` explains the others.],
) <settings>
