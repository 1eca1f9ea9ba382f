// The small parts that every screen uses.
"use strict";

const TYPING_PAUSE_MS = 120;
const TOAST_MS = 4000;
const CONTROLS = "a, button, input, select, summary, [tabindex]";

/** A modal form, which stays open with the message if `submit` fails. Promises whether it was submitted. */
function ask(title, verb, fields, submit, selector = "dialog.card") {
  const { promise, resolve } = Promise.withResolvers();
  const problem = h("p.problem", { role: "alert" });
  const save = oneAtATime(async () => {
    await submit();
    dialog.close("submitted");
  });
  const onsubmit = (event) => {
    event.preventDefault();
    save().catch((error) => problem.replaceChildren(printable(sentence(error.message))));
  };
  const onclose = () => {
    dialog.remove();
    resolve(dialog.returnValue === "submitted");
  };
  const dialog = h(selector, { "aria-label": title, onclose },
    h("form.stack", { onsubmit }, h("h2", title), fields, problem,
      h("div.buttons", h("button.primary", verb), h("button.plain", { type: "button", onclick: () => dialog.close() }, "Cancel"))));
  document.body.append(dialog);
  dialog.showModal();
  return promise;
}

/** Replaces an element's content. Focus within it goes to the same control, or else to the first heading. */
function redraw(element, ...content) {
  const nameOf = (control) => control.dataset.key ?? control.ariaLabel ?? control.textContent;
  const focused = element.contains(document.activeElement) && document.activeElement;
  element.replaceChildren();
  fill(element, [], content);
  if (!focused) return;
  const same = element.querySelectorAll(CONTROLS).values().find((control) => nameOf(control) === nameOf(focused));
  if (same) return same.focus({ preventScroll: true });
  focusOn(element.querySelector("h1, h2") ?? element.closest("section, main, dialog"));
}

/** A place for what the server is asked for. A newer request takes over from an older one. */
function region(selector) {
  const element = h(selector);
  let current = new AbortController();
  function show(...content) {
    current.abort();
    element.ariaBusy = null;
    redraw(element, content);
  }
  /** `make(signal)` promises the content, or null to leave it as it is. */
  async function load(make) {
    current.abort();
    const { signal } = (current = new AbortController());
    element.ariaBusy = true;
    const retry = h("button.plain", { type: "button", onclick: () => load(make) }, "Try again");
    const content = await make(signal).catch((error) =>
      h("section.card.state", { role: "alert" }, h("h2", "That did not work"), h("p.problem", error.message), retry));
    if (signal.aborted) return;
    if (content === null) element.ariaBusy = null;
    else show(content);
  }
  return { element, show, load };
}

const stateView = (title, text, ...more) => h("section.card.state", h("h2", title), h("p.explanation", text), more);
const field = (label, control) => h("label.field", h("span", label), control);
const screenTitle = (words) => h("h1.unseen", words);
const timeView = (time) => h("small", new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" }));

function debounced(action) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, TYPING_PAUSE_MS);
  };
}

/** The action, which ignores a call while an earlier one is under way. Disabling its button would drop the focus. */
function oneAtATime(action) {
  let busy = false;
  return async (...given) => {
    if (busy) return;
    busy = true;
    try {
      await action(...given);
    } finally {
      busy = false;
    }
  };
}

/** A listener that runs once at a time, and whose failure is told to the user. */
const attempt = (action) => oneAtATime((...given) => action(...given).catch((error) => toast(error.message)));

/** The second click of a double click must not press whatever has taken the first button's place. */
function guardDoubleClicks() {
  let first = null;
  addEventListener("click", (event) => {
    const button = event.target.closest("button");
    if (event.detail <= 1) first = button;
    else if (button && button !== first) {
      event.preventDefault();
      event.stopPropagation();
    }
  }, { capture: true });
}

let toastTimer;

function toast(message) {
  const element = document.getElementById("toast");
  element.replaceChildren(printable(message));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.replaceChildren(), TOAST_MS);
}

function save(blob, name) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** A button that asks for files, and its hidden input. */
function filePicker(selector, label, attributes, use) {
  const onchange = () => {
    const files = [...input.files];
    input.value = "";
    if (files.length > 0) use(files);
  };
  const input = h("input", { type: "file", hidden: "", onchange, ...attributes });
  return [h(selector, { onclick: () => input.click() }, label), input];
}
