// The first screen: answers for a description or an id, as it is typed.
"use strict";

const EXAMPLES = {
  "Command injection": "The diagnostics page of the Example Gateway passes the host parameter to a shell without escaping it, which allows an unauthenticated remote attacker to execute arbitrary OS commands via a crafted HTTP request.",
  "Use after free": "A use-after-free in the Example Reader's font parser allows an attacker to execute arbitrary code when a user opens a crafted document.",
  "Missing authorization": "The export endpoint of Example Desk does not check the user's permissions, so any signed-in user can download other customers' invoices.",
};
const SCOPES = { allowed: "Those that MITRE allows", all: "Every entry", fine: "Base and variant entries", nvd: "NVD’s list" };

function describeScreen() {
  const pane = resultPane();
  const oninput = debounced(update);
  // A spelling checker may send what is typed to its maker, and autocomplete would bring back an old CWE.
  const quiet = { spellcheck: "false", autocomplete: "off", oninput };
  const text = h("textarea", { rows: 8, placeholder: "Paste an advisory, or type a CVE id", onbeforeinput, ...quiet });
  const cwe = h("input", { placeholder: "If any", ...quiet });
  const cvss = h("input", { placeholder: "If any", ...quiet });
  const scope = h("select", { onchange: update }, Object.entries(SCOPES).map(([value, label]) => h("option", { value }, label)));
  const inputs = { text, cwe, cvss, scope };
  let shownId = null;

  /** The stated CWE and vector belong to one vulnerability, and would change the next one's answers. */
  function moveOn() {
    if (cwe.value || cvss.value) toast("The stated CWE and vector were cleared for the next description");
    cwe.value = cvss.value = "";
  }

  /** Replacing or deleting most of the text starts on another vulnerability, as does any change to an id. */
  function onbeforeinput() {
    const { value, selectionStart, selectionEnd } = text;
    if (value.trim() && (2 * (selectionEnd - selectionStart) > value.length || value.trim() === shownId)) moveOn();
  }

  text.addEventListener("input", () => text.value || moveOn());

  function example([label, description]) {
    const onclick = () => {
      text.value = description;
      text.focus();
      update();
    };
    return h("button.plain", { onclick }, label);
  }

  async function update() {
    sessionStorage.setItem("draft", JSON.stringify(Object.entries(inputs).map(([name, { value }]) => [name, value])));
    const row = { text: text.value.trim(), cwe: cwe.value, cvss: cvss.value };
    if (!Object.values(row).some((value) => value.trim())) {
      return pane.show(stateView("What is the root cause, and what will an attacker do?",
        "Answers appear as you type, with the phrases that decide them. The text goes to this server only, which keeps it only if you record a decision.",
        h("div.buttons", Object.entries(EXAMPLES).map(example))));
    }
    const viewed = await pane.open(row, { query: { scope: scope.value } });
    if (viewed) shownId = viewed.row.id && row.text;
  }

  for (const [name, value] of JSON.parse(sessionStorage.getItem("draft")) ?? []) inputs[name].value = value;
  const element = h("div.split", screenTitle("Describe a vulnerability"),
    h("section.card.stack.lead",
      field("Description or id", text),
      h("div.pair", field("Stated CWE", cwe), field("CVSS vector", cvss)),
      field("CWE entries to choose from", scope)),
    pane.element);
  return { element, enter: () => (text.focus(), update()), refresh: pane.refresh };
}
