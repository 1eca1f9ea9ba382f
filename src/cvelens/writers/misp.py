"""A MISP event: an attribute for each vulnerability, tagged with its techniques from the ATT&CK galaxy.

MISP exists to share, so the event leaves out assets and packages, and stays within its organisation.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import IO
from uuid import uuid4

from cvelens.defences.credibility import CREDIBLE, credible, publishable
from cvelens.defences.risk import is_exposed, is_vulnerability, severity
from cvelens.domain.ids import is_cve, is_published
from cvelens.domain.report import Answer, Report, Result, Source, Technique
from cvelens.domain.vulnerability import Severity
from cvelens.text.display import basis, counted, gist, one_line, percent, short_name
from cvelens.writers.formats import Layout
from cvelens.writers.json_stream import write_object

type Object = dict[str, object]

_GALAXY = "misp-galaxy:mitre-attack-pattern"
_PREDICTED = "cvelens:predicted"
_OWN_ORGANISATION, _AS_THE_EVENT = "0", "5"
_HIGH, _MEDIUM, _LOW, _UNDEFINED = "1234"
_THREAT_LEVELS = {
    Severity.CRITICAL: _HIGH,
    Severity.HIGH: _HIGH,
    Severity.MEDIUM: _MEDIUM,
    Severity.LOW: _LOW,
    Severity.NONE: _LOW,
    None: _UNDEFINED,
}
_ANALYSIS_COMPLETE = "2"
_IDS_IN_A_COMMENT = 20
# MISP's text columns hold 65,535 bytes, and a character takes up to four.
_LONGEST_TEXT = 16_000


def write(parts: Iterable[Report], out: IO[bytes], layout: Layout) -> None:
    out.write(b'{"Event":')
    write_object(out, _Event().fields(parts))
    out.write(b"}\n")


class _Event:
    def __init__(self) -> None:
        self._now = datetime.now(UTC)
        self._timestamp = str(int(self._now.timestamp()))
        self._threat_level = _UNDEFINED
        self._vulnerabilities = 0
        self._galaxy_tags: set[str] = set()
        self._stated_tags: set[str] = set()
        self._by_weakness: defaultdict[tuple[str, str], list[str]] = defaultdict(list)

    def fields(self, parts: Iterable[Report]) -> Iterator[tuple[str, object]]:
        """The attributes come first, as the other fields sum them up."""
        yield "Attribute", self._attributes(parts)
        caveat = ['cvelens:techniques="predicted"'] if self._galaxy_tags - self._stated_tags else []
        yield "Tag", [{"name": name} for name in (*sorted(self._galaxy_tags), *caveat)]
        number = counted(self._vulnerabilities, "vulnerability", "vulnerabilities")
        yield from {
            "uuid": str(uuid4()),
            "info": f"{number}, mapped to CWE and ATT&CK by cvelens",
            "date": self._now.date().isoformat(),
            "timestamp": self._timestamp,
            "published": False,
            "publish_timestamp": "0",
            "analysis": _ANALYSIS_COMPLETE,
            "threat_level_id": self._threat_level,
            "distribution": _OWN_ORGANISATION,
        }.items()

    def _attributes(self, parts: Iterable[Report]) -> Iterator[Object]:
        for part in parts:
            yield from map(self._vulnerability, filter(is_vulnerability, part))
            for item in part.incomplete:
                yield self._attribute("comment", f"incomplete: {item.cause}: {item.message}", "")
        # MISP refuses a second attribute with the same type and value.
        for (cwe, name), ids in self._by_weakness.items():
            more = f" and {len(ids) - _IDS_IN_A_COMMENT:,} more" if len(ids) > _IDS_IN_A_COMMENT else ""
            yield self._attribute("weakness", cwe, f"{name}: {', '.join(ids[:_IDS_IN_A_COMMENT])}{more}")

    def _vulnerability(self, result: Result) -> Object:
        self._vulnerabilities += 1
        weaknesses = publishable(result.weaknesses, result.weakness_verdict)
        for weakness in weaknesses:
            named = f"{one_line(result.id)} ({basis(weakness)})"
            self._by_weakness[weakness.id, short_name(weakness.name)].append(named)
        tags = ["cvelens:kev"] if result.kev else []
        answers = [f"{weakness.id} ({basis(weakness)})" for weakness in weaknesses]
        if is_exposed(result):
            level = _HIGH if result.kev else _THREAT_LEVELS[severity(result)]
            self._threat_level = min(self._threat_level, level)
            tags += [f'cvelens:priority="{result.priority.tier}"'] if result.priority else []
            for technique, source in _techniques(credible(result, result.techniques)):
                tags += self._tags(technique, source)
                why = f"predicted {percent(technique.confidence)}" if source is Source.PREDICTED else source
                answers.append(f"{technique.id} ({why})")
        else:
            tags.append("cvelens:not-exposed")
        description = one_line(gist(result.description))
        comment = " ".join(filter(None, (description, ", ".join(answers))))
        # Not every release of MISP takes another id than a CVE's as a `vulnerability`.
        if is_cve(result.id):
            return self._attribute("vulnerability", result.id, comment, tags)
        # Two vulnerabilities can share a private id.
        value = result.id if is_published(result.id) else f"{one_line(result.id)} {description}".strip()
        return self._attribute("text", value, comment, tags)

    def _tags(self, technique: Answer, source: Source) -> list[str]:
        """A galaxy's tag has no room for doubt, so a prediction gets a second tag that says so."""
        tag = f'{_GALAXY}="{technique.name} - {technique.id}"'
        self._galaxy_tags.add(tag)
        if source is Source.PREDICTED:
            return [tag, f'{_PREDICTED}="{technique.id}"']
        self._stated_tags.add(tag)
        return [tag]

    def _attribute(self, type: str, value: str, comment: str, tags: Iterable[str] = ()) -> Object:
        return {
            "uuid": str(uuid4()),
            "type": type,
            "category": "External analysis",
            "value": value[:_LONGEST_TEXT],
            "comment": comment[:_LONGEST_TEXT],
            "to_ids": False,
            "distribution": _AS_THE_EVENT,
            "timestamp": self._timestamp,
            "Tag": [{"name": name} for name in dict.fromkeys(tags)],
        }


def _techniques(techniques: Iterable[Technique]) -> Iterator[tuple[Answer, Source]]:
    """Each technique and then its credible sub-techniques, with where the answer comes from."""
    for technique in techniques:
        yield technique, technique.source
        for narrower in technique.subtechniques:
            if technique.source is not Source.PREDICTED or narrower.confidence >= CREDIBLE:
                yield narrower, technique.source
