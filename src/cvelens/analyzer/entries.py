"""A catalogue entry's page, with a weakness's predicted techniques or a technique's CVEs from CTID."""

from collections.abc import Iterator

from cvelens.analyzer.mapper import Mapper
from cvelens.defences.credibility import is_speculative
from cvelens.domain.errors import CvelensError
from cvelens.domain.vulnerability import Vulnerability
from cvelens.knowledge import Entry, Kind
from cvelens.knowledge.d3fend import with_d3fend
from cvelens.knowledge.lookup import parse_id
from cvelens.knowledge.pages import Neighbour, Page, Section, page
from cvelens.text.display import one_line


def entry_page(mapper: Mapper, name: str) -> Page:
    knowledge = with_d3fend(mapper.models.knowledge)
    if (entry_id := parse_id(name) or "") not in knowledge:
        raise CvelensError(f"{one_line(name[:80])!r} is not in CWE, CAPEC, ATT&CK or D3FEND")
    entry = knowledge[knowledge.current(entry_id)]
    return page(knowledge, entry.id, _beyond_the_catalogues(mapper, entry))


def _beyond_the_catalogues(mapper: Mapper, entry: Entry) -> Iterator[Section]:
    if entry.kind is Kind.WEAKNESS:
        (report,) = mapper.reports([Vulnerability.of(cwe=entry.id)])
        techniques = [technique for technique in report[0].techniques if not is_speculative(technique)]
        links = [Neighbour(t.id, t.name, t.source, t.confidence) for t in techniques]
        yield Section("Techniques that its CVEs lead to", links)
    elif entry.kind in (Kind.TECHNIQUE, Kind.SUBTECHNIQUE):
        roles = {
            cve: (label.role or "").replace("_", " ")
            for cve, labels in mapper.models.curated.items()
            for label in labels
            if mapper.models.knowledge.current(label.technique).startswith(entry.id)
        }
        links = [Neighbour(cve, roles[cve], "curated") for cve in sorted(roles, reverse=True)]
        yield Section("CVEs that CTID or ATT&CK maps to it", links)
