// The second screen: drop a scan, and read the fleet's report. It stays until another has taken its place.
"use strict";

const DOWNLOADS = {
  html: "Report", xlsx: "Excel", tickets: "Tickets", csv: "CSV", json: "JSON", markdown: "Markdown",
  sarif: "SARIF", navigator: "Navigator", stix: "STIX", misp: "MISP", cyclonedx: "CycloneDX",
};
const OPTION_FILES = { assets: "Assets", baseline: "Baseline", vex: "VEX" };

const namesOf = (files) => (files.length === 1 ? files[0].name : counted(files.length, "file"));

/**
 * Maps the `scans` once, with the files of `options` by their form part. Promises the JSON report as `json`,
 * and as `page` the HTML that is written from it.
 */
async function mapScans(scans, options, { review, signal }) {
  const body = new FormData();
  for (const [part, files] of Object.entries({ file: scans, ...options })) files.forEach((file) => body.append(part, file));
  const json = await (await api("v1/upload", { body, query: { format: "json", review }, signal })).blob();
  const page = await (await api("v1/export", { body: json, query: { format: "html" }, signal })).blob();
  return { scans, options, json, page };
}

const viewsOf = async ({ page }) => reportViews(new DOMParser().parseFromString(await page.text(), "text/html"));

function downloadButton({ json }, format) {
  const download = async () => {
    toast("Writing the file…");
    const response = await api("v1/export", { body: json, query: { format } });
    const [, name] = response.headers.get("Content-Disposition").match(/"(.+)"/);
    save(await response.blob(), name);
    toast(`Saved as ${name}`);
  };
  return h("button.plain", { onclick: attempt(download) }, DOWNLOADS[format]);
}

