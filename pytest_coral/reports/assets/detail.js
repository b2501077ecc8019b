// One result in full: its gate, feedback, checks, timeline, logs and conditions.
"use strict";

/**
 * result: a result of the JSON report. `files`, if it has them, are [{name, size, text?, image?}]
 * as `reports.attachments` reads them from its logs folder. Returns a list of elements.
 */
Coral.detail = (result) => {
  const { el, badge, facts, pre, show, number } = Coral;
  const section = (title, ...children) =>
    el("section", { class: "stack tight" }, el("h3", {}, title), children);
  const fold = (title, ...children) => el("details", {}, el("summary", {}, title), children);
  const entries = (object) =>
    Object.entries(object ?? {}).map(([name, value]) => [name, show(value)]);
  const { events, ...otherMetadata } = result.metadata ?? {};
  const hasTimeline = result.pack_run && Array.isArray(events);
  const metadata = entries(hasTimeline ? otherMetadata : result.metadata);

  function check(entry) {
    const marks = [
      entry.mandatory && "mandatory",
      entry.hidden && "hidden",
      entry.weight !== 1 && `weight ${number(entry.weight)}`,
      entry.credit > 0 && entry.credit < 1 && `credit ${number(entry.credit, 4)}`,
    ].filter(Boolean);
    return el(
      "li",
      {},
      el(
        "div",
        { class: "row" },
        badge(entry.outcome),
        el("code", {}, entry.name),
        el("span", { class: "muted" }, marks.join(" · ")),
      ),
      entry.message && !result.feedback?.includes(entry.message) && pre(entry.message),
    );
  }

  function checks(all) {
    const [passed, others] = [true, false].map((wanted) =>
      all.filter((c) => (c.outcome === "passed") === wanted),
    );
    const list = (some) => el("ul", { class: "list" }, some.map(check));
    return section(
      `Checks: ${passed.length} of ${all.length} passed`,
      all.length <= 10
        ? list(all)
        : [list(others), passed.length > 0 && fold(`${passed.length} passed`, list(passed))],
    );
  }

  function timeline() {
    const evidence = new Set(result.pack_run.evidence_event_ids);
    const step = (event) => {
      const marked = evidence.has(event?.id);
      return el(
        "li",
        { class: marked && "evidence" },
        el(
          "details",
          {},
          el(
            "summary",
            {},
            el("span", { class: "muted" }, show(event?.id), " "),
            el("strong", {}, show(event?.action)),
            " ",
            event?.ok === false && [badge(event.refused ? "refused" : "failed", "warning"), " "],
            marked && badge("evidence", "failed"),
            el("code", { class: "arguments" }, show(event?.arguments)),
          ),
          pre(`arguments: ${show(event?.arguments, 2)}\nresult: ${show(event?.result, 2)}`),
        ),
      );
    };
    return section(
      "Timeline",
      events.length
        ? el("ol", { class: "list timeline" }, events.map(step))
        : el("p", {}, "The agent did nothing."),
    );
  }

  const picture = (file) =>
    el(
      "figure",
      {},
      el("img", { src: file.image, alt: file.name }),
      el("figcaption", { class: "muted" }, file.name),
    );

  const log = (file) =>
    file.text == null
      ? el("p", { class: "muted" }, `${file.name} (${Coral.count(file.size, "byte")}, not shown)`)
      : fold(file.name, pre(file.text));

  const files = result.files ?? [];
  const images = files.filter((file) => file.image);
  const parts = Object.entries(result.scores ?? {}).map(([name, value]) => [
    name,
    typeof value === "number" ? number(value) : show(value),
  ]);
  const labels = result.pack_run?.failure_labels ?? [];
  return [
    result.gate && el("p", { class: `note gate ${result.verdict}` }, `Gate: ${result.gate}.`),
    (result.warnings ?? []).map((text) => el("p", { class: "note warning" }, text)),
    labels.length > 0 &&
      el(
        "div",
        { class: "row" },
        labels.map((label) => badge(label, "failed")),
      ),
    result.feedback?.trim() && section("Feedback", pre(result.feedback.trimEnd())),
    images.length > 0 && section("Images", images.map(picture)),
    hasTimeline && timeline(),
    result.checks?.length > 0 && checks(result.checks),
    parts.length > 1 && section("Parts of the score", facts(parts)),
    (result.output?.trim() || files.length > images.length) &&
      section(
        "Logs",
        result.output?.trim() && fold("Captured output", pre(result.output)),
        files.filter((file) => !file.image).map(log),
      ),
    metadata.length > 0 && fold("Metadata", facts(metadata)),
    fold(
      "How it was graded",
      facts([
        ["started", result.started_at && Coral.when(result.started_at)],
        [
          "took",
          Coral.duration(result.duration_s) + (result.cached ? ", reused from the history" : ""),
        ],
        ["fault", result.fault],
        ["isolation", `${result.isolation} (${result.sandbox ?? "no sandbox"})`],
        ["submission", result.submission_digest],
        ["grader", result.grader_version],
        ...entries(result.conditions),
        ["logs", result.logs],
      ]),
    ),
  ];
};
