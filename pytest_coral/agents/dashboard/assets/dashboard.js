// The page of a run. It asks for news every second, and shows what the address selects.
"use strict";

(() => {
  const { el, put, address, api, panels } = Coral;
  const POLL_MS = 1000;
  let run, attempts, pages;
  let isConnected = true;
  /** The user's last choice, while the inspector is still fetching it. */
  let showing = Promise.resolve();

  const onAttempt = (attempt) => open({ attempt });
  const onAgent = (agent) => open({ view: address.read().view, agent });
  const alert = el("p", { class: "note warning alert", role: "alert", hidden: true });
  const summary = Coral.summary({ onAttempt, onAgent });
  const progress = Coral.progress({ onAttempt });
  const inspector = Coral.inspector({ onAttempt });
  const lists = Coral.lists({
    onSelect: navigate,
    onOpen: () => showing.then(inspector.reveal),
    onView: (view) => navigate({ ...address.read(), view }, false),
  });

  /** What the address names. If it names nothing in this run, the best attempt. */
  function selection() {
    const place = address.read();
    const row = attempts.find((other) => other.commit === place.attempt);
    if (row) return { row };
    if (run.agents.some((agent) => agent.id === place.agent)) return { agent: place.agent };
    const page = pages.find((other) => lists.pageKey(other) === place.page);
    return page ? { page } : { row: attempts[0], isDefault: true };
  }

  function showSelection(turnTo) {
    const selected = selection();
    lists.show(address.read().view, selected, turnTo);
    progress.mark(selected.row?.commit);
  }

  function followAddress(turnTo = true) {
    if (!run) return;
    showSelection(turnTo);
    summary.update(run, selection().agent, isConnected);
    showing = inspector.show(selection(), attempts, false).catch(showProblem);
  }

  function navigate(place, turnTo) {
    address.go(place);
    followAddress(turnTo);
  }

  function open(place) {
    navigate(place);
    showing.then(inspector.reveal);
  }

  function showProblem(error) {
    isConnected = !(error instanceof api.Unreachable);
    let text = error.message;
    if (!isConnected && run && panels.hasEnded(run)) {
      text = "The run has ended, and its server has stopped. Run `coral ui` to browse it again.";
    } else if (!isConnected) {
      text = "The server does not answer, so this page may be out of date. It keeps trying.";
    }
    if (alert.textContent !== text) put(alert, text);
    alert.hidden = false;
    if (run) summary.update(run, selection().agent, isConnected);
  }

  const identity = (state) => JSON.stringify([state.task, state.run, state.started_at]);

  async function refresh() {
    // The state comes first, so that the lists of a run that has ended are complete.
    const newRun = await api.get("run");
    if (run && identity(newRun) !== identity(run)) return address.reset();
    const [newAttempts, newPages] = await Promise.all([api.get("attempts"), api.get("pages")]);
    const isFirst = !run;
    const hasNews = newAttempts !== attempts || newPages !== pages || newRun.state !== run.state;
    [run, attempts, pages, isConnected] = [newRun, newAttempts, newPages, true];
    summary.update(run, selection().agent, isConnected);
    if (hasNews) {
      lists.update(attempts, pages);
      progress.update(run, attempts);
      showSelection(isFirst);
    }
    await showing;
    await inspector.show(selection(), attempts, true);
    if (panels.hasEnded(run)) await inspector.prefetch(attempts[0]);
    if (isFirst && !selection().isDefault) inspector.reveal();
    alert.hidden = true;
  }

  async function poll() {
    await refresh().catch(showProblem);
    setTimeout(poll, POLL_MS);
  }

  put(document.getElementById("tools"), Coral.themeButton());
  put(
    document.querySelector("main"),
    alert,
    summary.elements,
    el("div", { class: "split level" }, progress.element, Coral.card("Agents", summary.agents)),
    el("div", { class: "split" }, lists.element, inspector.element),
  );
  lists.show(address.read().view, {}, false);
  addEventListener("popstate", () => followAddress());
  poll();
})();
