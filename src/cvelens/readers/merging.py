"""Making one vulnerability of the rows that name it, and one finding of the copies of a finding."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from msgspec.structs import asdict, replace

from cvelens.domain.ids import is_cve, is_published
from cvelens.domain.ssvc import Exploitation, SsvcPoints, TechnicalImpact
from cvelens.domain.vulnerability import Finding, FindingState, Severity, Vulnerability
from cvelens.readers.statements import Origin, Statements, restated, ruling, statements_in

type Place = tuple[str | None, str | None, str | None, str | None]
"""An asset, a package, its version and a location."""

_STILL_OPEN = "a record says that this id is rejected, but a finding is still open"
# From the most open state to the most surely closed.
_OPENNESS = {state: -rank for rank, state in enumerate(FindingState)}
_GRAVITY = {severity: rank for rank, severity in enumerate((None, *Severity))}


def merge(rows: Sequence[Vulnerability]) -> Vulnerability:
    """One vulnerability from the rows that name it, under its CVE id where it has one."""
    names = dict.fromkeys(chain.from_iterable(map(names_of, rows)))
    name = next(chain(filter(is_cve, names), filter(is_published, names), names), rows[0].id)
    live = [row for row in rows if not row.rejected or _is_open_under_an_alias(row, name)]
    record_rejects = any(row.rejected and row.is_record and row.id == name for row in rows)
    still_open = record_rejects and any(found.exposed for row in live for found in row.findings)
    rejected = not live or (record_rejects and not still_open)
    facts = rows if rejected else live
    fullest = max(facts, key=_worth_of_text)
    return Vulnerability(
        name,
        fullest.description,
        cwe=_union(row.cwe for row in facts),
        cvss=max((row.cvss for row in facts if row.cvss), default=None),
        capec=_union(row.capec for row in facts),
        aliases=tuple(other for other in names if other != name),
        findings=_findings(rows),
        rejected=rejected,
        notes=_union(row.notes for row in rows) + ((_STILL_OPEN,) if still_open else ()),
        anonymous=not names,
        kev=any(row.kev for row in rows),
        epss=max((row.epss for row in rows if row.epss is not None), default=None),
        borrowed=fullest.borrowed,
        kev_due=min((row.kev_due for row in rows if row.kev_due), default=None),
        ransomware=any(row.ransomware for row in rows),
        ssvc_points=max((row.ssvc_points for row in rows if row.ssvc_points), key=_urgency, default=None),
    )


def _urgency(points: SsvcPoints) -> tuple[int, bool, bool]:
    """Of two assessments the graver is kept, since exploitation only advances."""
    stage = (None, *Exploitation).index(points.exploitation)
    return stage, bool(points.automatable), points.technical_impact is TechnicalImpact.TOTAL


def _is_open_under_an_alias(row: Vulnerability, name: str) -> bool:
    """An advisory withdrawn as a duplicate does not close a finding of the CVE that it duplicated."""
    return row.id != name and is_published(row.id) and any(found.exposed for found in row.findings)


def names_of(row: Vulnerability) -> tuple[str, ...]:
    return row.aliases if row.anonymous else (row.id, *row.aliases)


def one_cve_each(row: Vulnerability) -> list[Vulnerability]:
    """A copy of the row for each CVE that it lists, since two CVEs are never aliases."""
    names = names_of(row)
    cves = list(filter(is_cve, names))
    if len(cves) < 2:
        return [row]
    others = tuple(name for name in names if not is_cve(name))
    return [replace(row, id=cve, aliases=others, anonymous=False, borrowed=True) for cve in cves]


def _worth_of_text(row: Vulnerability) -> tuple[bool, int, str]:
    """A CVE's own text beats a bulletin's, and then the longer wins. The text itself settles a tie."""
    return bool(row.description) and not row.borrowed, len(row.description), row.description


def _union(groups: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(chain.from_iterable(groups)))


def _findings(rows: Sequence[Vulnerability]) -> tuple[Finding, ...]:
    has_vex = any(row.is_vex for row in rows)
    by_place: dict[Place, Finding] = {}
    for found in _after_vex(rows) if has_vex else chain.from_iterable(row.findings for row in rows):
        place = place_of(found)
        copy = by_place.get(place)
        by_place[place] = found if copy is None or copy == found else _combined(copy, found)
    findings = tuple(by_place.values())
    if findings and not any(found.exposed for found in findings) and any(map(_is_bare_report, rows)):
        # Whoever listed the id did not say where, so closing it elsewhere does not close it there.
        return (*(found for place, found in by_place.items() if any(place)), Finding())
    return findings


def place_of(found: Finding) -> Place:
    return found.asset, found.package, found.version, found.location


def _is_bare_report(row: Vulnerability) -> bool:
    return not (row.findings or row.is_record or row.is_vex or row.rejected)


def _combined(*copies: Finding) -> Finding:
    """The more open copy, or else the more severe, with what only the other one says about the package."""
    best, other = sorted(copies, key=lambda f: (_OPENNESS[f.state], _GRAVITY[f.severity]), reverse=True)
    gaps = {name: getattr(other, name) for name, value in asdict(best).items() if value is None}
    if other.state != best.state:
        gaps.pop("analysis", None)
    if best.fix or other.fix:
        gaps["fix_state"] = None
    return replace(best, **gaps)


def _after_vex(rows: Sequence[Vulnerability]) -> Iterator[Finding]:
    """Each finding, with the state of any statement that covers it, then the statements that cover none."""
    unused = dict.fromkeys(chain.from_iterable(map(statements_in, rows)))
    scans = [row for row in rows if not row.is_vex]
    statements = Statements(unused if scans else ())
    for row in scans:
        for found in row.findings:
            covering = statements.covering(found, Origin.of(row))
            for used in covering:
                unused.pop(used, None)
            yield restated(found, ruling(covering)) if covering else found
    yield from (statement.subject for statement in unused)