function scanScreen() {
  const [pickers, progress, output, earlier] = ["span.buttons", "div.progress", "div.stack.fleet", "div.earlier"].map((selector) => h(selector));
  const review = h("input", { type: "checkbox", checked: "" });
  let shown = null;
  let options = {};
  let mapping = new AbortController();

  /** `prepare()` promises the `scans` and `options` to map, and the `time` of any report that this one revises. */
  async function map(prepare) {
    stopMapping();
    const { signal } = (mapping = new AbortController());
    const words = h("span", "Reading the files");
    redraw(progress, h("section.card.buttons", { role: "status" }, h("progress", { "aria-label": "Progress" }), words,
      h("button.plain", { onclick: stopMapping }, "Cancel")));
    try {
      const { scans, options: wanted = options, time = Date.now() } = await prepare();
      words.textContent = printable(`Mapping ${namesOf(scans)}. A large scan can take a minute.`);
      const report = { time, ...(await mapScans(scans, wanted, { review: review.checked, signal })) };
      const views = await viewsOf(report);
      if (isNoScan(views.overview)) {
        throw new Error(`${namesOf(scans)}: this is not a scan, and nothing in it reads as a vulnerability. To map a text anyway, paste it under Describe.`);
      }
      signal.throwIfAborted();
      await keptReports.put(report).catch(() => toast("This browser cannot keep the report. Download it before you reload."));
      signal.throwIfAborted();
      stopMapping();
      show(report, views);
      if (element.isConnected) focusOn(output.querySelector("h1"), { preventScroll: true });
    } catch (error) {
      if (!signal.aborted) refuse(error.message);
    }
    await reviewState.check({ quiet: true }).catch(() => {});
  }

  function stopMapping() {
    mapping.abort();
    if (progress.contains(document.activeElement)) choose.focus();
    progress.replaceChildren();
  }

  function refuse(message) {
    stopMapping();
    redraw(progress, h("section.card.buttons",
      h("p", { role: "alert" }, h("span.problem", message), shown && " The report below is unchanged."),
      h("button.plain", { onclick: stopMapping }, "Dismiss")));
    progress.scrollIntoView({ block: "nearest" });
  }

  /** `files` may be a promise. */
  const upload = (files) => map(async () => ({ scans: await Promise.all((await files).map(snapshot)) }));

  /** With a report open, the option's files count only once the scan has been mapped with them. */
  async function setOption(part, files) {
    const wanted = async () => ({ ...options, [part]: await Promise.all(files.map(snapshot)) });
    if (shown) return map(async () => ({ scans: shown.scans, time: shown.time, options: await wanted() }));
    options = await wanted().catch((error) => (refuse(error.message), options));
    drawPickers();
  }

  function drawPickers() {
    redraw(pickers, Object.entries(OPTION_FILES).map(([part, label]) => {
      const button = options[part]?.length > 0
        ? h("button.filter", { title: "Remove", onclick: () => setOption(part, []) }, `${label}: ${namesOf(options[part])} ×`)
        : filePicker("button.plain", `${label}…`, { multiple: "" }, (files) => setOption(part, files))[0];
      button.dataset.key = part;
      return button;
    }));
  }

  function show(report, { headline, sections }) {
    [shown, options] = [report, report.options];
    sessionStorage.setItem("report", report.time);
    redraw(output,
      h("section.masthead", h("p.brand", namesOf(report.scans), h("time", timeView(report.time))), headline),
      h("div.buttons.downloads", h("span.explanation", "Download"), Object.keys(DOWNLOADS).map((format) => downloadButton(report, format))),
      sections);
    drawAround();
  }

  function showNothing() {
    [shown, options] = [null, {}];
    sessionStorage.removeItem("report");
    redraw(output, screenTitle("Scan"), stateView("Drop a scan anywhere on this page",
      "Trivy, Grype, Nessus, SARIF, CycloneDX, CSAF, OSV, a spreadsheet, a list of CVE ids, or a folder or archive of them. Several files become one report."));
    drawAround();
  }

  async function drawAround() {
    drawPickers();
    const kept = await keptReports.all().catch(() => []);
    const wasOpen = earlier.firstChild?.open;
    redraw(earlier, kept.length > 0 &&
      h("details", { open: wasOpen || !shown ? "" : undefined },
        h("summary", { "data-key": "kept" }, `${counted(kept.length, "report")} kept in this browser`), h("ol.card", kept.map(keptView))));
  }

  function keptView(report) {
    const isShown = report.time === shown?.time;
    const name = namesOf(report.scans);
    const act = (label, action) => h("button.act", { onclick: attempt(action), "aria-label": `${label}: ${name}` }, label);
    const open = async () => {
      stopMapping();
      show(report, await viewsOf(report));
      focusOn(output.querySelector("h1"));
    };
    const remove = async () => {
      await keptReports.remove(report);
      choose.focus();
      if (isShown) showNothing();
      else await drawAround();
    };
    return h("li",
      h("span", h("b", name), " ", timeView(report.time), isShown && h("span.badge", "shown")),
      !isShown && [
        act("Open", open),
        act("Use as the baseline", () => setOption("baseline", [new File([report.json], `${name} (report).json`)])),
      ],
      act("Remove", remove));
  }

  async function restore() {
    const time = Number(sessionStorage.getItem("report"));
    const report = (await keptReports.all()).find((kept) => kept.time === time);
    const views = report && await viewsOf(report);
    if (shown) return;
    if (report) show(report, views);
    else showNothing();
  }

  const [choose, input] = filePicker("button.primary", "Choose files", { multiple: "" }, upload);
  const [chooseFolder] = filePicker("button.plain", "Choose a folder", { webkitdirectory: "" },
    (files) => upload(Promise.try(() => [pickedFolder(files)])));
  const element = h("div.stack",
    h("div.buttons", choose, input, chooseFolder, pickers, h("label", review, " Keep unsure and contradicted results for review")),
    earlier, progress, output);
  restore().catch(showNothing);
  return { element, enter: () => choose.focus({ preventScroll: true }), upload };
}
