"""A STIX 2.1 bundle: attack patterns target vulnerabilities, and courses of action mitigate both."""

import hashlib
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import IO
from uuid import UUID, uuid4

from cvelens.defences.credibility import credible, weight
from cvelens.defences.paths import remedies
from cvelens.defences.risk import is_exposed, is_vulnerability
from cvelens.domain.entry_ids import IdKind, kind_of
from cvelens.domain.ids import is_cve, public_id
from cvelens.domain.incomplete import Incomplete
from cvelens.domain.report import Answer, Catalogue, Report, Result, Source, Technique, Weakness
from cvelens.text.advice import explain_suggestion
from cvelens.text.display import MITRE_NOTICE, basis
from cvelens.writers.formats import Layout
from cvelens.writers.json_stream import write_object

Object = dict[str, object]

# STIX forbids `created` to change between versions, and these objects are the same in every bundle.
_FIXED_DATE = "2026-01-01T00:00:00.000Z"


def write(parts: Iterable[Report], out: IO[bytes], layout: Layout) -> None:
    bundle = {"type": "bundle", "id": f"bundle--{uuid4()}", "objects": _Bundle().objects(parts)}
    write_object(out, bundle.items())


class _Bundle:
    def __init__(self) -> None:
        self._now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        self._author = _stable_id("identity", "cvelens")
        self._notice = _stable_id("marking-definition", MITRE_NOTICE)
        self._written: set[str] = set()

    def objects(self, parts: Iterable[Report]) -> Iterator[Object]:
        yield _object(
            self._author, _FIXED_DATE, modified=_FIXED_DATE, name="cvelens", identity_class="system"
        )
        yield _object(
            self._notice, _FIXED_DATE, definition_type="statement", definition={"statement": MITRE_NOTICE}
        )
        for part in parts:
            for result in filter(is_vulnerability, part):
                yield from self._vulnerability(result, part.catalogue)
            yield from map(self._incomplete, part.incomplete)

    def _incomplete(self, item: Incomplete) -> Object:
        return self._ours(
            _stable_id("note", item.cause, item.message),
            abstract=f"incomplete: {item.cause}",
            content=item.message,
            object_refs=[self._author],
        )

    def _vulnerability(self, result: Result, catalogue: Catalogue) -> Iterator[Object]:
        # Two advisories may share a private id, or a place such as `text:1`.
        own = _stable_id("vulnerability", result.id, "" if public_id(result.id) else result.description)
        names = [
            {"source_name": "cve" if is_cve(name) else "advisory", "external_id": name}
            for name in (result.id, *result.aliases)
        ]
        weaknesses = credible(result, result.weaknesses)
        yield self._ours(
            own,
            name=result.id,
            description=result.description,
            labels=list(_labels(result)),
            external_references=[*names, *map(_weakness_reference, weaknesses)],
        )
        if any(cwe.source is Source.PREDICTED for cwe in weaknesses):
            content = "\n".join(f"{cwe.id} {cwe.name} ({basis(cwe)})" for cwe in weaknesses)
            yield self._ours(
                _stable_id("note", own), abstract="weaknesses", content=content, object_refs=[own]
            )
        if suggested := result.suggested_cvss:
            content = f"{suggested.vector}: {explain_suggestion(suggested)}"
            note = _stable_id("note", own, "cvss")
            yield self._ours(note, abstract="predicted severity", content=content, object_refs=[own])
        if is_exposed(result):
            yield from self._attacks(result, own, catalogue)
            yield from self._defences(result, own, catalogue)

    def _defences(self, result: Result, own: str, catalogue: Catalogue) -> Iterator[Object]:
        for defence in result.defences:
            if kind_of(defence.id) is IdKind.MITIGATION:
                yield from self._mitre(defence.id, catalogue)
                why = {"description": defence.reason, "labels": [defence.purpose.replace("_", "-")]}
                yield self._link(_mitre_id(defence.id, catalogue), "mitigates", own, **why)

    def _attacks(self, result: Result, own: str, catalogue: Catalogue) -> Iterator[Object]:
        for technique in credible(result, result.techniques):
            yield from self._defended(technique, catalogue)
            yield self._targets(_mitre_id(technique.id, catalogue), own, technique, weight(technique))
            for narrower in technique.subtechniques:
                yield from self._pattern(narrower, technique.tactics, catalogue)
                sureness = narrower.confidence if technique.source is Source.PREDICTED else 1
                yield self._targets(_mitre_id(narrower.id, catalogue), own, technique, sureness)

    def _targets(self, pattern: str, vulnerability: str, technique: Technique, confidence: float) -> Object:
        labels = [technique.source, technique.role.replace("_", "-")]
        return self._link(
            pattern, "targets", vulnerability, confidence=round(100 * confidence), labels=labels
        )

    def _defended(self, technique: Technique, catalogue: Catalogue) -> Iterator[Object]:
        if technique.id in self._written:
            return
        yield from self._pattern(technique, technique.tactics, catalogue)
        for mitigation in remedies(technique):
            yield from self._mitre(mitigation, catalogue)
            ends = _mitre_id(mitigation, catalogue), _mitre_id(technique.id, catalogue)
            yield self._link(
                ends[0], "mitigates", ends[1], labels=["catalogued"], object_marking_refs=[self._notice]
            )

    def _pattern(self, technique: Answer, tactics: Iterable[str], catalogue: Catalogue) -> Iterator[Object]:
        phases = [
            {"kill_chain_name": "mitre-attack", "phase_name": t.lower().replace(" ", "-")} for t in tactics
        ]
        return self._mitre(technique.id, catalogue, kill_chain_phases=phases)

    def _mitre(self, entry: str, catalogue: Catalogue, **fields: object) -> Iterator[Object]:
        if entry not in self._written:
            self._written.add(entry)
            # OpenCTI keeps the earliest `created` that it sees, and STIX the latest `modified`. With MITRE's
            # own first date as both, this outline changes neither.
            created = catalogue[entry].created or self._now
            page = f"{'mitigations' if entry.startswith('M') else 'techniques'}/{entry.replace('.', '/')}"
            yield _object(
                _mitre_id(entry, catalogue),
                created,
                modified=created,
                name=catalogue[entry].name,
                external_references=[
                    {
                        "source_name": "mitre-attack",
                        "external_id": entry,
                        "url": f"https://attack.mitre.org/{page}",
                    }
                ],
                object_marking_refs=[self._notice],
                **fields,
            )

    def _link(self, source: str, relation: str, target: str, **fields: object) -> Object:
        link = _stable_id("relationship", source, relation, target)
        return self._ours(link, source_ref=source, relationship_type=relation, target_ref=target, **fields)

    def _ours(self, stix_id: str, **fields: object) -> Object:
        return _object(stix_id, self._now, modified=self._now, created_by_ref=self._author, **fields)


