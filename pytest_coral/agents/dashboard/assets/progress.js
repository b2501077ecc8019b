// The chart of each agent's best score over time.
"use strict";

/** onAttempt(commit) follows a click on a dot. Returns {element, update(run, attempts), mark}. */
Coral.progress = ({ onAttempt }) => {
  const { el, panels } = Coral;
  const label = "Best score over time";
  const chart = Coral.chart({ label, height: 280, onSelect: (dot) => onAttempt(dot.row.commit) });
  const gainsOnly = el("input", { type: "checkbox", onchange: () => latest && update(...latest) });
  const toggle = el("label", { class: "muted" }, gainsOnly, " Improvements only");
  const empty = el("p", { class: "muted" }, "There is nothing to plot yet.");
  const element = el(
    "section",
    { class: "card stack tight" },
    el("div", { class: "row apart" }, el("h2", {}, label), toggle),
    chart.element,
    empty,
  );
  let latest;

  /** A seed far from the scores is left out, since it would flatten every line. */
  function seedRule(seed, points) {
    const scores = points.map((point) => point.y).filter((y) => y != null);
    scores.sort((a, b) => a - b);
    const [low, high] = [scores[0], scores.at(-1)];
    const isFar = high > low && Math.max(low - seed, seed - high) > high - low;
    return seed == null || isFar ? undefined : { y: seed, label: "seed" };
  }

  function update(run, attempts) {
    latest = [run, attempts];
    const name = (row) => `${row.agent}, ${panels.short(row.commit)}`;
    const points = attempts
      .filter((row) => !gainsOnly.checked || row.status === "improved")
      .filter((row) => row.rank || (row.real && row.score == null && row.status !== "pending"))
      .map((row) => ({ x: Date.parse(row.time), y: row.score, label: name(row), row }))
      .sort((a, b) => a.x - b.x);
    const own = (id) => points.filter((point) => point.row.agent === id);
    [chart.element.hidden, empty.hidden] = [points.length === 0, points.length > 0];
    chart.update({
      time: true,
      minimize: run.direction === "minimize",
      rule: seedRule(run.seed_score, points),
      series: run.agents.map(({ id }) => ({ name: id, points: own(id) })),
    });
  }

  const mark = (commit) => chart.mark((point) => point.row.commit === commit);
  return { element, update, mark };
};
