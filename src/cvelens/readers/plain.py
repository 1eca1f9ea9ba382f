"""Plain text: a list of ids, one advisory, or one description a line."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from cvelens.domain.errors import InputError
from cvelens.domain.ids import TYPED_CVE, is_cve, public_id
from cvelens.domain.incomplete import Cause, Incomplete
from cvelens.domain.vulnerability import Row, Vulnerability
from cvelens.readers.advisory import sections, stated_in
from cvelens.readers.cve_values import named_cves
from cvelens.readers.delimited import has_columns
from cvelens.readers.rows import invalid_row, read_row
from cvelens.readers.source import Source
from cvelens.readers.text_lines import BULLET, LINE_END, lines_but_references
from cvelens.readers.words import severity_of

_SUFFIXES = ("", ".txt", ".text", ".md", ".markdown", ".rst", ".adoc", ".patch", ".diff")
_SAMPLED_LINES = 200
_TITLE_CHARS = 60
_DESCRIPTION_WORDS = 5
_COMMENT = re.compile(r"(?:^|\s)#.*")
_UNFINISHED_SENTENCE = re.compile(r"(?:\S+ +){3}[a-z]+,?$")
_COLUMN_GAP = re.compile(r"\S(?:\t| {2,}| *[|│] *)\s*\S")
# A vendor's advisory, such as DSA-5020-1 or RHSA-2021:5186.
_VENDOR_ID = re.compile(r"(?!CVE|CWE|CAPEC)[A-Z][A-Z\d]+(?:-[A-Z]+)*-\d[\d:-]{3,}")
# What scanners print for the screen, and what is left where one failed.
_SCREEN_REPORT = re.compile(
    r"^Total: \d+ \((?:UNKNOWN|LOW|MEDIUM|HIGH|CRITICAL)|^Report Summary\s*$"
    r"|[│|] +(?:OSV URL|VULNERABILITY ID) +[│|]"
    r"|^NAME +INSTALLED +|^(?:# | *=== )npm audit|^Name +Version +ID +Fix Versions"
    r"|\ANo (?:known )?vulnerabilities found|\Afound 0 vulnerabilities|\Anpm (?:ERR!|error|WARN|warn) "
    r"|\A(?:\d{4}[-/]\d\d[-/]\d\d[T ][\d:.,+Z-]+|\[\d{4}\])\s+(?:\x1b\[\d+m)?(?:INFO|WARN|ERROR|FATAL)"
    r"|\Anull\s*\Z|\A(?i:error|fatal|panic): |^ *✗ \w+ severity vulnerability found|^Vulnerability #1: GO-"
    r"|^ID: +RUSTSEC-.*\nURL: "
    r'|^[ \t{]*"(?:SchemaVersion|bomFormat|auditReportVersion|csaf_version|cveMetadata|matches|runs)" ?:'
    r"|\ATraceback \(most recent call last\)|\A(?:bomFormat|SchemaVersion|schema_version|apiVersion):",
    re.MULTILINE,
)


class _Entry(NamedTuple):
    """A line of a list of ids."""

    number: int
    text: str
    ids: list[str]
    is_annotated: bool
    """The line holds more than its ids."""


def is_id_list(source: Source) -> bool:
    """Whether most lines name an id, with at most a short title above them."""
    is_rows = cache(lambda: source.options.lines or has_columns(source))
    entries = []
    for entry in islice(_entries(source.opening), _SAMPLED_LINES):
        if (source.options.columns or entry.is_annotated) and is_rows():
            return False
        entries.append(entry)
    if not entries or _SCREEN_REPORT.search(source.opening):
        return False
    if len(entries) == 1 and entries[0].is_annotated and not named_cves(entries[0].text):
        # One sentence that starts with an id is an advisory. Several are a list.
        return False
    if not entries[0].ids:
        # A sentence with ids beneath it is an advisory, and several headers make a table.
        title = entries.pop(0).text
        if source.options.lines or len(title) > _TITLE_CHARS or re.search(r"[,;\t|]|\.$", title):
            return False
    return 2 * sum(bool(entry.ids) for entry in entries) > len(entries)


def read_id_list(source: Source) -> Iterator[Row]:
    for place, entry in enumerate(_entries(source.whole_text())):
        # A longer annotation describes the flaw, until the CVE's own text is found.
        describes = entry.is_annotated and len(entry.text.split()) > _DESCRIPTION_WORDS
        for name in entry.ids:
            row = Vulnerability.of(name)
            yield replace(row, description=entry.text, borrowed=True) if describes else row
        if not (entry.ids or _is_heading(entry.text, is_first=place == 0)):
            yield invalid_row(f"not an id: {entry.text[:80]!r}", source.name, "line", entry.number)


def _is_heading(line: str, *, is_first: bool) -> bool:
    """Whether a line without ids only divides a list. A mistyped id does not."""
    if re.match(r"(?i)CVE\W?\d|GHSA-", line):
        return False
    return (
        is_first
        or line.endswith(":")
        or not line.strip("-=_*")
        or (line.isalpha() and bool(severity_of(line)))
    )


def _entries(text: str) -> Iterator[_Entry]:
    """Each line that is no comment."""
    for number, raw in lines_but_references(text):
        if is_cve(raw):
            yield _Entry(number, raw, [raw], is_annotated=False)
            continue
        bullet = BULLET.match(raw)
        line = _COMMENT.sub("", raw[bullet.end() if bullet else 0 :]).strip(" \t,;\"'`")
        if not line:
            continue
        words = [line] if public_id(line) else re.findall(r"[^\s,;|\"'`]+", line)
        if words and all(public_id(word) or _VENDOR_ID.fullmatch(word) for word in words):
            yield _Entry(number, line, words, is_annotated=False)
        else:
            leading = public_id(words[0].rstrip(".:")) if words else None
            ids = named_cves(line) or ([leading] if leading else [])
            yield _Entry(number, line, ids, is_annotated=bool(ids))


def is_plain(source: Source) -> bool:
    return source.suffix in _SUFFIXES and "\0" not in source.opening and not source.head.startswith(b"%PDF")


def read_plain(source: Source) -> Iterator[Row]:
    if _SCREEN_REPORT.search(source.opening):
        raise InputError(
            source.name, "a tool's screen output or log, not a report; run the scan with JSON output"
        )
    text = source.whole_text()
    if not source.options.lines:
        yield from _read_advisory(text, source)
        return
    for number, line in enumerate(LINE_END.split(text), 1):
        if line.strip():
            yield read_row({"id" if public_id(line) else "title": line.strip()}, source.name, "line", number)


def _read_advisory(text: str, source: Source) -> Iterator[Row]:
    """The text under the CVEs that it names, or each one's section. A mentioned CVE is not read."""

    def about_one_flaw(passage: str, cve: str | None = None) -> Vulnerability:
        row = read_row({"description": passage, **stated_in(passage, cve)}, source.name, "line", 1)
        return replace(row, id=cve, aliases=(), anonymous=False) if cve else row

    row = read_row({"description": text.strip()}, source.name, "line", 1)
    naming = list(_lines_that_name_cves(lines_but_references(text))) if TYPED_CVE.search(text) else []
    # A notice of rejection names the CVE to use instead, and must not reject that one.
    if row.error or row.rejected or not naming:
        yield row if row.error or row.rejected else about_one_flaw(row.description)
        return
    first, *others = dict.fromkeys(cve for _, _, cves in naming for cve in cves)
    in_columns = [number for number, line, _ in naming if len(_COLUMN_GAP.findall(line.lstrip("|│ "))) > 1]
    is_report = bool(in_columns) and not re.search(r"(?m)^#+ \w", text)
    whole = replace(row, id=first, aliases=tuple(others), anonymous=False, borrowed=is_report)
    if is_report:
        yield whole
        yield Incomplete(
            Cause.SCAN,
            f"{source.name}, line {in_columns[0]}: this looks like a tool's screen output, of which only the "
            "CVE ids were read; export the report as JSON, SARIF or CSV",
        )
    elif not others:
        yield about_one_flaw(row.description, first)
    elif passages := sections(text, {number: cves for number, _, cves in naming}):
        yield from (replace(about_one_flaw(own, cve), borrowed=True) for cve, own in passages.items())
    else:
        yield whole


def _lines_that_name_cves(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str, list[str]]]:
    previous = ""
    for number, line in lines:
        # A paragraph can wrap just before an id.
        wraps = TYPED_CVE.match(line) and _UNFINISHED_SENTENCE.search(previous[-80:])
        if cves := named_cves(f"{previous} {line}" if wraps and not _COLUMN_GAP.search(line) else line):
            yield number, line, cves
        previous = line
