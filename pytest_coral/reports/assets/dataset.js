// A samples file: its pass@k, and a table of problems that opens to each sample's failure.
"use strict";

/** Returns {element, choose(problem)}. `onChoose(problem)` follows each choice. */
Coral.dataset = (entry, onChoose) => {
  const { el, put, card, badge, tile, count } = Coral;
  const percent = (rate) => `${(100 * rate).toFixed(1)}%`;
  const rateOf = (problem) => (problem.samples ? problem.passed / problem.samples : 0);
  const detail = el("div", { class: "stack tight", "aria-live": "polite" });

  function rateTile([k, rate]) {
    const parts = [
      k === "1" && entry.ci95 && `95%: ${entry.ci95.map(percent).join(" to ")}`,
      entry.base_pass_at && `base tests: ${percent(entry.base_pass_at[k])}`,
    ];
    return tile(`pass@${k}`, percent(rate), parts.filter(Boolean).join(" · "));
  }

  const failure = (each) => [
    el(
      "p",
      {},
      Coral.verdict(each),
      ` Sample${each.samples.length > 1 ? "s" : ""} ${each.samples.join(", ")}`,
      each.checks.length > 0 && ` (${each.checks.join(", ")})`,
    ),
    Coral.pre(each.feedback),
  ];

  function open(problem) {
    const isUnsampled = !problem.samples && !problem.failures.length;
    const summary = isUnsampled
      ? "It has no sample, so it counts as unsolved."
      : `${problem.passed} of ${count(problem.samples, "sample")} passed. ` +
        "A problem's samples are numbered from 0, in the order of the file.";
    put(detail, card(problem.name, el("p", {}, summary), problem.failures.map(failure)));
    onChoose(problem);
  }

  const reveal = () => detail.scrollIntoView({ block: "nearest" });

  function choose(problem) {
    table.select(problem);
    reveal();
  }

  const table = Coral.table({
    label: `Problems of ${entry.submission}`,
    rows: entry.rows,
    pageSize: 12,
    search: (problem) => [problem.name, ...problem.failures.map((f) => f.feedback)].join(" "),
    onSelect: open,
    onOpen: reveal,
    toggles: [
      { label: "Unsolved", test: (problem) => !problem.passed },
      entry.baseline && { label: "Gained or lost", test: (problem) => problem.change },
    ].filter(Boolean),
    columns: [
      { title: "Problem", class: "name", value: (problem) => problem.name },
      {
        title: "Passed",
        class: "number",
        value: rateOf,
        cell: (problem) => `${problem.passed} of ${problem.samples}`,
      },
      entry.baseline && {
        title: "Change",
        value: (problem) => problem.change,
        cell: ({ change }) => change && badge(change, change === "lost" ? "failed" : "passed"),
      },
      {
        title: "First failure",
        class: "fill optional",
        value: (problem) => problem.failures[0]?.feedback.split("\n").at(-1) ?? "",
      },
    ].filter(Boolean),
  });

  const others = [
    count(entry.problems, "problem"),
    entry.missing > 0 && `${entry.missing} with no sample`,
    entry.errors > 0 && count(entry.errors, "error"),
  ];
  const element = el(
    "section",
    { class: "stack" },
    el("h2", {}, `${entry.submission} on ${entry.task}`),
    el(
      "div",
      { class: "tiles" },
      Object.entries(entry.pass_at).map(rateTile),
      tile("Samples", entry.samples.toLocaleString("en"), others.filter(Boolean).join(" · ")),
    ),
    entry.gate && entry.verdict === "passed" && el("p", { class: "note" }, `Gate: ${entry.gate}.`),
    card("Problems", table.element),
    detail,
  );
  return { element, choose };
};
