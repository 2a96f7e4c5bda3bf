#import "style.typ": *
#import "diagrams.typ"

= Method

== The tasks

*PressurePlate* has $N$ agents and a row of $N$ rooms, both numbered from 0 (@film). All agents start in room 0, and door $i$ is open only while agent $i$ stands on plate $i$. An episode succeeds if the last agent reaches the treasure in the last room, for which we allow $25 N$ steps.
An agent can move up, down, left or right, or stay. It sees its own position, and four 5 × 5 maps of its surroundings, which show agents, plates, doors and the treasure. If agent $i$ is in room $k$, at a distance $d$ from its plate or treasure, its reward is
$ r_i = cases(-d slash 10 & "if" k = i",", k - (N - 1) quad & "otherwise.") $
Our implementation agrees step for step with recordings of the original package, whose _official levels_ have 4, 5 and 6 agents. Our levels for other team sizes continue their pattern.
In the original package the map of agents is never updated, so agents cannot see each other. We keep that on the official levels.

#figure(image("figures/filmstrip.png"), caption: [PressurePlate with four agents, trained by MAPPO. Three agents have the colours of their plates and doors, and the white one must reach the treasure, which is the star.]) <film>

*The paper's tasks* take place in a plane, where moves accelerate an agent, and last 26 steps. We took their rules from the authors' code. In _Food Collection_, $N$ agents are all paid for each of $N$ foods that is covered, get a larger bonus while all are covered, and are charged for collisions.
The other two have two opposed _sides_. In _Grassland_, with three sheep to two wolves, a sheep earns 2 for eating grass. A wolf earns 5 for eating a sheep, which loses 5. In _Battle_, two equal sides earn 1 for each food that they collect. An agent dies if two enemies touch it at once, which costs its side 6 and pays the other 6. In all three, agents also pay a little for their distance to food or prey.

== Evolutionary Population Curriculum <curriculum>

EPC trains in _stages_, and the team grows from each stage to the next. The paper calls the training of one team in one stage a _game_, and we use that word in no other sense. The first stage plays several games from random weights, and the $K$ teams with the highest returns survive. Each later stage has three steps (@evolution).

+ *Crossing.* Every pair of survivors, including each survivor with itself, has a larger team as its child. Half of the child's agents are copies of one parent's agents, and the rest are copies of the other's. The team usually doubles, but for a child of 5 from parents of 3 we leave one agent out. Until the child has been trained, we call it a _clone_.
+ *Fine-tuning.* The learner trains each clone. The paper calls this mutation.
+ *Selection.* The $K$ children with the highest _fitness_, which is their mean return on new episodes, survive.

#figure(diagrams.evolution, caption: [One stage of EPC with $K = 3$. Letters show the parent from which each half of a team comes.]) <evolution>

If a task has two sides, each is crossed and selected separately. The fitness of a flock of sheep, say, is its mean return against every pack of wolves that the stage has trained.

Like the authors, we compare EPC with two simpler ways to train the same networks. The _vanilla curriculum_ enlarges and fine-tunes a single team, so it is EPC with one game in each stage. _Training from scratch_ uses the final team size throughout.

== The learners

Each agent has its own actor and critic, unless we say that the agents share their weights. An actor sees only its agent's observation and index in the team. A critic is used only in training, and sees more (@networks).

#figure(diagrams.networks, caption: [The networks of agent $i$. None of their weights has a shape that depends on the number of agents, so a small team's weights fit a larger one.]) <networks>

*MADDPG with attention.* An observation is split into types of entity, and each type has its own two-layer encoder. A set of embeddings $x_j$, of width $w$, is pooled by attention, with the agent's own embedding $x_i$ as the query and two learned matrices $W_q$ and $W_k$:
$ v_i = sum_j alpha_(i j) x_j, quad alpha_(i j) = op("softmax")_j ((W_q x_i)^top W_k x_j slash sqrt(w)). $ <attention>
On the paper's tasks a type has many members, such as the foods, so the encoders of both actor and critic pool them in this way. On PressurePlate the types are the four maps and the position. Each has one member, so the encoders have nothing to pool, and the actor has no attention.

On every task, the critic also applies @attention across the team, with $j$ running over the other agents. It does so in two places. First, for each type of entity, it pools what the other agents see of that type, such as their maps of doors. We take this step from the earlier student project. Second, as in the authors' code, it pools embeddings of the other agents' whole observations and actions. An action's effect depends on where the agent stands, which an MLP is slow to learn. So we add a bilinear term to the critic's output: the dot product of the agent's one-hot action with a linear layer of its embedding.

The critic learns from a replay buffer, by minimising its squared error against a three-step return, in which the slowly updated target networks $Q'$ and $pi'$ supply the last value:
$ y_i = sum_(k=0)^2 gamma^k r_(i, t+k) + gamma^3 Q'_i (o_(t+3), a'), quad a' tilde pi'(o_(t+3)). $
The authors' actors output continuous mixtures of the five moves, which they sample with the differentiable Gumbel-softmax. Ours choose one move, so an actor can instead maximise the exact expectation of its critic over its own actions, with the other agents' actions $a_(-i)$ taken from the buffer:
$ J_i = EE_(o, a_(-i)) [sum_(a_i) pi_i (a_i | o_i) Q_i (o, a_i, a_(-i))]. $

