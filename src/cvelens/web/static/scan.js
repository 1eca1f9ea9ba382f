// The second screen: drop a scan, and read the fleet's report.
"use strict";

const DOWNLOADS = { html: "Report", xlsx: "Excel", tickets: "Tickets", csv: "CSV", json: "JSON", navigator: "Navigator", stix: "STIX", cyclonedx: "CycloneDX" };
const OPTION_FILES = { assets: "Assets", baseline: "Baseline", vex: "VEX" };

function scanScreen() {
  const output = region("div.stack.fleet");
  const review = h("input", { type: "checkbox", checked: "" });
  const chosen = {};
  let scans = null;
  const send = (files, query, signal) => {
    const body = new FormData();
    for (const file of files) body.append("file", file);
    for (const [part, uploads] of Object.entries(chosen)) uploads.forEach((file) => body.append(part, file));
    return api("v1/upload", { body, query, signal });
  };
  const names = (files) => (files.length === 1 ? files[0].name : counted(files.length, "file"));

  function upload(files) {
    scans = files;
    const cancel = h("button.plain", { onclick: empty }, "Cancel");
    output.show(stateView(`Mapping ${names(files)}`, "A large scan can take a minute. The other screens keep working.", h("progress"), cancel));
    output.load(async (signal) => {
      const page = await (await send(files, { format: "html", review: review.checked }, signal)).text();
      const { headline, sections } = reportViews(new DOMParser().parseFromString(page, "text/html"));
      countWaiting();
      return [
        h("section.masthead", h("p.brand", names(files)), headline),
        h("div.buttons", h("span.explanation", "Download"), Object.keys(DOWNLOADS).map((format) => downloadButton(files, format))),
        sections,
      ];
    });
  }

  /** A button that adds an option's files to each upload, and one that takes them off again. */
  function optionPicker(part, label) {
    const use = (files) => {
      chosen[part] = files;
      add.hidden = files.length > 0;
      remove.hidden = files.length === 0;
      remove.textContent = printable(`${label}: ${names(files)} ×`);
      if (scans) upload(scans);
    };
    const [add] = filePicker("button.plain", `${label}…`, { multiple: "" }, use);
    const remove = h("button.filter", { hidden: "", title: "Remove", onclick: () => use([]) });
    return [add, remove];
  }

  function downloadButton(files, format) {
    const download = async () => {
      button.disabled = true;
      const response = await send(files, { format }).finally(() => (button.disabled = false));
      save(await response.blob(), response.headers.get("Content-Disposition").match(/"(.+)"/)[1]);
    };
    const button = h("button.plain", { onclick: attempt(download) }, DOWNLOADS[format]);
    return button;
  }

  function empty() {
    scans = null;
    output.show(stateView("Drop a scan anywhere on this page",
      "Trivy, Grype, Nessus, SARIF, CycloneDX, CSAF, OSV, a spreadsheet, a list of CVE ids, or an archive of them. Several files become one report."));
  }

  empty();
  const [choose, input] = filePicker("button.primary", "Choose files", { multiple: "" }, upload);
  const element = h("div.stack",
    h("div.buttons", choose, input,
      Object.entries(OPTION_FILES).map(([part, label]) => optionPicker(part, label)),
      h("label", review, " Keep unsure and contradicted results for review")),
    output.element);
  return { element, enter: () => choose.focus(), upload };
}
