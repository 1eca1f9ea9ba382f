"""Writing a finished report in another format, so that a download holds what the page shows."""

from typing import IO

from cvelens.domain.errors import InputError
from cvelens.writers import Format, Layout
from cvelens.writers.json_report import decode_report


def export(saved: IO[bytes], format: Format, out: IO[bytes]) -> None:
    """Write the JSON report in `saved` to `out`. Nothing is mapped, planned or checked again."""
    saved.seek(0)
    report = decode_report(saved.read(), "request")
    try:
        format.write([report], out, Layout(len(report), needs_cwe=True))
    except LookupError as error:
        raise InputError("request", f"the report is damaged: it lacks {str(error)[:80]}") from error
