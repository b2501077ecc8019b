// What is shown above a task's leaderboard: the main figures, and the chart of the scores.
"use strict";

/** bestName: the name of the submission in the board's first row. */
Coral.tiles = (board, results, bestName) => {
  const { el, tile, number, basis } = Coral;
  const [best] = board.rows;

  function bestTile() {
    if (best.rank == null) return tile("Best", "–", "nothing is ranked", "neutral");
    if (board.ranks_by_passes) return tile("Best", `${best.passed} of ${best.tasks}`, bestName);
    const detail = best.graded > 1 ? `${bestName} (${basis(best)})` : bestName;
    return tile("Best", number(best.score), detail);
  }

  function verdictTile(label, verdict) {
    const total = results.filter((result) => result.verdict === verdict).length;
    const detail = `of ${Coral.count(results.length, "result")}`;
    return tile(label, total.toLocaleString("en"), detail, total ? verdict : "neutral");
  }

  return el(
    "div",
    { class: "tiles five" },
    bestTile(),
    tile("Mean", number(board.mean), basis(board)),
    verdictTile("Passed", "passed"),
    verdictTile("Failed", "failed"),
    verdictTile("Errors", "error"),
  );
};

/** onSelect(item) follows a click on a dot. Returns {element, mark(result)}. */
Coral.scoreChart = (board, items, onSelect) => {
  const points = items.flatMap((item) =>
    item.results.map((result) => ({
      x: Date.parse(result.started_at),
      y: result.score,
      label: result.submission,
      tone: result.verdict,
      item,
      result,
    })),
  );
  const timed = points.every((point) => !isNaN(point.x));
  points.sort((a, b) => (timed && a.x - b.x) || a.result.order - b.result.order);
  // A quick run has too few distinct times to spread along a time axis.
  const time =
    timed &&
    points.at(-1).x - points[0].x >= 1e4 &&
    new Set(points.map((point) => point.x)).size >= Math.min(points.length / 2, 100);
  if (!time) points.forEach((point, index) => (point.x = index + 1));

  const scores = points.map((point) => point.result.baseline?.score);
  const baselines = [...new Set(scores.filter((y) => y != null))];
  const [y] = baselines;
  const chart = Coral.chart({
    label: "Score over time. The leaderboard has the same figures.",
    onSelect: (point) => onSelect(point.item),
  });
  chart.update({
    series: [{ name: "best so far", points }],
    minimize: board.minimize,
    time,
    rule: baselines.length === 1 && { y, label: `baseline ${Coral.number(y)}` },
  });
  const title = time ? "Score over time" : "Score over time, by order of grading";
  return {
    element: Coral.card(title, chart.element),
    mark: (result) => chart.mark((point) => point.result === result),
  };
};
