"""One result a line."""

from collections.abc import Iterable
from itertools import batched
from typing import IO

import msgspec

from cvelens.domain.report import Report
from cvelens.writers.formats import Layout

# A buffer for a whole part would be fetched from the system anew each time, at twice the cost.
_RESULTS_AT_ONCE = 16


def write(parts: Iterable[Report], out: IO[bytes], layout: Layout) -> None:
    encoder = msgspec.json.Encoder()
    for part in parts:
        out.writelines(map(encoder.encode_lines, batched(part, _RESULTS_AT_ONCE, strict=False)))
