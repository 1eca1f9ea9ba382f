"""One self-contained web page. Its styles and views are the files in `page/`."""

import gzip
import hashlib
from base64 import b64encode
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from importlib.resources import files
from itertools import chain
from typing import IO

import msgspec
from jinja2 import Environment
from markupsafe import Markup
from msgspec.structs import asdict, replace

from cvelens.defences.credibility import credible
from cvelens.defences.fleet import METHOD, Fleet
from cvelens.defences.priority import tier_of, urgency
from cvelens.defences.risk import exposed_assets, is_exposed, is_vulnerability, severity
from cvelens.domain.change import Change, Changes
from cvelens.domain.plan import PlanStep
from cvelens.domain.report import Report, Result, Source
from cvelens.domain.vex import VexSummary
from cvelens.text.display import MITRE_NOTICE, explain_gate
from cvelens.text.plan import changes_line, leading_steps, plan_headline, step_title
from cvelens.text.vex import justification, vex_line
from cvelens.writers.formats import Layout
from cvelens.writers.result_view import is_bare_text, is_stray, view_of

SCRIPTS = (
    "elements.js",
    "vulnerability.js",
    "summary.js",
    "defences.js",
    "plan.js",
    "flow.js",
    "table.js",
    "report.js",
)
_CHUNK_RESULTS = 100
_MOST_LISTED = 500
"""Of the steps, changes and ruled out findings. The workbook and the JSON report have all."""

type _Numbered = tuple[int | None, PlanStep]
"""A step after its place in the plan, which what has no fix lacks."""


def write(parts: Iterable[Report], out: IO[bytes], layout: Layout) -> None:
    style, script = asset("report.css"), "\n".join([*map(asset, SCRIPTS), "showReport();"])
    fleet, texts = layout.fleet, Counter[str]()
    template = Environment(autoescape=True, trim_blocks=True).from_string(asset("report.html"))
    pieces = template.generate(
        policy=f"default-src 'none'; img-src data:; style-src {digest(style)}; script-src {digest(script)}",
        style=Markup(style),
        script=Markup(script),
        date=datetime.now(UTC).date().isoformat(),
        notice=MITRE_NOTICE,
        chunks=map(_embedded, _chunks(_counting_texts(fleet.watching(parts), texts, layout.total))),
        overview=lambda: _embedded(_overview(fleet, texts)),
    )
    out.writelines(piece.encode() for piece in pieces)


def _counting_texts(parts: Iterable[Report], texts: Counter[str], total: int) -> Iterator[Report]:
    """The same parts. `texts` counts their results that come from no scan, and those that are stray."""
    for part in parts:
        bare = [result for result in part if is_vulnerability(result) and is_bare_text(result)]
        texts.update(bare=len(bare), stray=sum(is_stray(result, total) for result in bare))
        yield part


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
    assets = exposed_assets(result)
    places = ((f.asset, f.package, f.version, f.fix, f.location) for f in result.findings)
    keywords = chain(result.aliases, result.cwe, *places)
    row = {
        "id": result.id,
        "status": result.status,
        "description": result.description,
        "keywords": " ".join(word for word in dict.fromkeys(keywords) if word and word not in assets),
        "weaknesses": {w.id: w.confidence if w.source is Source.PREDICTED else w.source for w in weaknesses},
        "techniques": {t.id: t.confidence if t.source is Source.PREDICTED else t.source for t in techniques},
        "tier": is_exposed(result) and tier_of(result),
        "urgency": is_exposed(result) and urgency(result),
        "ssvc": result.priority and result.priority.ssvc.decision,
        "isNew": result.change is Change.NEW and is_exposed(result),
        "newlyExploited": result.newly_exploited,
        "severity": severity(result),
        "assets": sorted(assets),
        "kev": result.kev,
        "closed": is_vulnerability(result) and not is_exposed(result),
    }
    return {name: value for name, value in row.items() if value}


def _overview(fleet: Fleet, texts: Counter[str]) -> object:
    summary = replace(fleet.summary(), riskiest=[])
    plan: list[_Numbered] = list(enumerate(fleet.patch_plan, 1))
    unfixed: list[_Numbered] = [(None, step) for step in fleet.unfixed]
    return {
        "summary": summary,
        "bareTexts": texts["bare"],
        "strayTexts": texts["stray"],
        "plan": _listed(plan, _step),
        "unfixed": _listed(unfixed, _step),
        "planHeadline": plan_headline(fleet.patch_plan, fleet.unfixed),
        "leadingSteps": len(leading_steps(fleet.patch_plan)),
        "changes": fleet.changes and _changes(fleet.changes, plan + unfixed),
        "vex": fleet.vex and _vex(fleet.vex),
        "catalogue": fleet.catalogue,
        "versions": fleet.versions,
        "method": METHOD,
        "incomplete": fleet.incomplete,
        "gates": [
            {"state": gate.state, "text": explain_gate(gate) or f"passed {gate.name}"} for gate in fleet.gates
        ],
    }


def _step(numbered: _Numbered) -> object:
    number, step = numbered
    owners = [ticket.owner for ticket in step.tickets if ticket.owner]
    return asdict(replace(step, tickets=())) | {"number": number, "title": step_title(step), "owners": owners}


def _changes(changes: Changes, steps: Sequence[_Numbered]) -> object:
    fields = asdict(changes)
    lists = {name: _listed(value, asdict) for name, value in fields.items() if isinstance(value, list)}
    for_news = _listed([(number, step) for number, step in steps if step.new], _step)
    return fields | lists | {"line": changes_line(changes), "steps": for_news}


def _vex(vex: VexSummary) -> object:
    suppressed = _listed(vex.suppressed, lambda item: asdict(item) | {"why": justification(item.finding)})
    return {"line": vex_line(vex), "suppressed": suppressed}


def _listed[Item](items: Sequence[Item], shown: Callable[[Item], object]) -> object:
    return {"items": list(map(shown, items[:_MOST_LISTED])), "total": len(items)}


def _embedded(data: object) -> Markup:
    """JSON that cannot end the script element that holds it."""
    return Markup(msgspec.json.encode(data).decode().replace("<", "\\u003c"))


def asset(name: str) -> str:
    return (files("cvelens.writers") / "page" / name).read_text("utf-8")


def digest(source: str) -> str:
    """How a Content-Security-Policy names an inline style or script."""
    return f"'sha256-{b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
