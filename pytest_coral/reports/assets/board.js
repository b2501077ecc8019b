// One task's part of the report: its leaderboard, joined to the overview and the result panel.
"use strict";

/**
 * board: one of the boards that `reports.html` writes. onChoose(item) follows each choice.
 * Returns {element, choose(item?), reveal()}. `reveal` scrolls to the panel on a narrow screen.
 */
Coral.board = (board, onChoose) => {
  const { el, card } = Coral;
  const items = board.rows.flatMap((row) => row.items.map((item) => Object.assign(item, { row })));
  const results = items.flatMap((item) => item.results);
  const shown = (item) => item.results[item.worst];
  const failed = (item) => shown(item).verdict !== "passed";
  const regressed = (item) => item.trend === "worse";
  const labelsOf = (result) => result.pack_run?.failure_labels ?? [];
  const shortName = (item) => shown(item).submission.slice(board.folder.length);
  const outcome = (item) => [shown(item).verdict, shown(item).reason].filter(Boolean).join("/");
  const several = items.length > 1;
  if (board.has_cases) items.sort((a, b) => failed(b) - failed(a));

  const chart =
    !board.has_cases &&
    results.length > 1 &&
    Coral.scoreChart(board, items, (item) => table.select(item));
  const panel = Coral.resultPanel(board.checks, (result) => chart && chart.mark(result));
  let label = null; // The failure label that the runs are filtered by.

  const scoreColumn = (title) => ({
    title,
    class: "number",
    // Sorting must not lift the mean of a few lucky repeats above one with no loss.
    value: (entry) =>
      !board.loss_is_zero && entry.scored + entry.left_out < entry.graded ? null : entry.score,
    cell: Coral.score,
    descending: !board.minimize,
  });
  const nameColumn = (item) => ({
    title: "Submission",
    class: "name",
    value: (entry) => shortName(item(entry)),
  });
  const rankColumn = (row) => ({
    title: "#",
    class: "number",
    value: (entry) => row(entry).rank,
    cell: (entry) => row(entry).rank ?? "–",
  });

  /** A lost score sorts as the worst change of all. */
  function changeValue(item) {
    const worst = board.minimize ? Number.MAX_VALUE : -Number.MAX_VALUE;
    return shown(item).baseline?.change ?? (regressed(item) ? worst : null);
  }

  function searchText(item) {
    const { submission, case: task, pack_run: run, feedback } = shown(item);
    const labels = item.results.flatMap(labelsOf);
    return [submission, task, outcome(item), run?.difficulty, item.gist, feedback, labels].join(" ");
  }

  function reveal() {
    if (getComputedStyle(panel.element).position !== "sticky") panel.element.focus();
  }

  const table = Coral.table({
    label: board.has_cases ? "Runs" : "Leaderboard",
    rows: items,
    columns: [
      board.has_cases
        ? { title: "Task", class: "name", value: (item) => shown(item).case }
        : rankColumn((item) => item.row),
      nameColumn((item) => item),
      board.has_cases && {
        title: "Difficulty",
        class: "optional",
        value: (item) => shown(item).pack_run?.difficulty,
      },
      scoreColumn(results.length > items.length ? "Mean" : "Score"),
      board.trends && {
        title: "Change",
        class: "number",
        descending: !board.minimize,
        value: changeValue,
        cell: Coral.change,
      },
      { title: "Verdict", value: outcome, cell: (item) => Coral.verdict(shown(item)) },
      { title: "Note", class: "fill optional", value: (item) => item.gist },
    ].filter(Boolean),
    search: several && searchText,
    facet: several && { label: "Verdict", value: outcome },
    toggles: [
      several && { label: "Did not pass", test: failed },
      several && board.trends && { label: "Regressions", test: regressed },
    ].filter(Boolean),
    onSelect(item) {
      const labelled = item.results.findIndex((result) => labelsOf(result).includes(label));
      panel.show(item, labelled >= 0 ? labelled : item.worst);
      onChoose(item);
    },
    onOpen: reveal,
  });

  function filterByLabel(entry) {
    label = entry.label;
    const hasLabel = (result) => labelsOf(result).includes(entry.label);
    table.restrict({
      label: `Label: ${entry.label}`,
      test: (item) => item.row === entry.row && item.results.some(hasLabel),
      onClear: () => (label = null),
    });
  }

  const listing = card(board.has_cases ? "Runs" : "Leaderboard", table.element);
  const pack =
    board.has_cases &&
    Coral.packCards(board.rows, {
      name: (row) => shortName(row.items[0]),
      columns: [rankColumn((row) => row), nameColumn((row) => row.items[0]), scoreColumn("Mean")],
      onLabel: filterByLabel,
    });
  const hasListing = results.length > 1 || board.has_cases;
  const left = el("div", { class: "stack" }, chart.element, pack.labels, listing);
  const element = el(
    "div",
    { class: "stack" },
    results.length > 1 && Coral.tiles(board, results, shortName(board.rows[0].items[0])),
    pack.ranking,
    hasListing ? el("div", { class: "split" }, left, panel.element) : panel.element,
  );
  panel.element.classList.toggle("sticky", hasListing);

  // With no choice made, show what a reader came for: a regression, why a short run failed, or
  // else the winner.
  const failure = (board.has_cases || items.length <= 5) && items.find(failed);
  const first = items.find(regressed) || failure || items[0];
  return { element, choose: (item) => table.select(item ?? first), reveal };
};