*MAPPO* learns from new rollouts alone. Its critic $V_i$ sees a state $s_i$ whose width is the same for every team size. On PressurePlate that is the agent's position, and facts such as which neighbouring cells are occupied, whether the plate in its room is held, and how many doors are open.
The critic gives generalised advantage estimates $A_t = sum_k (gamma lambda)^k delta_(t+k)$, where $delta_t = r_t + gamma V_i (s_(t+1)) - V_i (s_t)$, and is fitted to the returns that they imply. With $rho_t$ as the ratio of an action's new probability to its old one, the actor maximises PPO's clipped objective,
$ J_i = EE_t [min(rho_t A_t, op("clip")(rho_t, 1 - epsilon, 1 + epsilon) A_t)]. $
In *MAPPO with KAN*, both networks are KANs in the formulation of efficient-kan @efficientkan. A layer computes #box[$y_m = sum_n (b_(m n) op("silu")(x_n) + sum_k c_(m n k) B_k (x_n))$], where the $B_k$ are cubic B-splines, and $b$ and $c$ are learned.

== Training aids <aids>

We added the following aids to the published algorithms. Every method in a comparison gets all that apply to it, and @ablation has ablations of them on PressurePlate. Agents learn from the task's reward alone, and no scripted policy takes part.

- *Features.* The networks get values that we compute from the agent's own observation and index. On PressurePlate these are its place within its room, whether that room is its own, whether it is the last agent, and how many rooms lie ahead. On the paper's tasks they are each object's distance, its offset from where the agent would coast to rest, and whether the agent is nearer to a food than its teammates are.
- *Exploration.* The actor's objective has a decaying bonus for entropy. A second bonus, the _log-barrier_, is the mean log-probability of all actions, and keeps any of them from dying out. If a MAPPO team that trains from scratch improves and then levels off without ever succeeding, we _shake_ it, by dividing its networks' last layers by 20.
- *Scaling.* Critics predict $op("sign")(v) (sqrt(|v| + 1) - 1)$ in place of a value $v$, since PressurePlate's rewards differ greatly between rooms. MADDPG also normalises each agent's rewards and policy gradient.
- *Replay.* MADDPG uses three-step returns, and draws recent steps more often than old ones.
- *Matching jobs.* The authors join the two parents' lists of agents _end to end_. On PressurePlate agents have different jobs. In a team of 3, agent 0 holds open a door on the right, agent 1 holds one on the left, and agent 2 seeks the treasure. So we make each of a child's agents a copy of an agent with the same job. A child of 6 needs the jobs right, left, right, left, right and treasure, so it copies agents 0, 1 and 0 from one parent, and 1, 0 and 2 from the other.
- *Fine-tuning.* If smaller teams have succeeded, but a clone succeeds in fewer than a tenth of its episodes, we _restart exploration_. We make its policy more random, and reset the schedules of its learning rate and bonuses. For any other clone the schedules continue, and copies of one agent _pool their gradients_, so that each learns from the others' experience too. That is, 80% of an agent's gradient is the mean gradient of all agents whose weights have a cosine similarity above 0.95 with its own.
- *Selection.* A game ends with a _play-off_, which keeps the best of three checkpoints: the last, the best so far, and the clone. With two sides, each keeps either its final or its initial weights, whichever do better on average against both versions of the opponent. In selection, teams whose fitness is close play extra episodes, which we call a _race_.

== Measures and tests <setup>

We declared all runs and tests in `report/study.toml` before we made them, with seeds that no tuning had used. Four conditions were added afterwards. The text marks them, and no test uses them. Each method has five seeds unless we give another number, and we report all #data.runs runs. They took #data.hours hours of one processor core, and the appendix has their hyperparameters.

A trained team is scored on new episodes, in which it samples its actions. Its _return_ is the reward summed over agents and steps. A run _solves_ PressurePlate if #data.solved of those episodes succeed. To compare across tasks we also give a _score_, which is the return on a scale from 0 for random play to 100 for the mean of the best method.
We measure cost in _environment steps_, summed over all games and stages, or in _agent-steps_, which count each step once for every agent.

Runs often either work or fail outright, so their means can mislead @agarwal2021. We therefore compare two methods by Wilcoxon's exact rank-sum test. Their _gap_ is the median of all pairwise differences between their runs (the Hodges–Lehmann estimate), and we give its 95% confidence interval in brackets.
We declared a gain of #data.margin% of the return, or of #data.margin points of score, as the smallest that we would care about.
We ask each question at several levels or tasks, which make one row of a table. A gap is printed in bold if it is significant at 5% after Holm's correction for that row. The intervals have no such correction, so one may exclude zero although its gap is not significant.
