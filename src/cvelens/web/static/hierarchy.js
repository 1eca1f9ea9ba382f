// The entries around a weakness in CWE's hierarchy, where a more exact answer is often found.
"use strict";

const NEIGHBOURS_SHOWN = 5;

/** `accept(entry)` is called with the entry that the analyst picks. */
function hierarchyView(start, accept) {
  const place = region("div.hierarchy");
  const go = (id) => place.load((signal) => neighbourhood(id, signal));
  const visit = async (id) => {
    await go(id);
    place.element.querySelector(".here")?.focus();
  };
  const item = ({ id, name }) =>
    h("li", h("button", { onclick: () => visit(id), title: name }, h("code", id), " ", shortName(name)));

  function group(title, entries) {
    const rest = entries.slice(NEIGHBOURS_SHOWN).map(item);
    const more = h("li", h("button.more", { onclick: () => unfold(more, rest) }, `${rest.length} more`));
    return entries.length > 0 &&
      [h("h3", title), h("ol", entries.slice(0, NEIGHBOURS_SHOWN).map(item), rest.length > 0 && more)];
  }

  async function neighbourhood(id, signal) {
    const read = (id) => fetchJson(`v1/entries/${id}`, { signal });
    const under = (page, heading) => page.sections.find((section) => section.heading === heading)?.links ?? [];
    const page = await read(id);
    const parents = under(page, "Parents");
    const siblings = (await Promise.all(parents.map((parent) => read(parent.id)))).flatMap((p) => under(p, "Children"));
    const { entry } = page;
    return h("section.card.weakness", h("h2", "Nearby in CWE"),
      group("Broader", parents),
      h("div.here", { tabindex: -1 },
        h("b", mitreLink(entry.id), " ", shortName(entry.name)),
        h("p", h("small", entry.abstraction), usageBadge(entry.usage)),
        page.definition && h("p.explanation", page.definition),
        h("button.act", { onclick: () => accept(entry) }, "Accept this entry")),
      group("Narrower", under(page, "Children")),
      group("Alongside", [...new Map(siblings.map((s) => [s.id, s])).values()].filter((s) => s.id !== id)));
  }

  go(start);
  return place.element;
}
