// The patch plan, what has no fix, and what changed or was ruled out.
// `show(label, keys)` lists the vulnerabilities with those ids or assets in the table.
"use strict";

const ITEMS_SHOWN = 5;
const NAMES_SHOWN = 3;
const LINKS_SHOWN = 12;
const NAMES_IN_FULL = 200;

function planView({ plan, unfixed, planHeadline, leadingSteps, changes, catalogue }, show) {
  if (plan.total === 0) return null;
  const explanation = changes
    ? `For all that is open. ${planHeadline}.`
    : "Most urgent first. Each upgrade is to the lowest version that has every fix.";
  const view = (step) => stepView(step, catalogue, show);
  // An exploited flaw without a fix must not stand below routine upgrades, out of sight.
  const alarms = unfixed.items.slice(0, NAMES_SHOWN).filter((step) => step.exploited.length > 0);
  const items = plan.items.toSpliced(plan.items.slice(0, leadingSteps).filter((step) => step.exploited.length > 0).length, 0, ...alarms);
  return card("Patch plan", explanation,
    listing({ items, total: plan.total + alarms.length }, leadingSteps + alarms.length, view));
}

function unfixedView({ unfixed, catalogue }, show) {
  return unfixed.total > 0 && card("Without a fix in the scan", "Open one for the mitigations and detections that stand in.",
    listing(unfixed, NAMES_SHOWN, (step) => stepView(step, catalogue, show)));
}

function stepView(step, catalogue, show) {
  const entries = (kind, ids) => ids.length > 0 &&
    h("span.tags", ids.map((id) => h(`span.tag.${kind}`, mitreLink(id), h("span", catalogue[id].name))));
  const facts = () => Object.entries({
    Solution: step.action === "patch" && step.fix,
    Assets: linksTo(step.assets, (asset) => show(`Open on ${asset}`, [assetKey(asset)])),
    Owners: firstOf(step.owners, NAMES_IN_FULL),
    Vulnerabilities: linksTo(step.vulnerabilities, (id) => show(id, [id]),
      h("button.more", { onclick: () => show(step.title, step.vulnerabilities) }, "Show in the table")),
    [step.fix ? "Takes away" : "Enables"]: entries("technique", step.techniques),
    Mitigate: entries("mitigation", step.mitigations),
    Detect: entries("rest", step.detections),
  }).map(([name, value]) => value && [h("dt", name), h("dd", value)]);
  const open = () => {
    details.ontoggle = null;
    details.append(h("dl.step-facts", facts()));
  };
  const versions = firstOf(step.installed, NAMES_SHOWN);
  const installed = versions && (step.fix ? ` from ${versions}` : ` ${versions} installed`);
  const details = h("details", { ontoggle: open },
    h("summary.step",
      h("small", step.number),
      tierBadge(step.tier),
      h("span.what",
        h("span", h("b", step.title), h("small", installed), step.new.length > 0 && newBadge()),
        h("small", step.reason)),
      h("span", firstOf(step.assets, NAMES_SHOWN), step.owners.length > 0 && h("small", `For ${firstOf(step.owners, NAMES_SHOWN)}`)),
      h("span", vulnerabilities(step.vulnerabilities.length), meter(step.share), h("small", `${share(step.share)} of the exposure`))));
  return details;
}

/** A button for each of the first names, after any `leading` control. */
function linksTo(names, follow, leading) {
  const link = (name) => h("button.chip", { onclick: () => follow(name) }, name);
  const beyond = names.length - NAMES_IN_FULL;
  const unfoldRest = () => unfold(more, [
    ...names.slice(LINKS_SHOWN, NAMES_IN_FULL).map(link),
    ...(beyond > 0 ? [h("small", `and ${number(beyond)} more`)] : []),
  ]);
  const more = h("button.more", { onclick: unfoldRest }, `${number(names.length - LINKS_SHOWN)} more`);
  return names.length > 0 && h("span.chips", leading, names.slice(0, LINKS_SHOWN).map(link), names.length > LINKS_SHOWN && more);
}

function changesView(changes, catalogue, show) {
  const changed = ({ id, tier, reason, packages, assets }) =>
    h("div.changed", tierBadge(tier), h("b", id), h("span", placeOf(packages, assets)), h("small", reason));
  const section = (title, list, view = changed) =>
    list.total > 0 && [h("h3", `${title} (${number(list.total)})`), listing(list, ITEMS_SHOWN, view)];
  const techniques = (title, names) => Object.keys(names).length > 0 && [h("h3", title),
    h("div.tags", Object.entries(names).map(([id, name]) => h("span.tag.technique", mitreLink(id), h("span", name))))];
  return h("section.card.changes",
    h("h2", "What changed"),
    section("Newly exploited", changes.newly_exploited),
    section("New", changes.new),
    section("What to do about these", changes.steps, (step) => stepView(step, catalogue, show)),
    section("Fixed", changes.fixed),
    section("Ruled out", changes.ruled_out),
    section("Not scanned again, or not in full, so not counted as fixed", changes.not_rescanned),
    techniques("Techniques opened", changes.techniques_opened),
    techniques("Techniques closed", changes.techniques_closed));
}

function vexView({ line, suppressed }) {
  const ruledOut = ({ id, document, finding, why }) =>
    h("div.changed.ruled-out", h("b", id),
      h("span", placeOf([finding.package].filter(Boolean), [finding.asset].filter(Boolean))),
      h("span", sentence(why), " ", h("small", document)));
  return card("Ruled out", `${line}.`, listing(suppressed, ITEMS_SHOWN, ruledOut));
}

/** The first `shown` items, and a button for the others. A page holds only some hundreds of the `total`. */
function listing({ items, total }, shown, view) {
  const views = (start, end) => items.slice(start, end).map(view);
  const beyond = total > items.length
    ? [h("p.explanation", `The Excel and JSON reports have ${number(total - items.length)} more.`)] : [];
  const more = h("button.more", { onclick: () => unfold(more, [...views(shown), ...beyond]) }, `${number(total - shown)} more`);
  return h("div.listing", views(0, shown), total > shown && more);
}

function firstOf(names, most) {
  const named = names.slice(0, most).join(", ");
  return names.length > most ? `${named} and ${number(names.length - most)} more` : named;
}

function placeOf(packages, assets) {
  return [packages, assets].map((names) => firstOf(names, NAMES_SHOWN)).filter(Boolean).join(" on ");
}

function tierBadge(tier) {
  return h("span.tier", { "data-tier": tier }, tier);
}

function newBadge() {
  return h("span.badge.doubt", { title: "Not in the baseline" }, "new");
}
