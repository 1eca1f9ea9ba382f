"""A CycloneDX 1.6 vulnerability report. What the standard has no field for goes into properties."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import IO, NamedTuple
from uuid import uuid4

import msgspec

from cvelens.defences.credibility import publishable
from cvelens.defences.paths import mitigations
from cvelens.defences.risk import is_exposed, is_vulnerability, severity
from cvelens.domain.cvss import parse_cvss
from cvelens.domain.defence import Purpose
from cvelens.domain.ids import is_cve
from cvelens.domain.incomplete import Incomplete
from cvelens.domain.report import Catalogue, Report, Result
from cvelens.domain.vulnerability import AdvisorySource, Finding, FindingState, VexAnalysis
from cvelens.text.display import MITRE_NOTICE
from cvelens.writers.formats import Layout
from cvelens.writers.json_stream import write_object

Object = dict[str, object]


class _Place(NamedTuple):
    """Where a finding is. Each is written as a component."""

    asset: str | None
    package: str | None
    version: str | None
    location: str | None
    purl: str | None


Components = dict[_Place, str]
"""The `bom-ref` of each place."""

_METHODS = {"CVSS:4.0": "CVSSv4", "CVSS:3.1": "CVSSv31", "CVSS:3.0": "CVSSv3"}
_VEX_STATES = {
    FindingState.UNDER_INVESTIGATION: "in_triage",
    FindingState.NOT_AFFECTED: "not_affected",
    FindingState.FIXED: "resolved",
}
_STATUSES = {
    FindingState.AFFECTED: "affected",
    FindingState.NOT_AFFECTED: "unaffected",
    FindingState.FIXED: "unaffected",
}
# What the schema allows in `analysis`. Another tool's own words would make the BOM invalid.
_ANALYSIS_STATES = {*_VEX_STATES.values(), "resolved_with_pedigree", "exploitable", "false_positive"}
_JUSTIFICATIONS = {
    *("code_not_present", "code_not_reachable", "protected_by_compiler", "protected_by_mitigating_control"),
    *("requires_configuration", "requires_dependency", "requires_environment"),
    *("protected_at_runtime", "protected_at_perimeter"),
}
# OpenVEX and CSAF have other words. The last of theirs, that no adversary controls the code, has no equal.
_FROM_OTHER_VEX = {
    "component_not_present": "code_not_present",
    "vulnerable_code_not_present": "code_not_present",
    "vulnerable_code_not_in_execute_path": "code_not_reachable",
    "inline_mitigations_already_exist": "protected_by_mitigating_control",
}
_RESPONSES = {"can_not_fix", "will_not_fix", "update", "rollback", "workaround_available"}
_MAX_VERSION = 1024


def write(parts: Iterable[Report], out: IO[bytes], layout: Layout) -> None:
    write_object(out, _document(parts))


def _document(parts: Iterable[Report]) -> Iterator[tuple[str, object]]:
    components: Components = {}
    versions: dict[str, str] = {}
    incomplete: list[Incomplete] = []

    def vulnerabilities() -> Iterator[Object]:
        for part in parts:
            versions.update(part.versions)
            incomplete.extend(part.incomplete)
            yield from (_vulnerability(r, part.catalogue, components) for r in part if is_vulnerability(r))

    yield from {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": uuid4().urn,
        "version": 1,
    }.items()
    yield "vulnerabilities", vulnerabilities()
    yield "components", (_component(ref, place) for place, ref in components.items())
    tool = {"type": "application", "name": "cvelens", "version": versions.get("cvelens", "")}
    about = [*((f"version:{name}", version) for name, version in versions.items()), ("notice", MITRE_NOTICE)]
    about += [(f"incomplete:{item.cause}", item.message) for item in incomplete]
    now = datetime.now(UTC).isoformat(timespec="seconds")
    yield "metadata", {"timestamp": now, "tools": {"components": [tool]}, "properties": _properties(about)}


def _vulnerability(result: Result, catalogue: Catalogue, components: Components) -> Object:
    fixes = dict.fromkeys(
        f"{f.package or ''} {f.fix}".strip() for f in result.findings if f.fix and f.exposed
    )
    affected = _affected(result, components)
    analyses = set(map(_analysis, result.findings))
    shared = analyses.pop() if len(analyses) == 1 else None
    default_source = AdvisorySource("NVD") if is_cve(result.id) else None
    source = next((finding.source for finding in result.findings if finding.source), default_source)
    return _filled(
        id=result.id,
        source=msgspec.to_builtins(source),
        references=[{"id": alias, "source": {"name": alias.partition("-")[0]}} for alias in result.aliases],
        ratings=list(_ratings(result)),
        cwes=[
            int(w.id.removeprefix("CWE-")) for w in publishable(result.weaknesses, result.weakness_verdict)
        ],
        description=result.description,
        recommendation=f"Fix: {'; '.join(fixes)}" if fixes else None,
        workaround="\n".join(f"{d.reason} ({d.id})" for d in result.defences if d.purpose is not Purpose.FIX),
        analysis=msgspec.to_builtins(shared),
        affects=[_target(ref, finding) for ref, finding in affected.items()],
        properties=_properties([*_mapping(result, catalogue), *_own_states(affected)]),
    )


def _ratings(result: Result) -> Iterator[Object]:
    if result.cvss and (vector := parse_cvss(result.cvss)):
        yield {
            "score": vector.score,
            "method": _METHODS.get(vector.vector[:8], "CVSSv2"),
            "vector": vector.vector,
        }
    if rated := severity(result):
        yield {"severity": rated, "method": "other"}


def _affected(result: Result, components: Components) -> dict[str, Finding]:
    """The findings by the `bom-ref` of their components, which are added to `components`."""
    affected = {}
    # An exposed finding comes last, so that it wins where two name one component.
    for finding in sorted(result.findings, key=lambda finding: finding.exposed):
        place = _Place(finding.asset, finding.package, finding.version, finding.location, finding.purl)
        # A vulnerability that affects nothing is read as present, which says the same as one unnamed finding.
        if any(place) or len(result.findings) > 1 or finding.state is not FindingState.AFFECTED:
            affected[components.setdefault(place, f"component-{len(components) + 1}")] = finding
    return affected


def _target(ref: str, finding: Finding) -> Object:
    status = _STATUSES.get(finding.state, "unknown")
    return {
        "ref": ref,
        "versions": [{"version": (finding.version or "unknown")[:_MAX_VERSION], "status": status}],
    }


def _analysis(finding: Finding) -> VexAnalysis | None:
    """A finding's state in CycloneDX's words: those of its input where it had them."""
    stated = finding.analysis or VexAnalysis()
    justification = _FROM_OTHER_VEX.get(stated.justification, stated.justification)
    analysis = VexAnalysis(
        stated.state if stated.state in _ANALYSIS_STATES else _VEX_STATES.get(finding.state, ""),
        justification if justification in _JUSTIFICATIONS else "",
        tuple(response for response in stated.response if response in _RESPONSES),
        stated.detail or ("" if justification in _JUSTIFICATIONS else justification.replace("_", " ")),
    )
    return analysis if analysis != VexAnalysis() else None


def _own_states(affected: dict[str, Finding]) -> Iterator[tuple[str, object]]:
    """CycloneDX has one analysis for all components, and no word for dismissed or informational."""
    for ref, finding in affected.items():
        if finding.state is not FindingState.AFFECTED or finding.analysis:
            state = Finding(state=finding.state, analysis=_analysis(finding))
            yield "finding", f"{ref} {msgspec.json.encode(state).decode()}"


def _mapping(result: Result, catalogue: Catalogue) -> Iterator[tuple[str, object]]:
    yield from {"status": result.status, "exposed": is_exposed(result), "kev": result.kev or None}.items()
    yield "epss", result.epss
    for question, answers, verdict in (
        ("weakness", result.weaknesses, result.weakness_verdict),
        ("technique", result.techniques, result.technique_verdict),
    ):
        yield f"{question}_verdict", verdict
        yield from ((question, f"{a.id} source={a.source} confidence={a.confidence}") for a in answers)
    yield from (("technique_role", f"{technique.id} {technique.role}") for technique in result.techniques)
    if suggested := result.suggested_cvss:
        yield (
            "suggested_cvss",
            f"{suggested.vector} source=predicted confidence={suggested.severity_confidence}",
        )
    if priority := result.priority:
        yield "priority", priority.tier
        yield from (("priority_reason", reason) for reason in priority.reasons)
    yield "change", result.change
    yield from (("mitigation", f"{found} {catalogue[found].name}") for found in mitigations(result))


def _component(ref: str, place: _Place) -> Object:
    asset, package, version, location, purl = place
    is_unnamed = not (asset or package)
    return {"bom-ref": ref} | _filled(
        type="library" if package else "platform",
        name=package or asset or "unnamed asset",
        version=version and version[:_MAX_VERSION],
        purl=purl or (package if package and package.startswith("pkg:") else None),
        properties=_properties([("asset", asset), ("location", location), ("unnamed", is_unnamed or None)]),
    )


def _properties(pairs: Iterable[tuple[str, object]]) -> list[Object]:
    return [
        {"name": f"cvelens:{name}", "value": str(value).lower() if isinstance(value, bool) else str(value)}
        for name, value in pairs
        if value is not None
    ]


def _filled(**fields: object) -> Object:
    return {name: value for name, value in fields.items() if value}
