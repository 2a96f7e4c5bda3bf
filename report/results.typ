#import "style.typ": *

#let learners = ("maddpg", "mappo", "kan")
#let curricula = (scratch: [From scratch], vanilla: [Vanilla curriculum], epc: [EPC])
#let levels = ("4", "5", "6")
#let of(part, method, size) = team((part, method, str(size)).join(" "))
#let spread(found) = [#found.mean_return #text(size: 0.85em)[± #found.deviation]]

= PressurePlate <plates>

== The official levels

We train each learner in three ways: from scratch, with the vanilla curriculum, and with EPC. The curricula grow 2 agents into 4, and 3 agents into 5 or 6. EPC keeps $K = 3$ teams, so it plays three games in the first stage and six in the second. All three small teams thus become parents, and selection only picks the best child. @ablation also lets EPC choose its parents.
Each method has the default budget that a user of our code gets, so the costs differ, and @levels gives them beside the returns. From scratch, MADDPG gets #of("maddpg", "scratch", 4).env_steps million environment steps with 4 agents and #of("maddpg", "scratch", 6).env_steps million with 6, while each of its clones is fine-tuned for 0.3 million on every level. @soon gives the steps that a team takes to solve the level, which depend less on the budget.

*Both learners solve all three levels, with every method and on every seed.* MAPPO's teams have higher returns than MADDPG's, but they also train for longer and discount less. @returns shows the learning curves.
Clones hardly ever succeed, probably because their new agents must pass doors that their parents never saw. Fine-tuning therefore restarts exploration. A clone then usually learns the level sooner than a new team does. Once the steps of training its parent are counted too, however, it is slower in every case (@soon).

