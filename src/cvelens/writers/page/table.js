// Every vulnerability, most urgent first. Only one page of rows is ever in the document.
"use strict";

const PAGE_ROWS = 25;
const VIEWS = {
  All: () => true,
  "New or newly exploited": (row) => row.isNew || row.newlyExploited,
  Exposed: (row) => row.tier,
  "Known exploited": (row) => row.kev,
  Unsure: (row) => row.status === "unsure",
  "Not mapped": (row) => row.status !== "mapped" && row.status !== "unsure",
  "Not exposed": (row) => !row.tier,
};

/**
 * `load(row)` promises the row's full result. The table opens with `firstView`, if that has any rows.
 * `narrow(label, ids)` keeps the exposed rows that have one of those ids, or an answer that has.
 */
function tableView(rows, catalogue, load, firstView) {
  const state = { words: [], view: VIEWS.All, ids: null, page: 0 };
  const body = h("div.rows");
  const position = h("span", { role: "status" });
  const filter = h("button.filter", { hidden: "", onclick: () => narrow("", null), title: "Remove this filter" });
  const previous = h("button.plain", { onclick: () => turn(state.page - 1) }, "Previous");
  const next = h("button.plain", { onclick: () => turn(state.page + 1) }, "Next");
  const search = h("input", {
    type: "search",
    placeholder: "Search ids, text, assets, packages",
    "aria-label": "Search",
    oninput: () => update({ words: search.value.toLowerCase().split(/\s+/).filter(Boolean) }),
  });
  const views = h("select", { "aria-label": "Show", onchange: () => update({ view: VIEWS[views.value] }) },
    Object.keys(VIEWS).filter((name) => name === "All" || rows.some(VIEWS[name])).map((name) => h("option", name)));
  let matches = rows;

  function searchable(row) {
    const answers = row.answers.map((id) => `${id} ${catalogue[id].name}`);
    return (row.text ??= [row.id, row.keywords, row.severity, row.description, ...answers].join(" ").toLowerCase());
  }

  function update(change) {
    const { words, view, ids } = Object.assign(state, change);
    matches = rows.filter((row) =>
      view(row) &&
      (!ids || (row.tier && [row.id, ...row.answers].some((id) => ids.has(id)))) &&
      words.every((word) => searchable(row).includes(word)));
    turn(0);
  }

  function turn(page) {
    const start = (state.page = page) * PAGE_ROWS;
    const shown = matches.slice(start, start + PAGE_ROWS);
    body.replaceChildren(...shown.map((row) => rowView(row, catalogue, load)));
    position.textContent = shown.length > 0
      ? `${number(start + 1)}–${number(start + shown.length)} of ${number(matches.length)}`
      : "Nothing matches";
    previous.hidden = next.hidden = matches.length <= PAGE_ROWS;
    previous.disabled = page === 0;
    next.disabled = start + PAGE_ROWS >= matches.length;
  }

  function narrow(label, ids) {
    filter.textContent = `${label} ×`;
    filter.hidden = !ids;
    search.value = "";
    views.value = "All";
    update({ ids: ids && new Set(ids), words: [], view: VIEWS.All });
  }

  views.value = rows.some(VIEWS[firstView]) ? firstView : "All";
  update({ view: VIEWS[views.value] });
  const element = card("Vulnerabilities",
    "Most urgent first. Open one for its evidence and defences. A percentage marks a prediction.",
    h("div.controls", search, views, filter),
    h("div.row.heading", ["Vulnerability", "Root cause", "Techniques", "Severity", "Priority"].map((name) => h("span", name))),
    body,
    h("div.controls.pager", position, previous, next));
  return { element, narrow };
}

function rowView(row, catalogue, load) {
  const tag = (kind, id, basis, label) =>
    h(`span.tag.${kind}`, { title: `${id} ${catalogue[id].name}` },
      h("span", label), h("small", typeof basis === "number" ? percent(basis) : basis));
  const weaknesses = Object.entries(row.weaknesses ?? {});
  const techniques = Object.entries(row.techniques ?? {});
  const open = async () => {
    details.ontoggle = null;
    details.append(vulnerabilityView(await load(row), catalogue));
  };
  const details = h("details", { ontoggle: open },
    h("summary.row",
      h("span.what",
        h("b", row.id), row.kev && kevBadge(),
        row.isNew && newBadge(), row.newlyExploited && h("span.badge.alarm", "newly exploited"),
        row.status !== "mapped" && h("span.badge.doubt", row.status),
        row.closed && h("span.badge", "not exposed"),
        h("span.excerpt", row.description?.slice(0, 200))),
      h("span.tags", weaknesses.map(([id, basis]) => tag("weakness", id, basis, shortName(catalogue[id].name)))),
      h("span.tags", techniques.map(([id, basis]) => tag("technique", id, basis, id))),
      h("span", severityBadge(row.severity)),
      h("span.priority", row.tier ? tierBadge(row.tier) : "–",
        h("small", { title: row.ssvc && "CISA’s SSVC decision. Open the row to see which points are inferred." },
          [row.ssvc, row.assets && counted(row.assets, "asset")].filter(Boolean).join(" · ")))));
  return details;
}
