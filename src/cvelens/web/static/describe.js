// The first screen: answers for a description or an id, as it is typed.
"use strict";

const EXAMPLES = {
  "Command injection": "The diagnostics page of the Example Gateway passes the host parameter to a shell without escaping it, which allows an unauthenticated remote attacker to execute arbitrary OS commands via a crafted HTTP request.",
  "Use after free": "A use-after-free in the Example Reader's font parser allows an attacker to execute arbitrary code when a user opens a crafted document.",
  "Missing authorization": "The export endpoint of Example Desk does not check the user's permissions, so any signed-in user can download other customers' invoices.",
};
const SCOPES = { allowed: "Those that MITRE allows", all: "Every entry", fine: "Base and variant entries", nvd: "NVD’s list" };

function describeScreen() {
  const output = region("div.output");
  const oninput = debounced(update);
  // A spelling checker may send what is typed to its maker.
  const text = h("textarea", { rows: 8, spellcheck: "false", placeholder: "Paste an advisory, or type a CVE id", oninput });
  const cwe = h("input", { placeholder: "CWE-20", spellcheck: "false", oninput });
  const cvss = h("input", { placeholder: "CVSS:3.1/AV:N/…", spellcheck: "false", oninput });
  const scope = h("select", { onchange: update }, Object.entries(SCOPES).map(([value, label]) => h("option", { value }, label)));

  function example([label, description]) {
    const onclick = () => {
      text.value = description;
      text.focus();
      update();
    };
    return h("button.plain", { onclick }, label);
  }

  async function update() {
    const row = { text: text.value.trim(), cwe: cwe.value, cvss: cvss.value };
    if (!Object.values(row).some((value) => value.trim())) {
      return output.show(stateView("What is the root cause, and what will an attacker do?",
        "Answers appear as you type, with the phrases that decide them. The text goes to this server only, and is not kept unless you record a decision.",
        h("div.buttons", Object.entries(EXAMPLES).map(example))));
    }
    const changed = async () => {
      await update();
      output.element.querySelector("h2").focus();
    };
    return output.load((signal) => workViews(row, { query: { scope: scope.value }, signal, changed }));
  }

  const element = h("div.split",
    h("section.card.stack.lead",
      field("Description or id", text),
      h("div.pair", field("Stated CWE", cwe), field("CVSS vector", cvss)),
      field("CWE entries to choose from", scope)),
    output.element);
  return { element, enter: () => (text.focus(), update()) };
}
