import pytest
from feed_items import CISA, SQL, V2, V3, cve5, kev, nvd1, nvd2
from hypothesis import given
from hypothesis import strategies as st

from cvelens.readers.cve_feeds import cve5_record, kev_record, nvd1_record, nvd2_record

ID = "CVE-2030-1000"
SHAPES = [(nvd2_record, nvd2), (nvd1_record, nvd1), (cve5_record, cve5), (kev_record, kev)]


def test_nvd_keeps_each_labeller_apart():
    labels = [("cna@example.com", "CWE-74"), ("nvd@nist.gov", "NVD-CWE-noinfo"), (CISA, "CWE-89")]
    record = nvd2_record(nvd2(ID, labels=labels, cisaExploitAdd="2030-01-05", affected=[{}]))
    assert (record.cwe_nvd, record.cwe_cna, record.cwe_cisa) == ((), ("CWE-74",), ("CWE-89",))
    found = record.vulnerability()
    assert (found.description, found.cwe, found.cvss, found.kev) == (SQL, ("CWE-89", "CWE-74"), V3, True)


def test_cve5_reads_the_cna_and_cisa_only():
    record = cve5_record(cve5(ID))
    assert (record.cwe_cna, record.cwe_cisa, record.capec_cna) == (("CWE-74",), ("CWE-89",), ("CAPEC-66",))
    assert (record.description, record.cvss) == (SQL, V3)


def test_old_feeds_and_kev():
    assert (nvd1_record(nvd1(ID)).cvss, nvd1_record(nvd1(ID)).cwe_nvd) == (V2, ("CWE-89",))
    assert kev_record(kev(ID)).vulnerability().kev


def test_rejections():
    assert nvd2_record(nvd2(ID, vulnStatus="Rejected")).rejected
    assert nvd1_record(nvd1(ID, "** REJECT ** A duplicate.")).rejected
    assert cve5_record(cve5(ID, "A duplicate.", state="REJECTED")).vulnerability().rejected


def _spoiled(value, data):
    if isinstance(value, dict | list) and value and data.draw(st.integers(0, 4)):
        key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
        value[key] = _spoiled(value[key], data)
        return value
    return data.draw(st.sampled_from([None, 7, "x", [], {}, [7], True]))


@pytest.mark.parametrize(("read", "make"), SHAPES)
@given(data=st.data())
def test_a_wrong_field_gives_a_record_or_a_cause(read, make, data):
    try:
        assert read(_spoiled(make(ID), data)).vulnerability().id == ID
    except ValueError as error:
        assert "not a" in str(error)
