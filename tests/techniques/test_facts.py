"""What is known of a CVE without a model: CTID's mappings, ATT&CK's procedures and KEV's CWEs."""

import json

import pytest
from feed_items import kev, nvd2
from publishers import ctid_mapping, nvd_file

from cvelens import Analyzer
from cvelens.domain.report import EvidenceKind, Role, Source
from cvelens.knowledge import Kind, Knowledge, Prose, Relation
from cvelens.knowledge.curated import CuratedLabel, with_procedures
from cvelens.knowledge.graph import Entry, Example, Link
from cvelens.store import Store
from cvelens.store.formats import read_feed

CVE, ETERNAL_BLUE = "CVE-2030-1000", "CVE-2017-0144"


def stock(*files):
    with Store().writing() as database:
        for content in files:
            read_feed(content.encode(), "test").save(database, "test")


def facts(result):
    return {technique.id: technique for technique in result.techniques if technique.source is Source.CURATED}


@pytest.mark.parametrize(
    ("technique", "tactic", "procedure", "role"),
    [
        ("T1210", "TA0008", f"Heron spreads through SMB ({CVE}).", Role.EXPLOITATION),
        ("T1055", "TA0004", f"Heron exploited {CVE} to inject code.", Role.PRIMARY_IMPACT),
        ("T1070", "TA0005", f"Heron cleared logs to get round mitigations for {CVE}.", None),
        ("T1057", "TA0007", "Heron lists processes.", None),
        ("T1595", "TA0043", f"Heron scanned for hosts on which to exploit {CVE}.", None),
        ("T1587", "TA0042", f"Heron wrote a tool that uses {CVE}.", None),
    ],
)
def test_a_procedure_is_a_fact_where_the_cve_enabled_the_technique(technique, tactic, procedure, role):
    knowledge = Knowledge(
        {},
        [Entry(technique, Kind.TECHNIQUE, "A technique"), Entry(tactic, Kind.TACTIC, "A tactic")],
        [Link(technique, Relation.ACHIEVES, tactic)],
        {technique: Prose("", examples=(Example(procedure, (CVE,), "Heron"),))},
    )
    expected = {CVE: [CuratedLabel(technique, role, ("Heron",))]} if role else {}
    assert with_procedures({}, knowledge) == expected


def test_a_procedure_names_its_actors_without_a_store():
    lead = Analyzer(store=False, cwe_engine="fast").map(ETERNAL_BLUE)[0].techniques[0]
    assert (lead.id, lead.source, lead.role) == ("T1210", Source.CURATED, Role.EXPLOITATION)
    assert lead.evidence[0].kind is EvidenceKind.REPORTED and "Lucifer" in lead.evidence[0].text
    assert not facts(Analyzer(store=False, curated=False, cwe_engine="fast").map(ETERNAL_BLUE)[0])


def test_the_stored_mapping_joins_the_procedures():
    stock(ctid_mapping([(CVE, "T1486"), (ETERNAL_BLUE, "T1486")]))
    analyzer = Analyzer(cwe_engine="fast")
    assert facts(analyzer.map(CVE)[0])["T1486"].role is Role.PRIMARY_IMPACT
    assert set(facts(analyzer.map(ETERNAL_BLUE)[0])) == {"T1210", "T1486"}


def test_kevs_weaknesses_join_those_of_the_record():
    entry = kev(CVE) | {"cwes": ["CWE-502"]}
    listed = json.dumps({"catalogVersion": "2030.01.05", "count": 1, "vulnerabilities": [entry]})
    stock(nvd_file([nvd2(CVE)]), listed)
    stated = [w.id for w in Analyzer(cwe_engine="fast").map(CVE)[0].weaknesses if w.source is Source.RECORD]
    assert "CWE-502" in stated and len(stated) == 2
