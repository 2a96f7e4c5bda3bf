#import "style.typ": *
#show: paper.with([Reproducing Evolutionary Population Curriculum \ #text(size: 12pt, weight: "regular")[with MADDPG and MAPPO, on PressurePlate and the paper's tasks]])

#block(inset: (x: 1.1cm, y: 0.3em), text(size: 9.8pt)[
  *Abstract.* We reproduced Evolutionary Population Curriculum (EPC; Long et al., 2020), which grows a team of agents in stages by crossing, fine-tuning and selecting smaller teams. Its claim to beat training from scratch in large teams held, although EPC took three times the environment steps. With our learners we found no significant gain from its evolution.
  We ran two learners on the discrete puzzle PressurePlate: MADDPG with entity encoders and an attention critic, and MAPPO. Both solve the three official levels on every seed, with EPC and without it. On those levels EPC is never significantly better than training from scratch, and is once worse. Kolmogorov–Arnold networks, with settings tuned for MLPs, do not improve MAPPO there.
  EPC does beat training from scratch on PressurePlate with 16 and 24 agents, where it selects teams but does not cross them, and at the largest sizes of the original paper's three tasks. In none of our experiments, however, is EPC significantly better than a single team that is grown in the same stages. When that team is given EPC's total steps, it beats EPC on two of the paper's tasks.
  Our budgets are much smaller than the authors', and our learners have training aids that theirs lack.
])

= Introduction

Reinforcement learning with many agents gets harder as the team grows, because each agent must learn while all the others change. Long et al. @long2020 proposed _Evolutionary Population Curriculum_ (EPC). It trains several small teams, combines their agents into larger teams, fine-tunes those, and keeps the fittest, stage after stage.
Its abstract claims that EPC beats its baselines by a large margin as teams grow, that the best small team need not be the best start for a larger one, and that evolution repairs this. We could obtain only the paper's abstract and opening, so we take the method and the tasks from the authors' code, and cannot set their figures beside ours.

Our brief is to reproduce EPC with discrete actions on the puzzle PressurePlate @pressureplate, with two learners. The first is multi-agent DDPG (MADDPG) @lowe2017 with attention-based entity encoders, as in the paper. The second is multi-agent PPO (MAPPO) @yu2022, optionally with Kolmogorov–Arnold networks (KANs) @liu2024. An earlier student project @course had the same brief, and we compare our design with it in @departures.
@plates answers the brief. @games tests the paper's claims on its own three tasks, and @beyond asks when growing a team pays at all. We wrote all the code ourselves, and it needs no GPU. In the repository that holds this report, `make run` trains a team with EPC, `make study` repeats every run, and `make report` rebuilds these pages.

Others have grown teams too. Wang et al. @wang2020 start with a few agents and add more, and Variational Automatic Curriculum Learning (VACL) @vacl also varies the task. EPC differs from both by its evolution, in which it resembles population-based training @jaderberg2017.

#include "method.typ"
#include "results.typ"

= Limitations <limits>

- *We could not read the paper's full text.* Our comparison follows its abstract and its authors' code, and may differ from the published one in ways that we cannot see.
- *Our budgets are small.* On the paper's tasks one of EPC's games has 3 to 23% of the authors' episodes, and a stage has three games where they have six or nine. Our largest teams are half the size of theirs. Every gap is a gap at these budgets.
- *On PressurePlate, EPC crosses teams only once,* since the official levels need just two stages and the larger teams share their weights. Only the paper's tasks test crossing and selection over several stages.
- *Our learners are not the published ones.* They have the aids of @aids, and discrete actions where the authors' are continuous (@departures). On the official levels and the paper's tasks their results vary little between seeds, which leaves selection little to do, and noise in the measured fitness sometimes makes it pick a worse team. The play-off and the pooled gradients may also hide differences between children, and we did not ablate them on the paper's tasks. Evolution might help a less reliable learner, and this study does not test that.
- *PressurePlate hardly tests attention.* Its observation has no sets of entities, so only MADDPG's critic attends there, over the other agents.
- *Not every method was tuned equally.* MADDPG's defaults were developed with the attention networks, and KANs have the settings of MLPs. The baselines without attention had a few tries each (@tuning), and more tuning might narrow their large gap. No baseline was tuned at its task's largest size, and training from scratch with 16 and 24 agents has only the defaults.
- *Five seeds detect only large effects.* After Holm's correction, a gap between two groups of five runs is significant only if the groups hardly overlap. An undecided test is no evidence of equality.
- *We chose the tasks of @beyond* after trying several, so they do not show how often growing pays.

= Conclusion

EPC works with discrete actions, and with MAPPO as well as MADDPG. PressurePlate's official levels do not need it, because a tuned learner solves them from scratch. In our ablations on the smallest level, exploration mattered far more than the network did.
With 16 and 24 agents who share their weights, EPC without crossing beats training from scratch, on three times the environment steps. On equal environment steps, a single grown team is significantly better than training from scratch with 24 agents, but not with 16.

On the paper's tasks, EPC's advantage over training from scratch is significant at the largest sizes, and it comes from the attention networks and from growing the team. Grassland suggests that a small team's score does not tell all about its worth as a parent. Yet we found no gain from selection. On equal total steps one long run beat EPC on two tasks, and in Battle the gap is not significant. In PressurePlate's large teams EPC failed less often than a single grown team, but five seeds are too few to establish that.

Growing is no cure for everything either, since it paid in only one of our four further cases. To train a large team we would first try training from scratch, grow a single team if that learns slowly, and add evolution only if the seeds turn out to differ widely.

#[
  #set text(size: 8pt)
  #set par(spacing: 0.5em, leading: 0.45em)
  #bibliography("references.yml", title: "References", style: "association-for-computing-machinery")
]
#context [#metadata(here().page()) <last-page>]

#include "appendix.typ"
