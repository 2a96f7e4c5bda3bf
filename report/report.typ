#import "style.typ": *
#show: paper.with([Evolutionary Population Curriculum with discrete actions: \ a reproduction on PressurePlate])

#pad(x: 1.2cm, y: 0.3cm)[
  *Abstract.* Evolutionary Population Curriculum (EPC) scales multi-agent reinforcement learning by
  doubling teams in stages and selecting among crosses of the survivors. We implement it for discrete
  actions, with MADDPG and MAPPO, and test it on PressurePlate, where every agent has a different job.
  We find no team size that only a curriculum solves: at 16 agents, MAPPO from scratch succeeds in
  #score("mappo scratch-steps 16") of episodes, and a plain curriculum on the same steps in
  #score("mappo vanilla 16"). Brackets are 95% intervals over seeds. The curriculum does help in the
  paper's own Food Collection. Evolution does not pay for its compute: given EPC's total steps, the plain
  curriculum has the better return at the largest team in all three of our comparisons.
  #if data.runs < data.planned [
    The study is unfinished: #data.runs of its #data.planned declared runs are done, and the tables
    mark what is missing.
  ]
]

#include "method.typ"

= Set-up <setup>

The study was declared in `report/study.toml` before these runs were made. Settings were tuned on seeds 100
and up, and results come from seeds 0 to 4, or 0 to 2 for the costly conditions. Those seeds had been run
before with earlier budgets and start cells, which we then changed, so they are not wholly unseen. The team
reward for 5 and 6 agents was added, and tuned on other seeds, after the runs with own rewards were seen. Those
stay as an ablation, and IPPO's runs with its own reward were added once it failed with the team's. Every table gives the number
of seeds, and @every-run lists every run.

*Methods.* _EPC_ has $K = 3$. _Vanilla_ is the same curriculum with $K = 1$, and the same steps per game.
_Scratch_ trains at the final size for the steps that one line of descent of the curriculum has had by
then. The two _equal total_ conditions get the steps of all of EPC's games together. All share one set
of hyperparameters per learner (@settings). MAPPO plays with live observations, MADDPG with original ones.

*Measures.* A team is scored on 100 episodes that selection never saw, with a time limit of $25 N$
steps. Its return is summed over agents and steps. Teams sample their actions, except under "Greedy".
Tables give means over seeds with percentile-bootstrap 95% intervals. With so few seeds those are too
narrow to decide a comparison, so differences have Welch's 95% interval instead.

= Results

#include "results.typ"

= The paper's claims

@claims judges each claim by a rule that is fixed in the code, at the largest team of each comparison.
A claim is reproduced if the 95% interval of its evidence lies wholly on its side. So "not reproduced" also
covers effects that our seeds are too few to show, and "not tested" means that a side has fewer than two.

#figure(numbers("claims", left: 4), caption: [The claims of @long2020, at equal steps per game as in that paper.]) <claims>

= Limitations

- Three to five seeds show only large effects.
- Our budgets per game were chosen to take minutes, and the largest teams do better with more. That
  favours one long game over several short ones. With games that have converged, or with cores to spare,
  selection may be the better use of the steps.
- Methods with the same seed share their random streams, though the intervals treat them as independent. We
  do not correct for the number of comparisons.
- The hyperparameters were tuned on small teams from scratch and on the curricula. Large teams from
  scratch use the same ones, and might do better with their own.
- A curriculum may matter with a weaker learner, without our training aids, or beyond 16 agents.
- The levels for other than 4, 5 and 6 agents, the live observations, the position features and the
  seating by likeness are ours. Results that use them do not compare with published ones.
- Our Food Collection has discrete thrusts and far smaller budgets than the paper's, and we train it with
  MAPPO. We test none of the paper's games with opposing roles, nor its mean-field baseline.
- Policies have no memory and rely on sampling to get out of each other's way.
- Seconds were taken while other jobs ran on the machine, and are rough.

#[
  #set text(size: 9pt)
  #bibliography("references.yml", title: "References", style: "association-for-computing-machinery")
]

#counter(heading).update(0)
#set heading(numbering: "A.1", supplement: [Appendix])

= Hyperparameters and compute <settings>

The #data.runs runs took #data.steps million training steps and #data.hours hours of one core, on a
virtual machine with two cores of an Intel Xeon at 2.6 GHz. `docs/options.md` explains each option,
and each run's `config.json` has them all.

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
