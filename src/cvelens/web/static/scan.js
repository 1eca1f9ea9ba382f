// The second screen: drop a scan, and read the fleet's report.
"use strict";

const DOWNLOADS = { html: "Report", xlsx: "Excel", csv: "CSV", json: "JSON", navigator: "Navigator", stix: "STIX", cyclonedx: "CycloneDX" };

function scanScreen() {
  const output = region("div.stack.fleet");
  const review = h("input", { type: "checkbox", checked: "" });
  const send = (files, query, signal) => {
    const body = new FormData();
    for (const file of files) body.append("file", file);
    return api("v1/upload", { body, query, signal });
  };
  const names = (files) => (files.length === 1 ? files[0].name : counted(files.length, "file"));

  function upload(files) {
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
    output.show(stateView("Drop a scan anywhere on this page",
      "Trivy, Grype, Nessus, SARIF, CycloneDX, CSAF, OSV, a spreadsheet, a list of CVE ids, or an archive of them. Several files become one report."));
  }

  empty();
  const [choose, input] = filePicker("button.primary", "Choose files", { multiple: "" }, upload);
  const element = h("div.stack",
    h("div.buttons", choose, input, h("label", review, " Keep unsure and contradicted results for review")),
    output.element);
  return { element, enter: () => choose.focus(), upload };
}
