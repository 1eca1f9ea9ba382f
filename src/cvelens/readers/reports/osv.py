"""OSV records, which is also how GitHub publishes GHSA records, and OSV-Scanner's report."""

import math
from collections.abc import Iterator

from msgspec.structs import replace

from cvelens.domain.ids import is_cve
from cvelens.domain.vulnerability import Finding, FindingState, FixState, Row, Vulnerability
from cvelens.readers.findings import best_vector, finding, prose, scanned
from cvelens.readers.merging import one_cve_each
from cvelens.readers.node import Node
from cvelens.readers.words import is_yes, rating

_MEMBERS = frozenset(
    {"id", "modified", "published", "withdrawn", "aliases", "upstream", "related", "summary", "details"}
    | {"severity", "affected", "references", "credits", "database_specific"}
)


def is_record(record: Node) -> bool:
    """Whether an object is an OSV record, and not a user's row that also has an id and a date."""
    affected = record.at("affected")
    return "schema_version" in record or (
        set(record.value) <= _MEMBERS
        and not (affected.text() or (affected.is_list and affected.first().text()))
    )


def is_reply(reply: Node) -> bool:
    return set(reply.value) <= {"vulns", "next_page_token"}


def is_scan(report: Node) -> bool:
    if not report.at("results"):
        return "experimental_config" in report or len(report.value) == 1
    # Prisma's report has `results` with `packages` too.
    first = report.first("results") if report.at("results").is_list else report
    return "packages" in first and ("source" in first or "packageSource" in first or len(first.value) == 1)


def read_record(record: Node) -> Iterator[Vulnerability]:
    yield _vulnerability(record)


def read_reply(reply: Node) -> Iterator[Vulnerability]:
    return map(_vulnerability, reply.each("vulns"))


def read_scan(report: Node) -> Iterator[Row]:
    for result in report.each("results"):
        asset = result.text("source", "path") or result.text("packageSource", "path")
        yield from scanned(asset)
        for package in result.each("packages"):
            yield from _package(package, asset)


def _vulnerability(record: Node) -> Vulnerability:
    parts = [record, *record.each("affected")]
    extras = [extra for part in parts if (extra := part.at("database_specific")).is_object]
    weaknesses = [cwe for extra in extras for cwe in extra.texts("cwe_ids")]
    weaknesses += [cwe.text("cweId") for extra in extras for cwe in extra.each("cwes") if cwe.is_object]
    scores = [score for part in parts if part.at("severity").is_list for score in part.each("severity")]
    vectors = [score.text("score") for score in scores if score.text("type").startswith("CVSS")]
    return Vulnerability.of(
        record.text("id"),
        prose(record.text("summary"), record.text("details")),
        ", ".join(weaknesses),
        best_vector([*vectors, *(extra.text("cvss") for extra in extras)]),
        # `upstream` holds the CVEs that a distribution's advisory fixes. `related` ones are other flaws.
        aliases=[*record.texts("aliases"), *filter(is_cve, record.texts("upstream"))],
        rejected=is_yes(str(record.at("withdrawn").value)),
        is_record=True,
    )


def _package(entry: Node, asset: str) -> Iterator[Vulnerability]:
    """The rows of one package. Records of one flaw from several databases share one finding."""
    package = entry.at("package")
    groups = {name: group for group in entry.each("groups") for name in group.texts("ids")}
    records = [(record, _vulnerability(record)) for record in entry.each("vulnerabilities")]
    finding_of: dict[str, Finding] = {}
    # A record about one CVE says most about it, and one that names no CVE least.
    for record, row in sorted(records, key=lambda pair: len(_cves(pair[1])) or math.inf):
        group = groups.get(record.text("id"), Node(None))
        if not _cves(row):
            row = replace(row, aliases=(*row.aliases, *(i for i in group.texts("ids") if i != row.id)))
        found = finding(
            asset,
            package.text("name"),
            package.text("version") or package.text("commit"),
            _fixes(record, package.text("name")),
            _severity_word(record) or rating(group.number("max_severity")),
            _state(record, group),
            purl=package.text("purl"),
            ecosystem=package.text("ecosystem"),
            if_unfixed=FixState.NO_FIX if _is_unfixed(record) else None,
        )
        for single in one_cve_each(row):
            names = _cves(single) or (single.id, *single.aliases)
            first = next((finding_of[name] for name in names if name in finding_of), found)
            finding_of.update(
                {name: first for name in (single.id, *single.aliases) if name not in finding_of}
            )
            yield replace(single, findings=(first,))


def _cves(row: Vulnerability) -> list[str]:
    return list(filter(is_cve, (row.id, *row.aliases)))


def _severity_word(record: Node) -> str:
    """GitHub's rating, or Ubuntu's priority, which stands where other databases have a vector."""
    parts = (part for part in (record, *record.each("affected")) if part.at("severity").is_list)
    words = (s.text("score") for part in parts for s in part.each("severity") if s.text("type") == "Ubuntu")
    return record.text("database_specific", "severity") or next(words, "")


def _fixes(record: Node, package: str) -> str:
    versions = (
        event.text("fixed")
        for affected in record.each("affected")
        if affected.text("package", "name").lower() == package.lower()
        for span in affected.each("ranges")
        if span.text("type") != "GIT"
        for event in span.each("events")
    )
    return ", ".join(dict.fromkeys(filter(None, versions)))


def _is_unfixed(record: Node) -> bool:
    """Whether a record lists what is affected, and no version or commit that fixes it."""
    return bool(record.at("affected")) and not record.at("affected").mentions(b'"fixed"')


def _state(record: Node, group: Node) -> FindingState:
    notices = {part.text("database_specific", "informational") for part in record.each("affected")}
    if notices & {"unmaintained", "notice"}:
        return FindingState.INFORMATIONAL
    analyses = [*group.members("experimentalAnalysis"), *group.members("experimental_analysis")]
    # The distribution rates it unimportant, and OSV-Scanner does not count it.
    if any(analysis.at("unimportant").value is True for _, analysis in analyses):
        return FindingState.INFORMATIONAL
    if analyses and all(analysis.at("called").value is False for _, analysis in analyses):
        return FindingState.NOT_AFFECTED
    return FindingState.AFFECTED
