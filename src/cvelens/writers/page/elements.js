// What every view builds on. Text only ever becomes text nodes, so nothing in it is read as markup.
"use strict";

/** `h("a.link", {href}, "text", child)`. A function under `onclick` and the like is a listener. */
function h(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag), classes, content);
}

function svg(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, content);
}

function fill(element, classes, content) {
  element.classList.add(...classes.filter(Boolean));
  for (const item of content.flat(Infinity)) {
    if (!item) continue;
    if (item instanceof Node) element.append(item);
    else if (typeof item === "object") setAttributes(element, item);
    else element.append(printable(String(item)));
  }
  return element;
}

function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element[name] = value;
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (value !== undefined) element.setAttribute(name, value);
  }
}

/** Without control characters, or marks that reverse the reading order. */
function printable(text) {
  return text.replace(/[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, "\ufffd");
}

const number = (value) => value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 2 : value < 100 ? 1 : 0 });
const counted = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;
const vulnerabilities = (n) => counted(n, "vulnerability", "vulnerabilities");
const share = (part) => (part > 0 && part < 0.005 ? "<1%" : `${Math.round(100 * part)}%`);
/** Never 0% or 100%: no prediction is certain. */
const percent = (confidence) => share(Math.min(Math.max(confidence, 0.001), 0.99));
const shortName = (name) => name.match(/\('(.+?)'\)$/)?.[1] ?? name;
const sentence = (text) => text[0].toUpperCase() + text.slice(1);
const spaced = (word) => word.replaceAll("_", " ");

/** Gives the focus to an element, even one that Tab passes over, so that a keyboard goes on from there. */
function focusOn(element, options) {
  if (element.tabIndex < 0) element.tabIndex = -1;
  element.focus(options);
}

/** Puts `added` in the place of the control that asked for them, and hands its focus on. */
function unfold(control, added) {
  control.replaceWith(...added);
  focusOn(added[0].querySelector("summary, button") ?? added[0]);
}

/** A box that scrolls sideways, which a keyboard must be able to reach. */
const scrolling = (label, content) => h("div.scroll", { tabindex: 0, role: "group", "aria-label": label }, content);

function meter(part) {
  return h("span.meter", { "aria-hidden": true }, h("i", { "--part": part }));
}

/** An id that leads to its page at MITRE. */
function mitreLink(id) {
  const [, prefix, digits] = id.match(/^([A-Z]+)-?([\d.]+)$/) ?? [];
  const folder = { T: "techniques", TA: "tactics", M: "mitigations", DET: "detectionstrategies" }[prefix];
  if (!folder && prefix !== "CWE" && prefix !== "CAPEC") return h("code", id);
  const href = folder
    ? `https://attack.mitre.org/${folder}/${id.replace(".", "/")}/`
    : `https://${prefix.toLowerCase()}.mitre.org/data/definitions/${digits}.html`;
  return h("a.id", { href, target: "_blank", rel: "noreferrer" }, id);
}

function severityBadge(severity) {
  return severity && h("span.severity", { "data-level": severity }, severity);
}

function kevBadge() {
  return h("span.badge.alarm", { title: "In CISA's Known Exploited Vulnerabilities" }, "KEV");
}
