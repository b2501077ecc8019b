// The panel that shows the chosen item: its score, what changed, its repeats and one result.
"use strict";

/**
 * checks: the board's distinct checks, which each result refers to by index.
 * onShow(result) follows each change of the result shown. Returns {element, show(item, index)}.
 */
Coral.resultPanel = (checks, onShow) => {
  const { el, put, number, count } = Coral;
  const element = el("section", { class: "card stack", "aria-label": "Result", tabindex: -1 });
  const section = (title, ...children) =>
    el("section", { class: "stack tight" }, el("h3", {}, title), children);

  /** A small table whose first column names its rows. */
  function grid(label, headings, rows, cellClass) {
    const line = ([name, ...cells]) =>
      el(
        "tr",
        {},
        el("th", { scope: "row" }, name),
        cells.map((cell) => el("td", { class: cellClass }, cell)),
      );
    const heads = headings.map((text, i) => el("th", { class: i > 0 && cellClass }, text));
    const table = el("table", { "aria-label": label }, el("tr", {}, heads), rows.map(line));
    return el("div", { class: "scroll" }, table);
  }

  function rates(stats) {
    const ks = Object.keys(stats.pass_at_k).filter((k, i, all) => i < 5 || i === all.length - 1);
    const line = (title, chances) => [title, ...ks.map((k) => chances[k].toFixed(3))];
    const rows = [line("pass@k", stats.pass_at_k), line("pass^k", stats.pass_hat_k)];
    return grid("Pass rates", ["k", ...ks], rows, "number");
  }

  function repeats(item, current) {
    const { stats } = item;
    const button = (result, index) =>
      el(
        "button",
        {
          type: "button",
          "aria-pressed": String(index === current),
          onclick() {
            show(item, index);
            element.querySelector("[aria-pressed=true]").focus();
          },
        },
        el("span", { class: "muted" }, `#${result.repeat} `),
        number(result.score, 4),
      );
    return section(
      `${stats.scored} of ${count(stats.n, "repeat")} scored`,
      Coral.facts([
        ["standard deviation", stats.stdev == null ? null : number(stats.stdev, 3)],
        ["95% interval", stats.ci95?.map((end) => number(end, 6)).join(" to ")],
      ]),
      stats.pass_at_k[1] != null && rates(stats),
      el("div", { class: "row" }, item.results.map(button)),
    );
  }

  function changedChecks(changes) {
    const state = (text) => el("span", { class: `toned ${/^[a-z]*/.exec(text)[0]}` }, text);
    const rows = changes.map(([name, ...sides]) => [el("code", {}, name), ...sides.map(state)]);
    const title = "Checks that changed";
    return section(title, grid(title, ["Check", "Baseline", "Now"], rows, "wraps"));
  }

  function header(item, result) {
    const name = [result.submission, result.case != null && ` · ${result.case}`];
    const { baseline } = result;
    return el(
      "header",
      { class: "stack tight" },
      el("div", { class: "row apart" }, el("h2", {}, name), Coral.verdict(result)),
      el(
        "div",
        { class: "row" },
        el("span", { class: "figure" }, item.score == null ? "No score" : Coral.score(item)),
        Coral.change(item),
        baseline?.change != null &&
          el("span", { class: "muted" }, `baseline ${number(baseline.score)}`),
      ),
    );
  }

  function show(item, index) {
    const result = item.results[index];
    // A pack's mean counts a lost run as 0, but a run that is shown alone has no score.
    const alone = item.results.length === 1 && { ...item, score: result.score };
    put(
      element,
      header(alone || item, result),
      item.changes.length > 0 && changedChecks(item.changes),
      item.stats && repeats(item, index),
      Coral.detail({ ...result, checks: result.checks?.map((i) => checks[i]) }),
    );
    element.scrollTop = 0;
    onShow(result);
  }

  return { element, show };
};
