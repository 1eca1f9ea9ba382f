// The third screen: the queue of unsure and contradicted results.
"use strict";

function reviewScreen() {
  async function fetchItems(signal) {
    const { total, items } = await fetchJson("v1/review", { signal });
    return { items, title: `${number(total)} waiting${total > items.length ? `, the first ${items.length} shown` : ""}` };
  }

  const itemView = ({ row, result, doubt }) => [
    h("b", row.id ?? "No id"), result.kev && kevBadge(),
    doubt && h(`span.badge.${doubt === "contradicted" ? "alarm" : "doubt"}`, doubt),
    h("span.excerpt", result.description?.slice(0, 200)),
  ];

  function doneButton({ key }) {
    const finish = async () => {
      await api(`v1/review/${encodeURIComponent(key)}`, { method: "DELETE" });
      await screen.enter();
      await reviewState.check();
    };
    return h("button.primary", { onclick: attempt(finish), title: "Take it off the queue. Decided can put it back." }, "Done, next");
  }

  const screen = worklist({
    name: "Review",
    explanation: "Riskiest first. J and K move through them.",
    fetchItems,
    itemView,
    buttons: doneButton,
    emptyView: () => stateView("Nothing waits for review", "Unsure and contradicted results gather here when you upload a scan.",
      h("a.plain", { href: "#scan" }, "Upload a scan")),
  });
  return screen;
}
