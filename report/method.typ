#import "style.typ": *
#import "diagrams.typ"

= Method

When many agents learn at once, each one's problem shifts as the others change, and a joint success becomes too rare to be found by chance.
MADDPG @lowe2017 and MAPPO @yu2022 ease the first problem with critics that see the whole team in training, and mean-field methods @yang2018 keep such critics small.
Curricula attack the second: Wang et al. @wang2020 start with a few agents and add more. EPC adds evolution, on the grounds that the best small team need not be the best start for a large one.
Population-based training @jaderberg2017 is a close relative, which also evolves a learner's settings.

== The curriculum <curriculum>

A _game_ is the training of one team. The first stage trains a few small teams from scratch, and the $K$ fittest survive (@evolution). In each later stage every pair of
survivors, and each survivor with itself, is _crossed_ into a _clone_ of twice the size, half of it from each parent. The learner fine-tunes each clone into a _child_, whose fitness is its mean return on fresh episodes.
With $K = 1$ this is the _vanilla_ curriculum. Where two sides compete, each is ranked against all games' opponents, and bred on its own.
Where agents share one network, a clone can copy only one parent, so EPC selects but does not cross.

#figure(diagrams.evolution, caption: [One stage of EPC with $K = 3$.]) <evolution>

== The learners

*MADDPG.* Agent $i$ embeds each type of entity that it sees, and pools each type by attention. Its critic attends twice to the other agents: over their observation–action embeddings, as in the authors' code, and
over their embeddings of each type, which is the course project's idea. So no weight's shape depends on the team's size. With five discrete actions the actor can
maximise the exact expectation of $Q_i$, with the others' actions taken from replay:
$ J_i = EE_(o, a_(-i)) [sum_(a_i) pi_i (a_i | o_i) Q_i (o, a_i, a_(-i)) + beta B(pi_i)], quad B(pi) = H(pi) + c / abs(A) sum_a log pi(a). $ <actor>
The bonus $B$ adds a log-barrier of weight $c$ to the entropy $H$, and its own weight $beta$ falls over a game. The paper's two simpler baselines have MLPs in place of attention. The _MLP_ critic takes every action, and the _mean-field_ critic the others' mean.

*MAPPO.* Actors and critics are MLPs, trained by PPO's clipped loss with the same bonus. Each critic sees the global state from its agent's point of view, at one width for every team size; in independent PPO (IPPO) it sees only the actor's input.
As an option both are Kolmogorov–Arnold networks (KANs) @liu2024 @efficientkan, which learn a spline on every connection.

== PressurePlate, and our training aids <aids>

$N$ agents start in the lowest of $N$ rooms. Door $i$ is open only while agent $i$ stands on plate $i$, and an episode succeeds if the last agent reaches the treasure within $25 N$ steps (@film). In its own room an
agent is charged a tenth of its distance to its plate; anywhere else, the number of rooms above it. It sees a $5 times 5$ window and its position. Our version agrees step for step with
recordings of the original @pressureplate, whose _official_ levels are for 4, 5 and 6 agents; ours for other sizes continue their pattern. The original never redraws its grid, so its agents cannot see each other. We keep that up to 8 agents with MAPPO, and let agents see each other in the larger curricula.

#figure(image("figures/filmstrip.png"), caption: [A team of four, trained by MAPPO. Three agents have the colours of their plates and doors.]) <film>

An agent's reward is flat within any room but its own, and differs a hundredfold between rooms. Every method, scratch too, therefore gets three _aids_: the bonus $B$, with the last layers shrunk if MAPPO stalls; values on a square-root scale; and
features worked out from an agent's own observation and index, such as "this is my room". The other tasks get distances as features. No reward is added, and no scripted policy takes part.

The curricula have two more. Agents' jobs differ, so each agent of a clone copies the parent's agent whose job is most like its own. And fine-tuning adapts. A clone that loses nothing by acting more at random is tuned _boldly_, with fresh exploration; any other _gently_, with smaller steps.
With one side, a game keeps the best of its last, best-evaluated and inherited weights. The supplement lists every departure from the authors' code and from the course project.

== The experiments <setup>

_Scratch_ trains at one size, on vanilla's steps or more. _Vanilla_ has EPC's steps per game, as in the authors' code, so EPC has several times its total. Two controls get EPC's total: _long vanilla_ is one team on longer games, and _best of $k$_ keeps the best of $k$ independent vanilla runs.
Each run's team plays #data.episodes episodes that neither training nor selection saw, sampling its actions. Its _return_ is the reward summed over agents and steps, and a seed is _solved_ at 95% success.

Since a few runs easily mislead @agarwal2021, every run and test but the StarCraft runs of @won was declared beforehand in `report/study.toml`, on seeds that tuning never saw. A _survey_ tried many conditions on three or five seeds, and left most questions open.
The _study_ asks fewer, with more seeds, and @tests has all its tests. We pair methods by seed in a two-sided $t$-test, and quote a difference with its 95% interval.
The first method is _higher_ or _lower_ if $p < 0.05$ after Holm's correction within its question. Otherwise the difference is _bounded_ if its uncorrected interval lies within a declared margin, or _undecided_.
