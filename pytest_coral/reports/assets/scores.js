// A score, and its change from the baseline, as text. `reports.html` has rounded the scores.
"use strict";

(() => {
  const { el, number } = Coral;
  const whole = (n) => n.toLocaleString("en");

  /** How many results are behind the mean of a board, a row or an item. */
  const basis = (entry) =>
    [
      `${whole(entry.scored)} of ${whole(entry.graded)} scored`,
      entry.left_out && `${entry.left_out} left out`,
      entry.missing && `${entry.missing} with no run`,
    ]
      .filter(Boolean)
      .join(", ");

  function score(entry) {
    if (entry.graded === 1) return number(entry.score);
    const margin = entry.margin == null ? "" : ` ± ${number(entry.margin, 3)}`;
    return [number(entry.score), el("span", { class: "aside" }, `${margin} (${basis(entry)})`)];
  }

  /** How an item compares with the baseline, in the terminal's words. */
  const change = (item) =>
    item.change && el("span", { class: `change toned ${item.trend}` }, item.change);

  Object.assign(Coral, { basis, score, change });
})();
