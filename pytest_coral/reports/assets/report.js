// The report's page: the run as a whole, and a choice of task. The address keeps the choice.
"use strict";

(() => {
  const { el, put, card, badge } = Coral;
  const report = JSON.parse(document.getElementById("data").textContent);
  const [verdict, tone] = {
    0: ["Passed", "passed"],
    1: ["Failed", "failed"],
    3: ["Error", "error"],
  }[report.status];
  const several = report.boards.length > 1;
  const stage = el("div", { class: "stack" });
  const links = Coral.links(report);
  const linkProblem = el("p", { class: "note warning", role: "alert", hidden: true });
  const failed = (board) => board.worst.verdict !== "passed";
  const regressed = (board) => board.rows.some((row) => row.items.some((i) => i.trend === "worse"));
  const anyRegressed =
    report.boards.some(regressed) ||
    report.datasets.some((entry) => entry.baseline?.status === "regressed");
  let followed = null; // What the address names, while the page is following it.

  function remember(item) {
    if (followed) return;
    linkProblem.hidden = true;
    history.replaceState(null, "", links.linkTo(item));
  }

  function openBoard(board) {
    const view = Coral.board(board, remember);
    put(
      stage,
      several &&
        el("div", {}, el("h2", {}, board.task), el("p", { class: "muted" }, board.setting)),
      view.element,
    );
    const item = followed?.board && followed.item;
    view.choose(item);
    if (item) view.reveal();
  }

  const datasets = new Map(report.datasets.map((entry) => [entry, Coral.dataset(entry, remember)]));

  const best = (board) => (board.rows[0].rank == null ? null : board.rows[0].score);
  function bestWithCount(board) {
    const { scored, graded } = board.rows[0];
    const basis = best(board) != null && graded > 1 ? ` (${scored} of ${graded} scored)` : "";
    return Coral.number(best(board)) + basis;
  }

  const tasks =
    several &&
    Coral.table({
      label: "Tasks",
      rows: report.boards,
      pageSize: 12,
      onSelect: openBoard,
      toggles: [
        { label: "Tasks that did not pass", test: failed },
        report.trends && { label: "Tasks that regressed", test: regressed },
      ].filter(Boolean),
      columns: [
        { title: "Task", class: "name", value: (board) => board.task },
        { title: "Best", class: "number", value: best, cell: bestWithCount },
        {
          title: "Worst verdict",
          value: (board) => board.worst.verdict,
          cell: (board) => Coral.verdict(board.worst),
        },
        report.trends && { title: "Change", class: "wraps", value: (board) => board.trends },
        { title: "Results", class: "optional", value: (board) => board.tally },
        { title: "Graded", class: "fill optional", value: (board) => board.setting },
      ].filter(Boolean),
    });

  const audit =
    report.audit.length > 0 &&
    Coral.table({
      label: "Audit",
      rows: report.audit,
      facet: { label: "Outcome", value: (entry) => entry.outcome },
      columns: [
        { title: "Task", class: "name", value: (entry) => entry.task },
        { title: "Probe", value: (entry) => entry.name ?? entry.probe },
        {
          title: "Outcome",
          value: (entry) => entry.outcome,
          cell: (entry) => badge(entry.outcome.replace("_", " "), entry.outcome),
        },
        { title: "Detail", class: "prose", value: (entry) => entry.detail },
      ],
    });

  put(document.getElementById("tools"), Coral.themeButton());
  put(
    document.querySelector("main"),
    el(
      "header",
      {},
      el("div", { class: "row" }, el("h1", {}, report.title), badge(verdict, `large ${tone}`)),
      el(
        "p",
        { class: "muted" },
        [
          report.tally,
          !several && report.boards[0]?.setting,
          Coral.when(report.started_at),
          Coral.duration(report.duration_s),
        ]
          .filter(Boolean)
          .join(" · "),
      ),
    ),
    report.trends &&
      el(
        "p",
        { class: `note trends ${anyRegressed ? "worse" : "neutral"}` },
        "Against the baseline: ",
        el("strong", {}, report.trends),
      ),
    linkProblem,
    report.notes.length > 0 &&
      el(
        "div",
        { class: "stack tight" },
        report.notes.map(([level, text]) => el("p", { class: `note ${level}` }, text)),
      ),
    audit && card("Audit", audit.element),
    [...datasets.values()].map((view) => view.element),
    tasks && card("Tasks", tasks.element),
    stage,
  );

  function followAddress() {
    followed = links.follow(location.hash);
    put(linkProblem, followed.problem).hidden = !followed.problem;
    const { boards } = report;
    const board = followed.board ?? boards.find(regressed) ?? boards.find(failed) ?? boards[0];
    if (tasks) tasks.select(board);
    else if (board) openBoard(board);
    datasets.get(followed.dataset)?.choose(followed.item);
    followed = null;
  }

  addEventListener("hashchange", followAddress);
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input, select")) return;
    event.preventDefault();
    document.querySelector(".filter")?.focus();
  });
  followAddress();
})();
