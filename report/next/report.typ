#import "style.typ": *
#show: paper.with([Reproducing Evolutionary Population Curriculum \ #text(size: 12pt, weight: "regular")[with MADDPG and MAPPO, on PressurePlate and the paper's games]])

= Introduction

Reinforcement learning with many agents gets harder as the team grows, because each agent must learn while all the others change. Long et al. @long2020 proposed _Evolutionary Population Curriculum_ (EPC). It trains several small teams, combines their agents into larger teams, fine-tunes those, and keeps the fittest, stage after stage.
The paper claims that growing a team in stages scales to many agents, that the best small team need not be the best start for a larger one, and that evolution repairs this.

Our brief comes from a university course project @course. It asks us to reproduce EPC with discrete actions on the puzzle PressurePlate @pressureplate, with two learners. The first is MADDPG @lowe2017 with attention-based entity encoders, as in the paper. The second is MAPPO @yu2022, optionally with Kolmogorov–Arnold networks (KANs) @liu2024.
@plates answers that brief. @games tests the paper's claims on its own three games, and @beyond asks when growing a team pays at all. We wrote all the code ourselves, and it runs on a laptop's processor.

Others have grown teams too. Wang et al. @wang2020 start with a few agents and add more, and VACL @vacl also varies the task. EPC differs from both by its evolution, in which it resembles population-based training @jaderberg2017.

#include "method.typ"
#include "results.typ"

= Limitations <limits>

- *We could not read the paper's full text,* only its abstract and opening. We take its method, games and claims from those and from the authors' code, and so cannot set its figures beside ours.
- *Our budgets are small.* In the paper's games we train for about a tenth of the authors' episodes, with three games in a stage where they have six or nine. Our largest teams are half the size of theirs. Every gap is a gap at these budgets.
- *Our learners are not the published ones.* They have discrete actions and the aids of @aids, and @departures lists every difference. Selection may matter more for a learner that fails more often than ours.
- *Five seeds detect only large effects.* After Holm's correction, a gap between two groups of five runs is significant only if the groups hardly overlap. An undecided test is no evidence of equality.
- *We chose the tasks of @beyond* after trying several, so they show that each case exists, and not how common it is.

#[
  #set text(size: 8pt)
  #set par(spacing: 0.5em, leading: 0.45em)
  #bibliography("references.yml", title: "References", style: "association-for-computing-machinery")
]

#include "appendix.typ"
