#import "style.typ": *
#show: paper.with([Does evolution help a team grow? \ #text(size: 12pt, weight: "regular")[Reproducing Evolutionary Population Curriculum on PressurePlate and the paper's tasks]])

#pad(x: 1cm, y: 0.2cm)[
  *Abstract.* Evolutionary Population Curriculum (EPC) trains large teams of agents by growing small ones in stages.
  At each stage it combines teams into larger ones, trains those and keeps the fittest. We rebuilt it for discrete actions, and ran it on PressurePlate, a cooperative puzzle, and on its authors' tasks.
  With 24 agents only grown teams solve the puzzle, even if training from scratch gets all of EPC's steps; with 8, scratch beats one grown team, and tops EPC's mean on a sixth of EPC's steps.
  A single grown team sometimes goes wrong. In our main runs evolution avoided those failures, but so did keeping the best of several independent runs.
  At the largest sizes of the authors' tasks, growing without evolution beats scratch in two and loses in one, on equal steps. At half those sizes attention networks are far ahead of barely tuned MLPs, and we find no lead for EPC over one longer run. All these results use our added training aids. In short runs of one task with the authors' settings instead, EPC matches the best of six.
  On one core, the same code wins simplified StarCraft battles, and trains a swarm of 16 whose policy steers a thousand.
]

#figure(image("figures/main-result.svg"), caption: [*On PressurePlate, growing a team hurts with 8 agents and is needed with 24; evolution shows no lead on the best of several grown teams.* A dot is a run, a stroke the mean, and the dotted line random play.
_Scratch_ trains at the final size, and _vanilla_ grows one team without evolution. _Best of $k$_ keeps the best of six vanilla runs in (a), and of three in (b). All methods use MAPPO and our training aids.]) <main>

= The question, and our answers

A university course project @course asked whether EPC @long2020, "the paper" below, carries over to discrete actions and to PressurePlate @pressureplate. We take up that question with new code.
EPC joins three ideas: networks with attention, growing the team, and evolution. We ask what each is worth.

+ *Does EPC work on PressurePlate? Yes, with our training aids* (@aids). It solves #mean("plates8 epc 8 solved") seeds with 8 agents, and #mean("plates24 epc 24 solved") with 24. With none of them, not even an entropy bonus, it fails (@bare).
+ *Does growing help? It depends on the size and the task.* With 8 agents it does harm (@eight), and with 24 it is the only way that we found (@growing). At the paper's largest sizes it is ahead in Food Collection and Battle, and behind in Grassland (@largest). In StarCraft battles it is a little behind (@scale).
+ *Does evolution add to growing? With 8 agents, yes.* In our main runs (@main) one grown team sometimes fails, and EPC's never did. But we find no lead over the best of several independent runs, which costs the same, at either size (@eight and @growing) or with the authors' settings (@pays).
+ *Do teams transfer? In the coverage tasks, yes.* A swarm of 16 works with 1,000 (@scale), and Food Collection's team of 24 with 48. In each of the paper's tasks, the method that leads still does at twice the size (@largest).

#include "method.typ"
#include "results.typ"

= Limitations <limits>

- *We could not read the paper's full text,* only its abstract and opening. We take its method and tasks from the authors' code, and set none of its figures beside ours.
- *In the paper's tasks we ran evolution only to half size,* on the survey's three seeds, which show only large effects. With the authors' settings we ran one task, to 6 agents. "Undecided" does not mean "no difference".
- *Runs tend to work or to fail outright,* while the $t$-test assumes normal differences. One failure makes an interval very wide, and the lack of any makes it too narrow.
- *Scratch had less tuning than EPC.* Fine-tuning was developed on teams of up to 24, while scratch at 24 had #(data.tables.tuning.len() - 1) tries. The survey followed exploratory runs, and the study the survey, so neither was planned blind.
- *Large teams need to sample their actions.* Always taking the likeliest, EPC's teams succeed in only #mean("plates8 epc 8 greedy")% of episodes with 8 agents, and #mean("plates24 epc 24 greedy")% with 24.
- *Each team trains for minutes.* On the paper's tasks more steps still help, which favours one long game over several short ones. With cores to spare, EPC's games can run side by side.

= Conclusion

EPC carries over to discrete actions and to PressurePlate, given our training aids. Attention gave a large gain over barely tuned MLPs, and growing gave us teams of 24 that we could not train from scratch. In the paper's tasks growing took far less time, and won two but lost one. In the study EPC had no bad run, while single grown teams did, but we found no sign that it is more than a choice among several tries.
To train a large team we would tune the learner on a small one, and try scratch. If that fails, we would grow a team: several side by side if runs fail outright, as on PressurePlate, and otherwise perhaps one for longer.

#figure(tests(data.findings, size: 8pt), caption: [*The study's declared tests.* "Ahead" counts the seeds on which the first method leads. The supplement has the survey's.]) <tests>

#[
  #set text(size: 8pt)
  #set par(spacing: 0.5em, leading: 0.45em)
  #bibliography("references.yml", title: "References", style: "association-for-computing-machinery")
]
