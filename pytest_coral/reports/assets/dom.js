// Helpers that build the page. A string given to any of them becomes text, never markup.
"use strict";

const Coral = {};

(() => {
  function fill(node, attributes, children) {
    for (const [name, value] of Object.entries(attributes)) {
      if (typeof value === "function") node.addEventListener(name.replace(/^on/, ""), value);
      else if (value != null && value !== false)
        node.setAttribute(name, value === true ? "" : value);
    }
    return put(node, children);
  }

  /** Replace a node's children. Lists are flattened; null, false and "" are skipped. */
  function put(node, ...children) {
    node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
    return node;
  }

  /** el("p", {class: "muted", onclick: f}, "text", child, [more]) */
  const el = (tag, attributes = {}, ...children) =>
    fill(document.createElement(tag), attributes, children);

  const svg = (tag, attributes = {}, ...children) =>
    fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

  const number = (value, figures = 10) =>
    value == null ? "–" : String(Number(value.toPrecision(figures)));

  const signed = (value) => (value > 0 ? "+" : "") + number(value, 4);

  const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

  function duration(seconds) {
    if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
    if (seconds < 120) return `${seconds.toFixed(1)} s`;
    return seconds < 7200 ? `${(seconds / 60).toFixed(1)} min` : `${(seconds / 3600).toFixed(1)} h`;
  }

  function when(text) {
    const date = new Date(text);
    return isNaN(date)
      ? text
      : date.toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
  }

  /** Any JSON value as text. */
  const show = (value, indent) =>
    typeof value === "string" ? value : JSON.stringify(value ?? null, null, indent);

  /** `tone` is a class from the style sheet: passed, failed, error, neutral and so on. */
  const badge = (text, tone = text) => el("span", { class: `badge ${tone}` }, text);

  const MARKS = { passed: "✓", failed: "✕", error: "!" };
  const verdict = (result) =>
    badge(
      `${MARKS[result.verdict]} ${(result.reason ?? result.verdict).replaceAll("_", " ")}`.replace(
        /^! /,
        "! error: ",
      ),
      result.verdict,
    );

  function bar(share, tone = "") {
    const filled = el("span");
    filled.style.width = `${100 * share}%`;
    return el("span", { class: `bar ${tone}`, "aria-hidden": "true" }, filled);
  }

  const tile = (label, value, detail, tone = "") =>
    el(
      "div",
      { class: `card tile ${tone}` },
      el("h3", {}, label),
      el("p", { class: "value", title: value }, value),
      el("p", { class: "muted", title: detail }, detail),
    );

  const card = (title, ...children) =>
    el(
      "section",
      { class: "card stack tight", "aria-label": title },
      el("h2", {}, title),
      children,
    );

  /** A list of [name, value] pairs, without those that have no value. */
  const facts = (pairs) =>
    el(
      "dl",
      { class: "facts" },
      pairs
        .filter(([, value]) => value != null && value !== "")
        .map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]),
    );

  /** Preformatted text that the keyboard can scroll. */
  const pre = (text) => el("pre", { tabindex: 0 }, text);

  function themeButton() {
    const root = document.documentElement;
    const system = matchMedia("(prefers-color-scheme: dark)");
    const isDark = () => (root.dataset.theme ? root.dataset.theme === "dark" : system.matches);
    const name = () => put(button, isDark() ? "Light theme" : "Dark theme");
    const button = el("button", {
      type: "button",
      onclick() {
        root.dataset.theme = isDark() ? "light" : "dark";
        name();
      },
    });
    system.addEventListener("change", name);
    return name();
  }

  Object.assign(Coral, {
    el,
    svg,
    put,
    number,
    signed,
    count,
    duration,
    when,
    show,
    badge,
    verdict,
    bar,
    tile,
    card,
    facts,
    pre,
    themeButton,
  });
})();
