"""Styled lines for a terminal. Text goes in as segments, so nothing in it is ever read as markup."""

import io
import textwrap
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import IO

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

from cvelens.text.display import one_line

BOLD, DIM, ID = Style(bold=True), Style(dim=True), Style(color="cyan")
GOOD, DOUBT, BAD = Style(color="green"), Style(color="yellow"), Style(color="red")
_MAX_WIDTH, _FILE_WIDTH = 110, 100
_NARROW = 80

Line = list[Segment]


@contextmanager
def printer(out: IO[bytes]) -> Iterator[tuple[Callable[[Iterable[Line]], None], int]]:
    """A function that prints lines, and the width that they should keep to."""
    text = io.TextIOWrapper(out, "utf-8", write_through=True)
    console = Console(file=text)

    def show(lines: Iterable[Line]) -> None:
        console.print(Segments(piece for line in lines for piece in (*line, Segment.line())), crop=False)

    try:
        yield show, min(console.width, _MAX_WIDTH) if console.is_terminal else _FILE_WIDTH
    finally:
        text.detach()


def wrapped(lead: str, text: str, style: Style | None, width: int) -> Iterator[Line]:
    text, room = one_line(text), max(width - len(lead), 20)
    lines = [text] if 0 < len(text) <= room else textwrap.wrap(text, room, break_on_hyphens=False)
    for number, line in enumerate(lines):
        yield [Segment((" " * len(lead) if number else lead) + line, style)]


def narrowed(line: Line, width: int) -> Line:
    """The line, without the last columns where a narrow terminal has no room for them."""
    while width < _NARROW and len(line) > 1 and Segment.get_line_length(line) > width:
        line = line[:-1]
    return line


def clip(text: str, width: int) -> str:
    """One line of exactly this width."""
    text = one_line(text)
    return set_cell_size(text, width) if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"
