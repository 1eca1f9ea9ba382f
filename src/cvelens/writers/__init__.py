"""From reports to bytes. A writer sees only the Report, which it gets in parts so that it can stream."""

from cvelens.writers.formats import FORMATS, Format, Layout, format_for
from cvelens.writers.output import Stream, open_output

__all__ = ["FORMATS", "Format", "Layout", "Stream", "format_for", "open_output"]
