// A fleet's mitigations, and how the team's detection rules cover it. Needs summary.js and vulnerability.js.
"use strict";

const STEPS_SHOWN = { fix: 1, way_in: 3, impact: 3 };
const CARDS_SHOWN = 6;
const CARDS_ADDED = 60;

/** `show(label, ids)` lists those vulnerabilities. */
function mitigationsView(plan, show) {
  const step = (item) =>
    rankView(item, item.covered, `${PURPOSES[item.purpose].toLowerCase()} · ${item.reason}`,
      () => show(`${item.id} ${item.name}`, item.vulnerabilities));
  const steps = Object.entries(STEPS_SHOWN).flatMap(([purpose, most]) =>
    plan.filter((item) => item.purpose === purpose).slice(0, most));
  return steps.length > 0 &&
    card("Mitigations, in order", "Share of the risk covered so far, for each purpose",
      h("ol.ranking.mitigation", steps.map(step)));
}

function coverageView({ techniques, rules }, catalogue, show) {
  if (!rules) return null;
  const groups = [
    [Object.keys(rules.own_rule), "with a rule for the CVE", ".fact"],
    [rules.technique_only, "with rules that only share a technique", ".doubt"],
    [rules.no_rule, "with no rule", ".alarm"],
  ];
  const group = ([ids, words, tone]) =>
    h("button.plain", { onclick: () => show(sentence(words), ids) }, h(`span.badge${tone}`, number(ids.length)), ` ${words}`);
  const own = ([id, its]) => h("div.answer", h("span.name", id), h("span.badge.fact", "rule for this CVE"), ruleChips(its));
  const technique = (item) => {
    const shared = rules.by_technique[item.id];
    return h("div.answer",
      h("span.name", mitreLink(item.id), " ", item.name), gapBadge(item) || h("small", `${share(item.share)} of the risk`),
      shared ? ruleChips(shared.first, shared.count) : (rules.analytics[item.id] ?? []).map((id) => analyticView(id, catalogue)));
  };
  return card("Your detection rules",
    "A rule that only shares a technique may miss the exploit. Where none does, these are the logs that ATT&CK names.",
    h("p.controls", groups.map(group)),
    h("br"),
    grid("mitigation", Object.entries(rules.own_rule), own),
    h("div.gaps", grid("technique", techniques, technique)));
}

/** The first few items as cards, and a button that adds more. */
function grid(kind, items, view) {
  const cell = (item) => h("div", view(item)); // So that a card is only as high as its content.
  const cards = h(`div.columns.${kind}`, items.slice(0, CARDS_SHOWN).map(cell));
  const more = h("button.more", { onclick: () => {
    const added = items.slice(cards.children.length, cards.children.length + CARDS_ADDED).map(cell);
    cards.append(...added);
    focusOn(added[0]);
    more.hidden = cards.children.length === items.length;
  } }, "Show more");
  return [cards, items.length > CARDS_SHOWN && more];
}
