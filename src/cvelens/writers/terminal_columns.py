"""The columns of a vulnerability's block in the terminal: a label, an id, and the rest."""

from collections.abc import Iterator

from rich.segment import Segment
from rich.style import Style

from cvelens.writers.lines import DIM, ID, Line, wrapped

LABEL, ID_COLUMN = 13, 11


def labelled(label: str, text: str, style: Style | None, width: int) -> Iterator[Line]:
    return wrapped(f"  {label}".ljust(LABEL), text, style, width)


def detail(label: str, text: str, width: int) -> Iterator[Line]:
    """A dim line under an answer."""
    return wrapped(" " * (LABEL + 2) + label.ljust(ID_COLUMN - 2), text, DIM, width)


def entry(label: str, entry_id: str, name: str, remark: str, width: int) -> Iterator[Line]:
    """An id and its name, then a dim remark that wraps."""
    indent = LABEL + ID_COLUMN
    lines = wrapped(" " * indent, f"{name} — {remark}" if remark else name, None, width)
    left_of_name = len(name)
    for number, (segment,) in enumerate(lines):
        text = segment.text[indent:]
        lead = (f"  {label}", entry_id) if number == 0 else ("", "")
        yield [
            Segment(lead[0].ljust(LABEL)),
            Segment(lead[1].ljust(ID_COLUMN), ID),
            Segment(text[:left_of_name]),
            Segment(text[left_of_name:], DIM),
        ]
        left_of_name = max(left_of_name - len(text) - 1, 0)
