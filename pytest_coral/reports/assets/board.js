// One task's part of the report: its figures, chart, leaderboard and the chosen result.
"use strict";

/** board: one of the boards that `reports.html` writes. Returns {element, choose(place)}. */
Coral.board = (board, onChoose) => {
  const { el, put, card, tile, number, count, verdict } = Coral;
  const items = board.rows.flatMap((row) => row.items.map((item) => Object.assign(item, { row })));
  const results = items.flatMap((item) => item.results);
  const shown = (item) => item.results[item.worst];
  const failed = (item) => shown(item).verdict !== "passed";
  if (board.pack) items.sort((a, b) => failed(b) - failed(a));
  const shortName = (result) => result.submission.slice(board.folder.length);
  const outcome = (result) => [result.verdict, result.reason].filter(Boolean).join("/");
  const panel = el("section", { class: "card stack sticky", "aria-label": "Result", tabindex: -1 });
  const chart =
    !board.pack &&
    results.length > 1 &&
    Coral.chart({
      label: "Score over time. The leaderboard has the same figures.",
      onSelect: (point) => table.select(point.item),
    });

  function change(standing) {
    if (!standing || standing.status === "no_score") return "";
    const text = standing.change == null ? standing.status : Coral.signed(standing.change);
    return el("span", { class: `toned ${standing.status}`, title: standing.status }, text);
  }

  /** What a mean rests on. */
  const basis = (entry) =>
    [
      `${entry.scored.toLocaleString("en")} of ${entry.graded.toLocaleString("en")} scored`,
      entry.left_out && `${entry.left_out} left out`,
      entry.missing && `${entry.missing} with no run`,
    ]
      .filter(Boolean)
      .join(", ");

  function score(entry) {
    const margin = entry.margin == null ? "" : ` ± ${number(entry.margin, 2)}`;
    const aside = entry.graded > 1 && `${margin} (${basis(entry)})`;
    return [
      number(entry.score, entry.graded > 1 ? 5 : 7),
      aside && el("span", { class: "muted" }, aside),
    ];
  }

  const scoreColumn = (title) => ({
    title,
    class: "number",
    // Sorting must not lift the mean of a few lucky repeats above one with no loss.
    value: (entry) =>
      !board.pack && entry.scored + entry.left_out < entry.graded ? null : entry.score,
    cell: score,
    descending: !board.minimize,
  });
  const nameColumn = (item) => ({
    title: "Submission",
    class: "name",
    value: (entry) => shortName(shown(item(entry))),
  });
  const rankColumn = (row) => ({
    title: "#",
    class: "number",
    value: (entry) => row(entry).rank,
    cell: (entry) => row(entry).rank ?? "–",
  });

  const table = Coral.table({
    label: board.pack ? "Runs" : "Leaderboard",
    rows: items,
    columns: [
      board.pack
        ? { title: "Task", class: "name", value: (item) => shown(item).case }
        : rankColumn((item) => item.row),
      nameColumn((item) => item),
      board.pack && { title: "Difficulty", value: (item) => shown(item).pack_run?.difficulty },
      scoreColumn(results.length > items.length ? "Mean" : "Score"),
      results.some((result) => result.baseline) && {
        title: "Change",
        class: "number",
        descending: !board.minimize,
        value: (item) => shown(item).baseline?.change,
        cell: (item) => change(shown(item).baseline),
      },
      {
        title: "Verdict",
        value: (item) => outcome(shown(item)),
        cell: (item) => verdict(shown(item)),
      },
      { title: "Note", class: "fill", value: (item) => item.gist },
    ].filter(Boolean),
    search:
      items.length > 1 &&
      ((item) => {
        const result = shown(item);
        return [
          result.submission,
          result.case,
          outcome(result),
          result.pack_run?.difficulty,
          item.gist,
          result.feedback,
        ].join(" ");
      }),
    facet: items.length > 1 && { label: "Verdict", value: (item) => outcome(shown(item)) },
    onSelect(item) {
      showItem(item, item.worst);
      onChoose(items.indexOf(item));
    },
    onOpen() {
      if (getComputedStyle(panel).position !== "sticky") panel.focus();
    },
  });

  function rates(stats) {
    const ks = Object.keys(stats.pass_at_k).filter((k, i, all) => i < 5 || i === all.length - 1);
    const line = (title, chances) =>
      el(
        "tr",
        {},
        el("th", { scope: "row" }, title),
        ks.map((k) => el("td", { class: "number" }, chances[k].toFixed(3))),
      );
    return el(
      "div",
      { class: "scroll" },
      el(
        "table",
        { "aria-label": "Pass rates" },
        el(
          "tr",
          {},
          el("th", {}, "k"),
          ks.map((k) => el("th", { class: "number" }, k)),
        ),
        line("pass@k", stats.pass_at_k),
        line("pass^k", stats.pass_hat_k),
      ),
    );
  }

  function repeats(item, current) {
    const { stats } = item;
    const pick = (place) => {
      showItem(item, place);
      panel.querySelector("[aria-pressed=true]").focus();
    };
    return el(
      "section",
      { class: "stack tight" },
      el("h3", {}, `${stats.scored} of ${count(stats.n, "repeat")} scored`),
      Coral.facts([
        ["standard deviation", stats.stdev == null ? null : number(stats.stdev, 3)],
        ["95% interval", stats.ci95?.map((end) => number(end, 5)).join(" to ")],
      ]),
      stats.pass_at_k[1] != null && rates(stats),
      el(
        "div",
        { class: "row" },
        item.results.map((result, place) =>
          el(
            "button",
            {
              type: "button",
              "aria-pressed": String(place === current),
              onclick: () => pick(place),
            },
            el("span", { class: "muted" }, `#${result.repeat} `),
            number(result.score, 4),
          ),
        ),
      ),
    );
  }

  function showItem(item, place) {
    const result = item.results[place];
    const against =
      result.baseline?.score != null &&
      el(
        "span",
        { class: "muted" },
        change(result.baseline),
        ` baseline ${number(result.baseline.score)}`,
      );
    put(
      panel,
      el(
        "header",
        { class: "stack tight" },
        el(
          "div",
          { class: "row apart" },
          el("h2", {}, result.submission, result.case != null && ` · ${result.case}`),
          verdict(result),
        ),
        el(
          "div",
          { class: "row" },
          el(
            "span",
            { class: "figure" },
            item.stats && item.score != null ? score(item) : (result.score ?? "No score"),
          ),
          against,
        ),
      ),
      item.stats && repeats(item, place),
      Coral.detail(result),
    );
    panel.scrollTop = 0;
    if (chart) chart.mark((point) => point.result === result);
  }

  function chartCard() {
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
    // A quick run has too few distinct moments to spread along a time axis.
    const time =
      timed &&
      points.at(-1).x - points[0].x >= 1e4 &&
      new Set(points.map((point) => point.x)).size >= Math.min(points.length / 2, 100);
    if (!time) points.forEach((point, place) => (point.x = place + 1));
    const bases = [
      ...new Set(results.map((result) => result.baseline?.score).filter((y) => y != null)),
    ];
    const rule = bases.length === 1 && { y: bases[0], label: `baseline ${number(bases[0])}` };
    chart.update({
      series: [{ name: "best so far", points }],
      minimize: board.minimize,
      time,
      rule,
    });
    return card(time ? "Score over time" : "Score over time, by order of grading", chart.element);
  }

  function tiles() {
    const [best] = board.rows;
    const total = (name) => results.filter((result) => result.verdict === name).length;
    const counted = (label, name) =>
      tile(
        label,
        total(name).toLocaleString("en"),
        `of ${count(results.length, "result")}`,
        total(name) ? name : "neutral",
      );
    const name = shortName(shown(best.items[0]));
    return el(
      "div",
      { class: "tiles" },
      best.rank == null
        ? tile("Best", "–", "nothing is ranked", "neutral")
        : tile(
            "Best",
            board.pack ? `${best.passed} of ${best.tasks}` : number(best.score),
            best.graded > 1 && !board.pack ? `${name} (${basis(best)})` : name,
          ),
      tile("Mean", number(board.mean, 5), basis(board)),
      counted("Passed", "passed"),
      counted("Failed", "failed"),
      counted("Errors", "error"),
    );
  }

  const listing = card(board.pack ? "Runs" : "Leaderboard", table.element);
  const pack =
    board.pack &&
    Coral.packCards(board.rows, {
      name: (row) => shortName(shown(row.items[0])),
      columns: [rankColumn((row) => row), nameColumn((row) => row.items[0]), scoreColumn("Mean")],
      onLabel: (words) => items.length > 1 && table.filter(words),
    });
  const element = el(
    "div",
    { class: "stack" },
    results.length > 1 && tiles(),
    pack.ranking,
    results.length === 1 && !board.pack
      ? panel
      : el(
          "div",
          { class: "split" },
          el("div", { class: "stack" }, chart && chartCard(), pack.labels, listing),
          panel,
        ),
  );
  panel.classList.toggle("sticky", element.contains(listing));

  // With no choice made, show what a reader came for: why a short run is red, else the winner.
  const failure = (board.pack || items.length <= 5) && items.find(failed);
  return { element, choose: (place) => table.select(items[place] ?? (failure || items[0])) };
};
