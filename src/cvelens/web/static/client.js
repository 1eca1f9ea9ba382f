// Talking to the server, and keeping up with what others decide there.
"use strict";

const POLL_MS = 3000;

/** Promises a successful Response, or fails with a message fit to show. A `quiet` request asks for no token. */
async function api(path, { query = {}, json, quiet = false, ...options } = {}) {
  const token = sessionStorage.getItem("token");
  const headers = { ...(token && { Authorization: `Bearer ${token}` }), ...(json && { "Content-Type": "application/json" }) };
  const body = json ? JSON.stringify(json) : options.body;
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, { method: body ? "POST" : "GET", ...options, headers, body })
    .catch((error) => {
      throw error.name === "AbortError" ? error : new Error("The server does not answer. Is cvelens serve still running?");
    });
  if (response.ok) return response;
  if (response.status === 401 && !quiet) {
    if (sessionStorage.getItem("token") === token) await askForToken(token !== null);
    return api(path, { query, json, ...options });
  }
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(detail ?? `The server answered with status ${response.status}.`);
}

const fetchJson = async (path, options) => (await api(path, options)).json();

let tokenPrompt = null;

function askForToken(wrong) {
  const token = h("input", { type: "password", required: "", pattern: "\\s*[!-~]+\\s*", autocomplete: "off" });
  const fields = [wrong && h("p.problem", "That is not the server’s token."), field("Token", token)];
  tokenPrompt ??= ask("This server needs its token", "Continue", fields, () => sessionStorage.setItem("token", token.value.trim()))
    .then((given) => {
      tokenPrompt = null;
      if (!given) throw new Error("This server needs its token.");
    });
  return tokenPrompt;
}

/**
 * Follows the decisions and the queue, which other tabs, colleagues and the command change too.
 * `onchange()` is called when they have changed, but never under an open dialog.
 */
const reviewState = {
  revision: null,
  onchange: async () => {},

  async check({ quiet = false } = {}) {
    const { total, revision } = await fetchJson("v1/review", { query: { limit: 0 }, quiet });
    Object.assign(document.getElementById("waiting"), { textContent: number(total), hidden: total === 0 });
    if (revision === this.revision || document.querySelector("dialog[open]")) return;
    this.revision = revision;
    await this.onchange();
  },

  watch(onchange) {
    this.onchange = onchange;
    // A server that is away is reported when the user next asks it for something.
    const poll = () => document.hidden || this.check({ quiet: true }).catch(() => {});
    setInterval(poll, POLL_MS);
    addEventListener("focus", poll);
    document.addEventListener("visibilitychange", poll);
  },
};
