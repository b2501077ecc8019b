// Requests to the dashboard's server.
"use strict";

Coral.api = (() => {
  const TIMEOUT_MS = 15000;
  const answers = new Map();

  /** The server did not answer at all. */
  class Unreachable extends Error {}

  /** The parsed answer. It is the very same object for as long as the answer has not changed. */
  async function get(...parts) {
    const path = `api/${parts.map(encodeURIComponent).join("/")}`;
    let response, text;
    try {
      response = await fetch(path, { signal: AbortSignal.timeout(TIMEOUT_MS) });
      text = await response.text();
    } catch (error) {
      throw new Unreachable("The server does not answer.", { cause: error });
    }
    if (!response.ok) throw new Error(text);
    if (answers.get(path)?.text !== text) answers.set(path, { text, data: JSON.parse(text) });
    return answers.get(path).data;
  }

  return { get, Unreachable };
})();
