// A table that sorts, filters and pages, by mouse or keyboard. Only one page is ever in the DOM.
"use strict";

/**
 * label:    the table's accessible name.
 * columns:  [{title, value(row), cell?(row), class?, descending?}]. `value` sorts, and is shown
 *           where there is no `cell`. Classes are number, name and fill (both cut to fit), prose,
 *           wraps, and optional (hidden on a phone).
 * rows:     any objects, in their first order.
 * key?:     row => its identity, so that the choice outlives `update`.
 * search?:  row => the text that the filter box looks in.
 * facet?:   {label, value(row)}: a drop-down filter.
 * toggles?: [{label, test(row)}]: buttons that each keep only the rows that pass their test.
 * onSelect?(row): makes rows choosable. onOpen?(row) follows a click or Enter.
 * Returns {element, update(rows), select(row), mark(row), restrict({label, test, onClear})}.
 * `restrict` replaces every filter by one toggle, which goes away when it is switched off.
 */
Coral.table = ({
  label,
  columns,
  rows,
  key = (row) => row,
  search,
  facet,
  toggles = [],
  onSelect,
  onOpen,
  pageSize = 25,
}) => {
  const { el, put } = Coral;
  const collator = new Intl.Collator("en", { numeric: true });
  const state = { column: null, descending: false, page: 0, chosen: undefined };
  const active = new Set();
  let shown = rows;
  let drawn = [];

  const box =
    search &&
    el("input", {
      type: "search",
      class: "filter",
      placeholder: "Filter…",
      "aria-label": `Filter ${label}`,
      oninput: restart,
    });
  const menu = facet && el("select", { "aria-label": facet.label, onchange: restart });
  const buttons = toggles.map((toggle) => toggleButton(toggle));
  const restriction = el("span", { hidden: true });
  const heads = columns.map((column) =>
    el(
      "th",
      { scope: "col", class: column.class },
      column.title && el("button", { type: "button", onclick: () => sortBy(column) }, column.title),
    ),
  );
  const body = el("tbody", { onkeydown: onKey });
  const status = el("span", { class: "muted", role: "status" });
  const back = el("button", { type: "button", onclick: () => turn(-1) }, "Previous");
  const next = el("button", { type: "button", onclick: () => turn(1) }, "Next");
  const foot = el("div", { class: "row apart" }, status, el("span", { class: "row" }, back, next));
  const element = el(
    "div",
    { class: "stack tight" },
    (box || menu || buttons.length > 0) &&
      el("div", { class: "row" }, box, menu, buttons, restriction),
    el(
      "div",
      { class: "scroll" },
      el("table", { "aria-label": label }, el("thead", {}, el("tr", {}, heads)), body),
    ),
    foot,
  );

  function toggleButton(toggle) {
    const text = `${toggle.label} (${rows.filter(toggle.test).length.toLocaleString("en")})`;
    const button = el("button", { type: "button", "aria-pressed": "false" }, text);
    button.addEventListener("click", () => {
      if (!active.delete(toggle)) active.add(toggle);
      button.setAttribute("aria-pressed", active.has(toggle));
      restart();
    });
    return button;
  }

  function restrict(toggle) {
    active.clear();
    for (const button of buttons) button.setAttribute("aria-pressed", false);
    for (const input of [box, menu]) if (input) input.value = "";
    const button = toggleButton(toggle);
    button.click();
    button.addEventListener("click", () => {
      restriction.hidden = true;
      toggle.onClear();
    });
    put(restriction, button).hidden = false;
  }

  function sortBy(column) {
    state.descending = state.column === column ? !state.descending : Boolean(column.descending);
    state.column = column;
    heads.forEach((head) => head.removeAttribute("aria-sort"));
    heads[columns.indexOf(column)].setAttribute(
      "aria-sort",
      state.descending ? "descending" : "ascending",
    );
    restart();
  }

  /** Rows with no value come last in either direction. */
  function compare(a, b) {
    const [x, y] = [state.column.value(a), state.column.value(b)];
    if (x == null || y == null) return (x == null) - (y == null);
    const order = typeof x === "number" && typeof y === "number" ? x - y : collator.compare(x, y);
    return state.descending ? -order : order;
  }

  function restart() {
    state.page = 0;
    arrange();
  }

  function arrange() {
    const words = box ? box.value.toLowerCase().split(/\s+/).filter(Boolean) : [];
    const tests = [...active].map((toggle) => toggle.test);
    shown = rows.filter((row) => {
      if (!tests.every((test) => test(row))) return false;
      if (menu?.value && facet.value(row) !== menu.value) return false;
      const text = words.length ? search(row).toLowerCase() : "";
      return words.every((word) => text.includes(word));
    });
    if (state.column) shown.sort(compare);
    state.page = Math.max(0, Math.min(state.page, Math.ceil(shown.length / pageSize) - 1));
    draw();
  }

  function turn(pages) {
    state.page += pages;
    draw();
  }

  /** The focus stays on its row, and the page does not scroll, unless `toChosen` moves both. */
  function draw(toChosen = false) {
    const focused = drawn[[...body.children].indexOf(document.activeElement)];
    const first = state.page * pageSize;
    const page = shown.slice(first, first + pageSize);
    const chosen = page.findIndex((row) => key(row) === state.chosen);
    const stop = Math.max(chosen, 0);
    put(
      body,
      page.map((row, index) => line(row, index === chosen, index === stop)),
    );
    drawn = page;
    if (focused) {
      const same = toChosen ? -1 : page.findIndex((row) => key(row) === key(focused));
      body.children[same < 0 ? stop : same]?.focus({ preventScroll: !toChosen });
    }
    const [from, to, all] = [first + 1, first + page.length, shown.length].map((n) =>
      n.toLocaleString("en"),
    );
    put(
      status,
      shown.length ? `${from}–${to} of ${all}` : rows.length ? "Nothing matches." : "Nothing yet.",
    );
    back.disabled = first === 0;
    next.disabled = first + pageSize >= shown.length;
    back.hidden = next.hidden = shown.length <= pageSize;
    foot.hidden = back.hidden && shown.length === rows.length && rows.length > 0;
  }

  function line(row, chosen, isTabStop) {
    const cells = columns.map((column) => {
      const content = (column.cell ?? column.value)(row);
      const mayBeCut = typeof content === "string" && /\b(name|fill)\b/.test(column.class);
      // A name is cut at its start, by a right-to-left cell. <bdi> keeps its own direction.
      const inner = column.class === "name" ? el("bdi", {}, content) : content;
      return el("td", { class: column.class, title: mayBeCut && content }, inner);
    });
    if (!onSelect) return el("tr", {}, cells);
    const onclick = () => {
      select(row);
      onOpen?.(row);
    };
    return el(
      "tr",
      { tabindex: isTabStop ? 0 : -1, "aria-current": chosen && "true", onclick },
      cells,
    );
  }

  function onKey(event) {
    if (!onSelect || event.target.parentNode !== body || event.altKey || event.metaKey) return;
    const here = state.page * pageSize + event.target.sectionRowIndex;
    const step = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: pageSize,
      PageUp: -pageSize,
      Home: -Infinity,
      End: Infinity,
      Enter: 0,
      " ": 0,
    }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    const row = shown[Math.max(0, Math.min(here + step, shown.length - 1))];
    select(row);
    if (step === 0) onOpen?.(row);
  }

  function select(row) {
    state.chosen = key(row);
    const place = shown.findIndex((other) => key(other) === state.chosen);
    if (place >= 0) state.page = Math.floor(place / pageSize);
    draw(true);
    onSelect(row);
  }

  /** Highlight a row, or none, without turning to its page. */
  function mark(row) {
    state.chosen = row && key(row);
    draw();
  }

  function update(newRows) {
    rows = newRows;
    if (menu) {
      const counts = new Map(menu.value ? [[menu.value, 0]] : []);
      for (const value of rows.map(facet.value)) counts.set(value, (counts.get(value) ?? 0) + 1);
      const current = menu.value;
      put(
        menu,
        el("option", { value: "" }, `${facet.label}: all`),
        [...counts]
          .sort()
          .map(([value, n]) => el("option", { value }, `${value} (${n.toLocaleString("en")})`)),
      );
      menu.value = current;
    }
    arrange();
  }

  update(rows);
  return { element, update, select, mark, restrict };
};
