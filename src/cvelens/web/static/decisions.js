// Making a decision, and the history of those on one vulnerability.
"use strict";

const ACTIONS = {
  accept: { verb: "Accept", done: "accepted" },
  reject: { verb: "Reject", done: "rejected" },
  replace: { verb: "Replace", done: "replaced" },
  withdraw: { verb: "Withdraw", done: "withdrew all decisions on", effect: "Takes back every decision on this answer." },
  undo: { verb: "Undo", done: "undid the last decision on", effect: "Takes back this decision alone. What stood before it stands again." },
};

/**
 * Asks for a note and records a decision. `about` has the vulnerability's id and description, and for an undo
 * its `undoes`. Without an `answer`, the analyst names one to accept. A `reminder` says what is undone.
 */
async function decide(about, action, answer, reminder) {
  const note = h("textarea", { rows: 3, maxlength: 10000, onkeydown: submitOnEnter });
  const among = !answer ? "answers" : answer.id.startsWith("CWE") ? "weaknesses" : "techniques";
  const picker = (action === "replace" || !answer) && entryPicker(among, () => note.focus());
  const analyst = h("input", { maxlength: 200, value: localStorage.getItem("analyst") ?? "" });
  const { verb, effect = "Later runs follow this decision. It is stored with the description." } = ACTIONS[action];
  const fields = [
    reminder && h("p", reminder, "."),
    picker && [field(answer ? "With" : "CWE or technique", picker.input), picker.options],
    field("Note", note),
    field("Your name", analyst),
    h("p.explanation", effect),
  ];
  await ask(answer ? `${verb} ${answer.id} ${shortName(answer.name)}` : "Add an answer", verb, fields, async () => {
    const ids = answer ? { answer: answer.id, replacement: picker ? picker.id() : undefined } : { answer: picker.id() };
    await api("v1/decisions", { json: { ...about, action, ...ids, note: note.value, analyst: analyst.value } });
    localStorage.setItem("analyst", analyst.value);
    toast("Decision saved");
  });
  await reviewState.check().catch((error) => toast(error.message));
}

function decisionButton(about, action, answer, reminder) {
  const { verb } = ACTIONS[action];
  return h("button.act", { onclick: () => decide(about, action, answer, reminder), "aria-label": `${verb} ${answer.id}` }, verb);
}

function submitOnEnter(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  if (!event.repeat) event.target.form.requestSubmit();
}

/** Such as "Ada replaced CWE-20 with CWE-78". `idView` shows an answer's id. */
function decisionWords({ analyst, action, answer, replacement }, idView) {
  return [h("b", analyst ?? "An analyst"), ` ${ACTIONS[action].done} `, answer ? idView(answer) : "it", replacement && [" with ", idView(replacement)]];
}

function historyView(history) {
  const line = ({ decision, in_force: inForce, taken_back: takenBack, undoable }) => {
    // A decision may have been made under another id of the same vulnerability.
    const about = { id: decision.id, description: decision.description };
    const answer = { id: decision.answer, name: "" };
    return h("li",
      h("span",
        h(takenBack ? "s" : "span", decisionWords(decision, mitreLink)), takenBack && h("span.badge", "taken back"), " ",
        timeView(decision.time), decision.note && h("q", decision.note)),
      undoable && decisionButton({ ...about, undoes: decision.time }, "undo", answer, decisionWords(decision, String)),
      inForce && decisionButton(about, "withdraw", answer));
  };
  return history.length > 0 && h("section.history", h("h3", "Decisions"), h("ol", history.toReversed().map(line)));
}

/** Buttons that move all decisions between stores. */
function transferButtons() {
  const exportAll = async () => save(await (await api("v1/decisions")).blob(), "decisions.jsonl");
  const importFile = async ([file]) => {
    const { added } = await fetchJson("v1/decisions/import", { body: file });
    toast(`${counted(added, "decision")} added`);
    await reviewState.check();
  };
  return h("div.buttons",
    h("button.plain", { onclick: attempt(exportAll) }, "Export decisions"),
    filePicker("button.plain", "Import decisions", {}, attempt(importFile)));
}
