// The two tables, under their tabs: the leaderboard, and the notes and skills.
"use strict";

/**
 * onSelect(place) follows a choice of row, onOpen() a click or Enter, and onView(view) a tab.
 * Returns {element, update(attempts, pages), show(view, selection, turnTo), pageKey}.
 */
Coral.lists = ({ onSelect, onOpen, onView }) => {
  const { el, put, number, panels } = Coral;
  const pageKey = (page) => `${page.kind}/${page.name}`;
  const clock = (time) => new Date(time).toLocaleTimeString([], { hourCycle: "h23" });
  const column = (title, field, format, more) => ({
    title,
    value: (row) => row[field],
    cell: format && ((row) => format(row[field])),
    ...more,
  });
  /** True while `show` moves a table to the address, which is no new choice of the user's. */
  let isRestoring = false;

  const board = Coral.table({
    label: "Attempts",
    rows: [],
    pageSize: 15,
    key: (row) => row.commit,
    search: (row) => `${row.commit} ${row.agent} ${row.status} ${row.title}`,
    facet: { label: "Agent", value: (row) => row.agent },
    onSelect: (row) => isRestoring || onSelect({ attempt: row.commit }),
    onOpen,
    columns: [
      column("#", "rank", null, { class: "number" }),
      column("Score", "score", number, { class: "number", descending: true }),
      column("Status", "status", panels.status),
      column("Agent", "agent", panels.who),
      column("Change", "title", null, { class: "fill" }),
      column("Sent", "time", clock, { class: "optional", descending: true }),
    ],
  });
  const library = Coral.table({
    label: "Notes and skills",
    rows: [],
    pageSize: 15,
    key: pageKey,
    search: (page) => `${page.name} ${page.author} ${page.text}`,
    onSelect: (page) => isRestoring || onSelect({ view: "notes", page: pageKey(page) }),
    onOpen,
    columns: [
      column("Name", "name", null, { class: "name" }),
      column("Kind", "kind"),
      column("Author", "author", null, { class: "name" }),
      column("Title", "title", null, { class: "fill" }),
      column("Changed", "modified", clock, { class: "optional", descending: true }),
    ],
  });
  const tab = (view) => el("button", { type: "button", onclick: () => onView(view) });
  const [boardTab, libraryTab] = [tab(null), tab("notes")];
  const element = el(
    "section",
    { class: "card stack tight" },
    el("div", { class: "row tabs" }, boardTab, libraryTab),
    board.element,
    library.element,
  );

  function update(attempts, pages) {
    put(boardTab, `Leaderboard (${attempts.length.toLocaleString("en")})`);
    put(libraryTab, `Notes and skills (${pages.length.toLocaleString("en")})`);
    board.update(attempts);
    library.update(pages);
  }

  /** Highlight the selection. With `turnTo`, also turn to the page of the table that has it. */
  function show(view, { row, page }, turnTo) {
    const isNotes = view === "notes";
    board.element.hidden = isNotes;
    library.element.hidden = !isNotes;
    boardTab.setAttribute("aria-pressed", !isNotes);
    libraryTab.setAttribute("aria-pressed", isNotes);
    board.mark(row);
    library.mark(page);
    isRestoring = true;
    if (turnTo && row) board.select(row);
    if (turnTo && page) library.select(page);
    isRestoring = false;
  }

  return { element, update, show, pageKey };
};
