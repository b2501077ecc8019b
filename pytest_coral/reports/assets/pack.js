// A task pack's roll-up: the pass rate at each difficulty, and which failures dominate.
"use strict";

/**
 * rows: a board's rows, one for each submission. columns: the leaderboard's first columns.
 * onLabel({row, label}) follows the choice of a failure label. Returns the cards {ranking, labels}.
 */
Coral.packCards = (rows, { name, columns, onLabel }) => {
  const { el, card } = Coral;
  const meter = (part, whole, tone) =>
    el("span", { class: "meter" }, `${part} of ${whole}`, Coral.bar(part / whole, tone));

  /** A column of pass rates. `tally` gives a row's {passed, of}, if it has any. */
  const rateColumn = (title, tally) => ({
    title,
    descending: true,
    value: (row) => (tally(row)?.of ? tally(row).passed / tally(row).of : null),
    cell: (row) => (tally(row)?.of ? meter(tally(row).passed, tally(row).of, "passed") : "–"),
  });

  function atLevel(row, level) {
    const tally = row.rollup?.by_difficulty[level];
    return tally && { passed: tally.passed, of: tally.runs - tally.left_out + tally.missing };
  }

  const reliabilityColumn = (k) => ({
    title: `pass^${k}`,
    class: "number",
    descending: true,
    value: (row) => row.stats.pass_hat_k[k],
    cell: (row) => row.stats.pass_hat_k[k].toFixed(3),
  });

  const levels = new Set(rows.flatMap((row) => Object.keys(row.rollup?.by_difficulty ?? {})));
  const trials = Math.min(...rows.map((row) => Object.keys(row.stats?.pass_hat_k ?? {}).length));
  const ranking = Coral.table({
    label: "Leaderboard",
    rows,
    pageSize: 10,
    columns: [
      ...columns,
      rateColumn("Passed", (row) => ({ passed: row.passed, of: row.tasks })),
      ...[...levels].map((level) => rateColumn(level, (row) => atLevel(row, level))),
      ...(trials ? [...new Set([1, trials])] : []).map(reliabilityColumn),
    ],
  });

  const counts = rows.flatMap((row) =>
    Object.entries(row.rollup?.by_label ?? {}).map(([label, runs]) => ({ row, label, runs })),
  );
  const labels = Coral.table({
    label: "Failure labels",
    rows: counts.sort((a, b) => b.runs - a.runs),
    pageSize: 8,
    columns: [
      { title: "Label", class: "wraps", value: (entry) => entry.label },
      { title: "Submission", class: "name", value: (entry) => name(entry.row) },
      {
        title: "Runs",
        descending: true,
        value: (entry) => entry.runs,
        cell: (entry) => meter(entry.runs, entry.row.rollup.runs, "failed"),
      },
    ],
    onSelect: onLabel,
  });

  return {
    ranking: card("Leaderboard, by difficulty", ranking.element),
    labels: counts.length > 0 && card("Failures, by label", labels.element),
  };
};
