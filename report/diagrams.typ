// Diagrams, drawn with typst's own shapes. Lengths are in centimetres from the top left.
#let (blue, orange, green) = (rgb("#cfe6f5"), rgb("#fbe6bd"), rgb("#cdeee2"))

#let at(x, y, body) = place(dx: x * 1cm, dy: y * 1cm, body)

#let node(x, y, width, height, fill, body) = at(x, y, rect(
  width: width * 1cm, height: height * 1cm, fill: fill, stroke: 0.4pt, radius: 2pt, inset: 1pt,
  align(center + horizon, body),
))

#let arrow(x0, y0, x1, y1) = {
  let angle = calc.atan2(x1 - x0, y1 - y0)
  let back(turn) = ((x1 - 0.15 * calc.cos(angle + turn)) * 1cm, (y1 - 0.15 * calc.sin(angle + turn)) * 1cm)
  place(line(start: (x0 * 1cm, y0 * 1cm), end: (x1 * 1cm, y1 * 1cm), stroke: 0.5pt))
  place(curve(fill: black, curve.move((x1 * 1cm, y1 * 1cm)), curve.line(back(22deg)), curve.line(back(-22deg))))
}

#let sheet(height, body) = box(width: 16.4cm, height: height * 1cm, {
  set text(size: 8pt)
  set par(justify: false, leading: 0.4em)
  set align(start)
  body
})

#let evolution = sheet(3.7, {
  let fills = (blue, orange, green)
  let pairs = ((0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2))
  let child(x, y, pair) = for (half, parent) in pair.enumerate() {
    node(x + half, y, 1, 0.4, fills.at(parent), "ABC".at(parent))
  }
  at(0, 0, [*Train* $K$ teams of $N$])
  at(4.4, 0, [*Cross* every pair])
  at(7.9, 0, [*Fine-tune* each clone])
  at(11.6, 0, [*Select* $K$ teams of $2N$])
  for team in range(3) { node(0.5, 0.9 + team, 1, 0.4, fills.at(team), "ABC".at(team)) }
  for (index, pair) in pairs.enumerate() {
    let y = 0.55 + 0.53 * index
    child(4.4, y, pair)
    for parent in pair.dedup() { arrow(1.5, 1.1 + parent, 4.4, y + 0.2) }
    arrow(6.4, y + 0.2, 8.1, y + 0.2)
    node(8.1, y, 2, 0.4, luma(242), [game #index])
  }
  for (place, index) in (1, 2, 4).enumerate() {
    arrow(10.1, 0.75 + 0.53 * index, 11.9, 1.1 + place)
    child(11.9, 0.9 + place, pairs.at(index))
    arrow(13.9, 1.1 + place, 14.7, 1.1 + place)
  }
  at(14.9, 1.95, [next stage])
})

#let networks = sheet(6.3, {
  at(0, 0, [*(a) MADDPG.* The actor and the critic each have encoders of their own.])
  node(0, 0.55, 1.9, 0.7, white, [own \ observation $o_i$])
  node(2.5, 0.55, 2.7, 0.7, blue, [*Entity encoders*])
  node(5.8, 0.55, 2.4, 0.7, luma(242), [MLP])
  node(8.8, 0.55, 2.6, 0.7, green, [*Actor* $pi_i (a_i | o_i)$])
  node(0, 1.55, 1.9, 0.7, white, [own \ observation $o_i$])
  node(0, 2.95, 1.9, 0.7, white, [the others' \ observations $o_j$])
  node(2.5, 1.55, 2.7, 2.1, blue, [*Entity encoders* \ \ one for each type, \ such as agents, \ doors or food])
  node(5.8, 2.1, 2.4, 0.95, orange, [*Attention* over $j$, \ for each type])
  node(8.8, 1.55, 2.6, 1, blue, [own embedding, \ with action $a_i$])
  node(8.8, 2.9, 2.6, 0.75, blue, [their embeddings, \ with actions $a_j$])
  node(12, 2.6, 1.9, 1.05, orange, [*Attention* \ over agents $j$])
  node(14.5, 1.55, 1.8, 2.1, green, [MLP \ \ *Critic* \ $Q_i (o, a)$])
  for (x0, y0, x1, y1) in (
    (1.9, 0.9, 2.5, 0.9), (5.2, 0.9, 5.8, 0.9), (8.2, 0.9, 8.8, 0.9), (1.9, 1.9, 2.5, 1.9),
    (1.9, 3.3, 2.5, 3.3), (5.2, 1.8, 8.8, 1.8), (5.2, 2.6, 5.8, 2.6), (8.2, 2.35, 8.8, 2.35),
    (5.2, 3.35, 8.8, 3.35), (11.4, 3.3, 12, 3.3), (11.4, 2.35, 12, 2.85), (11.4, 1.95, 14.5, 1.95),
    (13.9, 3.1, 14.5, 3.1),
  ) { arrow(x0, y0, x1, y1) }

  at(0, 4.05, [*(b) MAPPO.* A KAN has a learned spline on each connection, where an MLP has a weight.])
  for (y, input, output) in (
    (4.6, [own observation $o_i$], [*Actor* $pi_i (a_i | o_i)$]),
    (5.5, [the state $s_i$, from agent $i$'s point of view], [*Critic* $V_i (s_i)$]),
  ) {
    node(0, y, 5.2, 0.7, white, input)
    node(5.8, y, 2.4, 0.7, luma(242), [MLP or KAN, \ two hidden layers])
    node(8.8, y, 2.6, 0.7, green, output)
    arrow(5.2, y + 0.35, 5.8, y + 0.35)
    arrow(8.2, y + 0.35, 8.8, y + 0.35)
  }
})
