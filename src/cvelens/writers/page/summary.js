// A fleet's headline, rankings and heat map. `select(id)` is called with the entry that a reader picks.
"use strict";

const RANKS_SHOWN = 7;
const CELLS_SHOWN = 4;
const TACTICS_ABREAST = 10;

/** What is missing from a report, by the causes in its `incomplete`. */
const CAVEATS = {
  "Incomplete: only a part of the scan was read": ["invalid", "scan"],
  "Incomplete: an SBOM may never have been scanned": ["sbom"],
  "Not checked against a current KEV, so exploited flaws may rank too low": ["kev"],
};

/** Whether the input seems to be some other file, given by mistake. */
function isNoScan({ summary: { totals }, strayTexts, incomplete }) {
  return (strayTexts > 0 && strayTexts === totals.vulnerabilities) || incomplete.some(({ cause }) => cause === "input");
}

function reportTitle({ summary: { totals }, plan, planHeadline, changes, incomplete, bareTexts }) {
  if (changes) return changes.line;
  if (plan.total > 0) return planHeadline;
  if (bareTexts > 0 && bareTexts === totals.vulnerabilities) return `${counted(bareTexts, "description")}, and no scan`;
  if (totals.exposed > 0) return `${vulnerabilities(totals.exposed)} exposed`;
  return incomplete.length > 0 ? "Incomplete: this may not be a clean result" : "Nothing is exposed";
}

function headlineView(overview) {
  if (isNoScan(overview)) {
    return h("div.headline", h("div", h("h1", "This is not a scan"), h("p", "Nothing in the input reads as a vulnerability.")));
  }
  const { summary: { totals, techniques, tiers }, incomplete, bareTexts } = overview;
  const gaps = techniques.filter((technique) => technique.detected === "no");
  const figure = (value, label, alarm) =>
    h(`div.figure${alarm && value ? ".alarm" : ""}`, h("b", number(value)), h("span", label));
  const withTechnique = totals.exposed - totals.without_technique;
  const byTier = Object.entries(tiers).map(([tier, count]) => `${number(count)} ${tier}`).join(", ");
  const caveats = Object.keys(CAVEATS).filter((words) => incomplete.some(({ cause }) => CAVEATS[words].includes(cause)));
  if (bareTexts > 0 && bareTexts < totals.vulnerabilities) caveats.push(`The figures include ${counted(bareTexts, "text")} with no id, from no scan`);
  return h("div.headline",
    h("div",
      h("h1", reportTitle(overview)),
      h("p",
        byTier && `By priority: ${byTier}. `,
        totals.without_technique > 0 && `A technique is credible for ${number(withTechnique)} of ${number(totals.exposed)}. `,
        techniques.length > 0 && ["The most risk runs through ", h("b", techniques[0].name), ` (${techniques[0].id}).`]),
      caveats.map((words) => h("p.caveat", words))),
    h("div.figures",
      figure(totals.exposed, totals.exposed === 1 ? "vulnerability" : "vulnerabilities"),
      totals.findings > 0 && figure(totals.findings, totals.findings === 1 ? "finding" : "findings"),
      totals.assets > 0 && figure(totals.assets, totals.assets === 1 ? "asset" : "assets"),
      totals.kev > 0 && figure(totals.kev, "known exploited", true),
      techniques.some((technique) => technique.detected) && figure(gaps.length, "detection gaps", true)));
}

function card(title, explanation, ...content) {
  return h("section.card", h("h2", title), h("p.explanation", explanation), content);
}

function rankingsView({ weaknesses, techniques, plan }, select, show) {
  const exposure = (item) => rankView(item, item.share, [vulnerabilities(item.vulnerabilities.length), gapBadge(item)], select);
  const ranking = (kind, title, explanation, items, view) =>
    items.length > 0 && card(title, explanation, h(`ol.ranking.${kind}`, items.slice(0, RANKS_SHOWN).map(view)));
  return h("div.rankings",
    ranking("weakness", "Root causes", "Share of the risk with each weakness", weaknesses, exposure),
    ranking("technique", "Attackers’ techniques", "Share of the risk that enables each", techniques, exposure),
    mitigationsView(plan, show));
}

function rankView(item, part, detail, select) {
  return h("li", h("button", { onclick: () => select(item.id), title: tooltip(item) },
    h("span.name", item.name), h("b", share(part)), meter(part), h("small", h("code", item.id), " ", detail)));
}

function tooltip({ id, name, predicted }) {
  return `${id} ${name}${predicted === undefined ? "" : `\n${share(predicted)} of its exposure rests on predictions`}`;
}

function gapBadge({ detected }) {
  if (detected === "no") return h("span.badge.alarm", "not detected");
  return detected === "partly" && h("span.badge.doubt", { title: "Your rules cover only some sub-techniques or vulnerabilities" }, "in part");
}

function matrixView({ techniques }, catalogue, select) {
  if (techniques.length === 0) return null;
  const cell = (technique) => {
    const heat = Math.sqrt(technique.exposure / techniques[0].exposure);
    return h(`button.cell${heat > 0.62 ? ".hot" : ""}`,
      { "--heat": heat, onclick: () => select(technique.id), title: tooltip(technique) },
      h("span", technique.name), h("small", h("code", technique.id), share(technique.share)), gapBadge(technique));
  };
  const tactics = Object.keys(catalogue).filter((id) => id.startsWith("TA")).map((id) => ({
    name: catalogue[id].name,
    exposed: techniques.filter((technique) => catalogue[technique.id].leads_to?.includes(id)),
  }));
  const quiet = tactics.filter(({ exposed }) => exposed.length === 0).map(({ name }) => name);
  const column = ({ name, exposed }) => {
    const hidden = exposed.slice(CELLS_SHOWN);
    const more = h("button.more", { onclick: () => unfold(more, hidden.map(cell)) }, `${hidden.length} more`);
    return h("div", h("h3", name), exposed.slice(0, CELLS_SHOWN).map(cell), hidden.length > 0 && more);
  };
  const active = tactics.filter(({ exposed }) => exposed.length > 0);
  const abreast = Math.ceil(active.length / Math.ceil(active.length / TACTICS_ABREAST));
  return card("ATT&CK heat map", "Exposed techniques under their tactics, in the order of an attack",
    h("div.matrix", { "--abreast": abreast }, active.map(column)),
    quiet.length > 0 && h("p.explanation", `Nothing found under ${quiet.join(", ")}.`));
}
