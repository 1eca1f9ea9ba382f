"""JSON and JSON Lines. Each object is a report of a known format, or a plain row."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

import msgspec
from msgspec.structs import replace

from cvelens.domain.errors import InputError
from cvelens.domain.ids import cves_in, is_cve, public_id
from cvelens.domain.incomplete import Cause, Incomplete
from cvelens.domain.vulnerability import Row, Vulnerability
from cvelens.readers.columns import EXPECTED_COLUMNS, has_subject, match_columns, require_columns
from cvelens.readers.cve_values import cve_values, named_cves
from cvelens.readers.findings import issued_by
from cvelens.readers.merging import names_of
from cvelens.readers.node import FailedScanError, Node, ReportError
from cvelens.readers.reports import GOVULNCHECK, Format, candidates, govulncheck
from cvelens.readers.rows import invalid_row, read_cells, read_row
from cvelens.readers.source import Source, in_file
from cvelens.readers.unknown_json import read_unknown, unread

MAX_DOCUMENT_BYTES = 2 << 30

_MALFORMED = (msgspec.DecodeError, UnicodeError, RecursionError)
_LINE_SUFFIXES = (".jsonl", ".ndjson")
# An object that holds a list under one of these is some tool's report, whatever else it has.
_COLLECTIONS = frozenset(
    {"vulnerabilities", "vulns", "cves", "results", "findings", "matches", "alerts", "issues", "advisories"}
    | {"runs", "items", "data", "report", "components", "dependencies", "statements", "objects", "violations"}
)
_FAILURES = frozenset({"error", "errors", "message"})
_REPORT_MEMBERS = _COLLECTIONS | _FAILURES
_MORE_PAGES = "a page of results that says more follow; put all the pages in one file, in order"
_UNKNOWN = f"unknown kind of JSON; expected a supported report, or rows with {EXPECTED_COLUMNS}"


def is_json(source: Source) -> bool:
    # Prose can open with a bracket too, as in `[Security] ...`.
    opens_like_json = re.match(r'\{\s*["}]|\[\s*(?:[\[{"\]]|$)', source.opening) is not None
    return opens_like_json or source.suffix in (".json", ".sarif", *_LINE_SUFFIXES)


def read_json(source: Source) -> Iterator[Row]:
    objects = _Objects(source)
    try:
        by_lines = _has_a_row_a_line(source) and not govulncheck.is_stream(source.opening)
        yield from (_read_lines if by_lines else _read_documents)(source, objects)
    except RecursionError as error:
        raise InputError(source.name, _cause(error)) from error
    if objects.has_more_pages:
        yield in_file(source.name, Incomplete(Cause.SCAN, _MORE_PAGES))
    if objects.headers:
        require_columns(source.options.columns, objects.headers, source.name)


def _has_a_row_a_line(source: Source) -> bool:
    first, *others = filter(None, map(str.strip, source.opening.split("\n", 8)))
    if first.startswith("[") or first.endswith(("[", "{", ",", ":")):
        return False
    return source.suffix in _LINE_SUFFIXES or (
        first.startswith("{") and any(line.startswith("{") for line in others)
    )


def _read_lines(source: Source, objects: _Objects) -> Iterator[Row]:
    name, chosen = source.name, source.options.columns
    # Undecodable bytes get as far as the JSON decoder, so that they spoil one row and not the file.
    errors = "surrogateescape" if source.unicode_encoding.startswith("utf-8") else "replace"
    with source.text(source.unicode_encoding, errors) as text:
        for number, line in enumerate(text, 1):
            if line.isspace():
                continue
            try:
                row = msgspec.json.decode(line)
            except _MALFORMED as error:
                if objects.reports:
                    raise InputError(name, _cause(error), number) from error
                yield invalid_row(_cause(error), name, "line", number)
                continue
            if type(row) is dict and not chosen and (columns := _columns_of_plain_row(tuple(row))):
                yield read_cells(row, columns, name, "line", number)
            else:
                yield from objects.read(Node(row), "line", number)


@lru_cache(maxsize=256)
def _columns_of_plain_row(members: tuple[str, ...]) -> dict[str, str]:
    """The columns of an object with these members, or none if it may be a report or an error."""
    suspect = candidates(members) or _REPORT_MEMBERS.intersection(map(str.lower, members))
    columns = match_columns(members)
    return columns if has_subject(columns) and not suspect else {}


def _read_documents(source: Source, objects: _Objects) -> Iterator[Row]:
    """The rows of each JSON document in a file. `gh api --paginate` and `jq` write several."""
    content = _utf8(source)
    try:
        documents = msgspec.json.Decoder(msgspec.Raw).decode_lines(content)
        if govulncheck.is_stream(source.opening):
            yield from objects.report(GOVULNCHECK, Node(documents), 1)
            return
        for document in map(Node, documents):
            if len(documents) == 1 and not document.is_list and not objects.knows(document):
                rows = read_unknown(document.whole(), source.name, 1) if document.is_object else []
                if not rows:
                    raise InputError(source.name, _failure(document) or _UNKNOWN, 1)
                yield from rows
                return
            for number, item in enumerate(_flattened(document), objects.count + 1):
                yield from objects.read(item, "row", number)
    except _MALFORMED as error:
        raise InputError(source.name, _cause(error), _line_of(error, content)) from error


def _utf8(source: Source) -> bytes | bytearray:
    if source.size > MAX_DOCUMENT_BYTES:
        raise InputError(source.name, f"over the limit of {MAX_DOCUMENT_BYTES >> 30} GiB for a JSON document")
    if source.unicode_encoding == "utf-8":
        # Told the size, Python 3.15 does not hold the file twice while it reads.
        return source.rewound().read(source.size)
    content = bytearray()
    with source.text(source.unicode_encoding, "replace") as text:
        while chunk := text.read(1 << 20):
            content += chunk.encode()
    return content


def _flattened(document: Node) -> Iterator[Node]:
    """The items of a list, or of a list of pages."""
    for item in document.each() if document.is_list else (document,):
        yield from item.each() if item.is_list and item.first().is_object else (item,)


class _Objects:
    """Reads the objects of one input."""

    def __init__(self, source: Source) -> None:
        self._name, self._chosen = source.name, source.options.columns
        self.count = self.reports = 0
        self.has_more_pages = False
        """The last report is a page of an API's reply, and says that another follows."""
        self.headers: dict[str, None] = {}

    def knows(self, node: Node) -> bool:
        """Whether a document is a known report or a single row."""
        if self._format(node):
            return True
        columns = match_columns(tuple(node.value), self._chosen) if node.is_object else {}
        # The body of an HTTP error has a title too.
        return (
            has_subject(columns)
            and set(columns.values()) != {"title", "status"}
            and not self._is_unknown_report(node)
        )

    def read(self, node: Node, unit: str, number: int) -> Iterator[Row]:
        self.count += 1
        if known := self._format(node):
            self.reports += 1
            yield from self.report(known, node, number)
        elif not node.is_object:
            row = {"id": node.value} if public_id(node.text()) or named_cves(node.text()) else node.value
            yield read_row(row, self._name, unit, number)
        elif self._is_unknown_report(node):
            unknown = invalid_row(_failure(node) or _UNKNOWN, self._name, unit, number)
            yield from read_unknown(node.whole(), self._name, number) or [unknown]
        else:
            if self._chosen:
                self.headers.update(dict.fromkeys(node.value))
            yield read_row(node.whole(), self._name, unit, number, self._chosen)

    def _format(self, node: Node) -> Format | None:
        for known in candidates(tuple(node.value)) if node.is_object else ():
            with suppress(ReportError):
                if known.confirms(node):
                    return known
        return None

    def report(self, known: Format, node: Node, number: int) -> Iterator[Row]:
        has_cves, entry = False, 0
        try:
            if known.next_page:
                self.has_more_pages = bool(node.at(*known.next_page))
            for row in known.read(node):
                if not isinstance(row, Vulnerability):
                    yield in_file(self._name, row) if isinstance(row, Incomplete) else row
                    continue
                entry += 1
                if not is_cve(row.id) and (cves := cves_in(row.id)) and not (row.anonymous or row.error):
                    row = replace(row, aliases=tuple(dict.fromkeys((*row.aliases, *cves))))
                has_cves = has_cves or any(map(is_cve, names_of(row)))
                if row.error:
                    row = replace(row, error=f"{self._name}: {row.error}")
                elif row.anonymous:
                    row = replace(row, id=f"{self._name}:{number}.{entry}")
                elif known.is_scanner:
                    row = issued_by(known.name, row)
                yield row
        except FailedScanError as error:
            # It may be one of many in a list. Where it stands alone, a file of only invalid rows is refused.
            yield invalid_row(f"{known.name} report: {error}", self._name, "report", number)
            return
        except (ReportError, msgspec.ValidationError) as error:
            raise InputError(self._name, f"{known.name} report: {error}") from error
        if not (has_cves or known.is_unmistakable):
            self._refuse_if_it_lists_cves(node, known)

    def _refuse_if_it_lists_cves(self, node: Node, known: Format) -> None:
        """Another tool's report can have the members of a known one, and must not pass for a clean scan."""
        if not node.mentions(b"CVE"):
            return
        for value in cve_values(node.whole()):
            # Grype repeats its configuration in `descriptor`.
            if value.alone and value.path[0] != "descriptor":
                raise unread(value, self._name, f"it resembles {known.name}'s JSON, but is another kind")

    def _is_unknown_report(self, node: Node) -> bool:
        """Whether an object is some tool's report, or an error, and not one row."""
        columns = match_columns(tuple(node.value), self._chosen)
        if _failure(node) and "id" not in columns:
            return True
        if not has_subject(columns) and any(len(value.path) > 1 for value in cve_values(node.whole())):
            return True
        held = (node.at(name) for name in node.value if name.lower() in _COLLECTIONS)
        if "id" in node and ("description" in node or "details" in node or public_id(node.text("id"))):
            # A user's row may list its components or findings, but not further vulnerabilities.
            held = (node.at(name) for name in ("vulnerabilities", "results"))
        return any(value.is_object or (value.is_list and not value.first().text()) for value in held)


def _failure(node: Node) -> str:
    """What a tool or an API wrote in the place of a report."""
    if not node.is_object:
        return ""
    error = node.at("error") or node.at("errors")
    if error.is_list:
        error = error.first()
    parts = (
        [error.text(name) for name in ("code", "summary", "message")] if error.is_object else [error.text()]
    )
    if error or not has_subject(match_columns(tuple(node.value))):
        parts.append(node.text("message"))
    cause = " ".join(filter(None, parts))
    return cause and f"it records a failure, not results: {cause[:300]}"


def _cause(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "JSON is nested too deeply"
    if isinstance(error, UnicodeError):
        return "JSON must be UTF-8; save it as that"
    return "JSON is cut short" if "truncated" in str(error) else re.sub(r" \(byte \d+\)", "", str(error))


def _line_of(error: Exception, content: bytes | bytearray) -> int | None:
    if byte := re.search(r"\(byte (\d+)\)", str(error)):
        return content.count(b"\n", 0, int(byte[1])) + 1
    return None if isinstance(error, UnicodeError) else content.count(b"\n", 0, -1) + 1
