// What the user is looking at, kept in the address: #view=notes&page=note/idea, #attempt=HASH or
// #agent=agent-1. So reload, Back and a shared link all lead to the same place.
"use strict";

Coral.address = (() => {
  const KEYS = ["view", "attempt", "agent", "page"];

  /** Any text parses. A value that names nothing in the run is ignored where it is used. */
  function read() {
    const fields = new URLSearchParams(location.hash.slice(1));
    return Object.fromEntries(KEYS.map((key) => [key, fields.get(key)]));
  }

  /** Add an entry to the browser's history, unless the page is already there. */
  function go(place) {
    const fields = KEYS.filter((key) => place[key]).map((key) => [key, place[key]]);
    const hash = fields.length ? `#${new URLSearchParams(fields)}` : "";
    if (hash !== location.hash) history.pushState(null, "", location.pathname + hash);
  }

  /** Load the page afresh, with nothing selected. */
  function reset() {
    history.replaceState(null, "", location.pathname);
    scrollTo(0, 0);
    location.reload();
  }

  return { read, go, reset };
})();
