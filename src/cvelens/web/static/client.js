// Talking to the server, and the small parts that every screen uses.
"use strict";

const TYPING_PAUSE_MS = 120;
const TOAST_MS = 4000;

/** Promises a successful Response, or fails with a message fit to show. */
async function api(path, { query = {}, json, ...options } = {}) {
  const token = sessionStorage.getItem("token");
  const headers = { ...(token && { Authorization: `Bearer ${token}` }), ...(json && { "Content-Type": "application/json" }) };
  const body = json ? JSON.stringify(json) : options.body;
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, { method: body ? "POST" : "GET", ...options, headers, body })
    .catch((error) => {
      throw error.name === "AbortError" ? error : new Error("The server does not answer. Is cvelens serve still running?");
    });
  if (response.ok) return response;
  if (response.status === 401) {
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

/** A modal form, which stays open with the message if `submit` fails. Promises whether it was submitted. */
function ask(title, verb, fields, submit) {
  const problem = h("p.problem", { role: "alert" });
  const confirm = h("button.primary", verb);
  const onsubmit = async (event) => {
    event.preventDefault();
    confirm.disabled = true;
    try {
      await submit();
      dialog.close("submitted");
    } catch (error) {
      problem.replaceChildren(printable(error.message));
      confirm.disabled = false;
    }
  };
  const dialog = h("dialog.card", { "aria-label": title },
    h("form.stack", { onsubmit }, h("h2", title), fields, problem,
      h("div.buttons", confirm, h("button.plain", { type: "button", onclick: () => dialog.close() }, "Cancel"))));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "submitted");
    };
  });
}

/** A place for what the server is asked for. A newer request takes over from an older one. */
function region(selector) {
  const element = h(selector);
  let current = new AbortController();
  function show(...content) {
    current.abort();
    element.removeAttribute("aria-busy");
    element.replaceChildren();
    fill(element, [], content);
  }
  async function load(make) {
    current.abort();
    const { signal } = (current = new AbortController());
    element.setAttribute("aria-busy", true);
    const retry = h("button.plain", { onclick: () => load(make) }, "Try again");
    const content = await make(signal).catch((error) =>
      h("section.card.state", { role: "alert" }, h("h2", "That did not work"), h("p.problem", error.message), retry));
    if (!signal.aborted) show(content);
  }
  return { element, show, load };
}

const stateView = (title, text, ...more) => h("section.card.state", h("h2", title), h("p.explanation", text), more);
const field = (label, control) => h("label.field", h("span", label), control);

function debounced(action) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, TYPING_PAUSE_MS);
  };
}

let toastTimer;

function toast(message) {
  const element = document.getElementById("toast");
  element.replaceChildren(printable(message));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.replaceChildren(), TOAST_MS);
}

/** A listener whose failure is told to the user. */
const attempt = (action) => (event) => action(event).catch((error) => toast(error.message));

function save(blob, name) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** A button that asks for files. */
function filePicker(selector, label, attributes, use) {
  const onchange = () => {
    const files = [...input.files];
    input.value = "";
    if (files.length > 0) use(files);
  };
  const input = h("input", { type: "file", hidden: "", onchange, ...attributes });
  return [h(selector, { onclick: () => input.click() }, label), input];
}
