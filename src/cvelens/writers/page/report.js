// Puts the views together from the data embedded in a report.
"use strict";

function embeddedRows(source) {
  const rows = [...source.querySelectorAll("script.chunk")].flatMap((script) => {
    const { rows, details } = JSON.parse(script.textContent);
    return rows.map((row, place) =>
      Object.assign(row, { details, place, answers: Object.keys({ ...row.weaknesses, ...row.techniques }) }));
  });
  return rows.sort(byUrgency);
}

/** A row's `urgency` is a list, in which each number only settles ties in those before it. */
function byUrgency({ urgency: a }, { urgency: b }) {
  if (!a || !b) return !a - !b;
  const place = a.findIndex((value, place) => value !== b[place]);
  return place < 0 ? 0 : b[place] - a[place];
}

async function embeddedResult({ details, place, description }) {
  const packed = new Blob([Uint8Array.fromBase64(details)]);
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
  const overview = JSON.parse(source.getElementById("overview").textContent);
  const { summary, catalogue, method, incomplete, gates, changes, vex } = overview;
  const rows = embeddedRows(source);
  const table = tableView(rows, catalogue, embeddedResult, changes ? "New or newly exploited" : "All");
  const { show } = table;
  const select = (id) => {
    const mitigated = summary.plan.find((step) => step.id === id)?.vulnerabilities;
    show(`${id} ${shortName(catalogue[id].name)}`, mitigated ?? [id]);
  };
  const findings = [
    changes && changesView(changes, catalogue, show),
    planView(overview, show),
    unfixedView(overview, show),
    vex && vexView(vex),
    rankingsView(summary, select, show),
    matrixView(summary, catalogue, select),
    flowView(summary, select),
    coverageView(summary, catalogue, show),
  ];
  const sections = [
    incompleteView(incomplete),
    gates.length > 0 && h("section.card.checks", h("h2", "Gates"), gates.map(gateView)),
    !isNoScan(overview) && findings,
    rows.length > 0 ? table.element : incomplete.length === 0 && card("No vulnerabilities", "The input holds none."),
    rows.length > 0 && card("How to read this", method),
  ];
  return { headline: headlineView(overview), sections, overview };
}

function versionsLine(versions) {
  return Object.entries(versions).map(([name, version]) => `${spaced(name)} ${version}`).join(" · ");
}

function showReport() {
  const { headline, sections, overview } = reportViews(document);
  document.getElementById("headline").append(headline);
  fill(document.getElementById("report"), [], sections);
  document.getElementById("versions").textContent = versionsLine(overview.versions);
}
