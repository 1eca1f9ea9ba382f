"""Reading a file, folder, archive or stream."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from msgspec.structs import replace

from cvelens.domain.errors import InputError
from cvelens.domain.ids import TYPED_CVE, is_cve, is_published
from cvelens.domain.vulnerability import Row, Vulnerability
from cvelens.readers import archives
from cvelens.readers.merging import names_of
from cvelens.readers.source import ReadOptions, Source, open_source

_REPORT_SUFFIXES = (".json", ".jsonl", ".ndjson", ".sarif", ".xml", ".nessus", ".csv", ".tsv")


def read(origin: Path | IO[bytes], options: ReadOptions | None = None, name: str = "stdin") -> Iterator[Row]:
    """Every row of a file or folder, or of a stream called `name`. A file with only bad rows is an error."""
    has_data = False
    for source in _all_sources(origin, options or ReadOptions(), name):
        if not source.is_documentation:
            has_data = True
            yield from _read_source(source)
        elif rows := _read_if_a_report(source):
            has_data = True
            yield from rows
    if not has_data:
        raise _nothing_to_read(origin, name)


def _read_source(source: Source) -> Iterator[Row]:
    # A description typed on the command line needs none of the readers.
    from cvelens.readers.detect import reader_for

    scope, first_error, readable = source.fingerprint, None, False
    for row in reader_for(source).read(source):
        if isinstance(row, Vulnerability):
            first_error = first_error or row.error
            readable = readable or row.error is None
            if not (row.scope or is_cve(row.id)) and (row.findings or not row.anonymous):
                row = replace(row, scope=scope)
        yield row
    if first_error and not readable:
        raise InputError(first_error, "no row could be read")


def _read_if_a_report(source: Source) -> list[Row]:
    """A file with a name such as README or LICENSE is read only if it is a report or a list after all."""
    from cvelens.readers.detect import PLAIN_TEXT, reader_for

    # A project's change log lists the CVEs that it has fixed.
    is_history = Path(source.name).stem.lower() == "changelog" and source.suffix not in _REPORT_SUFFIXES
    try:
        if is_history or source.suffix in (".md", ".markdown", ".rst") or reader_for(source) is PLAIN_TEXT:
            return []
        rows = list(_read_source(source))
    except InputError:
        # The CVE list keeps its change logs beside its records.
        is_change_log = '"fetchTime"' in source.opening
        if source.suffix in _REPORT_SUFFIXES and not is_change_log and _mentions_a_cve(source):
            raise
        return []
    is_report = any(
        not isinstance(row, Vulnerability) or row.issued or any(map(is_published, names_of(row)))
        for row in rows
    )
    return rows if is_report else []


def _mentions_a_cve(source: Source) -> bool:
    with source.text(source.unicode_encoding, "replace") as text:
        return any(map(TYPED_CVE.search, text))


def sources_in(origin: Path | IO[bytes], options: ReadOptions, name: str = "stdin") -> Iterator[Source]:
    """Each file, unpacked, except a README and the like. It can be read until the next is asked for."""
    source = None
    for source in (source for source in _all_sources(origin, options, name) if not source.is_documentation):
        yield source
    if source is None:
        raise _nothing_to_read(origin, name)


def _all_sources(origin: Path | IO[bytes], options: ReadOptions, name: str) -> Iterator[Source]:
    files: Iterable[Path | IO[bytes]] = [origin]
    if isinstance(origin, Path) and os.path.isdir(origin):  # noqa: PTH112 (Path.is_dir can raise)
        files = list(archives.files_in(origin, with_documentation=True))
    for file in files:
        with open_source(file, options, name) as source:
            source.is_documentation = file is not origin and archives.is_documentation(source.name)
            yield from _unpacked(source, archives.UnpackingBudget(source), 0)


def _nothing_to_read(origin: Path | IO[bytes], name: str) -> InputError:
    is_folder = isinstance(origin, Path) and origin.is_dir()
    kind = "folder" if is_folder else "archive"
    return InputError(origin if isinstance(origin, Path) else name, f"the {kind} holds no files to read")


def _unpacked(source: Source, budget: archives.UnpackingBudget, depth: int) -> Iterator[Source]:
    if archives.is_gzip(source):
        members = archives.gunzipped(source, budget)
    elif archives.is_zip(source) and not archives.is_workbook(source):
        members = archives.unzipped(source, budget)
    elif archives.is_tar(source):
        members = archives.untarred(source, budget)
    else:
        yield source
        return
    if depth == archives.MAX_NESTING:
        raise InputError(source.name, f"archives are nested deeper than the limit of {archives.MAX_NESTING}")
    member = None
    for member in members:
        yield from _unpacked(member, budget, depth + 1)
    if member is None:
        raise InputError(source.name, "the archive holds no files to read")
