#import "style.typ": *

= PressurePlate

== The official levels need no curriculum

MAPPO and MADDPG solve the official levels from scratch on every seed (@official). MAPPO's returns stay well short of a bound that ignores collisions, probably because
agents who cannot see each other get in each other's way. With 4 agents, a KAN's return less that of an MLP with as many weights is #gap("kan official kan wide", "undecided"), and the KAN takes #data.kan_slowdown times as long.

#figure(
  numbers("levels", size: 8pt, above: ([],) + (4, 5, 6).map(n => table.cell(colspan: 2, align: center, strong[#n agents]))),
  caption: [From scratch on the official levels, in the survey. Blank cells were not run. As a further aid with 5 and 6 agents, MAPPO and MADDPG train on 90% of the team's mean reward, MAPPO with a shorter horizon. The bound is planned, not learnt: agents pass through each other.],
) <official>

== With 8 agents, evolution undoes most of the harm of growing <eight>

The study grows teams from 2 agents through 4 to 8, with MAPPO, weights for each agent, $K = 3$ and six games a stage, on twelve seeds. Each seed also has six vanilla runs, which together take EPC's training steps; in the tests their mean stands for vanilla.
Differences here are in per cent of the second method's return.

*Growing one team is worse than scratch:* #gap("small plates8 vanilla scratch", "lower", unit: [%]). Most grown teams are only a little behind, but some end far worse (#ref(<main>)a and @seeds).
*Evolution undoes most of that:* EPC's lead over vanilla is #gap("evolved8 plates8 epc vanilla", "higher", unit: [%]). Its spread over seeds is a small fraction of vanilla's. But scratch's is as small, and its mean a little higher, on a sixth of the steps.

*The best of six does about as well.* EPC's lead over it is #gap("evolved8 plates8 epc best", "undecided", unit: [%]). That interval just exceeds our margin of #data.findings.at("evolved8 plates8 epc best").margin%, so by our rule the test is undecided. Still, EPC is unlikely to add more than that upper end to picking the best run afterwards.

#figure(numbers("over_seeds", left: 2, grouped: true, size: 8pt), caption: [The study's runs on PressurePlate. The deviation is the standard deviation of the return over runs. Steps include evaluations.]) <seeds>

== With 24 agents, only grown teams succeed <growing>

Here teams grow from 3 agents through 6 and 12 to 24, with MAPPO, $K = 2$ and three games a stage, on five seeds with three vanilla runs each. The agents see each other and share their weights, so EPC selects but does not cross.
Scratch has four seeds, all of EPC's training steps, and the best settings that we found for it, which give each agent weights of its own.

*Scratch never succeeds.* EPC's success rate is higher by #gap("crowd plates24 epc scratch", "higher", unit: [ points]), and vanilla's, on a third of the steps, by #gap("crowd plates24 vanilla scratch", "higher", unit: [ points]). The $t$-interval ignores the ceiling of 100.
The likely obstacle is the start room, where 24 agents stand in 26 cells and the first must cross the crowd to its plate. A grown team starts badly too, but soon learns to get out, while scratch's return is still creeping up when its steps end (@curves).
The survey met no such wall at 6 or 12 agents, nor with MADDPG at 16, where scratch succeeds in #mean("maddpg scratch 16 success_rate")% of episodes, vanilla in #mean("maddpg vanilla 16 success_rate")% and EPC in #mean("maddpg epc 16 success_rate")%, and they solve #mean("maddpg scratch 16 solved"), #mean("maddpg vanilla 16 solved") and #mean("maddpg epc 16 solved") seeds.

*Evolution adds little or nothing to the best of three.* EPC's lead in return is #gap("evolved24 plates24 epc best", "bounded", unit: [%]), within our margin of #data.findings.at("evolved24 plates24 epc best").margin%. Both solve every seed, while single grown teams solve #mean("plates24 vanilla 24 solved") and vary far more (@seeds).
EPC is ahead of vanilla's mean on #ahead("evolved24 plates24 epc vanilla", "undecided") seeds, but one run that failed outright widens the interval, and that test is undecided: #gap("evolved24 plates24 epc vanilla", "undecided", unit: [%]).

#figure(image("figures/largest-team.svg"), caption: [*From scratch, 24 agents learn too slowly to succeed; grown teams climb.* A line is a run's training, and for EPC that of the winning game.
Scratch's axis is three times as long. The curricula spend the shaded steps on smaller teams.]) <curves>

== Evolution is no substitute for a good learner <bare>

Without our aids, with no entropy bonus at all and no retuning, no method solves even 4 agents. Growing then does harm: at 8 agents vanilla's return less scratch's is #gap("aids bare vanilla scratch", "lower").
Evolution wins back a little, #gap("aids bare epc vanilla", "higher"). So our results are about EPC _with_ these aids.

Nor does EPC repair the course project's learning rates and entropy bonus, which are far below ours: four agents stay near random play for four generations. If those three settings mutate too, which is not in the paper, they succeed in #mean("poor mutate 4 success_rate")% of episodes.
But a random search over the same first settings reaches #mean("poor search 4 success_rate")%, so nothing need be inherited.

= The paper's tasks <games>

Discs move in a square for 26 steps. In _Food Collection_ they cover foods together. In _Grassland_ slow wolves chase fast sheep, which must also eat. In _Battle_ two sides gather food, and an agent dies if two enemies touch it.
The last two agree step for step with recordings of the authors' code, and the first follows its rules. With two sides, each shares its weights, and a method's return is the sum of its two sides' in a tournament against all methods.
A _score_ puts a return on the scale from random play, 0, to the seed's best method, 1. The learner is MADDPG.

== Growing to the paper's largest sizes <largest>

Here one team is grown with our settings and shared weights, and scratch gets as many steps. Both are then cloned to twice that size, and play with no more training, as in the paper's test of transfer.

#let lead(part, verdict) = gap("largest_games " + part + " vanilla scratch", verdict)
#let minutes(part, size) = [#mean(part + " vanilla " + size + " minutes") minutes to scratch's #mean(part + " scratch " + size + " minutes")]
The winner depends on the task (#ref(<grown>)a), but growing is always the faster, since small teams are cheap.

- *Food Collection, 24 agents: growing is ahead,* by #lead("food24", "higher") in score. It covers #mean("food24 vanilla 24 coverage")% of the foods to scratch's #mean("food24 scratch 24 coverage")%, in #minutes("food24", "24").
- *Grassland, 40 agents: growing is behind,* at #lead("grassland40", "lower"), but takes #minutes("grassland40", "40"). Its last stage is short, and we did not try equal time.
- *Battle, 32 agents: growing is far ahead,* by #lead("battle32", "higher"), in #minutes("battle32", "32").

#let doubled(part, verdict) = gap("doubled " + part + " vanilla-clone scratch-clone", verdict)
*The order is the same at twice the size* (#ref(<grown>)b). The differences are #doubled("food24", "higher") in Food Collection, #doubled("grassland40", "lower") in Grassland, and #doubled("battle32", "higher") in Battle. In Food Collection the grown team still covers #mean("food24 vanilla-clone 48 coverage")%.

*Where growing wins, cloning does the work* (#ref(<grown>)a). With no training at the largest size, the clone of the team before already covers #mean("food24 vanilla-clone 24 coverage")% of the foods, and in Battle it scores #mean("battle32 vanilla-clone 32 score") to its child's #mean("battle32 vanilla 32 score").

#figure(image("figures/largest-games.svg"), caption: [*Growing beats scratch in Food Collection and Battle, and loses in Grassland.* A dot is a seed, and a bar the mean. A cloned team is that method's team of half the size, doubled and not trained again.]) <grown>

== Evolution, and the paper's baselines

The survey ran EPC with our settings to half those sizes (#ref(<three>)a). These are means of three seeds, which only describe:

#let scores(place) = [EPC scores #mean(place.replace("@", "epc") + " score"), vanilla #mean(place.replace("@", "vanilla") + " score") and scratch #mean(place.replace("@", "scratch") + " score"), while long vanilla has #mean(place.replace("@", "long") + " score")]
- *Food Collection: growing has the higher mean, and evolution adds nothing to it.* #scores("food @ 12").
- *Grassland: neither shows a gain.* #scores("grassland @ 20").
- *Battle: EPC has a high mean, but so has one team on as many steps.* #scores("battle @ 16"). Head to head, EPC beats scratch on #data.battle_head_to_head seeds. These curricula were tuned boldly, unlike those of @largest.

Long vanilla has the top mean in all three. EPC less long vanilla is undecided, though: #gap("tuned food epc long", "undecided") in Food Collection's return, and #gap("opponents grassland+battle epc long", "undecided") in the other two tasks' score.

The tests against the baselines pool the three tasks. EPC's score is far above the MLP's, by #gap("games food+grassland+battle epc mlp", "higher"), and as far above mean-field's. But those baselines are barely tuned, and attention from scratch is far ahead of them too.
EPC's lead over scratch is undecided, #gap("games food+grassland+battle epc scratch", "undecided"), and so is its lead over vanilla, #gap("games food+grassland+battle epc vanilla", "undecided").

#figure(image("figures/paper-games.svg"), caption: [*In the paper's tasks the attention networks give most of the gain.* In (a) a dot is a seed; EPC and long vanilla have three to four times the others' steps.
In (b) and (c) a line is the training of vanilla's last child, from the dot of its clone.]) <three>

*Many children end with less fitness than their own clones.* Of the survey's winning children, that is #data.below_clones.grassland in Grassland and #data.below_clones.battle in Battle, but #data.below_clones.food in Food Collection, where a game may keep its clone. To find out why, the study plays children and clones against common opponents.

- *In Grassland a fall in fitness need not be a loss.* This fitness is measured against a game's own other side, which learns too, so both sides can improve while their sum falls. It falls for #data.below_clones.grassland40 of the study's children, who are tuned gently, yet with 40 agents the child outscores its clone by #gap("sheep grassland40 vanilla vanilla-clone", "higher"). We did not test the survey's bold children.
- *In Battle the loss is real, and bold tuning causes much of it.* Fresh exploration knocks a good clone down faster than a short game can rebuild it (#ref(<three>)c). With 16 agents a bold child's score less its clone's is #gap("fighters battle32 bold vanilla-clone", "lower"), and gentle tuning wins back #gap("fighters battle32 vanilla bold", "higher"). The survey tuned boldly, so it understates the curricula in Battle.

== When does evolution pay? <pays>

*With the authors' settings, EPC matches the best of six.* These runs grow Food Collection from 3 agents to 6 on five seeds, with the authors' procedure and update, their soft actions, which mix the five moves, and 12% of their episodes. The networks are ours, with none of our aids (#ref(<theirs>)a).
#let covers(other, verdict) = gap("authors authors epc " + other, verdict, unit: [ points])
EPC covers #mean("authors epc 6 coverage")% of the foods. Its lead over the best of six is #covers("best", "bounded"), within our margin of #data.findings.at("authors authors epc best").margin.
On six times their training steps, it is ahead of scratch on #ahead("authors authors epc scratch", "undecided") seeds, by #covers("scratch", "undecided"), and of vanilla on #ahead("authors authors epc vanilla", "undecided"), by #covers("vanilla", "undecided"). The paper claims such a lead, but both tests just miss our level, and are undecided.

These runs barely test crossing, since the short second stage adds nothing: the best team of 3, cloned and not trained again, already covers #mean("authors epc-clone 6 coverage")%. What counts is the choice among the first games, whose returns run from #data.first_games.
The survey's runs lacked the soft actions and parts of the update. There scratch barely learnt, and EPC's return was higher by #gap("paper paper epc scratch", "higher"). Its lead over vanilla was undecided.

*The spread among a stage's games does not clearly predict the gain.* We expected evolution to pay where it has most to choose from. Over seven cases, four of them the survey's and their gains known beforehand, the rank correlation is #finding("spread", "undecided").gap, with a one-sided $p$ of #finding("spread", "undecided").p (#ref(<theirs>)b).
EPC's mean leads in both cases with a wide spread. But it does too with PressurePlate's two largest teams, whose games differ little. In each, one bad vanilla run makes most of that lead.

#figure(image("figures/authors-settings.svg"), caption: [(a) *EPC had no bad run, nor had the best of six.* A dot is a run, and steps include evaluations. (b) *The link is undecided.* Both axes are in score, and the spread is a standard deviation, averaged over EPC's stages.]) <theirs>

*We cannot tell whether fitness picks the wrong parent,* the paper's motive. In the survey, take the parent whose mixed children do best. Crossed with itself, does it have a better child than the fittest parent does? In standard deviations of a stage's children, the difference is #gap("heredity misaligned", "undecided"). That between children of two parents and of one is #gap("heredity mixing", "undecided").

= Beyond the paper's sizes <scale>

*A swarm of 16 transfers to 1,000.* In a task from other work on curricula @vacl, $N$ agents should cover $N$ landmarks. We give each agent a view of only its nearest landmarks and neighbours, and a reward for its own part, and train 16 with MAPPO for about #mean("swarm vanilla 16 minutes") minute.
Cloned to 1,000 with no more training they cover #mean("swarm vanilla-clone 1000 coverage")% of the landmarks, where random play covers #mean("swarm random 1000 coverage")%. The change from 16 is #gap("thousand swarm vanilla-clone vanilla", "lower", unit: [ points]): real, but within our margin of #data.findings.at("thousand swarm vanilla-clone vanilla").margin.
The local view and reward do this work, so it is no evidence for the curriculum.

*Marines win StarCraft battles after minutes on one core.* SMAX @jaxmarl, a simplified StarCraft, sets our units against a scripted enemy. We score each attack from its target's embedding, so one policy fits any number of enemies, and grow a team from 5 marines to 10 to 27 (@marines and @won).
These runs are no part of the declared study, and we lengthened the last stage and made it gentle after a first try on the same seeds. They pass the published rates @mava, but those networks differ and ours get derived features, so we claim no record.
Scratch does about as well in the same time, on its one seed.

*Growing does not help them, step for step.* The declared test has four seeds on `10m_vs_11m`, with half the steps of those runs. Teams grown from 5 win #mean("smax vanilla 10 success_rate")% of battles and scratch #mean("smax scratch 10 success_rate")%, a difference of #gap("marines smax vanilla scratch", "lower", unit: [ points]).
Their steps are cheaper, though: #mean("smax vanilla 10 minutes") minutes against #mean("smax scratch 10 minutes").

#figure(image("figures/marines.svg"), caption: [*Grown teams and scratch both win.* A line is a seed's training, and the dotted line the published rate. The seed that leaps on the first map has learnt to step aside, so that the scripted enemy arrives a few at a time.]) <marines>

#figure(numbers("battles", size: 8pt), caption: [SMAX, over 500 episodes. Steps and minutes count all earlier stages; 2s3z has two kinds of unit, and is trained from scratch. The published rates are read by eye from plots.]) <won>
