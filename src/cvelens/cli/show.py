"""`cvelens show`."""

from typing import TYPE_CHECKING, Annotated

import msgspec
from typer import Argument, Exit, Option

from cvelens.cli.console import note
from cvelens.domain.errors import CvelensError
from cvelens.domain.ids import public_id
from cvelens.text.display import short_name
from cvelens.writers import FORMATS, Layout, open_output

if TYPE_CHECKING:
    from cvelens.knowledge import Entry, Knowledge

_EXIT_NO_SUCH_ENTRY = 2


def show(
    words: Annotated[list[str], Argument(metavar="ID", help="An id, or a name to look for.")],
    everything: Annotated[bool, Option("--all", help="Shorten no list.")] = False,
    as_json: Annotated[bool, Option("--json", help="Write JSON.")] = False,
    online: Annotated[
        bool,
        Option("--online/--offline", envvar="CVELENS_ONLINE", help="Look up a CVE that the store lacks."),
    ] = True,
) -> None:
    """Show a CWE, CAPEC, ATT&CK or D3FEND entry, or a CVE.

    \b
    cvelens show CWE-78
    cvelens show T1190
    cvelens show use after free
    """
    from cvelens.analyzer.analyzer import Analyzer
    from cvelens.knowledge.d3fend import with_d3fend
    from cvelens.writers.lines import printer
    from cvelens.writers.terminal_page import page_lines

    query, analyzer = " ".join(words), Analyzer(online=online, advise=note)
    with open_output(None) as out:
        if vulnerability := public_id(query):
            FORMATS["json" if as_json else "table"].write(
                [analyzer.map(vulnerability)], out, Layout(1, paths=True)
            )
            return
        found = analyzer.show(_find(with_d3fend(analyzer.models.knowledge), query).id)
        if as_json:
            out.write(msgspec.json.encode(found) + b"\n")
            return
        with printer(out) as (print_lines, width):
            print_lines(page_lines(found, width, everything))


def _find(knowledge: Knowledge, query: str) -> Entry:
    from cvelens.knowledge.lookup import find_by_name, parse_id, suggest

    if (entry_id := parse_id(query)) and entry_id in knowledge:
        if (current := knowledge.current(entry_id)) != entry_id:
            note(f"{entry_id} was revoked; {current} replaces it")
        return knowledge[current]
    exact = find_by_name(knowledge, query)
    if len(exact) == 1:
        return exact[0]
    if not (candidates := exact or suggest(knowledge, query)):
        raise CvelensError(f"nothing in CWE, CAPEC, ATT&CK or D3FEND is like {query[:80]!r}")
    note(f"no single entry is {query[:80]!r}; did you mean:")
    for entry in candidates:
        note(f"{entry.id}: {short_name(entry.name)} ({entry.kind})")
    raise Exit(_EXIT_NO_SUCH_ENTRY)