#figure(
  numbers(
    left: 2,
    grouped: true,
    size: 8pt,
    above: ([], []) + levels.map(size => over(3, [#size agents])),
    (
      ([Learner], [Method]) + ([Solved], [Return], [Cost]) * 3,
      ..for part in learners {
        for (method, name) in curricula {
          let cells = levels.map(size => of(part, method, size)).map(found => (found.solved, spread(found), found.agent_steps))
          ((data.parts.at(part).name, name, ..cells.flatten()),)
        }
      },
      ("Baselines", [Random play], ..levels.map(size => ([], of("mappo", "random", size).mean_return, [])).flatten()),
      ("Baselines", [Upper bound], ..levels.map(size => ([], data.bounds.at(size), [])).flatten()),
    ),
  ),
  caption: [The official levels. Returns are means ± standard deviations over five runs, and the cost is in millions of agent-steps. The upper bound is that of a planner whose agents may pass through each other, which real agents cannot.],
) <levels>

#let soon(part, method, size) = {
  let found = data.first_successes.at((part, method, size).join(" "))
  if method == "scratch" { found.own } else [#found.own (#found.line)]
}
#figure(
  numbers(
    size: 8pt,
    above: ([],) + levels.map(size => over(3, [#size agents])),
    (
      ([Learner],) + ([Scratch], [Vanilla], [EPC]) * 3,
      ..learners.map(part => (data.parts.at(part).name, ..levels.map(size => curricula.keys().map(method => soon(part, method, size))).flatten())),
    ),
  ),
  caption: [Thousands of environment steps until #data.solved of the final team's training episodes succeed, as the median of five runs. The number in parentheses adds the steps of one parent. EPC's other games are not counted.],
) <soon>

#figure(image("figures/returns.svg"), caption: [Learning curves on the official levels, with steps on a logarithmic axis. A thin line is one run, and a thick line the median. Only the final stage is shown, and for EPC only its winning game. A curve begins at its first average over training episodes, when some learning has already happened. @successes shows the share of successes.]) <returns>

#for part in learners { relies-on(part + "_epc_scratch", "not found"); relies-on(part + "_epc_vanilla", "not found") }
*EPC is never significantly better than training from scratch, or than the vanilla curriculum* (@level-tests). That does not show that they are equal. In ten of EPC's 18 comparisons the confidence interval extends above #data.margin%, so a useful gain is not ruled out. EPC is also ahead of the vanilla curriculum in eight of nine comparisons, by 1 to 8%, though at five times the cost.
With MADDPG and 6 agents, EPC's return is #lead("maddpg_epc_scratch", "maddpg 6", "lower")% worse than that of training from scratch, at a similar cost. It spreads that cost over nine games, so its winning team has trained with 6 agents for only an eighth as many steps.
The vanilla curriculum takes the fewest agent-steps. With 5 agents its mean return is within 2% of that of training from scratch, for half the cost. With 6 agents its mean is 11 to 24% worse, for a sixth of the cost.

@children shows what selection has to work with. The median losing child is 8% behind its run's fittest, and only one is more than 40% behind. We see no sign that crossing helps, though we declared no test of it. Half of the children have two different parents, and such a child is the fittest in 8 of the 15 runs.

#relies-on("kan_mlp", "not found")
*KANs learn the task, but no better than MLPs.* We gave them the MLPs' widths and settings, with which they have about ten times the weights. From scratch, every interval in @level-tests rules out a gain of #data.margin%. They also take about six times as long: #of("kan", "scratch", 6).minutes minutes against #of("mappo", "scratch", 6).minutes with 6 agents.

#figure(
  numbers(
    left: 2,
    grouped: true,
    size: 8pt,
    (
      ([Comparison], [Learner], ..levels.map(size => [#size agents])),
      ..for (question, name) in (epc_scratch: "EPC against scratch", epc_vanilla: "EPC against the vanilla curriculum") {
        for part in learners {
          ((name, data.parts.at(part).name, ..levels.map(size => gap(part + "_" + question, part + " " + size))),)
        }
      },
      ("KAN against MLP", [MAPPO from scratch], ..levels.map(size => gap("kan_mlp", "kan " + size))),
      ("Attention against MLP", [MADDPG from scratch], ..levels.map(size => gap("attention_mlp", "maddpg " + size))),
    ),
  ),
  caption: [The tests on the official levels. Each gap is in per cent of the second method's mean return, and is positive if the first is better. It is a median of differences, and so need not equal the difference of the means.],
) <level-tests>

#figure(image("figures/selection.svg"), caption: [EPC's selection with 6 agents. A dot is one of a run's six children after fine-tuning, and shows how much worse its return is than the fittest child's. The axis is compressed towards the bottom.]) <children>

== Ablations <ablation>

*MADDPG does not need attention on these levels.* Plain MLPs, without entity encoders, solve every level too. The attention networks improve on their return by #lead("attention_mlp", "maddpg 5", "higher")% with 5 agents, which is significant, and by #lead("attention_mlp", "maddpg 4", "no gain")% and #lead("attention_mlp", "maddpg 6", "undecided")% with 4 and 6, which is not (@level-tests).

*Of the training aids, exploration matters most.* @ablations turns them off in turn. We declared no tests for these runs, so we only describe them. With neither bonus, #of("maddpg", "no_bonus", 4).solved MADDPG runs and #of("mappo", "no_bonus", 4).solved MAPPO runs solve the smallest level. With the entropy bonus but no log-barrier, #of("maddpg", "no_barrier", 4).solved MADDPG runs do. MADDPG's return is also about a quarter worse without scaling. Every other change to a learner, including the loss of our features, costs less than a tenth of the return. Shaking was never triggered on these seeds, so its row tests nothing.

The table also tests _sharing the reward_, an aid that no other run on PressurePlate uses. If 90% of each agent's reward is replaced by the team's mean, an agent also pays for blocking others, and training from scratch gains up to a tenth. For MAPPO we also changed $gamma$ from 0.99 to 0.8 and $lambda$ from 0.9 to 0.95, so its gain may come from that. The aid seemed to harm the curricula in tuning, so we left it out of @levels for every method.

We ablated our five changes to EPC itself with MAPPO and 6 agents. Matching jobs and restarting exploration act on every run, but neither raises the mean return. The play-off and the race hardly ever change a result. Gradients are never pooled here, because every clone restarts exploration, so that row tests nothing either. Putting the parents end to end, as the authors do, even gives a higher mean return than matching jobs.

*Choosing the parents changes little.* After seeing these results, we added runs with 6 agents in which EPC trains six small teams and crosses the best three. They all solve the level, and their mean return is within 2% of plain EPC's, slightly worse with MADDPG and slightly better with MAPPO.

#let ablated(name, method, size) = (
  name,
  ..for part in ("maddpg", "mappo") {
    if has-team((part, method, str(size)).join(" ")) { (of(part, method, size).solved, spread(of(part, method, size))) } else { ([], []) }
  },
)
#figure(
  numbers(
    left: 2,
    grouped: true,
    size: 8pt,
    above: ([], [], over(2, [MADDPG]), over(2, [MAPPO])),
    (
      ([Setting], [Change], [Solved], [Return], [Solved], [Return]),
      ..(
        scratch: [None],
        mlp: [MLPs in place of attention],
        raw: [No features],
        no_bonus: [No entropy bonus or log-barrier],
        no_barrier: [No log-barrier],
        no_shaking: [No shaking],
        unscaled: [No scaling],
        gumbel: [Gumbel-softmax in place of the exact expectation],
        one_step: [One-step returns],
        even_replay: [Uniform replay],
      ).pairs().map(((method, name)) => ("4 agents, from scratch", ..ablated(name, method, 4))),
      ..(scratch: [None], mlp: [MLPs in place of attention], team: [90% of the reward shared]).pairs().map(((method, name)) => ("5 agents, from scratch", ..ablated(name, method, 5))),
      ..(scratch: [None], mlp: [MLPs in place of attention], team: [90% of the reward shared]).pairs().map(((method, name)) => ("6 agents, from scratch", ..ablated(name, method, 6))),
      ..(
        epc: [None],
        end_to_end: [Parents end to end, in place of matching jobs],
        no_restart: [Exploration never restarted],
        no_pooling: [No pooled gradients],
        no_playoff: [No play-off],
        no_race: [No race],
        chosen_parents: [Three parents chosen from six],
      ).pairs().map(((method, name)) => ("6 agents, EPC", ..ablated(name, method, 6))),
    ),
  ),
  caption: [Ablations, with five runs each. A blank cell means that the change does not apply to that learner, or was not run.],
) <ablations>

== Larger teams <larger>

The official levels are small, and the paper's claim is about scale. So we also grow teams through 2, 4, 8 and 16 agents, and with MAPPO, which is faster, through 3, 6, 12 and 24. To make such teams learnable on our budget, the agents see each other and share their weights, with every method.
A child with one set of weights can have only one parent, so here EPC selects but does not cross. It plays three games in each stage and keeps two teams, of which the fitter has two children and the other has one. Training from scratch gets as many environment steps as all stages of the vanilla curriculum together. It takes every step with the full team, so it costs more agent-steps than the vanilla curriculum, but only about half as many as EPC.

#relies-on("large_epc_scratch", "holds")#relies-on("large_vanilla_scratch", "holds in part")
*With 16 and 24 agents, EPC beats training from scratch in all three settings* (@large and @large-curves), though with three times the environment steps. With 16 agents the intervals are wide, and begin near zero. From scratch, each learner solves that level on one seed. MADDPG's other four teams succeed in more than half their episodes, while MAPPO's never succeed. With 24 agents, MAPPO from scratch does no better than random play. The vanilla curriculum has the same environment steps as training from scratch, and a higher mean return in all three settings, but its lead is significant only with 24 agents.
Shaking acts only on runs from scratch, and might have caused their failures. So after seeing these results we repeated MAPPO's runs without it. It had acted on three runs with 16 agents and on one with 24, and all four failed again.

#relies-on("large_epc_vanilla", "undecided")
*Whether selection adds to that is undecided.* EPC solves the level in 14 of its 15 runs, and the vanilla curriculum in 12. EPC also has the higher mean and the smaller spread in each setting, as one would expect if selection weeds out unlucky games. But no gap is significant, and we ran no control with EPC's total steps here.

#let large = (maddpg16: 16, mappo16: 16, mappo24: 24)
#figure(
  numbers(
    size: 8pt,
    rule-before: 4,
    above: ([],) + large.pairs().map(((part, size)) => over(3, [#data.parts.at(part).name, #size agents])),
    (
      ([Method],) + ([Solved], [Return], [Cost]) * 3,
      ..for (method, name) in curricula {
        let cells = large.pairs().map(((part, size)) => of(part, method, size)).map(found => (found.solved, spread(found), found.agent_steps))
        ((name, ..cells.flatten()),)
      },
      ([Random play], ..large.pairs().map(((part, size)) => ([], of(part, "random", size).mean_return, [])).flatten()),
      ..for (question, name) in (large_epc_scratch: [EPC against scratch], large_vanilla_scratch: [Vanilla against scratch], large_epc_vanilla: [EPC against vanilla]) {
        ((name, ..large.pairs().map(((part, size)) => table.cell(colspan: 3, align: center, gap(question, part + " " + str(size))))),)
      },
    ),
  ),
  caption: [Larger teams. The upper rows are laid out as in @levels. The last three give the gap in return, in per cent, as in @level-tests. An interval can pass 100% because the worst runs lie well below their method's mean.],
) <large>

#figure(image("figures/larger-teams.svg"), caption: [Learning curves of the larger teams, drawn as in @returns. Successful episodes end sooner, so the earliest averages are too high, and we omit them.]) <large-curves>

= The paper's claims <games>

== The comparison

We compare the authors' five methods on their three tasks, at three sizes each. All five use MADDPG with separate weights for each agent. Besides EPC and the vanilla curriculum, there are three baselines that train from scratch. They are _MADDPG with MLPs_ @lowe2017, _mean-field_ @yang2018, whose critic sees the other agents' actions only as their mean, and _attention from scratch_, which has EPC's networks.
Unlike the published versions, the first two have our training aids and our bilinear term, so that neither can explain a gap.
Each baseline gets as many environment steps as the vanilla curriculum has used up to that size. We tuned each baseline at the middle size, with at least five tries on another seed, and used the best of them at the largest size too (@tuning).

EPC plays three games in each stage and keeps $K = 2$ teams. With two sides, a game trains a child of each side together. Each side has three children, which could meet in nine pairings. We draw three of those at random to be the stage's games, so a child may be trained twice or not at all. As in the authors' scripts, each of EPC's games is as long as one of the vanilla curriculum's, so EPC costs three times as much.
Two controls therefore get EPC's total steps. _One long run_ is a vanilla curriculum with three times the steps in every stage. For the _best of three_, we split 15 runs of the vanilla curriculum into five triples, and take the fittest of each. As in EPC, fitness is measured on other episodes than the score, so the pick can be wrong. With two sides we pick each side separately, as EPC does, so the result can beat all three runs.

In Grassland and Battle, a side's return depends on its opponent. So at each size the runs of all methods meet in one tournament, in which every side plays every opposite side and random play. A run's return is the sum of its two sides' mean returns. @central shows the scores, and @game-returns the returns behind them.

#figure(image("figures/games.svg"), caption: [The paper's comparison, as we reproduce it. A bar is a method's mean score, and a dot is a run. A score of 0 is that of random play, and 100 that of the control that we call _one long run_, which the dashed line marks. At each task's first size, EPC has only selected among three teams, and the vanilla curriculum is the same as attention from scratch.]) <central>

#let games = (food: (3, 6, 12), grassland: (5, 10, 20), battle: (4, 8, 16))
#let returns-of(method) = for (part, sizes) in games { sizes.map(size => of(part, method, size).mean_return) }
#figure(
  numbers(
    size: 8pt,
    above: ([],) + games.keys().map(part => over(3, data.parts.at(part).name)),
    (
      ([Agents], ..games.values().flatten().map(str)),
      ..(
        random: [Random play],
        mlp: [MADDPG with MLPs],
        meanfield: [Mean-field],
        scratch: [Attention from scratch],
        vanilla: [Vanilla curriculum],
        epc: [EPC],
        best: [Best of three],
        long: [One long run],
      ).pairs().map(((method, name)) => (name, ..returns-of(method))),
    ),
  ),
  caption: [Mean returns on the paper's tasks, over five runs, or 15 for the vanilla curriculum, whose first stage is also attention from scratch. @every-run has each run's.],
) <game-returns>

== The verdicts

@claims tests the claims of the paper's abstract. It also asks whether the attention networks and growing each help, and whether EPC is steadier across seeds. A claim that one method is better gets one of four verdicts, which we declared in advance.

- It _holds_ if the method is significantly better on all three tasks, and _holds in part_ if it is so on some and worse on none.
- If the method is significantly better on none, the verdict depends on the intervals. It is _not found_ if at least one task rules out a gain of #data.margin points, and _undecided_ if none does.

The last two claims, which we explain below, each have a single one-sided permutation test over all three tasks. Such a claim holds if its test is significant, and is otherwise undecided.

#let largest = ("food 12", "grassland 20", "battle 16")
#let compared(claim, test, question) = (claim, test, ..largest.map(entry => gap(question, entry)), answer(question, "all").verdict)
#let pooled(question) = [#answer(question, "all").verdict, #p-value(answer(question, "all").p)]
#figure(
  numbers(
    left: 2,
    grouped: true,
    size: 8pt,
    columns: (2.7cm, 1fr, auto, auto, auto, 1.7cm),
    (
      ([Claim], [Test], [Food Collection], [Grassland], [Battle], [Verdict]),
      ..(epc_mlp: [MADDPG with MLPs], epc_meanfield: [mean-field], epc_scratch: [attention from scratch]).pairs().map(((question, name)) => compared("EPC beats training from scratch.", [EPC against #name], question)),
      compared("The networks help.", [Entity encoders with attention against MLPs, both from scratch], "scratch_mlp"),
      compared("Growing helps.", [The vanilla curriculum against attention from scratch], "vanilla_scratch"),
      compared("Evolution helps.", [EPC against the vanilla curriculum, whose games are equally long], "epc_vanilla"),
      compared("Evolution helps.", [EPC against the best of three, on equal total steps], "epc_best"),
      compared("Evolution helps.", [EPC against one long run, on equal total steps], "epc_long"),
      ("EPC is steadier across seeds.", [Standard deviation of EPC's scores, and of the vanilla curriculum's], ..largest.map(entry => [#answer("steadier", entry).first and #answer("steadier", entry).second]), pooled("steadier")),
      ("The best small team need not be the best parent.", [Correlation of siblings' scores, after allowing for their parent's (@parents)], ..("food 6", "grassland 10", "battle 8").map(entry => answer("parents", entry).siblings), pooled("parents")),
    ),
  ),
  caption: [The paper's claims and our three further questions, each with its test and verdict. The comparisons of two methods are gaps in points of score, at each task's largest size. The last row is measured at the middle size. Its test is biased towards the claim, and its verdict rests on Grassland alone.],
) <claims>

#relies-on("epc_mlp", "holds")#relies-on("epc_meanfield", "holds")#relies-on("scratch_mlp", "holds")
*At the largest size of every task, EPC beats the three baselines that train from scratch.* Its lead over the two without attention is very large, because they learn little at those sizes (@central). The attention networks account for most of that lead in Food Collection and Grassland, and growing for most of it in Battle. EPC's lead over attention from scratch rises with the team's size on every task, to #lead("epc_scratch", "food 12", "higher"), #lead("epc_scratch", "grassland 20", "higher") and #lead("epc_scratch", "battle 16", "higher") points.

#relies-on("vanilla_scratch", "holds")#relies-on("epc_vanilla", "not found")#relies-on("epc_best", "not found")
*The lead over attention from scratch comes from growing, and we find none from evolution.* The vanilla curriculum, which is the authors' fourth baseline, has about the same lead at a third of the cost. In Food Collection and Grassland the intervals rule out a gain of #data.margin points for EPC over it, and in Battle they do not. On equal total steps, EPC is no better than the best of three (@equal). One long run beats it by #lead("epc_long", "food 12", "lower") points in Food Collection and by #lead("epc_long", "grassland 20", "lower") in Grassland, so our teams on those two tasks are far from converged.

Much of the gain from growing is that of copying a good small team. In Food Collection, the vanilla curriculum's clones of 12 agents score #of("food", "clone", 12).score before their fine-tuning, and #of("food", "vanilla", 12).score after it. With two sides, fine-tuning often did not help at all. Over the games of EPC and the vanilla curriculum, the play-off sent at least one side back to its untrained clone in #data.clones_kept.battle fine-tunings in Battle, and in #data.clones_kept.grassland in Grassland. So Battle in particular is a weak test of evolution.

#relies-on("steadier", "undecided")
*We do not find that EPC is steadier across seeds.* We tested whether its scores have a lower standard deviation than the vanilla curriculum's, but it is about a quarter higher on all three tasks. Both are only a few points, which is small beside the gains from growing and leaves selection little to choose from.

#figure(image("figures/equal-steps.svg"), caption: [Scores at each task's largest size. A dot is a run, and a stroke the mean. The last three methods cost the same, and the vanilla curriculum a third of that.]) <equal>

The claim that the best small team need not be the best parent needs a test of its own, since a weaker parent's child can win by luck alone. So we clone each of the vanilla curriculum's 15 small teams to twice its size, and fine-tune it twice, with different random numbers (@parents).
We regress the children's scores on their parents', and correlate the residuals of siblings. If a parent's score told all about its worth as a parent, the residuals would be mere luck, and uncorrelated. An error in measuring the parent's score shifts both residuals alike, however, so the test is biased towards the claim.

*Grassland suggests that a small team's score does not tell all about its worth as a parent.* The test over all three tasks is significant (#p-value(answer("parents", "all", verdict: "holds").p)), but it rests on Grassland, where the correlation is #answer("parents", "grassland 10").siblings. The play-off does not explain that, since it never sent both siblings back to their clone there. In Food Collection the best parent did have the best children on average. Battle hardly tests the claim, because every child there discarded the fine-tuning of at least one side. Even in Grassland all the children lie within about ten points, which limits what EPC could gain by choosing well among three parents.

#figure(image("figures/parents.svg"), caption: [A line joins the two children of one small team. In Grassland the lines are short, although parents with similar scores have quite different children.]) <parents>

= Beyond the paper: when does growing pay? <beyond>

When many agents share one reward, each agent's effect on it is hidden by the other agents' effects @bagnell2005 @kuba2021. A small team has less of this noise, so a curriculum should help most under a shared reward. We test that on two tasks of ours, each with two kinds of reward. We use MAPPO with shared weights, which lets a team grow by any factor, and the vanilla curriculum, since we found no significant gain from evolution above.

In _Robots_, wheeled robots with continuous actions cross an arena. Each is paid for nearing its goal, and charged while it touches another. We grow the team through 3, 6 and 12 robots. The learner has two more aids here, which we developed partly on this task. Extra inputs mark which objects are near. Each critic also has a second output, and an agent's value is its own first output plus the team's mean of the second. That absorbs some of a shared reward's noise.

In _Swarm_, $N$ agents should cover $N$ landmarks, in the world of VACL @vacl but with our own observations and rewards. We grow it through 4, 32 and 256 agents. An agent sees only the nearest few agents and landmarks. Its own reward is a _difference reward_: it is paid for the change in coverage that its own move caused. That already solves the problem of assigning credit, and few real tasks have such a reward. An agent is also paid for approaching an uncovered landmark. If $m_i$ is the sum of both payments and $u$ the share of landmarks that are uncovered, the agent's reward is #box[$m_i - overline(m) - u$]. Subtracting the team's mean payment $overline(m)$ makes the team's return measure coverage alone.
To make a reward _shared_, we train each agent on the team's mean reward, which leaves the team's return unchanged. The swarm's shared reward therefore contains only the charge for uncovered landmarks.

A step of 3 robots costs a quarter of the agent-steps of a step of 12, so on equal agent-steps a curriculum takes more environment steps, and gets more samples of a shared reward. We therefore train from scratch twice: once with the curriculum's agent-steps, and once with its environment steps. In the swarm with a shared reward, both use the best of five settings, which we tried at the shorter budget (@tuning).

*Of these four cases, growing pays only in the swarm with a shared reward* (@pays and @pays-tests). There the curriculum leads training from scratch by #lead("growing_agent_steps", "swarm_shared 256", "higher") points on equal agent-steps. On equal environment steps its lead shrinks to #lead("growing_env_steps", "swarm_shared 256", "higher") points, but training from scratch then takes #of("swarm_shared", "patient", 256).minutes minutes against the curriculum's #of("swarm_shared", "vanilla", 256).minutes. So what training from scratch mainly lacks is environment steps, and a small team takes those cheaply. Indeed the curriculum learns nothing at its final size: on every seed, the play-off kept the clone of the team of 32.

#for part in ("robots_own", "robots_shared") { let _ = answer("growing_agent_steps", part + " 12", verdict: "no gain") }
*In the other three, training from scratch is as good or slightly better.* With the difference reward, the swarm's curriculum is #lead("growing_agent_steps", "swarm_own 256", "lower") points behind on equal agent-steps, and #lead("growing_env_steps", "swarm_own 256", "lower") on equal environment steps. The robots' curriculum gains nothing under either reward on equal agent-steps, and is #lead("growing_env_steps", "robots_shared 12", "lower") to #lead("growing_env_steps", "robots_own 12", "lower") points behind on equal environment steps.
With their two aids, the robots learn almost as well from a shared reward as from their own, which leaves a curriculum nothing to repair.

A shared reward is thus not enough to make growing pay. Nor is it needed, since growing also paid in Grassland and in PressurePlate with 24 agents, where each agent has its own reward. What the cases of a gain have in common is that the large team learns slowly from scratch.

#figure(image("figures/beyond.svg"), caption: [Scores at the final size. A dot is a run, and a stroke the mean. The first row has the curriculum's agent-steps. The last panel spans a much wider range than the others.]) <pays>

#let tasks = (robots_own: 12, robots_shared: 12, swarm_own: 256, swarm_shared: 256)
#figure(
  numbers(
    size: 8pt,
    above: ([],) + (over(2, [12 robots]), over(2, [Swarm of 256])),
    (
      ([The vanilla curriculum against],) + ([Own reward], [Shared reward]) * 2,
      ..for (question, name) in (growing_agent_steps: [Scratch, on equal agent-steps], growing_env_steps: [Scratch, on equal environment steps]) {
        ((name, ..tasks.pairs().map(((part, size)) => gap(question, part + " " + str(size)))),)
      },
    ),
  ),
  caption: [The curriculum's lead, in points of score.],
) <pays-tests>
