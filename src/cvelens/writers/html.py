"""One self-contained web page. Its styles and views are the files in `page/`."""

import gzip
import hashlib
from base64 import b64encode
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from importlib.resources import files
from typing import IO

import msgspec
from jinja2 import Environment
from markupsafe import Markup
from msgspec.structs import replace

from cvelens.defences.credibility import credible
from cvelens.defences.fleet import METHOD, Fleet, Summary
from cvelens.defences.risk import exposed_assets, is_exposed, is_vulnerability, risk, severity
from cvelens.domain.report import Report, Result, Source
from cvelens.text.display import MITRE_NOTICE, explain_gate
from cvelens.writers.formats import Layout
from cvelens.writers.result_view import view_of

SCRIPTS = ("elements.js", "vulnerability.js", "summary.js", "flow.js", "table.js", "report.js")
_CHUNK_RESULTS = 100
_FEWEST_FOR_A_PLAN = 5


def write(parts: Iterable[Report], out: IO[bytes], layout: Layout) -> None:
    style, script = asset("report.css"), "\n".join([*map(asset, SCRIPTS), "showReport();"])
    fleet = layout.fleet
    template = Environment(autoescape=True, trim_blocks=True).from_string(asset("report.html"))
    pieces = template.generate(
        policy=f"default-src 'none'; img-src data:; style-src {digest(style)}; script-src {digest(script)}",
        style=Markup(style),
        script=Markup(script),
        date=datetime.now(UTC).date().isoformat(),
        notice=MITRE_NOTICE,
        chunks=map(_embedded, _chunks(fleet.watching(parts))),
        overview=lambda: _embedded(_overview(fleet)),
    )
    out.writelines(piece.encode() for piece in pieces)


def _chunks(parts: Iterable[Report]) -> Iterator[object]:
    """The table's rows as they are, and the evidence compressed until a row is opened."""
    for part in parts:
        for start in range(0, len(part), _CHUNK_RESULTS):
            results = part.results[start : start + _CHUNK_RESULTS]
            details = [
                (replace(result, description=""), view_of(result, part.catalogue)) for result in results
            ]
            packed = gzip.compress(msgspec.json.encode(details), 3, mtime=0)
            yield {"rows": list(map(_row, results)), "details": packed}


def _row(result: Result) -> object:
    weaknesses, techniques = credible(result, result.weaknesses), credible(result, result.techniques)
    places = (name for finding in result.findings for name in (finding.asset, finding.package) if name)
    row = {
        "id": result.id,
        "status": result.status,
        "description": result.description,
        "keywords": " ".join(dict.fromkeys((*result.aliases, *places))),
        "weaknesses": {w.id: w.confidence if w.source is Source.PREDICTED else w.source for w in weaknesses},
        "techniques": {t.id: t.confidence if t.source is Source.PREDICTED else t.source for t in techniques},
        "risk": round(risk(result), 3),
        "severity": severity(result),
        "assets": len(exposed_assets(result)),
        "kev": result.kev,
        "closed": is_vulnerability(result) and not is_exposed(result),
    }
    return {name: value for name, value in row.items() if value}


def _overview(fleet: Fleet) -> object:
    summary = replace(fleet.summary(), riskiest=[])
    return {
        "summary": summary,
        "planLeads": _plan_leads(summary),
        "catalogue": fleet.catalogue,
        "versions": fleet.versions,
        "method": METHOD,
        "incomplete": fleet.incomplete,
        "gates": [
            {"state": gate.state, "text": explain_gate(gate) or f"passed {gate.name}"} for gate in fleet.gates
        ],
    }


def _plan_leads(summary: Summary) -> bool:
    """Whether the mitigations make the headline: only if two thirds of what is exposed has a technique."""
    without = summary.totals.without_technique
    with_technique = summary.totals.exposed - without
    return bool(summary.plan) and with_technique >= max(_FEWEST_FOR_A_PLAN, 2 * without)


def _embedded(data: object) -> Markup:
    """JSON that cannot end the script element that holds it."""
    return Markup(msgspec.json.encode(data).decode().replace("<", "\\u003c"))


def asset(name: str) -> str:
    return (files("cvelens.writers") / "page" / name).read_text("utf-8")


def digest(source: str) -> str:
    """How a Content-Security-Policy names an inline style or script."""
    return f"'sha256-{b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
