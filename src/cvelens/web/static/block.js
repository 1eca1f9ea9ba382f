// The CVE record block: the analyst chooses its answers, and sees it before it is copied.
"use strict";

/** The first argument is a reply of `POST /v1/view`, and `query` what it was asked with. */
function blockDialog({ row, result, choices: { weaknesses, proposed } }, query) {
  const offered = [...weaknesses, ...result.techniques].map(({ id }) => id);
  const preview = region("div.preview");
  const box = (checked, value) => h("input", { type: "checkbox", value, checked: checked ? "" : undefined, onchange: update });
  const boxes = new Map(offered.map((id) => [id, box(proposed.includes(id), id)]));
  const [patterns, metrics] = [box(true), box(false)];
  let latest;

  function update() {
    const answers = offered.filter((id) => boxes.get(id).checked);
    const json = { row, answers, patterns: patterns.checked, metrics: metrics.checked };
    preview.load(async (signal) => {
      latest = fetchJson("v1/block", { json, query, signal });
      const block = await latest;
      return [
        !block.problemTypes && h("p.note", "The block has no CWE. Tick one, or close this and add an answer."),
        h("pre", { tabindex: 0, role: "region", "aria-label": "The block" }, JSON.stringify(block, null, 2)),
      ];
    });
  }

  function group(legend, answers, verdict) {
    const choice = (answer) =>
      h("label", boxes.get(answer.id),
        h("span", h("code", answer.id), ` ${shortName(answer.name)} `, h("small", basis(answer)),
          answer.verdict === "unsure" && verdictBadge("unsure"), answer.usage === "Discouraged" && usageBadge(answer.usage)));
    return answers.length > 0 && h("fieldset", h("legend", legend, verdict === "unsure" && verdictBadge(verdict)), answers.map(choice));
  }

  async function copy() {
    const block = await latest;
    if (Object.keys(block).every((name) => name.startsWith("x_"))) throw new Error("Tick at least one answer.");
    await copyText(JSON.stringify(block, null, 2), preview.element);
    toast("Copied. Paste it into the CNA container.");
  }

  const [first] = weaknesses;
  const isGuess = proposed.includes(first?.id) && !isFact(first) && (first.verdict ?? result.weakness_verdict) === "unsure";
  const suggested = result.suggested_cvss;
  const fields = h("div.block",
    h("div.stack",
      isGuess && h("p.note", `No weakness is sure. ${first.id} is only the likeliest, so check it before you copy.`),
      group("Weaknesses", weaknesses, result.weakness_verdict),
      group("Techniques", result.techniques, result.technique_verdict),
      h("fieldset", h("legend", "Also"),
        h("label", patterns, "Attack patterns of those weaknesses"),
        (suggested || result.cvss) &&
          h("label", metrics, suggested ? `The suggested CVSS, ${suggested.score.toFixed(1)} ${suggested.severity}` : "The stated CVSS"))),
    preview.element);
  update();
  return ask("CVE record block", "Copy", fields, copy, "dialog.card.wide");
}

/** Browsers keep the clipboard from pages that come over plain HTTP from another machine. */
async function copyText(text, shownIn) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  getSelection().selectAllChildren(shownIn.querySelector("pre"));
  throw new Error("This page may not use the clipboard. The block is selected: press Ctrl+C or ⌘C.");
}
