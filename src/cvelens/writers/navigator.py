"""An ATT&CK Navigator layer, format 4.5, scored by exposure."""

import math
from collections.abc import Iterable
from typing import IO

import msgspec

from cvelens.defences.coverage import Detected
from cvelens.defences.fleet import Exposure
from cvelens.domain.report import Report
from cvelens.text.display import MITRE_NOTICE, one_line
from cvelens.writers.formats import Layout

_GRADIENT = ["#e4e9fb", "#7d8fe8"]
_UNDETECTED = "#f2836b"
_NAMED = 25


def write(parts: Iterable[Report], out: IO[bytes], layout: Layout) -> None:
    fleet = layout.fleet_of(parts)
    exposures = fleet.summary().techniques
    # mitreattack-python takes only whole numbers as bounds.
    highest = math.ceil(max((item.exposure for item in exposures), default=1))
    incomplete = "".join(f"Incomplete: {one_line(item.message)}. " for item in fleet.incomplete)
    layer = {
        "name": "cvelens exposure",
        "description": f"A score is the risk of what enables a technique. {incomplete}{MITRE_NOTICE}",
        "domain": "enterprise-attack",
        "versions": {
            "attack": fleet.versions["attack"].partition(".")[0],
            "navigator": "5.1.0",
            "layer": "4.5",
        },
        "sorting": 3,
        "techniques": list(map(_technique, exposures)),
        "gradient": {"colors": _GRADIENT, "minValue": 0, "maxValue": highest},
        "legendItems": [{"label": "Exposed, not detected", "color": _UNDETECTED}] if layout.coverage else [],
        "metadata": [{"name": name, "value": version} for name, version in fleet.versions.items()],
    }
    out.write(msgspec.json.format(msgspec.json.encode(layer)) + b"\n")


def _technique(item: Exposure) -> dict[str, object]:
    more = len(item.vulnerabilities) - _NAMED
    facts = {
        "vulnerabilities": f"{len(item.vulnerabilities):,}",
        "share of risk": f"{item.share:.1%}",
        "rests on predictions": f"{item.predicted:.0%}",
        "mean confidence": f"{item.confidence:.0%}",
        "detected": item.detected,
    }
    return {
        "techniqueID": item.id,
        "score": round(item.exposure, 2),
        "color": _UNDETECTED if item.detected is Detected.NO else "",
        "comment": one_line(", ".join(item.vulnerabilities[:_NAMED]))
        + (f" and {more:,} more" if more > 0 else ""),
        "metadata": [{"name": name, "value": value} for name, value in facts.items() if value],
    }
