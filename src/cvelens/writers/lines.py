"""Styled lines for a terminal. Text goes in as segments, so nothing in it is ever read as markup."""

import io
import textwrap
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import batched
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
_LINES_AT_ONCE = 200
# The same names and advice stand in most results.
_TEXTS_KEPT = 2048
_NEW_LINE = Segment.line()

Line = list[Segment]


@contextmanager
def printer(out: IO[bytes]) -> Iterator[tuple[Callable[[Iterable[Line]], None], int]]:
    """A function that prints lines, and the width that they should keep to."""
    text = io.TextIOWrapper(out, "utf-8", write_through=True)
    console = Console(file=text)

    def show(lines: Iterable[Line]) -> None:
        for some in batched(lines, _LINES_AT_ONCE, strict=False):
            if console.color_system:
                pieces = (piece for line in some for piece in (*line, _NEW_LINE))
                console.print(Segments(pieces), crop=False)
            else:
                text.write("".join([piece.text for line in some for piece in (*line, _NEW_LINE)]))

    try:
        yield show, min(console.width, _MAX_WIDTH) if console.is_terminal else _FILE_WIDTH
    finally:
        text.detach()


def wrapped(lead: str, text: str, style: Style | None, width: int) -> Iterator[Line]:
    for number, line in enumerate(_wrap(text, max(width - len(lead), 20))):
        yield [Segment((" " * len(lead) if number else lead) + line, style)]


@lru_cache(_TEXTS_KEPT)
def _wrap(text: str, room: int) -> tuple[str, ...]:
    text = one_line(text)
    return (text,) if 0 < len(text) <= room else tuple(textwrap.wrap(text, room, break_on_hyphens=False))


def narrowed(line: Line, width: int) -> Line:
    """The line, without the last columns where a narrow terminal has no room for them."""
    while width < _NARROW and len(line) > 1 and Segment.get_line_length(line) > width:
        line = line[:-1]
    return line


@lru_cache(_TEXTS_KEPT)
def clip(text: str, width: int) -> str:
    """One line of exactly this width."""
    text = one_line(text)
    return set_cell_size(text, width) if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"
