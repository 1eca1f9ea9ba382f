// A flow diagram from weakness to technique to mitigation. A band's width is its exposure.
"use strict";

const FLOW = { width: 1120, columns: [250, 555, 860], node: 10, gap: 10, slot: 18, bands: 260, shown: 8 };

function flowView(summary, select) {
  if (summary.techniques.length === 0) return null;
  const { columns, links } = flowGraph(summary);
  const height = placeFlow(columns);
  const bands = links.map((link) => ({ link, path: bandView(link) }));
  const focus = (node) => {
    for (const { link, path } of bands) {
      path.classList.toggle("dimmed", node !== null && link.from !== node && link.to !== node);
    }
  };
  return card("From weakness to mitigation",
    "Each band is exposure. Weaknesses lead to techniques by each vulnerability’s mapping, mostly predicted. " +
      "Each technique goes on to the first mitigation in the plan that works against it for these flaws.",
    h("p.explanation.sideways", "Scroll sideways for the rest →"),
    scrolling("Flow diagram",
      svg("svg.flow", { viewBox: `0 -4 ${FLOW.width} ${height + 8}`, role: "img", "aria-label": "The root causes, techniques and mitigations that are ranked above, joined by bands" },
        bands.map(({ path }) => path),
        columns.flat().map((node) => flowNodeView(node, select, focus)))));
}

function flowGraph({ weaknesses, techniques, plan: steps, flows }) {
  const plan = steps.filter((step) => step.techniques.length > 0);
  const nodes = (kind, items, rest) =>
    [...items.slice(0, FLOW.shown), ...rest.map((name) => ({ name }))].map(({ id, name }) => ({ id, name, kind, size: 0 }));
  const causes = nodes("weakness", weaknesses, ["Other or unknown"]);
  const middle = nodes("technique", techniques, []);
  const remedies = nodes("mitigation", plan, ["Later steps", "Only the fix"]);
  const links = [];
  const join = (from, to, size) => size > 1e-9 && links.push({ from, to, size });
  middle.forEach((node, rank) => {
    let unexplained = (node.size = techniques[rank].exposure);
    for (const cause of causes) {
      const [, , size] = flows.find(([w, t]) => w === cause.id && t === node.id) ?? [, , cause.id ? 0 : unexplained];
      unexplained -= size;
      if (join(cause, node, size)) cause.size += size;
    }
    const step = plan.findIndex((step) => step.techniques.includes(node.id));
    const remedy = remedies.at(step < 0 ? -1 : step < FLOW.shown ? step : -2);
    remedy.size += node.size;
    join(node, remedy, node.size);
  });
  return { columns: [causes, middle, remedies].map((column) => column.filter((node) => node.size > 0)), links };
}

/** Gives every node its place, and returns the height of the whole. */
function placeFlow(columns) {
  const bands = Math.min(FLOW.bands, 50 * Math.max(...columns.map((column) => column.length)));
  const scale = bands / columns[1].reduce((sum, node) => sum + node.size, 0);
  const slot = (node) => Math.max(node.size * scale, FLOW.slot);
  const heights = columns.map((column) => column.reduce((sum, node) => sum + slot(node) + FLOW.gap, -FLOW.gap));
  const height = Math.max(...heights);
  columns.forEach((column, place) => {
    let top = (height - heights[place]) / 2;
    for (const node of column) {
      const y = top + (slot(node) - node.size * scale) / 2;
      Object.assign(node, { x: FLOW.columns[place], y, scale, entered: y, left: y });
      top += slot(node) + FLOW.gap;
    }
  });
  return height;
}

function bandView({ from, to, size }) {
  const width = size * from.scale;
  const [x1, y1, x2, y2] = [from.x + FLOW.node, from.left, to.x, to.entered];
  from.left += width;
  to.entered += width;
  const x = (x1 + x2) / 2;
  const d = `M${x1},${y1} C${x},${y1} ${x},${y2} ${x2},${y2} v${width} C${x},${y2 + width} ${x},${y1 + width} ${x1},${y1 + width} Z`;
  const kind = from.kind === "weakness" ? from : to;
  return svg(`path.band.${kind.id ? kind.kind : "rest"}`, { d }, svg("title", `${from.name} → ${to.name}`));
}

function flowNodeView(node, select, focus) {
  const height = Math.max(node.size * node.scale, 1.5);
  const before = node.kind === "weakness";
  const label = { x: before ? node.x - 8 : node.x + FLOW.node + 8, y: node.y + height / 2, "text-anchor": before ? "end" : "start" };
  return svg(`g.${node.id ? node.kind : "rest"}`,
    { onmouseenter: () => focus(node), onmouseleave: () => focus(null), onclick: () => node.id && select(node.id) },
    svg("title", [node.id, node.name].join(" ")),
    svg("rect", { x: node.x, y: node.y, width: FLOW.node, height, rx: 2 }),
    svg("text", label, node.name.length > 38 ? `${node.name.slice(0, 36)}…` : node.name));
}
