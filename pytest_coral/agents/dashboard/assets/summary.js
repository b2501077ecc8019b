// The top of the page: the run's state, how it ended, its figures and its agents.
"use strict";

/** onAttempt(commit) and onAgent(id) follow a click. Returns {elements, agents, update}. */
Coral.summary = ({ onAttempt, onAgent }) => {
  const { el, put, tile, number, panels } = Coral;
  const heading = el("header");
  const ending = el("section", { "aria-label": "End of the run", hidden: true });
  const tiles = el("div", { class: "tiles" });
  const agents = el("div", { class: "agents" });
  const buttons = new Map();
  const versions = new WeakMap();
  const joined = (...parts) => parts.filter(Boolean).join(" · ");

  /** Redrawing what has not changed would lose the focus and any selected text. */
  function redraw(element, facts, build) {
    const version = JSON.stringify(facts);
    if (versions.get(element) !== version) put(element, build());
    versions.set(element, version);
  }

  function confinement(run) {
    if (run.sandbox) return `agents confined by ${run.sandbox}`;
    return run.unconfined && "agents not confined";
  }

  function drawHeading(run, isConnected) {
    const state = isConnected || panels.hasEnded(run) ? run.state : "unknown";
    const better = run.direction === "maximize" ? "higher" : "lower";
    const about = joined(`Run ${run.run}`, `${better} is better`, confinement(run));
    document.title = joined(run.best && number(run.best.score), run.task);
    redraw(heading, [state, about], () => [
      el("div", { class: "row" }, el("h1", {}, run.task), panels.status(state, "large")),
      el("p", { class: "muted" }, about),
    ]);
  }

  function bestLine(best) {
    if (!best) return "No attempt has a score.";
    const link = panels.link(best.commit_hash, onAttempt);
    return ["The best attempt is ", link, ` by ${best.agent_id}, with ${number(best.score)}.`];
  }

  function drawEnding(run) {
    const verb = { finished: "has finished", failed: "has failed" }[run.state];
    ending.hidden = !panels.hasEnded(run);
    ending.className = `note ending ${panels.tone(run.state)}`;
    if (ending.hidden) return;
    redraw(ending, [run.state, run.reason, run.best], () => [
      el("p", {}, el("strong", {}, `The run ${verb ?? `was ${run.state}`}. `), run.reason),
      el("p", {}, bestLine(run.best)),
    ]);
  }

  function seedTile({ best, seed_score: seed, direction }) {
    if (seed == null) return tile("Against the seed", "–", "no score for the seed");
    const detail = `the seed scores ${number(seed)}`;
    if (!best) return tile("Against the seed", "–", detail);
    const isBetter = direction === "maximize" ? best.score > seed : best.score < seed;
    return tile(
      "Against the seed",
      Coral.signed(best.score - seed),
      detail,
      isBetter ? "good" : "",
    );
  }

  function withBar(element, used, limit) {
    if (limit) element.append(Coral.bar(Math.min(1, used / limit)));
    return element;
  }

  function drawTiles(run) {
    const { best, real_attempts: made, elapsed_s: elapsed } = run;
    const { max_real_attempts: maxAttempts, max_seconds: maxSeconds } = run.stop;
    const author = best ? `${best.agent_id}, ${panels.short(best.commit_hash)}` : "none yet";
    const counts = joined(
      maxAttempts && `of ${maxAttempts}`,
      run.pending && `${run.pending} pending`,
      run.attempts > made && `${run.attempts - made} in tune mode`,
    );
    const time = maxSeconds
      ? `of ${Coral.duration(maxSeconds)}`
      : `since ${Coral.when(run.started_at)}`;
    put(
      tiles,
      tile("Best score", number(best?.score), author),
      seedTile(run),
      withBar(tile("Attempts", made.toLocaleString("en"), counts || "no limit"), made, maxAttempts),
      withBar(tile("Running time", Coral.duration(elapsed), time), elapsed, maxSeconds),
    );
  }

  function drawAgents(run, selected) {
    for (const [id, button] of buttons) button.hidden = !run.agents.some((a) => a.id === id);
    for (const agent of run.agents) {
      if (!buttons.has(agent.id)) {
        const onclick = () => onAgent(agent.id);
        buttons.set(agent.id, el("button", { type: "button", class: "agent", onclick }));
        agents.append(buttons.get(agent.id));
      }
      const button = buttons.get(agent.id);
      redraw(button, agent, () => panels.agentLine(agent));
      button.setAttribute("aria-pressed", agent.id === selected);
    }
  }

  function update(run, selectedAgent, isConnected) {
    drawHeading(run, isConnected);
    drawEnding(run);
    drawTiles(run);
    drawAgents(run, selectedAgent);
  }

  return { elements: [heading, ending, tiles], agents, update };
};
