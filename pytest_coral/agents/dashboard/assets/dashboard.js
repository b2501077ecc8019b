// The page of a run. It asks for news every second, and redraws only what has changed.
"use strict";

(() => {
  const { el, put, card, tile, number, panels } = Coral;
  const LIVE = ["starting", "running", "stopping"];
  const seen = new Map();
  let run;
  let attempts = [];
  let pages = [];
  /** What the inspector shows: {attempt}, {agent} or {page}. Until the user picks, the best attempt. */
  let chosen = null;
  let isFollowing = true;
  let inspected;

  const heading = el("header");
  const trouble = el("p", { class: "note warning", role: "alert", hidden: true });
  const tiles = el("div", { class: "tiles" });
  const agents = el("div", { class: "agents" });
  const agentButtons = new Map();
  const inspector = el("section", { class: "card stack sticky inspector", "aria-label": "Details" },
    el("p", { class: "muted" }, "The first attempt will show here."));
  const chart = Coral.chart({ label: "Best score over time", height: 280, onSelect: (point) => open(point.row) });
  const gainsOnly = el("input", { type: "checkbox", onchange: () => run && drawChart() });
  const pageKey = (page) => `${page.kind}/${page.name}`;
  const clock = (time) => new Date(time).toLocaleTimeString([], { hourCycle: "h23" });

  const board = Coral.table({
    label: "Attempts", rows: [], pageSize: 15, key: (row) => row.commit,
    search: (row) => `${row.commit} ${row.agent} ${row.status} ${row.title}`,
    facet: { label: "Agent", value: (row) => row.agent },
    onSelect: (row) => choose({ attempt: row.commit }),
    columns: [
      { title: "#", class: "number", value: (row) => row.rank },
      { title: "Score", class: "number", value: (row) => row.score, cell: (row) => number(row.score), descending: true },
      { title: "Status", value: (row) => row.status, cell: (row) => panels.status(row.status) },
      { title: "Agent", value: (row) => row.agent, cell: (row) => panels.who(row.agent) },
      { title: "Change", class: "fill", value: (row) => row.title },
      { title: "Sent", value: (row) => row.time, cell: (row) => clock(row.time), descending: true },
    ],
  });
  const library = Coral.table({
    label: "Notes and skills", rows: [], pageSize: 15, key: pageKey,
    search: (page) => `${page.name} ${page.author} ${page.text}`,
    onSelect: (page) => choose({ page: pageKey(page) }),
    columns: [
      { title: "Name", class: "name", value: (page) => page.name },
      { title: "Kind", value: (page) => page.kind },
      { title: "Author", class: "name", value: (page) => page.author },
      { title: "Title", class: "fill", value: (page) => page.title },
      { title: "Changed", value: (page) => page.modified, cell: (page) => clock(page.modified), descending: true },
    ],
  });
  const tabs = new Map([board, library].map((table) =>
    [table, el("button", { type: "button", onclick: () => showTab(table) })]));

  function showTab(wanted) {
    for (const [table, button] of tabs) {
      table.element.hidden = table !== wanted;
      button.setAttribute("aria-pressed", table === wanted);
    }
  }

  function open(row) {
    showTab(board);
    board.select(row);
  }

  function choose(choice) {
    [chosen, isFollowing] = [choice, false];
    chart.mark((point) => point.row.commit === choice.attempt);
    drawAgents();
    inspect().catch(complain);
  }

  async function get(path) {
    const response = await fetch(`api/${path}`);
    if (!response.ok) throw new Error(await response.text());
    return response.text();
  }

  /** The parsed answer, or null where it is the same as the last time. */
  async function news(path) {
    const text = await get(path);
    const isNew = seen.get(path) !== text;
    seen.set(path, text);
    return isNew ? JSON.parse(text) : null;
  }

  /** Redraws only when `version` changes, so that what the user has opened or scrolled stays. */
  async function inspect() {
    const choice = chosen;
    const row = attempts.find((other) => other.commit === choice?.attempt);
    const page = pages.find((other) => pageKey(other) === choice?.page);
    const lines = choice?.agent && (await get(`agents/${choice.agent}`));
    const version = JSON.stringify([choice, row?.status, page, lines]);
    if (version === inspected) return;
    const data = row && JSON.parse(await get(`attempts/${row.commit}`));
    if (choice !== chosen) return;
    inspected = version;
    if (row) put(inspector, panels.attempt(data, row, attempts.find((a) => a.commit === data.parent_hash), open));
    if (page) put(inspector, panels.page(page));
    if (lines) drawTranscript(choice.agent, JSON.parse(lines));
  }

  function drawTranscript(agent, lines) {
    const old = inspector.querySelector(".transcript");
    const isReading = old?.dataset.agent === agent && old.scrollTop + old.clientHeight < old.scrollHeight - 8;
    const place = isReading ? old.scrollTop : Number.MAX_SAFE_INTEGER;
    const log = el("pre", { class: "transcript", tabindex: 0, "data-agent": agent },
      lines.length ? lines.map((line) => el("span", {}, line)) : "Nothing said yet.");
    put(inspector, el("h2", {}, "What ", panels.who(agent), " said and did"), log);
    log.scrollTop = Math.min(place, log.scrollHeight);
  }

  function drawAgents() {
    for (const agent of run.agents) {
      if (!agentButtons.has(agent.id)) {
        const button = el("button", { type: "button", class: "agent", onclick: () => choose({ agent: agent.id }) });
        agentButtons.set(agent.id, agents.appendChild(button));
      }
      const button = agentButtons.get(agent.id);
      const version = JSON.stringify(agent);
      if (button.version !== version) put(button, panels.agentLine(agent)).version = version;
      button.setAttribute("aria-pressed", chosen?.agent === agent.id);
    }
  }

  function limited(element, used, limit) {
    if (limit) element.append(Coral.bar(Math.min(1, used / limit)));
    return element;
  }

  function drawSummary() {
    const { best, seed_score: seed, stop } = run;
    const gain = best && seed != null ? best.score - seed : null;
    const isBetter = gain && gain > 0 === (run.direction === "maximize");
    const others = [[run.pending, "pending"], [run.attempts - run.real_attempts, "in tune mode"]];
    document.title = [best && number(best.score), run.task].filter(Boolean).join(" · ");
    put(heading,
      el("div", { class: "row" }, el("h1", {}, run.task), panels.status(run.state, "large")),
      el("p", { class: "muted" }, [
        `Run ${run.run}`, `${run.direction === "maximize" ? "higher" : "lower"} is better`,
        run.agents.length && (run.sandbox ? `agents confined by ${run.sandbox}` : "agents not confined"), run.reason,
      ].filter(Boolean).join(" · ")));
    put(tiles,
      tile("Best score", number(best?.score), best ? `${best.agent_id}, ${panels.short(best.commit_hash)}` : "none yet"),
      tile("Against the seed", gain == null ? "–" : Coral.signed(gain),
        seed == null ? "the seed has no score" : `the seed scores ${number(seed)}`, isBetter ? "good" : ""),
      limited(
        tile("Attempts", run.real_attempts.toLocaleString("en"),
          [stop.max_real_attempts && `of ${stop.max_real_attempts}`, ...others.map(([n, what]) => n && `${n} ${what}`)]
            .filter(Boolean).join(" · ") || "no limit"),
        run.real_attempts, stop.max_real_attempts),
      limited(
        tile("Running time", Coral.duration(run.elapsed_s),
          stop.max_seconds ? `of ${Coral.duration(stop.max_seconds)}` : `since ${Coral.when(run.started_at)}`),
        run.elapsed_s, stop.max_seconds));
    drawAgents();
  }

  /** Only where it lies near the scores: from afar it would flatten every line. */
  function seedRule(points) {
    const scores = points.map((point) => point.y).filter((y) => y != null).sort((a, b) => a - b);
    const [seed, low, high] = [run.seed_score, scores[0], scores.at(-1)];
    const isFar = high > low && Math.max(low - seed, seed - high) > high - low;
    return seed == null || isFar ? undefined : { y: seed, label: "seed" };
  }

  function drawChart() {
    const plotted = attempts
      .filter((row) => !gainsOnly.checked || row.status === "improved")
      .filter((row) => row.rank || (row.real && row.score == null && row.status !== "pending"))
      .map((row) => ({ x: Date.parse(row.time), y: row.score, label: `${row.agent}, ${panels.short(row.commit)}`, row }))
      .sort((a, b) => a.x - b.x);
    chart.update({
      time: true,
      minimize: run.direction === "minimize",
      rule: seedRule(plotted),
      series: run.agents.map(({ id }) => ({ name: id, points: plotted.filter((point) => point.row.agent === id) })),
    });
  }

  function drawAttempts() {
    drawChart();
    put(tabs.get(board), `Leaderboard (${attempts.length.toLocaleString("en")})`);
    board.update(attempts);
    if (isFollowing && attempts.length && chosen?.attempt !== attempts[0].commit) {
      board.select(attempts[0]);
      isFollowing = true;
    }
  }

  function complain(error) {
    const isGone = error instanceof TypeError;
    put(trouble, isGone ? "The server has stopped, so this page no longer changes. `coral ui` serves the run again." : error.message);
    trouble.hidden = false;
  }

  async function refresh() {
    try {
      const [newRun, newAttempts, newPages] = await Promise.all(["run", "attempts", "pages"].map(news));
      const stateChanged = newRun && newRun.state !== run?.state;
      [run, attempts, pages] = [newRun ?? run, newAttempts ?? attempts, newPages ?? pages];
      if (newRun) drawSummary();
      if (newAttempts || stateChanged) drawAttempts();
      if (newPages) {
        put(tabs.get(library), `Notes and skills (${pages.length.toLocaleString("en")})`);
        library.update(pages);
      }
      await inspect();
      trouble.hidden = true;
    } catch (error) {
      seen.clear();
      complain(error);
    }
    setTimeout(refresh, !run || LIVE.includes(run.state) ? 1000 : 3000);
  }

  put(document.getElementById("tools"), Coral.themeButton());
  put(document.querySelector("main"),
    trouble, heading, tiles,
    el("div", { class: "split level" },
      el("section", { class: "card stack tight" },
        el("div", { class: "row apart" },
          el("h2", {}, "Best score over time"), el("label", { class: "muted" }, gainsOnly, " Improvements only")),
        chart.element),
      card("Agents", agents)),
    el("div", { class: "split" },
      el("section", { class: "card stack tight" },
        el("div", { class: "row tabs" }, [...tabs.values()]), board.element, library.element),
      inspector));
  showTab(board);
  refresh();
})();
