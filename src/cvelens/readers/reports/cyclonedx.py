"""CycloneDX 1.4 and later: the vulnerabilities of a BOM, with their VEX analysis."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

import msgspec
from msgspec.structs import replace

from cvelens.domain.ids import cves_in, is_cve
from cvelens.domain.incomplete import Cause, Incomplete
from cvelens.domain.vulnerability import (
    AdvisorySource,
    Finding,
    FindingState,
    Row,
    VexAnalysis,
    Vulnerability,
)
from cvelens.readers.cve_values import cve_values, listed_cves, named_cves
from cvelens.readers.findings import best_vector, finding, package_of, prose, qualified_name, scanned
from cvelens.readers.node import Node, ReportError
from cvelens.readers.purls import names_version, parse_purl
from cvelens.readers.words import is_yes, rating, severity_of, state_of

_UPGRADE = re.compile(r"Upgrade (\S+) to version ([^;]+)")
# These write a BOM's vulnerabilities only after looking for them.
_SCANNERS = re.compile(r"(?i)\b(?:grype|osv-scanner|pip-audit|dependency.track|dep-?scan|cvelens)\b")
_MAYBE_UNSCANNED = (
    "an SBOM with an empty list of vulnerabilities, which Trivy writes both after a clean scan and into an "
    "SBOM that it never scanned; map the scanner's own report, such as Trivy's JSON (trivy sbom -f json FILE)"
)


class _Component(NamedTuple):
    package: str
    version: str
    purl: str = ""
    asset: str = ""
    location: str = ""


def read(bom: Node) -> Iterator[Row]:
    subject = bom.at("metadata", "component")
    components = _by_reference([subject, *bom.each("components"), *bom.each("services")])
    if components and "vulnerabilities" not in bom:
        raise ReportError("an SBOM that lists components but no scan results; run a scanner on it first")
    may_be_unscanned = bom.at("components") or "vulnerabilities" not in bom
    if may_be_unscanned and not bom.at("vulnerabilities") and not _is_from_a_scanner(bom):
        yield Incomplete(Cause.SBOM, _MAYBE_UNSCANNED)
    elif _is_from_a_scanner(bom) and not _is_ours(bom):
        yield from scanned(subject.text("name"), on=bom.text("metadata", "timestamp"))
    # A BOM that cvelens wrote has no invalid rows to be found again, so that cause lasts too.
    for cause in (Cause.SCAN, Cause.SBOM, Cause.INVALID):
        for message in _properties(bom.at("metadata"), f"cvelens:incomplete:{cause}"):
            yield Incomplete(cause, message)
    for entry in bom.each("vulnerabilities"):
        row = _vulnerability(entry, subject)
        by_link: defaultdict[str, list[Finding]] = defaultdict(list)
        for reference, found in _findings(entry, subject, components):
            # A statement has a link only where it points into another BOM.
            has_link = reference.startswith("urn:cdx:") if row.is_vex else not row.anonymous
            by_link[_bom_link(bom, reference) if has_link else ""].append(found)
        yield from [replace(row, findings=tuple(f), bom_link=link) for link, f in by_link.items()] or [row]


def _bom_link(bom: Node, reference: str) -> str:
    """How any BOM refers to a component of this one: `urn:cdx:serial/version#reference`."""
    if reference.startswith("urn:cdx:"):
        return unquote(reference)
    serial = bom.text("serialNumber").removeprefix("urn:uuid:")
    return unquote(f"urn:cdx:{serial}/{bom.text('version') or 1}#{reference}") if serial and reference else ""


def _is_from_a_scanner(bom: Node) -> bool:
    return _SCANNERS.search(msgspec.json.encode(bom.at("metadata", "tools").value).decode()) is not None


def _is_ours(bom: Node) -> bool:
    return bom.at("metadata", "tools").mentions(b'"cvelens"')


def _vulnerability(entry: Node, subject: Node) -> Vulnerability:
    name, is_ours = entry.text("id"), bool(_properties(entry, "cvelens:status"))
    others = [reference.text("id") for reference in entry.each("references")]
    if not (is_ours or any(map(cves_in, (name, *others)))):
        others += _cves_elsewhere(entry)
    row = Vulnerability.of(
        name,
        prose(entry.text("description"), entry.text("detail")),
        ", ".join(_stated_weaknesses(entry)),
        best_vector(r.text("vector") for r in entry.each("ratings") if r.text("method") != "OWASP"),
        aliases=[other for other in others if not (is_cve(name) and is_cve(other))],
        rejected=is_yes(entry.text("rejected")),
        # An old report of ours must not close what a new scan finds.
        is_vex=bool(entry.text("analysis", "state")) and not is_ours,
    )
    scope = "" if is_ours else entry.text("source", "name")
    release, purl = subject.text("version"), subject.text("purl")
    return replace(row, issued=not is_ours, scope=scope, release=release, product_purl=purl)


def _cves_elsewhere(entry: Node) -> list[str]:
    """A tool with ids of its own may give the CVE only in an advisory's title, a property or a heading."""
    properties = ({pair.text("name"): pair.text("value")} for pair in entry.each("properties"))
    return (
        [cve for advisory in entry.each("advisories") for cve in listed_cves(advisory.text("title"))]
        or [cve for pair in properties for value in cve_values(pair) for cve in value.cves]
        or cves_in(entry.text("bom-ref"))
        or named_cves(entry.text("description").partition("\n")[0])
    )


