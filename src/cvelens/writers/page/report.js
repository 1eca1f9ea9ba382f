// Puts the views together from the data embedded in a report.
"use strict";

function embeddedRows(source) {
  const rows = [...source.querySelectorAll("script.chunk")].flatMap((script) => {
    const { rows, details } = JSON.parse(script.textContent);
    return rows.map((row, place) =>
      Object.assign(row, { details, place, answers: Object.keys({ ...row.weaknesses, ...row.techniques }) }));
  });
  return rows.sort((a, b) => (b.risk ?? 0) - (a.risk ?? 0));
}

async function embeddedResult({ details, place, description }) {
  const packed = new Blob([Uint8Array.from(atob(details), (character) => character.charCodeAt(0))]);
  const pairs = await new Response(packed.stream().pipeThrough(new DecompressionStream("gzip"))).json();
  const [result, view] = pairs[place];
  return { ...result, description, view };
}

function incompleteView(incomplete) {
  const item = ({ cause, message, examples = [] }) =>
    h("div.note", h("code", cause), " ", message, cause === "invalid" && h("ul", examples.map((example) => h("li", example))));
  return incomplete.length > 0 && h("section.card.checks", h("h2", "This report is incomplete"), incomplete.map(item));
}

function gateView({ state, text }) {
  const tone = { passed: "fact", tripped: "alarm", incomplete: "doubt" }[state];
  return h("p", h(`span.badge.${tone}`, state), " ", sentence(text));
}

/** `source` is the report's document: this page, or one that the workbench has fetched. */
function reportViews(source) {
  const { summary, catalogue, versions, method, incomplete, gates, planLeads } =
    JSON.parse(source.getElementById("overview").textContent);
  const rows = embeddedRows(source);
  const table = tableView(rows, catalogue, embeddedResult);
  const select = (id) => {
    const mitigated = summary.plan.find((step) => step.id === id)?.techniques;
    table.narrow(`${id} ${shortName(catalogue[id].name)}`, mitigated ?? [id]);
    table.element.scrollIntoView();
  };
  const sections = [
    incompleteView(incomplete),
    gates.length > 0 && h("section.card.checks", h("h2", "Gates"), gates.map(gateView)),
    rankingsView(summary, select),
    matrixView(summary, catalogue, select),
    flowView(summary, select),
    gapsView(summary, select),
    rows.length > 0 ? table.element : incomplete.length === 0 && card("No vulnerabilities", "The input holds none."),
    rows.length > 0 && card("How to read this", method),
  ];
  return { headline: headlineView(summary, planLeads, incomplete.length > 0), sections, versions };
}

function versionsLine(versions) {
  return Object.entries(versions).map(([name, version]) => `${spaced(name)} ${version}`).join(" · ");
}

function showReport() {
  const { headline, sections, versions } = reportViews(document);
  document.getElementById("headline").append(headline);
  fill(document.getElementById("report"), [], sections);
  document.getElementById("versions").textContent = versionsLine(versions);
}
