// The fourth screen: what has been decided or marked done, so that a mistake can be found and taken back.
"use strict";

const DECIDED_SHOWN = 50;

function decidedScreen() {
  let offset = 0;
  const from = (start) => {
    offset = start;
    return screen.restart();
  };
  const search = h("input", { type: "search", maxlength: 200, placeholder: "An id, an answer, a note, a name", oninput: debounced(() => from(0)) });
  const turner = (label, pages) => h("button.plain", { onclick: () => (search.focus(), from(offset + pages * DECIDED_SHOWN)) }, label);
  const [newer, older] = [turner("Newer", -1), turner("Older", 1)];
  const reopen = h("button.plain", "Return to the queue");

  async function fetchItems(signal) {
    const { total, items } = await fetchJson("v1/decisions/search", { json: { text: search.value, limit: DECIDED_SHOWN, offset }, signal });
    newer.hidden = offset === 0;
    older.hidden = offset + items.length >= total;
    reopen.hidden = !items.find(({ key }) => key === reopen.value)?.can_reopen;
    return { items, title: `${number(total)} ${search.value.trim() ? "found" : "decided"}` };
  }

  function itemView({ row, history, dismissed }) {
    const last = history.at(-1)?.decision;
    return [
      h("b", row.id ?? "No id"), dismissed && h("span.badge", "marked done"), " ", timeView(last?.time ?? dismissed),
      last && h("span.excerpt.last", decisionWords(last, (id) => h("code", id))),
      h("span.excerpt", row.description?.slice(0, 200)),
    ];
  }

  function reopenButton({ key, can_reopen: canReopen }) {
    const onclick = attempt(async () => {
      await api(`v1/review/${encodeURIComponent(key)}`, { method: "PUT" });
      focusOn(screen.element.querySelector(".work h2"));
      toast("It waits for review again");
      await reviewState.check();
    });
    return Object.assign(reopen, { value: key, hidden: !canReopen, onclick });
  }

  const screen = worklist({
    name: "Decided",
    explanation: "The latest first. Open one to undo a decision.",
    above: field("Search", search),
    below: h("div.buttons", newer, older),
    fetchItems,
    itemView,
    buttons: reopenButton,
    emptyView: () => (search.value.trim()
      ? stateView("Nothing matches", "The search covers ids, descriptions, answers, actions, notes, names and dates.")
      : stateView("Nothing is decided yet", "What you accept, reject, replace or mark done is listed here.")),
  });
  return { ...screen, enter: () => (search.focus(), screen.enter({ focus: false })) };
}
