// The search for a CWE or a technique in a decision's dialog.
"use strict";

/**
 * An input that suggests entries from `among`, which is as `GET /v1/entries` takes it.
 * `picked()` is called once there is one, and `id()` gives it, or else what was typed.
 */
function entryPicker(among, picked) {
  const options = region("div.options");
  let chosen = null;

  function option({ id, name, usage }) {
    const onclick = () => {
      chosen = id;
      input.value = `${id} ${shortName(name)}`;
      picked();
      options.show();
    };
    return h("button", { type: "button", onclick, title: name }, h("code", id), " ", shortName(name), usageBadge(usage));
  }

  async function search() {
    if (chosen || !input.value.trim()) return options.show();
    await options.load(async (signal) => {
      const entries = await fetchJson("v1/entries", { query: { q: input.value, among }, signal });
      const active = entries.filter(({ active = true }) => active);
      return active.length > 0 ? active.map(option) : h("p.explanation", { role: "status" }, "No entry that can be an answer is like that.");
    });
  }

  /** The arrows move through the input and the options, and Enter in the input takes the first option. */
  async function onkeydown(event) {
    const stops = [input, ...options.element.querySelectorAll(":scope > button")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      event.preventDefault();
      stops[stops.indexOf(event.target) + step]?.focus();
    } else if (event.key === "Enter" && event.target === input && !chosen && !event.isComposing) {
      event.preventDefault();
      clearTimeout(pause);
      await search();
      options.element.querySelector(":scope > button")?.click();
    }
  }

  let pause;
  const oninput = () => {
    chosen = null;
    clearTimeout(pause);
    pause = setTimeout(search, TYPING_PAUSE_MS);
  };
  const input = h("input", { required: "", maxlength: 200, placeholder: "An id, a name or a term such as IDOR", autocomplete: "off", oninput, onkeydown });
  options.element.onkeydown = onkeydown;
  return { input, options: options.element, id: () => chosen ?? input.value };
}
