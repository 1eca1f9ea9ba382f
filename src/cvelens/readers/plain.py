"""Plain text: a list of ids, one advisory, or one description a line."""

import re
from collections.abc import Iterator
from itertools import islice

from cvelens.domain.errors import InputError
from cvelens.domain.ids import public_id
from cvelens.domain.vulnerability import Vulnerability
from cvelens.readers.rows import invalid_row, read_row
from cvelens.readers.source import Source

_SUFFIXES = ("", ".txt", ".text", ".md", ".markdown", ".rst")
_SAMPLED_LINES = 200
_TITLE_CHARS = 60
_LINE_END = re.compile(r"\r\n?|\n")
_DECORATION = re.compile(r"^(?:[-*•]|\d+[.)])\s+|(?:^|\s)#.*")
# A vendor's advisory, such as DSA-5020-1 or RHSA-2021:5186.
_VENDOR_ID = re.compile(r"(?!CVE|CWE|CAPEC)[A-Z][A-Z\d]+(?:-[A-Z]+)*-\d[\d:-]{3,}")
# What scanners print for the screen, and what is left where one failed.
_SCREEN_REPORT = re.compile(
    r"^Total: \d+ \((?:UNKNOWN|LOW|MEDIUM|HIGH|CRITICAL)|^Report Summary\s*$"
    r"|[│|] +(?:OSV URL|VULNERABILITY ID) +[│|]"
    r"|^NAME +INSTALLED +|^(?:# | *=== )npm audit|^Name +Version +ID +Fix Versions"
    r"|\ANo (?:known )?vulnerabilities found|\Afound 0 vulnerabilities|\Anpm (?:ERR!|error|WARN|warn) "
    r"|\A(?:\d{4}[-/]\d\d[-/]\d\d[T ][\d:.,+Z-]+|\[\d{4}\])\s+(?:\x1b\[\d+m)?(?:INFO|WARN|ERROR|FATAL)"
    r"|\Anull\s*\Z"
    r'|^[ \t{]*"(?:SchemaVersion|bomFormat|auditReportVersion|csaf_version|cveMetadata|matches|runs)" ?:'
    r"|\ATraceback \(most recent call last\)|\A(?:bomFormat|SchemaVersion|schema_version|apiVersion):",
    re.MULTILINE,
)


def is_id_list(source: Source) -> bool:
    """Ids alone on most lines, with at most a short title above them."""
    entries = list(islice(_entries(source.opening), _SAMPLED_LINES))
    if source.options.columns or not entries:
        return False
    _, first, ids = entries[0]
    if not ids:
        # A sentence with ids beneath it is an advisory, and several headers make a table.
        if source.options.lines or len(first) > _TITLE_CHARS or re.search(r"[,;\t]|\.$", first):
            return False
        del entries[0]
    return 2 * sum(bool(ids) for _, _, ids in entries) > len(entries)


def read_id_list(source: Source) -> Iterator[Vulnerability]:
    for place, (number, line, ids) in enumerate(_entries(_text(source))):
        yield from map(Vulnerability.of, ids)
        is_title = place == 0 and not re.match(r"(?i)CVE\W?\d|GHSA-", line)
        if not ids and not is_title:
            yield invalid_row(f"not an id: {line[:80]!r}", source.name, "line", number)


def _entries(text: str) -> Iterator[tuple[int, str, list[str]]]:
    """Each line that is no comment, with its ids if it holds nothing else."""
    for number, raw in enumerate(_LINE_END.split(text), 1):
        if line := _DECORATION.sub("", raw.strip()).strip(" \t,;\"'`"):
            words = [line] if public_id(line) else re.findall(r"[^\s,;|\"'`]+", line)
            named = all(public_id(word) or _VENDOR_ID.fullmatch(word) for word in words)
            yield number, line, words if named else []


def is_plain(source: Source) -> bool:
    return source.suffix in _SUFFIXES and "\0" not in source.opening and not source.head.startswith(b"%PDF")


def read_plain(source: Source) -> Iterator[Vulnerability]:
    if _SCREEN_REPORT.search(source.opening):
        raise InputError(
            source.name, "a tool's screen output or log, not a report; run the scan with JSON output"
        )
    if source.options.lines:
        for number, line in enumerate(_LINE_END.split(_text(source)), 1):
            if line.strip():
                field = "id" if public_id(line) else "description"
                yield read_row({field: line.strip()}, source.name, "line", number)
    else:
        yield read_row({"description": _text(source).strip()}, source.name, "line", 1)


def _text(source: Source) -> str:
    with source.text(source.text_encoding) as stream:
        return stream.read()
