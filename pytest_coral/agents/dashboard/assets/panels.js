// The parts of the dashboard that show one thing: an attempt, an agent, a note.
"use strict";

Coral.panels = (() => {
  const { el, badge, facts, pre, number, show } = Coral;
  const MAX_DIFF_LINES = 3000;
  const OWN_METADATA = [
    "budget_class",
    "verdict",
    "reason",
    "fault",
    "duration_s",
    "grader_version",
    "heartbeats",
  ];
  const TONES = {
    improved: "good",
    crashed: "bad",
    timeout: "bad",
    grader: "warn",
    pending: "series-0 live",
    starting: "series-0 live",
    running: "good live",
    stopping: "warn live",
    finished: "good",
    working: "good",
    evaluating: "series-0 live",
    stalled: "warn",
    restarting: "warn",
    paused: "warn",
    rate_limited: "warn",
    interrupted: "warn",
    failed: "bad",
  };
  const short = (commit) => commit.slice(0, 8);
  const hasEnded = (run) => !["starting", "running", "stopping"].includes(run.state);
  const tone = (text) => TONES[text.split(" ")[0]] ?? "neutral";
  const status = (text, size = "") => badge(text.replace("_", " "), `${size} ${tone(text)}`);
  const link = (commit, open) =>
    el("button", { type: "button", class: "link", onclick: () => open(commit) }, short(commit));
  const section = (title, ...children) =>
    el("section", { class: "stack tight" }, el("h3", {}, title), children);
  const fold = (title, ...children) => el("details", {}, el("summary", {}, title), children);

  /** An agent's name in its colour, which is also that of its line in the chart. */
  const who = (id) =>
    el("span", { class: `who key series-${(parseInt(id.split("-").pop(), 10) - 1) % 6}` }, id);

  function changedFile(text) {
    const lines = text.trimEnd().split("\n");
    const start = lines.findIndex((line) => line.startsWith("@@"));
    const body = lines.slice(Math.max(start, 1));
    const kind = (line) => start >= 0 && { "+": "added", "-": "removed", "@": "hunk" }[line[0]];
    const [added, removed] = ["added", "removed"].map(
      (k) => body.filter((line) => kind(line) === k).length,
    );
    const shown = body.slice(0, MAX_DIFF_LINES);
    return el(
      "details",
      { open: true },
      el(
        "summary",
        {},
        el("code", {}, lines[0].replace(/^.* "?b\/|"$/g, "")),
        " ",
        el("span", { class: "toned good" }, `+${added}`),
        " ",
        el("span", { class: "toned bad" }, `−${removed}`),
      ),
      el(
        "pre",
        { class: "diff", tabindex: 0 },
        shown.map((line) => el("span", { class: kind(line) }, line || " ")),
      ),
      shown.length < body.length && el("p", { class: "muted" }, "The rest is left out."),
    );
  }

  function loggedFile(file) {
    if (file.image) {
      return el(
        "figure",
        {},
        el("img", { src: file.image, alt: file.name }),
        el("figcaption", { class: "muted" }, file.name),
      );
    }
    if (file.text == null)
      return el(
        "p",
        { class: "muted" },
        `${file.name} (${Coral.count(file.size, "byte")}, not shown)`,
      );
    return fold(file.name, pre(file.text));
  }

  /** `row` is the attempt's line of the leaderboard, and `parent` that of the one it builds on. */
  function attempt(data, row, parent, open) {
    const { reason, fault, duration_s } = data.metadata;
    const metadata = Object.entries(data.metadata).filter(([name]) => !OWN_METADATA.includes(name));
    const files = data.diff.split(/^(?=diff --git )/m).filter(Boolean);
    const change =
      row.rank && parent?.rank && `${Coral.signed(row.score - parent.score)} from its parent`;
    return [
      el(
        "div",
        { class: "row apart" },
        el(
          "span",
          { class: "row" },
          el("span", { class: "figure" }, data.score == null ? "No score" : number(data.score, 10)),
          change && el("span", { class: "muted" }, change),
        ),
        status(row.status, "large"),
      ),
      el("h2", {}, data.title),
      facts([
        ["agent", who(data.agent_id)],
        ["commit", el("code", {}, short(data.commit_hash))],
        [
          "builds on",
          parent ? el("span", {}, link(parent.commit, open), ` by ${parent.agent}`) : "the seed",
        ],
        [
          "sent",
          Coral.when(data.timestamp) +
            (duration_s == null ? "" : `, graded in ${Coral.duration(duration_s)}`),
        ],
        ["reason", reason?.replaceAll("_", " ")],
        ["fault", fault],
      ]),
      data.feedback.trim() && section("Feedback", pre(data.feedback.trimEnd())),
      section(
        "Changes",
        files.length ? files.map(changedFile) : el("p", { class: "muted" }, "No file changed."),
      ),
      data.files.length > 0 && section("The grader's logs", data.files.map(loggedFile)),
      metadata.length > 0 &&
        fold("Metadata", facts(metadata.map(([name, value]) => [name, show(value)]))),
    ];
  }

  const agentLine = (agent) => [
    who(agent.id),
    status(agent.state),
    el(
      "span",
      { class: "muted" },
      [agent.runtime, agent.model, agent.restarts && Coral.count(agent.restarts, "restart")]
        .filter(Boolean)
        .join(" · "),
    ),
    el("span", { class: "score" }, number(agent.best_score)),
    el("span", { class: "said muted" }, agent.activity || "Nothing said yet."),
    el("span", { class: "tally muted" }, Coral.count(agent.attempts, "attempt")),
  ];

  const page = (data) => [
    el("div", { class: "row apart" }, el("h2", {}, data.name), badge(data.kind, "neutral")),
    el(
      "p",
      { class: "muted" },
      [data.author, Coral.when(data.modified)].filter(Boolean).join(" · "),
    ),
    el("pre", { class: "page" }, data.text.trimEnd()),
  ];

  return { short, hasEnded, tone, status, link, who, attempt, agentLine, page };
})();
