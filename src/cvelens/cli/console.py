"""Notes and progress, which go to standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cvelens.domain.errors import MissingExtraError
from cvelens.text.display import one_line


def note(message: str) -> None:
    print(one_line(message), file=sys.stderr)


@contextmanager
def progress(task: str, total: float | None, *, wanted: bool = True) -> Iterator[Callable[[float], None]]:
    """A bar on a terminal, and a function that advances it."""
    if not (wanted and sys.stderr.isatty()):
        yield lambda amount: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        running = bar.add_task(task, total=total)
        yield lambda amount: bar.advance(running, amount)


@contextmanager
def needs_extra(feature: str, extra: str) -> Iterator[None]:
    """Around imports that an extra provides."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(feature, extra) from error
