"""Running one request. The server and its worker processes share this code."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import IO

import msgspec

from cvelens.analyzer.outcome import Outcome
from cvelens.analyzer.resources import Resources
from cvelens.analyzer.review import queue_doubtful
from cvelens.analyzer.run import reading_of, run
from cvelens.domain.errors import InputError
from cvelens.domain.files import NamedFile
from cvelens.domain.incomplete import causes_of
from cvelens.domain.vulnerability import Row
from cvelens.readers import ReadOptions, read
from cvelens.readers.json_input import read_json
from cvelens.readers.source import Source
from cvelens.store import Store
from cvelens.store.decisions import Decisions
from cvelens.web.exporting import export
from cvelens.web.parameters import INPUT_PART, PARTS, ParsedRequest, parse_request
from cvelens.writers import FORMATS, Format, Stream

RESULT_ARRAY = Format("results", "json_array", (), "application/json", holds_evidence=True)

Headers = dict[str, str]


class Job(msgspec.Struct, frozen=True, dict=True):
    """A request without its files, in a form that can be handed to a worker."""

    models: str
    home: str
    query: list[tuple[str, str]]
    parts: list[tuple[str, str]] | None
    """For each file, its form part and what the client calls it: a label, never a path. None where the one
    file is the body of `POST /v1/map`."""
    export_as: str | None = None
    """Where the one file is a finished report: the format to write it in."""

    @cached_property
    def request(self) -> ParsedRequest:
        return parse_request(self.query, (part for part, _ in self.parts or ()))

    def rows(self, files: Sequence[IO[bytes]]) -> Iterator[Row]:
        """The rows of the body or the uploads, and then those typed in the query."""
        reading, typed = reading_of(self.request.options), self.request.typed.rows()
        if self.parts is None:
            yield from _read_array(files[0], reading, may_be_empty=bool(typed))
        for upload in self._uploads(INPUT_PART, files):
            yield from read(upload.file, reading, upload.name)
        yield from typed

    def run(
        self, rows: Iterable[Row], files: Sequence[IO[bytes]], resources: Resources, out: IO[bytes]
    ) -> Headers:
        """Write the reply's body to `out`, and return its headers."""
        if self.export_as:
            export(files[0], FORMATS[self.export_as], out)
            return _content_headers(FORMATS[self.export_as])
        uploads = {name: self._uploads(name, files) for name in PARTS if name != INPUT_PART}
        options = replace(self.request.options, **uploads)  # type: ignore[arg-type]
        decisions, uploaded = Decisions(Store(self.home)), self.parts is not None
        queue = partial(queue_doubtful, decisions, uploaded=uploaded) if self.request.review else None
        outcome = run(rows, options, resources, stream=Stream(out, RESULT_ARRAY), watch=queue)
        return _content_headers(options.chosen_format or RESULT_ARRAY) | _outcome_headers(outcome)

    def _uploads(self, wanted: str, files: Sequence[IO[bytes]]) -> list[NamedFile]:
        labelled = zip(self.parts or (), files, strict=False)
        return [NamedFile(name, file) for (part, name), file in labelled if part == wanted]


def _read_array(body: IO[bytes], reading: ReadOptions, *, may_be_empty: bool) -> Iterable[Row]:
    source = Source("request", body, reading)
    if may_be_empty and not source.size:
        return ()
    if not source.opening.startswith("["):
        raise InputError(source.name, 'expected a JSON array of rows, such as [{"description": "..."}]')
    return read_json(source)


def _content_headers(format: Format) -> Headers:
    charset = "; charset=utf-8" if format.media_type.startswith("text/") else ""
    headers = {"Content-Type": format.media_type + charset}
    if format.suffixes:
        headers["Content-Disposition"] = f'attachment; filename="cvelens{format.suffixes[0]}"'
    return headers


def _outcome_headers(outcome: Outcome) -> Headers:
    """What the command says by its exit code and on standard error."""
    headers = {
        "Cvelens-Exit-Code": str(outcome.exit_code.value),
        "Cvelens-Gates": ", ".join(f"{gate.gate}={gate.state}" for gate in outcome.gates),
        "Cvelens-Incomplete": ", ".join(causes_of(outcome.incomplete)),
    }
    return {name: value for name, value in headers.items() if value}
