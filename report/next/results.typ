#import "style.typ": *

#let learners = ("maddpg", "mappo", "kan")
#let curricula = (scratch: [From scratch], vanilla: [Vanilla curriculum], epc: [EPC])
#let levels = ("4", "5", "6")
#let of(part, method, size) = team((part, method, str(size)).join(" "))
#let spread(found) = [#found.mean_return #text(size: 0.85em)[± #found.deviation]]

= PressurePlate <plates>

== The official levels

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
  caption: [The official levels. Returns are means ± standard deviations over five runs, and the cost is in millions of agent-steps. The upper bound is that of a planner whose agents may pass through each other.],
) <levels>

#figure(image("figures/returns.svg"), caption: [Learning curves on the official levels. A thin line is one run, and a thick line the median. The curricula start from their clones, so their earlier stage is not shown, and for EPC only the winning game is.]) <returns>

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
  caption: [The tests on the official levels. Each gap is in per cent of the second method's mean return, and is positive if the first is better.],
) <level-tests>

== Ablations <ablation>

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
        end_to_end: [Parents joined end to end, as in the paper],
        no_restart: [Exploration never restarted],
        no_pooling: [No pooled gradients],
        no_playoff: [No play-off],
        no_race: [No race],
      ).pairs().map(((method, name)) => ("6 agents, EPC", ..ablated(name, method, 6))),
    ),
  ),
  caption: [Ablations, with five runs each. A blank cell means that the change does not apply to that learner, or was not run.],
) <ablations>

== Larger teams

The official levels are small, and the paper's claim is about scale. So we also grow teams through 2, 4, 8 and 16 agents, and through 3, 6, 12 and 24. Here the agents see each other and share their weights, with every method. EPC trains three games in each stage and keeps two.
Training from scratch gets as many environment steps as all stages of the vanilla curriculum together, which are more agent-steps.

#let large = (maddpg16: 16, mappo16: 16, mappo24: 24)
#figure(
  numbers(
    size: 8pt,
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
  caption: [Larger teams, laid out as in @levels and @level-tests.],
) <large>

#figure(image("figures/larger-teams.svg"), caption: [Learning curves of the larger teams, drawn as in @returns.]) <large-curves>

= The paper's claims <games>

== The comparison

We compare the paper's five methods on its three games, at three sizes each. All five use MADDPG with separate weights for each agent. Besides EPC and the vanilla curriculum, three baselines train from scratch. They are _MADDPG with MLPs_ @lowe2017, _mean-field_ @yang2018, whose critic sees only the mean of the other agents' actions, and _attention from scratch_, which has EPC's networks.
Each baseline gets as many environment steps as the vanilla curriculum has used up to that size, and the best of at least five settings that we tried on another seed (@tuning).

EPC trains three games in each stage and keeps $K = 2$. With two sides, each side then has three crossings, and we train three of their nine possible pairings. As in the authors' scripts, each of its games is as long as one of the vanilla curriculum's, so EPC costs three times as much. Two controls therefore get EPC's total steps. The _best of three_ is the fittest of three independent vanilla curricula, and _one long run_ is a vanilla curriculum with three times the steps in every stage. The vanilla curriculum has 15 runs, which also make the five groups of three.

In Grassland and Battle, a side's return depends on its opponent. So at each size all teams of all methods meet in one tournament, in which every side plays every opposite side and random play. A team's return is the sum of its two sides' mean returns.

#figure(image("figures/games.svg"), caption: [The paper's comparison, as we reproduce it. A bar is a method's mean score, and a dot is a run. At each game's first size, EPC has only selected among three teams, and the vanilla curriculum is the same as attention from scratch.]) <central>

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
  caption: [Mean returns in the paper's games. @every-run has each run's.],
) <game-returns>

== The verdicts

@claims tests each claim at the games' largest sizes. A claim that one method is better _holds_ if the method is significantly better in all three games, and _holds in part_ if it is so in some and significantly worse in none. If it is better in none, the claim is _not found_ where some game rules out a gain of #data.margin points, and is otherwise _undecided_. The last two rows each have one permutation test over all three games.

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
      ..(epc_mlp: [MADDPG with MLPs], epc_meanfield: [mean-field], epc_scratch: [attention from scratch]).pairs().map(((question, name)) => compared("EPC beats the baselines.", [EPC against #name], question)),
      compared("Attention helps.", [Attention against MLPs, both from scratch], "scratch_mlp"),
      compared("Growing helps.", [The vanilla curriculum against attention from scratch], "vanilla_scratch"),
      compared("Evolution helps.", [EPC against the vanilla curriculum, on equal steps a game], "epc_vanilla"),
      compared("Evolution helps.", [EPC against the best of three, on equal total steps], "epc_best"),
      compared("Evolution helps.", [EPC against one long run, on equal total steps], "epc_long"),
      ("EPC is steadier across seeds.", [Standard deviation of EPC's scores, and of the vanilla curriculum's], ..largest.map(entry => [#answer("steadier", entry).first and #answer("steadier", entry).second]), pooled("steadier")),
      ("The best small team need not be the best parent.", [Correlation between two children of one parent, beyond what its score explains], ..("food 6", "grassland 10", "battle 8").map(entry => answer("parents", entry).siblings), pooled("parents")),
    ),
  ),
  caption: [The paper's claims, each with its test and verdict. Gaps are in points of score at each game's largest size.],
) <claims>

#figure(image("figures/equal-steps.svg"), caption: [Scores at each game's largest size. A dot is a run, and a stroke the mean. The last three methods cost the same, and the vanilla curriculum a third of that.]) <equal>

The last claim needs a test of its own, since a child can beat a better parent's child by luck alone. So we clone each of the 15 small teams of the vanilla curriculum to twice its size, and fine-tune it twice, with different random numbers (@parents). If a parent's score told all about its worth as a parent, then what that score leaves unexplained in one child would say nothing about the other. We therefore test the correlation between these two residuals. A noisy score would also cause some correlation, so the test leans towards the claim.

#figure(image("figures/parents.svg"), caption: [Each of 15 small teams was cloned to twice its size and fine-tuned twice. A line joins its two children. They have the same steps, and resume their parent's schedules at nearly the same point.]) <parents>

= Beyond the paper: when does growing pay? <beyond>

When many agents share one reward, each agent's effect on it is hidden by the others' @bagnell2005 @kuba2021. A small team has less of this noise, so a curriculum should help most under a shared reward. We test that with MAPPO and shared weights on two tasks of ours, each with two kinds of reward.

In _Robots_, wheeled robots with continuous actions cross an arena. Each is paid for nearing its goal, and charged while it touches another. We grow the team through 3, 6 and 12 robots. The networks get no features that are specific to this task.
In _Swarm_, $N$ agents should cover $N$ landmarks, by the rules of VACL @vacl, and we grow it through 4, 32 and 256 agents. An agent sees only the nearest few agents and landmarks. Its own reward is a _difference reward_: it is paid for the change in coverage that its own move caused. That reward already solves the problem of assigning credit, and a user will seldom have one.
To make a reward _shared_, we train each agent on the team's mean reward, which leaves the team's return unchanged.

A small team takes more environment steps for the same agent-steps, and so sees a shared reward more often. We therefore train from scratch twice: once with the curriculum's agent-steps, and once with its environment steps, which cost more.

#figure(image("figures/beyond.svg"), caption: [Scores at the final size. A dot is a run, and a stroke the mean.]) <pays>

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
