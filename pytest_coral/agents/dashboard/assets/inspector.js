// The pane that shows the selected attempt, transcript, note or skill.
"use strict";

/** onAttempt(commit) follows a click on an attempt's parent. */
Coral.inspector = ({ onAttempt }) => {
  const { el, put, api, panels } = Coral;
  const FOCUSABLE = "button, summary, [tabindex]";
  const MIN_VISIBLE_PX = 160;
  const element = el("section", {
    class: "card stack sticky inspector",
    "aria-label": "Details",
    tabindex: -1,
  });
  const log = el("pre", { class: "transcript", tabindex: 0 });
  /** Attempts that have been fetched, which can still be read when the server has gone. */
  const fetched = new Map();
  let shown;
  let latestCall = 0;

  /** Replace the content. Unless the user asked for that, keep the focus and the scroll position. */
  function draw(version, isLive, build) {
    if (version === shown) return;
    shown = version;
    const hadFocus = element.contains(document.activeElement);
    const index = [...element.querySelectorAll(FOCUSABLE)].indexOf(document.activeElement);
    const top = element.scrollTop;
    // If the page grew shorter, the browser would scroll it.
    element.style.minHeight = isLive ? `${element.offsetHeight}px` : "";
    put(element, build());
    element.scrollTop = isLive ? top : 0;
    const successor = isLive && element.querySelectorAll(FOCUSABLE)[index];
    if (hadFocus) (successor || element).focus({ preventScroll: true });
  }

  /** The server sends the last lines. Those that are already shown keep their elements. */
  function extendLog(lines) {
    const isAtEnd = log.scrollTop + log.clientHeight >= log.scrollHeight - 8;
    const isPrefix = () => [...log.children].every((line, i) => line.textContent === lines[i]);
    while (!isPrefix()) log.firstChild.remove();
    log.append(...lines.slice(log.children.length).map((line) => el("span", {}, line)));
    if (isAtEnd) log.scrollTop = log.scrollHeight;
  }

  async function fetchAttempt({ commit, status }) {
    const key = `${commit} ${status}`;
    if (!fetched.has(key)) fetched.set(key, await api.get("attempts", commit));
    return fetched.get(key);
  }

  /** `isLive` says that news, and not the user, is the cause. */
  async function show({ row, agent, page }, attempts, isLive) {
    const call = ++latestCall;
    const message = (text) => draw(text, isLive, () => el("p", { class: "muted" }, text));
    let data;
    try {
      if (agent) data = await api.get("agents", agent);
      else if (row) data = await fetchAttempt(row);
    } catch (error) {
      if (call === latestCall && !isLive) message(`This cannot be shown. ${error.message}`);
      throw error;
    }
    if (call !== latestCall) return;
    if (agent) {
      const title = el("h2", {}, "What ", panels.who(agent), " said and did");
      draw(`agent ${agent}`, isLive, () => [title, put(log)]);
      extendLog(data);
    } else if (row) {
      const parent = attempts.find((other) => other.commit === data.parent_hash);
      const version = `${row.commit} ${row.status}`;
      draw(version, isLive, () => panels.attempt(data, row, parent, onAttempt));
    } else if (page) {
      draw(JSON.stringify(page), isLive, () => panels.page(page));
    } else {
      message("The first attempt will show here.");
    }
  }

  /** On a narrow screen the pane is below the list, where a change would go unseen. */
  function reveal() {
    const { top } = element.getBoundingClientRect();
    const isBelowList = getComputedStyle(element).position !== "sticky";
    if (isBelowList || top > innerHeight - MIN_VISIBLE_PX) element.scrollIntoView();
  }

  const prefetch = (row) => row && fetchAttempt(row);
  return { element, show, reveal, prefetch };
};
