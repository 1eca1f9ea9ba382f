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

/** What stands for an asset among the keys of `show`, where no id can be mistaken for it. */
const assetKey = (name) => `\n${name}`;

/**
 * `load(row)` promises the row's full result. The table opens with `firstView`, if that has any rows.
 * `show(label, keys)` goes to the table, and keeps the exposed rows that have one of those ids, answers or assets.
 */
function tableView(rows, catalogue, load, firstView) {
  const state = { words: [], view: VIEWS.All, keys: null, page: 0 };
  const body = h("div.rows");
  const position = h("span", { role: "status" });
  const filter = h("button.filter", { hidden: "", onclick: () => (search.focus(), narrow("", null)), title: "Remove this filter" });
  const back = h("button.more", { hidden: "" }, "Back to where I was");
  const turner = (label, pages) => h("button.plain", { onclick: () => turn(state.page + pages) }, label);
  const [previous, next] = [turner("Previous", -1), turner("Next", 1)];
  const search = h("input", {
    type: "search",
    placeholder: "Search ids, text, assets, packages",
    "aria-label": "Search",
    oninput: () => update({ words: search.value.toLowerCase().split(/\s+/).filter(Boolean) }),
  });
  const views = h("select", { "aria-label": "Show", onchange: () => update({ view: VIEWS[views.value] }) },
    Object.keys(VIEWS).filter((name) => name === "All" || rows.some(VIEWS[name])).map((name) => h("option", name)));
  let matches = rows;

  function update(change) {
    const { words, view, keys } = Object.assign(state, change);
    const isPicked = (row) => row.tier && [row.id, ...row.answers, ...(row.assets ?? []).map(assetKey)].some((key) => keys.has(key));
    matches = rows.filter((row) =>
      view(row) && (!keys || isPicked(row)) && words.every((word) => (row.text ??= searchable(row, catalogue)).includes(word)));
    draw(0);
  }

  function draw(page) {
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

  /** A reader goes on from the new page's first row, and so does a keyboard. */
  function turn(page) {
    draw(page);
    body.querySelector("summary").focus();
  }

  function narrow(label, keys) {
    filter.textContent = printable(`${label} ×`);
    filter.hidden = back.hidden = !keys;
    search.value = "";
    views.value = "All";
    update({ keys: keys && new Set(keys), words: [], view: VIEWS.All });
  }

  function show(label, keys) {
    const [origin, top] = [document.activeElement, scrollY];
    back.onclick = () => (origin.focus({ preventScroll: true }), scrollTo({ top }));
    narrow(label, keys);
    if (matches.length === 1) body.firstChild.open = true;
    filter.focus({ preventScroll: true });
    element.scrollIntoView();
  }

  views.value = rows.some(VIEWS[firstView]) ? firstView : "All";
  update({ view: VIEWS[views.value] });
  const element = card("Vulnerabilities",
    "Most urgent first. Open one for its evidence and defences. A percentage marks a prediction.",
    h("div.controls", search, views, filter, back),
    h("div.row.heading", ["Vulnerability", "Root cause", "Techniques", "Severity", "Priority"].map((name) => h("span", name))),
    body,
    h("div.controls.pager", position, previous, next));
  return { element, show };
}

/** The words and the tone of each badge beside a row's id. */
function badgesOf({ kev, isNew, newlyExploited, status, closed }) {
  return [
    kev && ["KEV", ".alarm"],
    isNew && ["new", ".doubt"],
    newlyExploited && ["newly exploited", ".alarm"],
    status !== "mapped" && [status, ".doubt"],
    closed && ["not exposed", ""],
  ].filter(Boolean);
}

const basisLabel = (basis) => (typeof basis === "number" ? percent(basis) : basis);
const reachOf = ({ ssvc, assets }) => [ssvc, assets && counted(assets.length, "asset")].filter(Boolean).join(" · ");

/** All that the row shows, with the rest of its description and the names in its findings. */
function searchable(row, catalogue) {
  const answers = Object.entries({ ...row.weaknesses, ...row.techniques }).map(([id, basis]) => [id, catalogue[id].name, basisLabel(basis)]);
  const badges = badgesOf(row).map(([words]) => words);
  return [row.id, badges, row.description, answers, row.severity, row.tier, reachOf(row), row.assets, row.keywords]
    .flat(2).join(" ").toLowerCase();
}

function rowView(row, catalogue, load) {
  const tags = (kind, answers = {}, label) =>
    h("span.tags", Object.entries(answers).map(([id, basis]) =>
      h(`span.tag.${kind}`, { title: `${id} ${catalogue[id].name}` }, h("span", label(id)), h("small", basisLabel(basis)))));
  const open = async () => {
    details.ontoggle = null;
    details.append(vulnerabilityView(await load(row), catalogue));
  };
  const details = h("details", { ontoggle: open },
    h("summary.row",
      h("span.what",
        h("b", row.id), badgesOf(row).map(([words, tone]) => h(`span.badge${tone}`, words)),
        h("span.excerpt", row.description?.slice(0, 200))),
      tags("weakness", row.weaknesses, (id) => shortName(catalogue[id].name)),
      tags("technique", row.techniques, (id) => id),
      h("span", severityBadge(row.severity)),
      h("span.priority", row.tier ? tierBadge(row.tier) : "–",
        h("small", { title: row.ssvc && "CISA’s SSVC decision. Open the row to see which points are inferred." }, reachOf(row)))));
  return details;
}
