// One result as an analyst works on it: the report's own view, with decisions and their history.
"use strict";

const ACTIONS = {
  accept: { verb: "Accept", done: "accepted" },
  reject: { verb: "Reject", done: "rejected" },
  replace: { verb: "Replace", done: "replaced" },
  withdraw: { verb: "Withdraw", done: "withdrew the decision on" },
};

/**
 * Maps `typed`, which is what `POST /v1/view` takes, and promises the result and its neighbours in CWE.
 * `changed()` is called after each decision, and `buttons` join the heading.
 */
async function workViews(typed, { query = {}, signal, changed, buttons }) {
  const { row, result, view, catalogue, incomplete, history } = await fetchJson("v1/view", { json: typed, query, signal });
  const notes = [...view.notes, ...incomplete.filter(({ cause }) => cause !== "input").map(({ message }) => message)];
  // The id of a row without one only names its place.
  const subject = { id: row.id ? result.id : undefined, description: result.description };
  const decidable = ["mapped", "unsure", "unresolved"].includes(result.status) && (result.description || row.id);
  const decide = async (action, answer) => (await decisionDialog(subject, action, answer)) && changed();
  const button = (action, answer) =>
    h("button.act", { onclick: () => decide(action, answer), "aria-label": `${ACTIONS[action].verb} ${answer.id}` }, ACTIONS[action].verb);
  const controls = (answer) =>
    decidable && h("span.acts", [answer.source !== "analyst" && "accept", "reject", "replace"].map((action) => action && button(action, answer)));
  const copy = async () => copyText(await (await api("v1/map", { json: [row], query: { ...query, format: "cve" } })).text());
  const nearest = result.weaknesses[0] ?? result.broader;
  return [
    h("section.card.work",
      h("header",
        h("h2", { tabindex: -1 }, subject.id ?? "This description", h(`span.badge.${result.status === "mapped" ? "fact" : "doubt"}`, result.status)),
        h("div.buttons",
          decidable && h("button.plain", { onclick: () => decide("accept", null) }, "Add an answer"),
          view.credible.length > 0 && h("button.plain", { onclick: attempt(copy) }, "Copy CVE record block"),
          buttons)),
      decidable && historyView(history, (id) => button("withdraw", { id, name: "" })),
      vulnerabilityView({ ...result, view: { ...view, notes } }, catalogue, controls)),
    decidable && nearest && hierarchyView(nearest.id, (entry) => decide("accept", entry)),
  ];
}

/** Browsers keep the clipboard from pages that come over plain HTTP from another machine. */
async function copyText(text) {
  if (!navigator.clipboard) {
    const block = h("textarea", { readonly: "", rows: 14, onfocus: () => block.select() }, text);
    return ask("CVE record block", "Done", field("Copy it from here", block), () => {});
  }
  await navigator.clipboard.writeText(text);
  toast("Copied. Paste it into the CNA container.");
}

function historyView(history, withdrawButton) {
  const line = ({ decision, withdrawable }) =>
    h("li",
      h("span",
        h("b", decision.analyst ?? "An analyst"), ` ${ACTIONS[decision.action].done} `, mitreLink(decision.answer),
        decision.replacement && [" with ", mitreLink(decision.replacement)], " ",
        h("small", new Date(decision.time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" })),
        decision.note && h("q", decision.note)),
      withdrawable && withdrawButton(decision.answer));
  return history.length > 0 && h("section.history", h("h4", "Decisions"), h("ol", history.map(line).reverse()));
}

/** Promises whether a decision was recorded. Without an `answer`, the analyst names one to accept. */
function decisionDialog(subject, action, answer) {
  const picker = (action === "replace" || !answer) && entryPicker(kindsLike(answer));
  const note = h("textarea", { rows: 3, maxlength: 10000, onkeydown: submitOnEnter });
  const analyst = h("input", { maxlength: 200, value: localStorage.getItem("analyst") ?? "" });
  const { verb } = ACTIONS[action];
  const fields = [
    picker && [field(answer ? "With" : "CWE or technique", picker.input), picker.options],
    field("Note", note),
    field("Your name", analyst),
    h("p.explanation", "Later runs follow this decision. It is stored with the description."),
  ];
  return ask(answer ? `${verb} ${answer.id} ${shortName(answer.name)}` : "Add an answer", verb, fields, async () => {
    const ids = answer ? { answer: answer.id, replacement: picker ? picker.id() : undefined } : { answer: picker.id() };
    await api("v1/decisions", { json: { ...subject, action, ...ids, note: note.value, analyst: analyst.value } });
    localStorage.setItem("analyst", analyst.value);
    toast("Decision saved");
    countWaiting();
  });
}

function submitOnEnter(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.target.form.querySelector(".primary").click();
}

/** The kinds of catalogue entry that can replace an answer. Without one, all that can be an answer. */
function kindsLike(answer) {
  const [weaknesses, techniques] = [["weakness"], ["technique", "sub-technique"]];
  if (!answer) return [...weaknesses, ...techniques];
  return "tactics" in answer ? techniques : weaknesses;
}

/** An input that suggests catalogue entries of these kinds. */
function entryPicker(kinds) {
  const options = region("div.options");
  const fits = ({ kind, active = true }) => active && kinds.includes(kind);
  const option = ({ id, name, usage }) => {
    const onclick = () => {
      input.value = `${id} ${shortName(name)}`;
      options.show();
      input.form.querySelector("textarea").focus();
    };
    return h("button", { type: "button", onclick }, h("code", id), " ", shortName(name), usageBadge(usage));
  };
  const search = () => options.load(async (signal) =>
    (await fetchJson("v1/entries", { query: { q: input.value }, signal })).filter(fits).map(option));
  const input = h("input", { required: "", maxlength: 200, placeholder: "An id or a name", oninput: debounced(search) });
  return { input, options: options.element, id: () => input.value.match(/^\s*((?:CWE-|T)[\d.]+) /)?.[1] ?? input.value };
}
