#import "style.typ": *
#import "diagrams.typ"

= Related work

*Why large teams are hard.* If all agents get one reward, each must pick out the effect of its own actions from that of everyone else's. Bagnell and Ng @bagnell2005 prove that, at worst, the experience needed then grows about linearly with the team,
while local rewards can bring that down to its logarithm. Kuba et al. @kuba2021 measure how the variance of a policy gradient grows with the number of agents, and reduce it with a baseline. Freed et al. @freed2021 reduce it by splitting the team into groups that affect each other.
MADDPG @lowe2017 and MAPPO @yu2022 train with critics that see the whole team, and mean-field methods @yang2018 keep such critics small.

*Growing the team.* Wang et al. @wang2020 start with a few agents and add more, and VACL @vacl varies the task as well. EPC @long2020 adds evolution, on the grounds that the best small team need not be the best start for a large one.
Population-based training @jaderberg2017 is a close relative, which evolves a learner's settings too. We join the two lines of work: if a shared reward is what makes a large team hard, then a small team is where its agents can still learn, and growing should pay there and not elsewhere.

= Method

== Growing, and EPC <curriculum>

A _grown_ team trains at a small size first, as in the paper's vanilla curriculum. Its agents are then copied into a larger team, the _clone_, which trains on, and so on to the final size. No weight's shape depends on the team's size. _Scratch_ trains at the final size throughout.

EPC grows several teams side by side (@evolution). It calls the training of one team a _game_. After each stage the $K$ teams with the best returns survive. Every pair of them, and each with itself, is _crossed_ into a clone that takes half its agents from each parent.
Crossing needs agents with _separate weights_. If all agents share one network, a clone has one parent, and EPC only selects.

#figure(diagrams.evolution, caption: [One stage of EPC with $K = 3$.]) <evolution>

By default a clone simply carries on learning, part of the way along its schedules of learning rate and exploration. It is made more random, and starts those over, only if its parents succeeded at the task and it hardly ever does.
A game ends with a play-off among its last weights, its best-evaluated ones and, after the first stage, the clone. So a grown team can fall back on its clone.

== The learners

Unless we say otherwise the learner is MAPPO: MLP actors and critics, trained by PPO's clipped loss. An actor sees only its own observation and its index in the team; sets of things in an observation are pooled by attention.
As an option both networks are Kolmogorov–Arnold networks (KANs) @liu2024 @efficientkan, which learn a spline on every connection.

In our MADDPG, each agent embeds each type of entity that it sees. Its critic attends twice to the other agents: over their observations and actions, as in EPC's code, and over their embeddings of each type, which is the course project's idea. With five discrete actions the actor
maximises the exact expectation of $Q_i$, with the others' actions taken from replay:
$ J_i = EE_(o, a_(-i)) [sum_(a_i) pi_i (a_i | o_i) Q_i (o, a_i, a_(-i)) + beta B(pi_i)], quad B(pi) = H(pi) + c / abs(A) sum_a log pi(a). $
The bonus $B$, which MAPPO has too, adds a log-barrier of weight $c$ to the entropy $H$. Its own weight $beta$ falls during training.

== The tasks, and our training aids <aids>

*PressurePlate* @pressureplate. $N$ agents start in the lowest of $N$ rooms. Door $i$ is open only while agent $i$ stands on plate $i$, and an episode succeeds if the last agent reaches the treasure within $25 N$ steps (@film). In its own room an
agent is charged a tenth of its distance to its plate; anywhere else, the number of rooms above it. Our version agrees step for step with recordings of the original, whose _official_ levels are for 4, 5 and 6 agents; other sizes continue their pattern.
As in the original, agents cannot see each other, except in our runs that grow to 24.

#figure(image("figures/filmstrip.png"), caption: [PressurePlate with four agents, trained by MAPPO. Three agents have the colours of their plates and doors.]) <film>

*Robots,* a task of ours. Wheeled robots with continuous actions cross an arena of fixed size. Each is paid for nearing its goal, and charged while it touches another.
*Swarm.* $N$ agents should cover $N$ landmarks, in an arena that grows with $N$. The rules are VACL's @vacl, but the view of the nearest few things and the reward are ours: an agent is paid for its own part in the coverage, less the team's mean part, and all are charged for the uncovered share.
*Fleet.* Robots on a grid get one goal after another, by POGEMA's rules @pogema. We pay each for the progress of those near it.

To make a reward _shared_, we train each agent on the team's mean. That leaves the team's total, which we report, unchanged.

Every method of a comparison gets the same _aids_. All tasks have the entropy bonus. PressurePlate and the swarm add the log-barrier, and features worked out from an agent's own observation, such as "this is my room". PressurePlate also has values on a square-root scale.
The fleet has a map of distances to its goal, with one-way lanes that we work out from the floor; a mask on moves into walls; and a critic that sees its neighbours' aims. No scripted policy takes part in training.
A few aids fit only one method. On PressurePlate, a team that stalls in its first stage is made more random; a clone's agents copy those with the likest jobs; and a grown team of over 6 has a slower critic, a lower bonus and longer rollouts. With separate weights, a clone's near-identical agents pool their gradients.

== The experiments <setup>

A few runs easily mislead @agarwal2021, so we declared the runs and the tests in `report/study.toml` before we made them, on seeds that tuning never saw. An _agent-step_ is one action of one agent.
Scratch gets at least the agent-steps of the whole curriculum, and about as much time or more (@costs). A small team takes more steps of the environment for the same agent-steps, so it sees a shared reward more often. In the swarm of 256, a grown run sees it 19 times as often as scratch. The defaults were developed on grown teams and on scratch, partly on these tasks.
With a shared reward, scratch then had six to nine tries, the defaults among them, on each of the robots, the swarm and PressurePlate, and uses the best. Growing had two on PressurePlate, and otherwise keeps the defaults, as both do with their own rewards. The supplement lists every try, and every setting in which methods differ.

Each team plays #data.episodes fresh episodes, sampling its actions. Its _return_ is the reward summed over agents and steps. Its _score_ is that return on a scale from random play, 0, to the mean of the best method on that task and size, 100.
Runs often work or fail outright, so both our tests are exact. Scores are compared by Wilcoxon's rank-sum test; the _gap_ is the median difference between two runs, with its 95% interval. Counts of runs that _solve_ PressurePlate, in #data.solved of episodes, are compared by Fisher's test.
Each $p$ has Holm's correction within its question, and an effect needs $p < 0.05$. Without one, a method has _no gain_ if its whole interval lies below #data.margin points, and otherwise the test is _undecided_. @tests has them all.
