"""One result a line."""

from collections.abc import Iterable
from typing import IO

import msgspec

from cvelens.domain.report import Report
from cvelens.writers.formats import Layout


def write(parts: Iterable[Report], out: IO[bytes], layout: Layout) -> None:
    encoder = msgspec.json.Encoder()
    for part in parts:
        out.write(encoder.encode_lines(part.results))