def _stated_weaknesses(entry: Node) -> list[str]:
    """A BOM that cvelens wrote has its predictions in `cwes` too, and says which they are."""
    answers = [answer.split() for answer in _properties(entry, "cvelens:weakness")]
    guesses = {words[0].removeprefix("CWE-") for words in answers if words and "source=record" not in words}
    return [cwe for cwe in entry.texts("cwes") if cwe not in guesses]


def _properties(holder: Node, name: str) -> list[str]:
    return [pair.text("value") for pair in holder.each("properties") if pair.text("name") == name]


def _by_reference(top_level: list[Node]) -> dict[str, _Component]:
    """Each component under its `bom-ref` and its package URL."""
    listed = list(_components(top_level))
    copies = Counter(dict(listed).values())
    # Two copies of one package are two findings, which only their references tell apart.
    named = {
        reference: component._replace(location=reference) if copies[component] > 1 else component
        for reference, component in listed
    }
    by_purl = {component.purl: component for _, component in listed if component.purl}
    return {reference: component for reference, component in (by_purl | named).items() if reference}


def _components(level: list[Node]) -> Iterator[tuple[str, _Component]]:
    for component in filter(None, level):
        name = qualified_name(component.text("group"), component.text("name"))
        asset, location = ("".join(_properties(component, f"cvelens:{key}")) for key in ("asset", "location"))
        package = "" if name == asset or _properties(component, "cvelens:unnamed") else name
        found = _Component(package, component.text("version"), component.text("purl"), asset, location)
        yield component.text("bom-ref"), found
        yield from _components(list(component.each("components")))


def _findings(entry: Node, subject: Node, components: dict[str, _Component]) -> Iterator[tuple[str, Finding]]:
    """Each finding, after the reference to its component."""
    severity, analysis = _severity(entry), _analysis(entry.at("analysis"))
    source = _source(entry)
    fixes = dict(_UPGRADE.findall(entry.text("recommendation")))
    ours = _our_findings(entry)
    for target in list(entry.each("affects")) or [Node(None)] * bool(analysis or subject or source):
        component = _target(target.text("ref"), components)
        for version, state in _states(target, component, entry.text("analysis", "state")):
            found = finding(
                component.asset or subject.text("name"),
                component.package,
                version,
                fixes.get(component.package, ""),
                severity,
                state,
                component.location,
                component.purl,
            )
            found = replace(found, source=source, analysis=analysis)
            if (written := ours.get(target.text("ref"))) and analysis in (None, written.analysis):
                found = replace(found, state=written.state, analysis=written.analysis)
            yield target.text("ref"), found


def _target(reference: str, components: dict[str, _Component]) -> _Component:
    # A BOM-Link, `urn:cdx:serial/version#reference`, can point into another BOM.
    local = unquote(re.sub(r"^urn:cdx:[^#]*#", "", reference))
    return components.get(reference) or components.get(local) or _Component(*package_of(local), purl=local)


def _states(target: Node, component: _Component, analysed: str) -> Iterator[tuple[str, str]]:
    """Each version that a target is about, with the word for its state."""
    statuses = {v.text("version") or v.text("range"): v.text("status") for v in target.each("versions")}
    installed = component.version
    if analysed and installed and statuses and all(statuses) and installed not in statuses:
        purl = parse_purl(component.purl)
        if not any(names_version(listed, installed, purl.type if purl else "") for listed in statuses):
            # The analysis is of other versions, so it says nothing of the one that is installed.
            analysed = ""
    # A list that sets affected versions against unaffected ones means both, whatever the analysis says.
    closes = not Finding(state=state_of(analysed)).exposed
    is_contrast = closes and not installed and "unaffected" in statuses.values()
    # Where the component has a version, the others that are listed are not installed.
    for version in [installed] if installed or not statuses else statuses:
        status = statuses.get(version, "")
        stays_open = is_contrast and status == "affected"
        if not stays_open and (status != "unaffected" or state_of(analysed) is FindingState.FIXED):
            status = analysed or (FindingState.UNDER_INVESTIGATION if status == "unknown" else status)
        # cvelens writes this where the schema asks for a version and there is none.
        yield "" if version == "unknown" else version, status


def _source(entry: Node) -> AdvisorySource | None:
    """None also for a CVE's bare `NVD`, which is what is written where the source is not known."""
    source = AdvisorySource(entry.text("source", "name"), entry.text("source", "url"))
    is_default = source == AdvisorySource("NVD") and is_cve(entry.text("id"))
    return None if is_default or source == AdvisorySource() else source


def _analysis(analysis: Node) -> VexAnalysis | None:
    responses = (*analysis.texts("response"), *analysis.texts("responses"))
    state, justification, detail = map(analysis.text, ("state", "justification", "detail"))
    return VexAnalysis(state, justification, responses, detail) if analysis else None


def _our_findings(entry: Node) -> dict[str, Finding]:
    """The states that cvelens wrote for single components, where CycloneDX has no field for them."""
    pairs = (value.partition(" ") for value in _properties(entry, "cvelens:finding"))
    try:
        return {reference: msgspec.json.decode(written, type=Finding) for reference, _, written in pairs}
    except msgspec.DecodeError as error:
        raise ReportError(f"damaged: a `cvelens:finding` property cannot be read ({error})") from error


def _severity(entry: Node) -> str:
    """By the source of the record where it gives one, as the scanner itself would show it."""
    source = entry.text("source", "name")
    ratings = sorted(entry.each("ratings"), key=lambda r: r.text("source", "name") != source)
    words = [r.text("severity") for r in ratings]
    words += [rating(r.number("score")) for r in ratings if r.text("method").startswith("CVSS")]
    return next(filter(severity_of, words), "")
