// Links to results. A link holds names, so it finds the same result in a later report.
"use strict";

/** Returns {linkTo(item), follow(hash)} for the boards and the samples files of a report. */
Coral.links = ({ boards, datasets }) => {
  const NAMES = ["task", "case", "submission"];
  // A history or a merged report can have the same names twice. Only then are these added.
  const TIE_BREAKERS = ["path", "started"];

  const results = boards.flatMap((board) =>
    board.rows.flatMap((row) =>
      row.items.map((item) => ({
        board,
        item,
        task: board.task,
        case: item.results[0].case ?? null,
        submission: item.results[0].submission ?? "",
        path: board.path,
        started: item.results[0].started_at ?? "",
      })),
    ),
  );
  const problems = datasets.flatMap((dataset) =>
    dataset.rows.map((item) => ({
      dataset,
      item,
      task: dataset.task,
      case: item.name,
      submission: dataset.submission,
      path: dataset.task_path,
      started: "",
    })),
  );
  const targets = [...results, ...problems];

  /** The targets that have the link's names, narrowed by each tie-breaker that one of them has. */
  function matches(link) {
    let found = targets.filter((target) => NAMES.every((name) => target[name] === link.get(name)));
    for (const name of TIE_BREAKERS) {
      const closer = found.filter((target) => target[name] === link.get(name));
      if (closer.length) found = closer;
    }
    return found;
  }

  function linkTo(item) {
    const own = targets.find((target) => target.item === item);
    const link = new URLSearchParams();
    for (const name of NAMES) if (own[name] != null) link.set(name, own[name]);
    for (const name of TIE_BREAKERS) {
      if (matches(link).some((other) => other[name] !== own[name])) link.set(name, own[name]);
    }
    const ties = matches(link);
    if (ties.length > 1) link.set("nth", ties.indexOf(own) + 1);
    return `#${link}`;
  }

  /** Returns {board?, dataset?, item?, problem?}. A malformed address gives none of them. */
  function follow(hash) {
    if (/^#\d+\/\d+$/.test(hash)) {
      return { problem: "This link is from an older report, and gives only a row number." };
    }
    const link = new URLSearchParams(hash.slice(1));
    const board = boards.find((other) => other.task === link.get("task"));
    if (!link.has("task") || !link.has("submission")) return { board };
    const found = matches(link);
    if (found.length) return found[Number(link.get("nth")) - 1] ?? found[0];
    const inCase = link.has("case") ? ` [${link.get("case")}]` : "";
    const name = `${link.get("submission")}${inCase} on ${link.get("task")}`;
    return { board, problem: `This link is to ${name}, which is not in this report.` };
  }

  return { linkTo, follow };
};
