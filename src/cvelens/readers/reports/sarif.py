"""SARIF 2.1, from dependency scanners and from static analysis."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from cvelens.domain.ids import cves_in, is_cve, is_published, public_id
from cvelens.domain.incomplete import Cause, Incomplete
from cvelens.domain.vulnerability import Finding, FindingState, FixState, Row, Vulnerability
from cvelens.readers.cve_values import (
    cve_values,
    holds_cves,
    labelled_cves,
    named_cves,
    split_id,
    subject_cves,
)
from cvelens.readers.findings import best_vector, finding, prose
from cvelens.readers.node import Node, ReportError
from cvelens.readers.words import rating, severity_of
from cvelens.text.display import one_line

# Grype appends the package to the id.
_LEADING_ID = re.compile(r"CVE-\d{4}-\d+|GHSA(?:-\w{4}){3}")
# SARIF has no place for packages, so scanners write them into the message.
_LABELLED = re.compile(
    r"^(Asset|Location|Package|Installed Version|Version|Fix(?:ed)? Version|Severity): *(.*)$", re.MULTILINE
)
_PACKAGE = re.compile(r"Package '(\S+)@([^\s@]+)' is vulnerable|reports (\S+) at version (\S+)")
_CWE = re.compile(r"(?i)\bcwe[-_: ]*\d+")
_SNYK_CVE = re.compile(r"^\((CVE-[-CVE\d, ]+)\) ")
_LEVELS = {"error": "high", "warning": "medium", "note": "low", "none": "none"}
_KINDS = {
    "pass": FindingState.NOT_AFFECTED,
    "notApplicable": FindingState.NOT_AFFECTED,
    "informational": FindingState.INFORMATIONAL,
    "review": FindingState.UNDER_INVESTIGATION,
    "open": FindingState.UNDER_INVESTIGATION,
}
# govulncheck says so only in words, with either kind of apostrophe.
_UNCALLED = re.compile(r"^Your code .*, but doesn.t appear to (?:call|import) any of the vulnerable symbols")
_VECTORS = ("cvssv3_vector", "cvssv40_vector", "cvssv2_vector")


def read(log: Node) -> Iterator[Row]:
    if not log.text("version").startswith("2."):
        raise ReportError(f"version {log.text('version')} is not supported; export version 2.1")
    if log.at("runs").value is None:
        raise ReportError("the scan failed: it records no runs")
    failures, has_results = [], False
    for run in log.each("runs"):
        failures.append(_failure(run))
        for row in _results(run):
            has_results = True
            yield row
    if failures and all(failures) and not has_results:
        raise ReportError(f"the scan failed: {failures[0]}")
    for failure in filter(None, failures):
        yield Incomplete(Cause.SCAN, f"the scan failed in part: {failure}; mend that and scan again")


def _results(run: Node) -> Iterator[Vulnerability]:
    tools = [run.at("tool", "driver"), *run.each("tool", "extensions")]
    driven = list(tools[0].each("rules"))
    rules = {rule.text("id"): rule for tool in reversed(tools) for rule in tool.each("rules")}
    files = [artifact.text("location", "uri") for artifact in run.each("artifacts")]
    for result in run.each("results"):
        name = result.text("ruleId") or result.text("rule", "id")
        index = result.at("ruleIndex").value
        rule = rules.get(name) or (driven[index] if index in range(len(driven)) else Node(None))
        if tools[0].text("name") == "cvelens":
            found = _own_finding(result)
        else:
            found = _finding(result, rule, run.text("properties", "imageName"), files)
        row = _vulnerability(name or rule.text("id"), result, rule, found)
        yield row if is_cve(row.id) else replace(row, issued=True, scope=tools[0].text("name"))


def _failure(run: Node) -> str:
    """Why a run did not finish, or nothing if it did. By the standard, a notice of an error means failure."""
    tool = run.text("tool", "driver", "name") or "the tool"
    for invocation in run.each("invocations"):
        kinds = ("toolExecutionNotifications", "toolConfigurationNotifications")
        notices = [notice for kind in kinds for notice in invocation.each(kind)]
        errors = [notice for notice in notices if notice.text("level") == "error"]
        if errors or invocation.at("executionSuccessful").value is False:
            cause = next(iter(errors or notices), Node(None)).text("message", "text")
            detail = f" ({one_line(cause[:300]).rstrip('.')})" if cause else ""
            return f"{tool} did not run successfully{detail}"
    # A scan that found nothing has an empty list, or at least says that it succeeded.
    if run.at("results").value is None and not run.first("invocations").at("executionSuccessful"):
        return f"{tool} recorded no results"
    return ""


def _vulnerability(name: str, result: Node, rule: Node, found: Finding) -> Vulnerability:
    properties = [rule.at("properties"), result.at("properties")]
    tags = [tag for bag in properties for tag in bag.texts("tags")]
    title, text = rule.text("shortDescription", "text"), rule.text("fullDescription", "text")
    aliases = list(filter(public_id, [*tags, *rule.texts("deprecatedIds")]))
    if listed := _SNYK_CVE.match(text):
        aliases += listed[1].split(",")
    own, cves = split_id(name)
    if leading := _LEADING_ID.match(name):
        name, title = leading[0], "" if text else title
    elif cves:
        name = own or cves[0]
    elif found.package:
        name = name.removesuffix(f"-{found.package}")
    aliases += cves + _listed_in_properties(properties[0])
    is_general_rule = False
    if any(is_cve(public_id(alias) or "") for alias in aliases):
        aliases += _listed_in_properties(properties[1])
    elif of_rule := _cves_of_rule(rule):
        aliases += of_rule
    elif of_result := _cves_of_result(result):
        aliases += of_result
        # A rule such as "vulnerable dependency" is no name for this CVE: its other results have others.
        is_general_rule = not is_published(name)
        name = of_result[0] if is_general_rule else name
    # govulncheck's full description only repeats its title.
    if text and public_id(name) and title.endswith(text):
        title, text = text, rule.text("help", "text")
    taxa = [*result.each("taxa"), *(link.at("target") for link in rule.each("relationships"))]
    weaknesses = [taxon.text("id") for taxon in taxa if taxon.text("toolComponent", "name").upper() == "CWE"]
    weaknesses += _CWE.findall(" ".join([*tags, *(bag.joined("cwe") for bag in properties)]))
    if "cwe-predicted" in tags:
        # What cvelens predicted must not come back as stated.
        weaknesses = []
    row = Vulnerability.of(
        name,
        prose(title, text) or result.text("message", "text"),
        ", ".join(weaknesses),
        best_vector(bag.text(key) for bag in properties for key in _VECTORS),
        aliases=aliases,
        findings=[found],
    )
    return replace(row, borrowed=True) if is_general_rule else row


def _listed_in_properties(properties: Node) -> list[str]:
    """The CVEs under a property such as `cves`."""
    names = filter(holds_cves, properties.value if properties.is_object else ())
    return _values_in({name: properties.at(name).whole() for name in names})


def _cves_of_rule(rule: Node) -> list[str]:
    """SARIF has no place for a CVE, so a tool with ids of its own puts it in a property, title or label."""
    return (
        _values_in({"rule": rule.at("properties").whole()})
        or _values_in({"name": rule.text("name"), "title": rule.text("shortDescription", "text")})
        or named_cves(rule.text("fullDescription", "text").partition("\n")[0])
        or labelled_cves(rule.text("help", "text"))
    )


def _cves_of_result(result: Node) -> list[str]:
    return (
        _values_in({"result": result.at("properties").whole()})
        or cves_in(" ".join(taxon.text("id") for taxon in result.each("taxa")))
        or _values_in({name: result.at(name).whole() for name in ("fingerprints", "partialFingerprints")})
        or subject_cves(result.text("message", "text"))
    )


def _values_in(members: dict[str, object]) -> list[str]:
    return [cve for value in cve_values(members) for cve in value.cves]


def _finding(result: Node, rule: Node, image: str, files: list[str]) -> Finding:
    message = result.text("message", "text")
    labelled = dict(_LABELLED.findall(message) or _LABELLED.findall(rule.text("help", "text")))
    package, version = (
        labelled.get("Package", ""),
        labelled.get("Installed Version", labelled.get("Version", "")),
    )
    if named := _PACKAGE.search(message):
        package, version = filter(None, named.groups())
    place = result.first("locations").at("physicalLocation")
    index = place.at("artifactLocation", "index").value
    file = place.text("artifactLocation", "uri") or (files[index] if index in range(len(files)) else "")
    line = "" if package else place.text("region", "startLine")
    words = (
        labelled.get("Severity", ""),
        result.text("properties", "severity"),
        *(_security_severity(holder.at("properties")) for holder in (result, rule)),
        result.text("properties", "cvssv3_baseSeverity") or result.text("properties", "cvssv2_severity"),
        _LEVELS.get(_level(result, rule), ""),
    )
    return finding(
        image or file,
        package,
        version,
        labelled.get("Fixed Version", labelled.get("Fix Version", "")),
        next(filter(severity_of, words), ""),
        _state(result),
        f"{file}:{line}" if line else file,
        if_unfixed=FixState.UNKNOWN if "Fixed Version" in labelled or "Fix Version" in labelled else None,
    )


def _own_finding(result: Node) -> Finding:
    """As cvelens labels it in the message. Its level may come from a prediction, and is not read."""
    labelled = dict(_LABELLED.findall(result.text("message", "text")))
    labels = ("Asset", "Package", "Installed Version", "Fixed Version", "Severity")
    asset, package, version, fix, severity = (labelled.get(label, "") for label in labels)
    return finding(asset, package, version, fix, severity, _state(result), labelled.get("Location", ""))


def _security_severity(properties: Node) -> str:
    """GitHub asks for a score, where 0 stands for none. Some tools write a word."""
    score = properties.number("security-severity")
    return properties.text("security-severity") if score is None else rating(score or None)


def _level(result: Node, rule: Node) -> str:
    """A result's level. By the standard, only one of the kind `fail` falls back on its rule's."""
    failed = result.text("kind") in ("", "fail")
    return result.text("level") or (
        rule.text("defaultConfiguration", "level") or "warning" if failed else "none"
    )


def _state(result: Node) -> FindingState:
    statuses = {entry.text("status") or "accepted" for entry in result.each("suppressions")}
    if statuses == {"accepted"}:
        return FindingState.DISMISSED
    if _UNCALLED.match(result.text("message", "text")):
        return FindingState.NOT_AFFECTED
    if result.text("baselineState") == "absent":
        return FindingState.FIXED
    return _KINDS.get(result.text("kind"), FindingState.AFFECTED)
