import pytest

from cvelens.knowledge import Relation
from cvelens.knowledge.d3fend import d3fend
from cvelens.knowledge.lookup import parse_id


def test_a_techniques_page_has_a_few_countermeasures_in_rank_order_and_its_analytics(analyzer):
    page = analyzer.show("T1190")
    (section,) = (section for section in page.sections if "D3FEND" in section.heading)
    assert [link.id for link in section.links] == d3fend().sources(Relation.COUNTERS, "T1190")
    assert len(section.links) == 5 and "Inbound Traffic Filtering" in {link.name for link in section.links}
    assert {"Windows", "Linux", "Network Devices"} <= {analytic.platform for analytic in page.analytics}


def test_a_countermeasure_has_a_page(analyzer):
    page = analyzer.show("d3 su")
    assert page.entry.url == "https://d3fend.mitre.org/technique/d3f:SoftwareUpdate/"
    assert "M1051" in {link.id for section in page.sections for link in section.links}


@pytest.mark.parametrize("typed", ["D3-ITF", "d3-itf", " d3_itf "])
def test_a_countermeasures_id_is_read_however_it_is_typed(typed):
    assert parse_id(typed) == "D3-ITF"
