import pytest

from cvelens.knowledge.pages import page


def links(found):
    return {section.heading: [link.id for link in section.links] for section in found.sections}


@pytest.mark.parametrize(
    ("one", "heading", "other", "way_back"),
    [
        ("CWE-78", "Parents", "CWE-77", "Children"),
        ("CWE-89", "Attack patterns", "CAPEC-66", "Weaknesses that it exploits"),
        ("CWE-400", "Techniques by way of CAPEC", "T1499", "Weaknesses by way of CAPEC"),
        ("T1190", "Mitigations", "M1051", "Techniques that it mitigates"),
        ("T1190", "Detection strategies", "DET0080", "Techniques that it detects"),
        ("T1190", "Tactics", "TA0001", "Techniques"),
    ],
)
def test_links_lead_both_ways(models, one, heading, other, way_back):
    assert other in links(page(models.knowledge, one))[heading]
    assert one in links(page(models.knowledge, other))[way_back]


def test_mitres_prose_adds_a_definition_and_cves(catalogues):
    found = page(catalogues, "T1190")
    assert found.definition and "CVE-2021-44228" in links(found)["CVEs that MITRE cites"]
