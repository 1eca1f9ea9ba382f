"""What the models add to an entry of the catalogues."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from cvelens.domain.errors import CvelensError
from cvelens.knowledge import Entry, Kind
from cvelens.knowledge.lookup import spelled
from cvelens.knowledge.pages import Neighbour, Page, Section, page
from cvelens.text.display import one_line

if TYPE_CHECKING:
    from cvelens.analyzer.analyzer import Analyzer


def entry_page(analyzer: "Analyzer", name: str) -> Page:
    knowledge = analyzer.models.knowledge
    if (entry_id := spelled(name) or "") not in knowledge:
        raise CvelensError(f"{one_line(name[:80])!r} is not in CWE, CAPEC or ATT&CK")
    entry = knowledge[knowledge.current(entry_id)]
    return page(knowledge, entry.id, _beyond_the_catalogues(analyzer, entry))


def _beyond_the_catalogues(analyzer: "Analyzer", entry: Entry) -> Iterator[Section]:
    if entry.kind is Kind.WEAKNESS:
        techniques = analyzer.map(cwe=entry.id)[0].techniques
        links = [Neighbour(t.id, t.name, t.source, t.confidence) for t in techniques]
        yield Section("Techniques that its CVEs lead to", links)
    elif entry.kind in (Kind.TECHNIQUE, Kind.SUBTECHNIQUE):
        roles = {
            cve: (label.role or "").replace("_", " ")
            for cve, labels in analyzer.models.curated.items()
            for label in labels
            if analyzer.models.knowledge.current(label.technique).startswith(entry.id)
        }
        links = [Neighbour(cve, roles[cve], "curated") for cve in sorted(roles, reverse=True)]
        yield Section("CVEs that CTID maps to it", links)
