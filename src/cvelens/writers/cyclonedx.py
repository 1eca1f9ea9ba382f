"""A CycloneDX 1.6 vulnerability report. What the standard has no field for goes into properties."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import IO
from uuid import uuid4

from cvelens.defences.credibility import publishable
from cvelens.defences.paths import mitigations
from cvelens.defences.risk import is_exposed, is_vulnerability, severity
from cvelens.domain.cvss import parse_cvss
from cvelens.domain.ids import is_cve
from cvelens.domain.report import Catalogue, Report, Result
from cvelens.domain.vulnerability import FindingState
from cvelens.text.display import MITRE_NOTICE
from cvelens.writers.formats import Layout
from cvelens.writers.json_stream import write_object

Object = dict[str, object]
Components = dict[tuple[str | None, str | None, str | None], str]
"""The `bom-ref` of each asset, package and version."""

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
_MAX_VERSION = 1024


def write(parts: Iterable[Report], out: IO[bytes], layout: Layout) -> None:
    write_object(out, _document(parts))


def _document(parts: Iterable[Report]) -> Iterator[tuple[str, object]]:
    components: Components = {}
    versions: dict[str, str] = {}

    def vulnerabilities() -> Iterator[Object]:
        for part in parts:
            versions.update(part.versions)
            yield from (_vulnerability(r, part.catalogue, components) for r in part if is_vulnerability(r))

    yield from {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": uuid4().urn,
        "version": 1,
    }.items()
    yield "vulnerabilities", vulnerabilities()
    yield "components", (_component(ref, *place) for place, ref in components.items())
    tool = {"type": "application", "name": "cvelens", "version": versions.get("cvelens", "")}
    about = [*((f"version:{name}", version) for name, version in versions.items()), ("notice", MITRE_NOTICE)]
    now = datetime.now(UTC).isoformat(timespec="seconds")
    yield "metadata", {"timestamp": now, "tools": {"components": [tool]}, "properties": _properties(about)}


def _vulnerability(result: Result, catalogue: Catalogue, components: Components) -> Object:
    fixes = dict.fromkeys(
        f"{f.package or ''} {f.fix}".strip() for f in result.findings if f.fix and f.exposed
    )
    states = {_VEX_STATES.get(finding.state) for finding in result.findings}
    return _filled(
        id=result.id,
        source={"name": "NVD"} if is_cve(result.id) else None,
        references=[{"id": alias, "source": {"name": alias.partition("-")[0]}} for alias in result.aliases],
        ratings=list(_ratings(result)),
        cwes=[
            int(w.id.removeprefix("CWE-")) for w in publishable(result.weaknesses, result.weakness_verdict)
        ],
        description=result.description,
        recommendation=f"Fix: {'; '.join(fixes)}" if fixes else None,
        analysis=_filled(state=states.pop()) if len(states) == 1 else None,
        affects=_affects(result, components),
        properties=_properties(_mapping(result, catalogue)),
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


def _affects(result: Result, components: Components) -> list[Object]:
    affected: dict[str, Object] = {}
    # An exposed finding comes last, so that it wins where two name one component.
    for finding in sorted(result.findings, key=lambda finding: finding.exposed):
        if finding.asset or finding.package:
            place = (finding.asset, finding.package, finding.version)
            ref = components.setdefault(place, f"component-{len(components) + 1}")
            status = _STATUSES.get(finding.state, "unknown")
            versions = [{"version": (finding.version or "unknown")[:_MAX_VERSION], "status": status}]
            affected[ref] = {"ref": ref, "versions": versions}
    return list(affected.values())


def _mapping(result: Result, catalogue: Catalogue) -> Iterator[tuple[str, object]]:
    yield from {"status": result.status, "exposed": is_exposed(result), "kev": result.kev or None}.items()
    yield "epss", result.epss
    for question, answers, verdict in (
        ("weakness", result.weaknesses, result.weakness_verdict),
        ("technique", result.techniques, result.technique_verdict),
    ):
        yield f"{question}_verdict", verdict
        yield from ((question, f"{a.id} source={a.source} confidence={a.confidence}") for a in answers)
    yield from (("mitigation", f"{found} {catalogue[found].name}") for found in mitigations(result))


def _component(ref: str, asset: str | None, package: str | None, version: str | None) -> Object:
    return {"bom-ref": ref} | _filled(
        type="library" if package else "platform",
        name=package or asset,
        version=version and version[:_MAX_VERSION],
        purl=package if package and package.startswith("pkg:") else None,
        properties=_properties([("asset", asset)]),
    )


def _properties(pairs: Iterable[tuple[str, object]]) -> list[Object]:
    return [
        {"name": f"cvelens:{name}", "value": str(value).lower() if isinstance(value, bool) else str(value)}
        for name, value in pairs
        if value is not None
    ]


def _filled(**fields: object) -> Object:
    return {name: value for name, value in fields.items() if value}