def _labels(result: Result) -> Iterator[str]:
    yield result.status
    if result.kev:
        yield "kev"
    if result.priority:
        yield f"priority-{result.priority.tier}"
    if result.change:
        yield result.change


def _weakness_reference(cwe: Weakness) -> Object:
    """OpenCTI shares a reference among all that cite it, so it says nothing of one vulnerability."""
    if cwe.source is Source.PREDICTED:
        return {"source_name": "cwe-predicted", "external_id": cwe.id, "description": cwe.name}
    url = f"https://cwe.mitre.org/data/definitions/{cwe.id.removeprefix('CWE-')}.html"
    return {"source_name": "cwe", "external_id": cwe.id, "description": cwe.name, "url": url}


def _object(stix_id: str, created: str, **fields: object) -> Object:
    common = {"type": stix_id.partition("--")[0], "spec_version": "2.1", "id": stix_id, "created": created}
    return common | {name: value for name, value in fields.items() if value not in ("", [])}


def _mitre_id(entry: str, catalogue: Catalogue) -> str:
    return catalogue[entry].stix_id or ""


def _stable_id(kind: str, *names: str) -> str:
    """A hash in the form of a version 4 UUID, which is what STIX asks of these objects."""
    digest = hashlib.sha256("\0".join(("cvelens", kind, *names)).encode()).digest()
    return f"{kind}--{UUID(bytes=digest[:16], version=4)}"
