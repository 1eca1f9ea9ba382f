"""A catalogue entry and its links, for people to read."""

from collections.abc import Iterator

from rich.segment import Segment

from cvelens.knowledge.pages import Neighbour, Page
from cvelens.text.display import MITRE_NOTICE, gist, percent, short_name
from cvelens.writers.lines import BOLD, DIM, DOUBT, ID, Line, clip, wrapped

_LINKS_SHOWN, _ADVICE_SHOWN = 12, 3
_ID_COLUMN, _SOURCE_COLUMN = 11, 26


def page_lines(page: Page, width: int, everything: bool) -> Iterator[Line]:
    entry = page.entry
    traits = (
        entry.kind,
        entry.abstraction,
        entry.usage and f"mapping {entry.usage.replace('-', ' ')}",
        None if entry.active else "retired",
    )
    yield from wrapped(f"{entry.id}  ", entry.name, BOLD, width)
    yield from wrapped("  ", ", ".join(dict.fromkeys(t.lower() for t in traits if t)), DIM, width)
    yield from wrapped("  ", page.definition or entry.url or "", None, width)
    for section in page.sections:
        shown = section.links if everything else section.links[:_LINKS_SHOWN]
        id_width = max(_ID_COLUMN, *(len(link.id) + 2 for link in shown))
        yield from ([], [Segment(section.heading, BOLD)])
        yield from (_link(link, id_width, width) for link in shown)
        yield from _more(len(section.links) - len(shown))
    if page.analytics:
        yield from ([], [Segment("Analytics, and the logs that they read", BOLD)])
        for analytic in page.analytics:
            logs = "; ".join(map(str, analytic.log_sources))
            yield from wrapped(
                f"  {analytic.id.ljust(_ID_COLUMN)}", f"{analytic.platform} — {logs}", None, width
            )
    if advice := page.advice if everything else page.advice[:_ADVICE_SHOWN]:
        yield from ([], [Segment("MITRE's advice", BOLD)])
        for paragraph in advice:
            yield from wrapped("  - ", paragraph if everything else gist(paragraph), None, width)
        yield from _more(len(page.advice) - len(advice))
    yield []
    yield from wrapped("", MITRE_NOTICE, DIM, width)


def _link(link: Neighbour, id_width: int, width: int) -> Line:
    source = link.source if link.confidence is None else f"{link.source} {percent(link.confidence)}"
    return [
        Segment(f"  {link.id.ljust(id_width)}", ID),
        Segment(clip(short_name(link.name), max(width - id_width - _SOURCE_COLUMN - 2, 20))),
        Segment(
            f"  {source}{f', {link.via}' if link.via else ''}", DIM if link.confidence is None else DOUBT
        ),
    ]


def _more(hidden: int) -> Iterator[Line]:
    if hidden:
        yield [Segment(f"  and {hidden:,} more (--all)", DIM)]
