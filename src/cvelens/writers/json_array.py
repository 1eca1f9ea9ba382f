"""The results alone as one JSON array, which is the HTTP API's usual reply."""

from collections.abc import Iterable
from typing import IO

from cvelens.domain.report import Report
from cvelens.writers.formats import Layout
from cvelens.writers.json_stream import write_array


def write(parts: Iterable[Report], out: IO[bytes], layout: Layout) -> None:
    write_array(out, (result for part in parts for result in part))
