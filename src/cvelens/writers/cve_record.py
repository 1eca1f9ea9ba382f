"""The `problemTypes` and `taxonomyMappings` of a CVE record's CNA container, ready to paste."""

from collections.abc import Iterable
from typing import IO

import msgspec

from cvelens.defences.credibility import publishable
from cvelens.domain.report import Report, Result, Technique, Weakness
from cvelens.text.display import MITRE_NOTICE, basis, explain_cause, explain_flag
from cvelens.writers.formats import Layout
from cvelens.writers.json_stream import write_array

_MAX_VALUE = 2048


def write(parts: Iterable[Report], out: IO[bytes], layout: Layout) -> None:
    """One vulnerability gives its block, and any other number an array of blocks."""
    blocks = (_block(result, part.versions["attack"]) for part in parts for result in part)
    if layout.total == 1:
        (only,) = blocks
        out.write(msgspec.json.format(msgspec.json.encode(only)))
    else:
        write_array(out, blocks)
    out.write(b"\n")


def _block(result: Result, attack_version: str) -> dict[str, object]:
    published = publishable(result.weaknesses, result.weakness_verdict)
    weaknesses = [weakness for weakness in published if weakness.usage != "Prohibited"]
    techniques = publishable(result.techniques, result.technique_verdict)
    problems = [
        {"descriptions": [{"lang": "en", "type": "CWE", "cweId": w.id, "description": f"{w.id} {w.name}"}]}
        for w in weaknesses
    ]
    relations = [
        {
            "taxonomyId": technique.id,
            "relationshipName": f"{technique.role.replace('_', ' ')} ({basis(technique)})",
            "relationshipValue": result.id[:_MAX_VALUE],
        }
        for technique in techniques
    ]
    mapping = {"taxonomyName": "ATT&CK", "taxonomyVersion": attack_version, "taxonomyRelations": relations}
    answers: list[Weakness | Technique] = [*weaknesses, *techniques]
    notes = (result.reason, *map(explain_flag, result.flags), *map(explain_cause, result.incomplete))
    left_out = (
        f"left out {flaw.id}, as that flaw is unsure" for flaw in result.flaws if flaw not in published
    )
    provenance = {
        "id": result.id,
        "status": result.status,
        "answers": list(map(_origin, answers)),
        "notes": list(filter(None, (*notes, *left_out))),
        "notice": MITRE_NOTICE,
    }
    # The schema allows no empty list, and extensions only under `x_`.
    block = {
        "problemTypes": problems,
        "taxonomyMappings": [mapping] if relations else [],
        "x_cvelens": provenance,
    }
    return {name: value for name, value in block.items() if value}


def _origin(answer: Weakness | Technique) -> dict[str, object]:
    origin: dict[str, object] = {"id": answer.id, "source": answer.source, "confidence": answer.confidence}
    if isinstance(answer, Weakness) and answer.passage:
        origin["passage"] = answer.passage.text
    return origin
