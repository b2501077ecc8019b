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
  let wantedItem;

  function openBoard(board) {
    const remember = (item) =>
      history.replaceState(null, "", `#${report.boards.indexOf(board)}/${item}`);
    const view = Coral.board(board, remember);
    put(
      stage,
      several &&
        el("div", {}, el("h2", {}, board.task), el("p", { class: "muted" }, board.setting)),
      view.element,
    );
    view.choose(wantedItem);
    wantedItem = undefined;
  }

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
      columns: [
        { title: "Task", class: "name", value: (board) => board.task },
        { title: "Best", class: "number", value: best, cell: bestWithCount },
        {
          title: "Worst verdict",
          value: (board) => board.worst.verdict,
          cell: (board) => Coral.verdict(board.worst),
        },
        { title: "Results", value: (board) => board.tally },
        { title: "Graded", class: "fill", value: (board) => board.setting },
      ],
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
    report.notes.length > 0 &&
      el(
        "div",
        { class: "stack tight" },
        report.notes.map(([level, text]) => el("p", { class: `note ${level}` }, text)),
      ),
    audit && card("Audit", audit.element),
    tasks && card("Tasks", tasks.element),
    stage,
  );

  function followAddress() {
    const [place, item] = location.hash
      .slice(1)
      .split("/")
      .map((word) => parseInt(word, 10));
    const board =
      report.boards[place] ??
      report.boards.find((other) => other.worst.verdict !== "passed") ??
      report.boards[0];
    wantedItem = item;
    if (tasks) tasks.select(board);
    else if (board) openBoard(board);
  }

  addEventListener("hashchange", followAddress);
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input, select")) return;
    event.preventDefault();
    document.querySelector(".filter")?.focus();
  });
  followAddress();
})();
