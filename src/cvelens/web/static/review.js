// The third screen: the queue of unsure and contradicted results.
"use strict";

function showWaiting(total) {
  Object.assign(document.getElementById("waiting"), { textContent: number(total), hidden: total === 0 });
}

function countWaiting() {
  return fetchJson("v1/review", { query: { limit: 0 } }).then(({ total }) => showWaiting(total), (error) => toast(error.message));
}

function reviewScreen() {
  const whole = region("div.queue");
  const output = region("div.output");
  let items = [];
  let place = 0;

  async function refresh() {
    items = [];
    output.show();
    await whole.load(async (signal) => {
      const queue = await fetchJson("v1/review", { signal });
      showWaiting(queue.total);
      items = queue.items.map((item, place) => ({ ...item, button: itemButton(item, place) }));
      if (items.length === 0) {
        return stateView("Nothing waits for review", "Unsure and contradicted results gather here when you upload a scan.",
          h("a.plain", { href: "#scan" }, "Upload a scan"));
      }
      const list = card(`${number(queue.total)} waiting`, "Riskiest first. J and K move through them.",
        h("ol.waiting", items.map(({ button }) => h("li", button))));
      return h("div.split", h("div.lead", list), output.element);
    });
    if (items.length > 0) await open(Math.min(place, items.length - 1));
  }

  function itemButton({ result, doubt }, place) {
    return h("button", { onclick: () => open(place) },
      h("b", result.id), result.kev && kevBadge(),
      doubt && h(`span.badge.${doubt === "contradicted" ? "alarm" : "doubt"}`, doubt),
      h("span.excerpt", result.description?.slice(0, 200)));
  }

  async function open(wanted) {
    if (!items[wanted]) return;
    const { key, row, button } = items[(place = wanted)];
    for (const item of items) item.button.setAttribute("aria-current", item.button === button);
    button.scrollIntoView({ block: "nearest" });
    const finish = async () => {
      await api(`v1/review/${key}`, { method: "DELETE" });
      await refresh();
    };
    const buttons = h("button.primary", { onclick: attempt(finish), title: "Take it off the queue" }, "Done, next");
    await output.load((signal) => workViews(row, { signal, buttons, changed: () => open(place) }));
    output.element.querySelector("h2")?.focus({ preventScroll: true });
  }

  async function importFile([file]) {
    const { added } = await fetchJson("v1/decisions/import", { body: file });
    toast(`${counted(added, "decision")} added`);
    await refresh();
  }

  const exportAll = async () => save(await (await api("v1/decisions")).blob(), "decisions.jsonl");
  const element = h("div.stack", whole.element,
    h("div.buttons",
      h("button.plain", { onclick: attempt(exportAll) }, "Export decisions"),
      filePicker("button.plain", "Import decisions", {}, attempt(importFile))));
  const enter = () => {
    whole.show(stateView("Loading the queue", "", h("progress")));
    refresh();
  };
  return { element, enter, keys: { j: () => open(place + 1), k: () => open(place - 1) } };
}
