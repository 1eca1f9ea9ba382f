"""The whole Report as one JSON document."""

from collections.abc import Iterable
from typing import IO

import msgspec

from cvelens.domain.report import Report
from cvelens.writers.formats import Layout

_CLOSING = b"]}"


def write(parts: Iterable[Report], out: IO[bytes], layout: Layout) -> None:
    encode = msgspec.json.Encoder().encode
    separator = b"\n"
    for number, part in enumerate(parts):
        if number == 0:
            # `results` is the last field, so the empty report minus its closing is the preamble.
            out.write(encode(Report(versions=part.versions, results=[])).removesuffix(_CLOSING))
        if part.results:
            out.write(separator + b",\n".join(map(encode, part.results)))
            separator = b",\n"
    out.write(b"\n" + _CLOSING + b"\n")
