"""A CVE record's `problemTypes`, `impacts`, `metrics` and `taxonomyMappings`, ready for its CNA container."""

from collections.abc import Iterable
from typing import IO, NamedTuple

import msgspec

from cvelens.defences.credibility import publishable
from cvelens.domain.attack_pattern import AttackPattern
from cvelens.domain.errors import CvelensError
from cvelens.domain.options import Question
from cvelens.domain.report import Report, Result, Source, Status, Technique, Weakness
from cvelens.domain.suggested_cvss import SuggestedCvss
from cvelens.text.display import MITRE_NOTICE, basis, explain_cause, explain_flag, percent, short_name
from cvelens.writers.cve_metrics import cvss_metric
from cvelens.writers.formats import Layout
from cvelens.writers.json_stream import write_array
from cvelens.writers.result_view import own_id

_MAX_VALUE = 2048
_WITHOUT_AN_ID = "this vulnerability"


class Selection(NamedTuple):
    """What a block holds."""

    weaknesses: list[Weakness]
    patterns: list[AttackPattern]
    techniques: list[Technique]
    with_metrics: bool
    """The stated CVSS vector, or else the suggested one."""


def write(parts: Iterable[Report], out: IO[bytes], layout: Layout) -> None:
    """One vulnerability gives its block, and any other number an array of blocks."""
    results = ((result, part) for part in parts for result in part)
    if layout.total == 1:
        [(result, part)] = results
        if layout.needs_cwe and _asked(part) in (None, Question.CWE) and not _weaknesses(result):
            raise CvelensError(_why_no_cwe(result))
        out.write(msgspec.json.format(msgspec.json.encode(_published(result, part, layout))))
    else:
        write_array(out, (_published(result, part, layout) for result, part in results))
    out.write(b"\n")


def _asked(report: Report) -> Question | None:
    """The one question that was asked, or None for all."""
    return report.settings.only if report.settings else None


def _weaknesses(result: Result) -> list[Weakness]:
    published = publishable(result.weaknesses, result.weakness_verdict)
    return [weakness for weakness in published if weakness.usage != "Prohibited"]


def _why_no_cwe(result: Result) -> str:
    causes = "; ".join(filter(None, (result.reason, *map(explain_flag, result.flags))))
    message = f"no CWE to write: {causes or 'no weakness is confident enough to rely on'}"
    candidates = [
        f"{weakness.id} {short_name(weakness.name)} ({percent(weakness.confidence)})"
        for weakness in result.weaknesses
        if weakness.usage != "Prohibited"
    ]
    if not candidates:
        return message
    return f"{message}. The candidates are {', '.join(candidates)}. State a CWE, or describe the root cause"


def _published(result: Result, report: Report, layout: Layout) -> dict[str, object]:
    with_metrics = layout.cve_metrics or _asked(report) is Question.CVSS
    return block_of(result, reliable(result, with_metrics=with_metrics), report.versions["attack"])


def reliable(result: Result, *, with_metrics: bool = False) -> Selection:
    """What goes into a block unless someone chooses: the facts, and what the models are sure of."""
    weaknesses = _weaknesses(result)
    stands_for = {None, *(weakness.id for weakness in weaknesses)}
    patterns = [pattern for pattern in result.attack_patterns if pattern.predicted_for in stands_for]
    techniques = publishable(result.techniques, result.technique_verdict)
    return Selection(weaknesses, patterns, techniques, with_metrics)


def block_of(result: Result, selection: Selection, attack_version: str) -> dict[str, object]:
    """The members to paste into a CNA container. `x_cvelens` says where each answer comes from."""
    weaknesses, patterns, techniques, with_metrics = selection
    patterns = list({pattern.id: pattern for pattern in patterns}.values())
    suggested = result.suggested_cvss if with_metrics else None
    vector = suggested.vector if suggested else result.cvss
    origins = [
        *map(_origin, weaknesses),
        *map(_pattern_origin, patterns),
        *([_vector_origin(suggested)] if suggested else []),
        *map(_origin, techniques),
    ]
    id = own_id(result)
    block = {
        "problemTypes": [{"descriptions": [_problem(w)]} for w in weaknesses],
        "impacts": [
            {"capecId": p.id, "descriptions": [{"lang": "en", "value": f"{p.id} {p.name}"}]} for p in patterns
        ],
        "metrics": [cvss_metric(vector)] if with_metrics and vector else [],
        "taxonomyMappings": [_mapping(techniques, id, attack_version)] if techniques else [],
        # The schema allows extensions only under `x_`.
        "x_cvelens": {
            **({"id": id} if id else {}),
            "status": result.status,
            "answers": origins,
            "notes": _notes(result, weaknesses),
            "notice": MITRE_NOTICE,
        },
    }
    # The schema allows no empty list.
    return {name: value for name, value in block.items() if value}


def _problem(weakness: Weakness) -> dict[str, str]:
    description = f"{weakness.id} {weakness.name}"
    return {"lang": "en", "type": "CWE", "cweId": weakness.id, "description": description}


def _mapping(techniques: list[Technique], id: str | None, attack_version: str) -> dict[str, object]:
    relations = [
        {
            "taxonomyId": technique.id,
            "relationshipName": f"{technique.role.replace('_', ' ')} ({basis(technique)})",
            "relationshipValue": (id or _WITHOUT_AN_ID)[:_MAX_VALUE],
        }
        for technique in techniques
    ]
    return {"taxonomyName": "ATT&CK", "taxonomyVersion": attack_version, "taxonomyRelations": relations}


def _notes(result: Result, published: list[Weakness]) -> list[str]:
    # An invalid row's reason names its file and line.
    reason = "the input's row could not be read" if result.status is Status.INVALID else result.reason
    left_out = (
        f"left out {flaw.id}, as that flaw is unsure"
        for flaw in result.flaws
        if flaw not in published and flaw not in publishable(result.weaknesses, result.weakness_verdict)
    )
    notes = (reason, *map(explain_flag, result.flags), *map(explain_cause, result.incomplete), *left_out)
    return list(filter(None, notes))


def _origin(answer: Weakness | Technique) -> dict[str, object]:
    origin: dict[str, object] = {"id": answer.id, "source": answer.source, "confidence": answer.confidence}
    if isinstance(answer, Weakness) and answer.passage:
        origin["passage"] = answer.passage.text
    return origin


def _pattern_origin(pattern: AttackPattern) -> dict[str, object]:
    source = Source.PREDICTED if pattern.predicted_for else Source.RECORD
    return {"id": pattern.id, "source": source, "confidence": pattern.confidence}


def _vector_origin(suggested: SuggestedCvss) -> dict[str, object]:
    return {
        "id": suggested.vector,
        "source": Source.PREDICTED,
        "confidence": suggested.severity_confidence,
        "metrics": suggested.confidence,
    }
