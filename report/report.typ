#import "style.typ": *
#show: paper.with([Evolutionary Population Curriculum with discrete actions: \ a reproduction on PressurePlate])

#pad(x: 1.2cm, y: 0.3cm)[
  *Abstract.* Evolutionary Population Curriculum (EPC) scales multi-agent reinforcement learning by
  doubling teams in stages and selecting among crosses of the survivors. We implement it for discrete
  actions, with MADDPG and MAPPO, and test it on PressurePlate, where every agent has a different job.
  With our training aids we find no team size that only a curriculum solves: at 16 agents who see each other, MAPPO from scratch succeeds in
  #score("mappo scratch-steps 16") of episodes, and a curriculum without evolution, on the same steps, in
  #score("mappo vanilla 16"). Brackets are 95% intervals over seeds. In a follow-up without two of the aids, long training at 16 agents succeeds in
  #score("plain scratch-total 16") from scratch and in #score("plain vanilla-total 16") with the curriculum. In the
  paper's own Food Collection the curriculum gives a head start. At our budgets evolution does not pay for its compute: given as many environment steps as all of EPC's games, the
  curriculum alone has the better return at the largest team with MAPPO, with MADDPG and on Food Collection.
  #if data.runs < data.planned [
    The study is unfinished: #data.runs of its #data.planned declared runs are done, and the tables
    mark what is missing.
  ]
]

#include "method.typ"

= Set-up <setup>

Each condition was declared in `report/study.toml` before it was run. Settings were tuned on seeds 100
and up, and results come from seeds 0 to 4. @every-run lists every run.
The results are those of commit `0d2990b`. Later code fine-tunes and selects differently, unless given `--preset 0.1`.

*What was decided after seeing results.* The reported seeds had been run before with earlier budgets and start cells,
so they are not wholly unseen. We added the team reward for 5 and 6 agents, tuned on other seeds, after the runs with own
rewards, which stay as an ablation; and IPPO on its own reward once it failed with the team's. Nineteen conditions
went from three seeds to five. The ablations of the barrier, the value scale and softening, and all of plain MAPPO, came last.
We compare methods by return; for plain MAPPO we chose to compare success too, once we had seen it.

*Methods.* _EPC_ has $K = 3$. _Vanilla_ is the same curriculum with $K = 1$, and the same steps per game.
_Scratch_ trains at the final size for the steps that one line of descent of the curriculum has had by
then. The two _equal total_ conditions get the steps of all of EPC's games together. All share one set
of hyperparameters per learner (@settings). MAPPO plays with live observations, MADDPG with original ones.
_Plain MAPPO_ is a weaker learner, to test whether our aids hide what a curriculum can do: it has neither the
log-barrier nor the scale $h$, and was not tuned again. Compute is counted in environment steps (@budgets).
A step of a small team costs less, so equal steps give a curriculum less time than training from scratch.

*Measures.* A team is scored on 100 episodes that selection never saw, with a time limit of $25 N$
steps. Its return is summed over agents and steps. Teams sample their actions, except under "Greedy".
Tables give means over seeds with percentile-bootstrap 95% intervals. With so few seeds those are too
narrow to decide a comparison, so differences have Welch's 95% interval instead.

= Results

#include "results.typ"

= The paper's claims

@claims judges each claim by a rule that is fixed in the code, at the largest team of each comparison.
A claim is reproduced if the 95% interval of its evidence lies wholly on its side. Otherwise it is _contradicted_, if the
interval lies wholly on the other side, or _undecided_: our seeds may be too few to show it. The ratio of deviations has an $F$ interval, which
assumes normal returns. The clones have had more steps than the teams from scratch that they meet, though none at that size.

#figure(numbers("claims", left: 4), caption: [The claims of @long2020, at equal steps per game as in that paper.]) <claims>

= Limitations

- Five seeds show only large effects.
- Our budgets per game were chosen to take minutes, and the largest teams do better with more. That
  favours one long game over several short ones. With games that have converged, or with cores to spare,
  selection may be the better use of the steps.
- Methods with the same seed share their random streams, though the intervals treat them as independent. We
  do not correct for the number of comparisons.
- The hyperparameters were tuned on small teams from scratch and on the curricula. Large teams from
  scratch use the same ones, and might do better with their own.
- A curriculum may matter beyond 16 agents. Our one try at 24, with one seed and outside this study, failed.
- Plain MAPPO keeps hyperparameters that were tuned with the aids. Its own might do better, from scratch too.
- The levels for other than 4, 5 and 6 agents, the live observations, the position features and the
  seating by likeness are ours. Results that use them do not compare with published ones.
- Our Food Collection has discrete thrusts and far smaller budgets than the paper's, and we train it with
  MAPPO. We test none of the paper's games with opposing roles, nor its mean-field baseline.
- Policies have no memory and rely on sampling to get out of each other's way.
- The runs were made on two kinds of processor, and one repeats exactly only on its own. Seconds were taken
  while other jobs ran, and are rough.

#[
  #set text(size: 9pt)
  #bibliography("references.yml", title: "References", style: "association-for-computing-machinery")
]

#counter(heading).update(0)
#set heading(numbering: "A.1", supplement: [Appendix])

= Hyperparameters and compute <settings>

The #data.runs runs took #data.steps million training steps and #data.hours hours of one core, on
virtual machines with two cores: #data.processors.map(((name, runs)) => [#runs on an #name]).join(", ", last: " and ").
`docs/options.md` explains each option, and each run's `config.json` has them all. Food Collection differs from
MAPPO's settings below in #data.food_settings.map(raw).join(", ", last: " and ").

#figure(numbers("budgets", grouped: true), caption: [Steps per stage. Plain MAPPO has MAPPO's. A run from scratch gets the sum, up to its size, of the fourth column or, at equal total, of the last.]) <budgets>

#figure(
  grid(columns: 2, gutter: 1.5cm, numbers("mappo_settings"), numbers("maddpg_settings")),
  kind: table,
  caption: [Settings of MAPPO (left) and MADDPG (right) on PressurePlate, except for the team reward of @changes.],
)

= Every run

#figure(numbers("every_run", size: 7.5pt), caption: [The final team of every run, in order of seed, and each condition's training time.]) <every-run>

#if data.unfinished.len() > 0 [
  #set text(size: 8.5pt)
  #set par(justify: false)
  *Unfinished conditions,* with their finished seeds: #data.unfinished.join("; ").
]
