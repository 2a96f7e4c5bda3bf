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

#let critic = sheet(3.4, {
  node(0, 0.1, 1.7, 1.3, white, [own \ observation \ $o_i$])
  node(0, 2.2, 1.7, 1, white, [the others' $o_j$])
  node(2.3, 0, 2.6, 0.55, blue, [*Entity encoders*])
  node(2.3, 0.8, 2.6, 2.5, blue, [*Entity encoders* \ \ one for each type, \ such as agents, \ foods or doors])
  node(5.5, 0, 2.5, 0.55, green, [*Policy* $pi_i (dot | o_i)$])
  node(5.5, 1.45, 2.5, 1, orange, [*Attention* over $j$, \ per entity type])
  node(8.6, 0.9, 2.6, 1.1, blue, [own embedding, \ with action $a_i$])
  node(8.6, 2.45, 2.6, 0.85, blue, [their embeddings, \ with actions $a_j$])
  node(11.8, 2.1, 2.1, 1.2, orange, [*Attention* \ over agents])
  node(14.5, 0.9, 1.8, 2.1, green, [*Critic* \ $Q_i (o, a)$])
  for (x0, y0, x1, y1) in (
    (1.7, 0.28, 2.3, 0.28), (1.7, 1.1, 2.3, 1.1), (1.7, 2.7, 2.3, 2.7), (4.9, 0.28, 5.5, 0.28),
    (4.9, 1.1, 8.6, 1.1), (4.9, 1.95, 5.5, 1.95), (8, 1.75, 8.6, 1.75), (4.9, 2.9, 8.6, 2.9),
    (11.2, 2.9, 11.8, 2.9), (11.2, 1.8, 11.8, 2.3), (11.2, 1.3, 14.5, 1.3), (13.9, 2.6, 14.5, 2.6),
  ) { arrow(x0, y0, x1, y1) }
})
