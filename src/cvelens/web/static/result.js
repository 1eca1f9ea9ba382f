// One result as an analyst works on it: the report's own view, with decisions and their history.
"use strict";

/**
 * The place for a result and its neighbours in CWE.
 * `open(typed, options)` maps what `POST /v1/view` takes, and promises the reply if that is shown.
 * `refresh()` maps it again, and redraws it only if it has changed.
 */
function resultPane() {
  const output = region("div.output");
  let request = null;
  let drawn = null;

  async function refresh() {
    if (!request) return;
    const { typed, options } = request;
    let viewed;
    await output.load(async (signal) => {
      const before = drawn;
      drawn = null;
      const reply = await (await api("v1/view", { json: typed, query: options.query, signal })).text();
      viewed = JSON.parse((drawn = reply));
      return reply === before ? null : workViews(viewed, { ...options, refresh });
    });
    return viewed;
  }

  function open(typed, options) {
    [request, drawn] = [{ typed, options }, null];
    return refresh();
  }

  function show(...content) {
    request = null;
    output.show(content);
  }

  return { element: output.element, open, refresh, show };
}

/** `buttons` join the heading. A result `fromScan` has lost its findings, so its priority would mislead. */
function workViews(viewed, { query, buttons, fromScan = false, refresh }) {
  const { result, subject, view, catalogue, incomplete, history, choices, undescribed } = viewed;
  const told = undescribed ? ["input", "unresolved", "kev", "epss"] : ["input"];
  const notes = [...(undescribed ? [] : view.notes), ...incomplete.filter(({ cause }) => !told.includes(cause)).map(({ message }) => message)];
  const decidable = ["mapped", "unsure", "unresolved"].includes(result.status) && (subject.id || subject.description);
  const controls = (answer) =>
    decidable && h("span.acts", [answer.source !== "analyst" && "accept", "reject", "replace"].map((action) => action && decisionButton(subject, action, answer)));
  const priority = fromScan || undescribed ? null : result.priority;
  const nearest = result.weaknesses[0] ?? result.broader;
  return [
    h("section.card.work",
      h("header",
        h("h2", { tabindex: -1 }, subject.id ?? "This description", h(`span.badge.${result.status === "mapped" ? "fact" : "doubt"}`, result.status)),
        h("div.buttons",
          decidable && h("button.plain", { onclick: () => decide(subject, "accept", null) }, "Add an answer"),
          choices.weaknesses.length + result.techniques.length > 0 && h("button.plain", { onclick: () => blockDialog(viewed, query) }, "Copy CVE record block"),
          buttons)),
      undescribed && nextStepsView(result.id, refresh),
      historyView(history),
      vulnerabilityView({ ...result, priority, view: { ...view, notes } }, catalogue, controls)),
    decidable && nearest && hierarchyView(nearest.id, (entry) => decide(subject, "accept", entry)),
  ];
}

/** What to do about a published id that has no description here. */
function nextStepsView(id, refresh) {
  const isCve = id.startsWith("CVE-");
  const href = isCve ? `https://www.cve.org/CVERecord?id=${id}` : `https://osv.dev/vulnerability/${encodeURIComponent(id)}`;
  const paste = h("li", "Paste its description instead of the id. ", h("a", { href, target: "_blank", rel: "noreferrer" }, "Its public record"), " has one, if it is published.");
  const checkAgain = async () => (await refresh())?.undescribed && toast(`${id} is still not in the store`);
  return h("section.next-steps",
    h("h3", isCve ? `${id} is not in the store` : "The store holds only CVEs"),
    h("p.explanation", "The server never looks an id up online. To go on, do one of these:"),
    h("ul", paste, isCve
      ? [
        h("li", "Run ", h("code", `cvelens map ${id}`), " on the server’s machine. That fetches this one CVE into the store."),
        h("li", "Run ", h("code", "cvelens update"), " there, to fetch every CVE with KEV and EPSS."),
      ]
      : h("li", "Drop its OSV record, or a scan that reports it, on this page.")),
    isCve && h("button.plain", { onclick: checkAgain }, "Check again"));
}
