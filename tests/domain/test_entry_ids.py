import pytest

from cvelens.domain.entry_ids import IdKind, kind_of
from cvelens.knowledge import Kind

KINDS = {
    IdKind.CWE: {Kind.WEAKNESS, Kind.CATEGORY, Kind.VIEW},
    IdKind.CAPEC: {Kind.PATTERN},
    IdKind.TECHNIQUE: {Kind.TECHNIQUE, Kind.SUBTECHNIQUE},
    IdKind.TACTIC: {Kind.TACTIC},
    IdKind.MITIGATION: {Kind.MITIGATION},
    IdKind.DETECTION: {Kind.DETECTION},
}


def test_the_kind_of_an_id_agrees_with_the_catalogues(models):
    assert [e.id for e in models.knowledge.entries if e.kind not in KINDS[kind_of(e.id)]] == []


@pytest.mark.parametrize("text", ["", "T", "CVE-2030-1234", "CWE-79.001", "cwe-79", "TA0001.001"])
def test_other_text_has_no_kind(text):
    assert kind_of(text) is None
