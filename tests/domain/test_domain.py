import pytest
from hypothesis import given
from hypothesis import strategies as st

from cvelens.domain.cvss import CONDITIONS, parse_cvss
from cvelens.domain.ids import catalogue_ids, public_id
from cvelens.domain.vulnerability import Vulnerability


@pytest.mark.parametrize(
    "typed",
    [
        "cve-2021-44228",
        "CVE_2021_44228",
        " CVE\u20112021\u201144228 ",
        "https://nvd.nist.gov/vuln/detail/CVE-2021-44228",
        "https://www.cve.org/CVERecord?id=CVE-2021-44228",
    ],
)
def test_every_spelling_of_a_cve_is_one_id(typed):
    assert public_id(typed) == "CVE-2021-44228"


def test_other_ids():
    assert public_id("CVE-2024-1234567") == "CVE-2024-1234567"
    assert public_id("ghsa-ABCD-2345-wxyz") == "GHSA-abcd-2345-wxyz"
    assert public_id("ACME-17") is None
    assert public_id("similar to CVE-2021-44228") is None


@pytest.mark.parametrize(
    ("cell", "ids"),
    [
        *(
            (cell, ())
            for cell in ("NVD-CWE-noinfo", "NVD-CWE-Other", "CWE-noinfo", "0", "-1", " ", "N/A", "[]")
        ),
        *(
            (cell, ("CWE-79",))
            for cell in ("79", "79.0", "cwe-79", "CWE 79", "CWE-079", "NVD-CWE-Other, CWE-79")
        ),
        ("CWE-1321: Pollution of 2 prototypes", ("CWE-1321",)),
        ("CWE-79; CWE-89|22", ("CWE-79", "CWE-89", "CWE-22")),
        ("['CWE-79', 'CWE-79']", ("CWE-79",)),
        ("buffer overflow", None),
    ],
)
def test_cwe_cells(cell, ids):
    assert catalogue_ids(cell, "CWE") == ids


@pytest.mark.parametrize(
    ("vector", "score", "conditions"),
    [
        ("CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H", 9.8, "AV:N PR:N UI:N C:H I:H A:H"),
        ("av:l/ac:l/pr:l/ui:r/s:u/c:n/i:n/a:h", 5.0, "AV:L PR:L UI:R C:N I:N A:H"),
        ("7.5 (CVSS:3.0/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:N/A:N/E:U/RL:O)", 7.5, "AV:N PR:N UI:N C:H I:N A:N"),
        ("CVSS2#AV:N/AC:L/Au:S/C:P/I:N/A:C", 7.5, "AV:N PR:L C:L I:N A:H"),
        ("(AV:A/AC:L/Au:N/C:N/I:N/A:P)", 3.3, "AV:A PR:N C:N I:N A:L"),
        (
            "CVSS:4.0/AV:N/AC:L/AT:N/PR:N/UI:P/VC:H/VI:H/VA:H/SC:N/SI:N/SA:N/U:Amber",
            8.7,
            "AV:N PR:N UI:R C:H I:H A:H",
        ),
    ],
)
def test_cvss_of_every_version(vector, score, conditions):
    parsed = parse_cvss(vector)
    assert (parsed.score, parsed.conditions) == (score, tuple(conditions.split()))
    assert parse_cvss(parsed.vector) == parsed


def test_unreadable_values_are_noted_and_the_row_kept():
    row = Vulnerability.of("A-1", "A flaw.", "overflow", "CVSS:3.1/AV:Q/AC:L")
    assert (row.description, row.cwe, row.cvss, row.error) == ("A flaw.", (), None, None)
    assert len(row.notes) == 2


def test_notices_are_not_descriptions():
    assert Vulnerability.of("A", "** REJECT ** Duplicate.").rejected
    assert Vulnerability.of("A", "Rejected reason: unused").rejected
    assert not Vulnerability.of("A", "Rejected logins are not rate limited.").rejected
    assert Vulnerability.of("A", "** RESERVED ** Details will follow.").description == ""
    assert Vulnerability.of("A", " n/a ").description == ""


@given(st.text("CVSSAPRUIcwe:/.-,# NLH0123479", max_size=60) | st.text(max_size=30))
def test_any_cell_parses_to_something_well_formed(cell):
    row = Vulnerability.of(cell, cell, cell, cell)
    assert all(cwe.removeprefix("CWE-").isdigit() for cwe in row.cwe)
    assert row.cvss is None or set(parse_cvss(row.cvss).conditions) <= set(CONDITIONS)
