#import "style.typ": *

== Does a curriculum solve what training from scratch cannot?

Not at these sizes. MAPPO from scratch solves them all (@mappo, @sizes). At 16 agents it
succeeds in #score("mappo scratch-steps 16") of episodes, and the vanilla curriculum, on the same steps, in
#score("mappo vanilla 16"). The curriculum's gain in return is #gap("mappo curriculum 16")
(@differences), and the intervals at 4 and 8 agents also hold zero. MADDPG at 8 agents succeeds in
#score("maddpg scratch-steps 8") from scratch and in #score("maddpg vanilla 8") with the curriculum (@maddpg);
each has one poor seed of five (@every-run). @curves shows the training. At these budgets greedy play fails in
most episodes of the largest teams, whatever the method. Given EPC's total steps, training from scratch also solves
the largest teams, on the seeds that have been run.

#figure(numbers("mappo", left: 2, grouped: true), caption: [MAPPO on PressurePlate with live observations and the training aids of @changes. Steps are those of all games up to that size. SD is the return's deviation over seeds.]) <mappo>

#figure(image("figures/learning-curves.svg"), caption: [Training episodes of each stage's winning game, as means over seeds with bootstrap 95% intervals. The team doubles at each dotted line. Scratch has the final size throughout.]) <curves>

#figure(image("figures/team-size.svg"), caption: [Final teams by size, with bootstrap 95% intervals. Conditions that have not been run are left out.]) <sizes>

#figure(numbers("maddpg", left: 2, grouped: true), caption: [MADDPG on PressurePlate with original observations and the same aids.]) <maddpg>

== Does evolution add anything at equal compute?

No: the steps are better spent on one line of descent (@differences, @compute). At equal steps per game,
which gives EPC four to six times the compute, its return beats the vanilla curriculum's with MADDPG at 8 agents, by
#gap("maddpg evolution 8"). Every other interval holds zero. At equal total steps the difference is
#gap("maddpg evolution-total 8") there, #gap("mappo evolution-total 16") with MAPPO at 16, and
#gap("food evolution-total 12") on Food Collection at 12: all favour the vanilla curriculum. With 4 agents, and with
MAPPO at 8, we see no difference. What selection may buy is safety: no EPC run has a poor seed such as those of
the short vanilla runs (@every-run), but neither has the long vanilla curriculum, and the seeds are too few to show it (@claims).

#figure(numbers("differences", left: 2, grouped: true), caption: [Differences in mean return, with Welch's 95% intervals. Positive values favour the first method.]) <differences>

#figure(image("figures/equal-compute.svg"), caption: [Each seed's final return against the training steps of all its games. Methods are shifted slightly sideways, so that equal budgets do not overlap.]) <compute>

== Control: Food Collection

In the paper's own cooperative game agents are interchangeable, and the measure is the share of foods
that are covered at the end (@food). Here the curriculum helps: at 12 agents it covers #score("food vanilla 12"),
against #score("food scratch-steps 12") from scratch, and gains #gap("food curriculum 12") in return. EPC reaches
#score("food epc 12"), and the vanilla curriculum on EPC's total steps #score("food vanilla-total 12").

#figure(numbers("food", left: 2, grouped: true), caption: [MAPPO on Food Collection, from 3 agents, with the aids of @changes.]) <food>

== The official levels

Every learner solves the level for 4 agents (@official), except that MAPPO with its MLP
fails altogether on one seed of five (@every-run). MAPPO solves the level for 6 on every seed, with a
return of #cell("official", ("6", "MAPPO"), "Return") against a bound of
#cell("official", ("6", "No-collision bound"), "Return"). The team reward that all learners get with 5 and 6 agents
makes IPPO fail, perhaps because its critic cannot see the others. On its own reward IPPO solves both levels.
For comparison we ran the MAPPO of PyMARLzoo+
@papadopoulos2025 once on the level for 4, with its defaults, none of our aids and its own limit of 500
steps. After #data.peer.seconds seconds on two cores and #data.peer.steps steps, its episodes lasted
#data.peer.mean_length steps on average, with a return of #data.peer.mean_return.

#figure(numbers("official", left: 2, grouped: true), caption: [From scratch on the reference's levels, with original observations, default budgets and the aids of @changes. Seconds are the median on one core. The bound is planned, not learnt: agents pass through each other, and each takes its best path.]) <official>

== Ablations

Two changes clearly cost return (@ablations, @ablation-points): raw coordinates in place of position
features, and the course project's defaults, with which MAPPO does not learn in our budget and MADDPG is unreliable. That project's limit of 500 steps
also inflates the cost of MAPPO's failures. For the rest the intervals hold zero. In particular the paper's seating solves 8
agents as often as ours does. With original observations one vanilla seed of five fails at that size.
The KAN is no better than an MLP with as many weights (@kan), and its run takes
#cell("official", ("4", "MAPPO, KAN"), "Seconds") seconds to the default MLP's
#cell("official", ("4", "MAPPO"), "Seconds").

#figure(numbers("ablations"), caption: [One change at a time. The change in return has Welch's 95% interval.]) <ablations>

#figure(image("figures/ablations.svg"), caption: [The ablations, one point per seed. Cost is the negative return, on a logarithmic axis.]) <ablation-points>

#figure(image("figures/kan.svg"), caption: [KAN and MLP networks in MAPPO with 4 agents, with bootstrap 95% intervals.]) <kan>

== Heredity, cloning and attention

The parents' fitness says little about the child's: over all bred stages the rank correlation is
#cell("heredity", ("all",), "Rank correlation") (@heredity, @tree). The fittest team's self-pair won
#cell("heredity", ("all",), "Fittest bred the fittest") of #cell("heredity", ("all",), "Stages") stages,
where chance gives one in six. That agrees with the paper's motive for keeping several teams, but noise
in fine-tuning would give the same picture.

Cloning without training works where agents are interchangeable, and not where they have seats (@cloning).
From 6 to 12 agents, clones cover #percent(cell("cloning", ("food-epc", "6 to 12"), "Cloned, %")) of the foods,
and our short fine-tuning does not raise that. On PressurePlate, MAPPO's clones from 8 to 16 succeed in
#percent(cell("cloning", ("mappo-epc", "8 to 16"), "Cloned, %")) of episodes. @attention illustrates what MADDPG's
critics attend to; we draw no conclusion from one episode.

#figure(numbers("heredity"), caption: [Per bred stage, Spearman's correlation of the parents' mean fitness with the child's, and the number of stages in which the fittest team's self-pair won. Stages of one run are not independent.]) <heredity>

#figure(image("figures/family-tree.svg", width: 78%), caption: [The family tree of MAPPO's EPC run with seed 0.]) <tree>

#figure(numbers("cloning", left: 2, grouped: true), caption: [Success, or coverage, of a stage's winner; of its clone at twice the size with no training; and of the next stage's winner.]) <cloning>

#figure(image("figures/attention.png", width: 92%), caption: [Whom each MADDPG critic attends to in one episode with 4 agents: per entity type, and over whole agents.]) <attention>
