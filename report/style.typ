// The look of the report, and its access to the numbers that `make report` takes from the runs.
#let data = json("results.json")

// A method's results, as means over its runs: team("mappo epc 4").solved.
#let team(key) = data.teams.at(key)
#let has-team(key) = key in data.teams

// One entry of a question's answer. Text that relies on a verdict names it, so that another verdict
// stops the build.
#let answer(question, entry, verdict: none) = {
  let found = data.answers.at(question).at(entry)
  if data.published and verdict != none {
    assert.eq(found.verdict, verdict, message: "The text on " + question + " needs rewriting")
  }
  found
}
// A question's verdict as a whole, for text that relies on it and quotes no number.
#let relies-on(question, verdict) = { let _ = answer(question, "all", verdict: verdict) }

// The size of a gap, for text that gives its direction in words.
#let lead(question, entry, verdict) = answer(question, entry, verdict: verdict).gap.trim("−")
#let p-value(shown) = box[$p$ #if not shown.starts-with("<") [=] #shown]

// A comparison as a table's cell: its gap, in bold if it is significant, and its interval.
#let gap(question, entry) = {
  let found = answer(question, entry)
  let signed = if found.gap.starts-with("−") { found.gap } else { "+" + found.gap }
  if found.verdict in ("higher", "lower") { strong(signed) } else { signed }
  text(size: 0.85em)[ #found.interval]
}

#let ruled(columns, align, head, ..body) = table(
  columns: columns,
  stroke: none,
  inset: (x: 4.5pt, y: 2.6pt),
  align: align,
  table.hline(stroke: 0.7pt),
  table.header(..head),
  table.hline(stroke: 0.4pt),
  ..body,
  table.hline(stroke: 0.7pt),
)
#let thin = table.hline(stroke: 0.3pt + gray)
// A heading over several columns, between two short rules.
#let over(columns, title) = table.cell(
  colspan: columns,
  align: center,
  stroke: (x: 0.3pt + gray),
  strong(title),
)

// A table of numbers, from its rows, of which the first `left` columns are text. With `grouped`, a
// rule is drawn wherever the first column changes. `rule-before` is the index of a row that gets one
// in any case, and `above` is a row of headings over the table's own.
#let numbers(rows, left: 1, grouped: false, rule-before: none, size: 8.5pt, above: (), columns: none) = {
  let (head, ..rows) = rows
  set text(size: size)
  let body = for (index, row) in rows.enumerate() {
    let repeats = grouped and index > 0 and row.first() == rows.at(index - 1).first()
    if index == rule-before or (grouped and index > 0 and not repeats) { (thin,) }
    if repeats { row.at(0) = "" }
    row
  }
  ruled(
    if columns == none { head.len() } else { columns },
    (x, _) => if x < left { start } else { end },
    above + head.map(strong),
    ..body,
  )
}

// A table of words, from its heading and its cells.
#let words(columns, head, ..body) = {
  set text(size: 8.8pt)
  ruled(columns, start, head.map(strong), ..body)
}

#let paper(title, body) = {
  set document(title: title, date: none)
  set page(paper: "a4", margin: (x: 2.1cm, y: 1.9cm), numbering: "1")
  set text(font: "Libertinus Serif", size: 10.5pt, lang: "en", region: "gb")
  set par(justify: true, leading: 0.58em, spacing: 1em)
  set heading(numbering: "1.1")
  set math.equation(numbering: "(1)")
  show heading.where(level: 1): set text(size: 12.5pt)
  show heading.where(level: 2): set text(size: 11pt)
  show figure.where(kind: table): set figure.caption(position: top)
  show figure: set block(above: 1.2em, below: 1.3em)
  show figure.caption: it => align(start, text(size: 9.2pt, it))
  show table: set par(justify: false)
  show regex("\\[−?[\\d,.]+, −?[\\d,.]+\\]"): box // keep an interval on one line
  align(center, text(size: 17pt, weight: "bold", title))
  align(center)[The marl-epc authors]
  if not data.published {
    rect(width: 100%, fill: rgb("#fff3d6"))[
      The tables, figures and quoted numbers of this copy come from other runs than the published
      ones. The wording around them was written for the published runs.
    ]
  }
  body
}
