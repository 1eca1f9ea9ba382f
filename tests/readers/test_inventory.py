from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from cvelens.domain.vulnerability import Finding, Vulnerability
from cvelens.readers import Inventory

row = Vulnerability.of
CVE, OTHER, GHSA, GO = "CVE-2030-0001", "CVE-2030-0002", "GHSA-2222-3333-4444", "GO-2030-0001"


def merged(*rows):
    with Inventory(rows) as inventory:
        distinct = list(inventory)
        assert len(inventory) == len(distinct)
        return distinct


def test_a_late_row_completes_an_early_one():
    first, *_ = merged(
        row(CVE), *(row(f"X{i}", "text") for i in range(600)), row(CVE.lower(), "A flaw", "79")
    )
    assert (first.id, first.description, first.cwe) == (CVE, "A flaw", ("CWE-79",))


def test_aliases_join_under_the_cve_even_when_the_link_comes_last():
    (one,) = merged(row(GO, "short"), row(GHSA, "the longer text"), row(CVE, aliases=[GO, GHSA]))
    assert (one.id, set(one.aliases), one.description) == (CVE, {GO, GHSA}, "the longer text")


def test_two_cves_of_one_advisory_stay_apart():
    assert [v.id for v in merged(row(GHSA, "text", aliases=[CVE, OTHER]))] == [CVE, OTHER]
    assert [v.id for v in merged(row(CVE, aliases=[GHSA]), row(OTHER, aliases=[GHSA]))] == [CVE, OTHER]


def test_text_never_merges_and_own_ids_merge_only_with_the_same_text():
    assert len(merged(row(None, "same"), row(None, "same"), row("A", "same"), row("B", "same"))) == 4
    assert [v.description for v in merged(row("A", "one"), row("A", "two"), row("A", "two"), row("A"))] == [
        "one",
        "two",
    ]


def test_a_withdrawn_duplicate_does_not_reject_its_cve():
    assert not merged(row(GHSA, "dup", aliases=[CVE], rejected=True), row(CVE, "live"))[0].rejected
    assert merged(row(CVE), row(CVE, "** REJECT ** unused"))[0].rejected


def test_a_long_chain_of_aliases_is_one_vulnerability_in_either_order():
    names = [f"GO-2030-{number:05}" for number in range(5_000)]
    links = [row(name, aliases=[other]) for name, other in pairwise(names)]
    for rows in (links, links[::-1], links[::2] + links[1::2][::-1]):
        (one,) = merged(*rows)
        assert len(one.aliases) == len(names) - 1


@given(
    st.lists(st.lists(st.sampled_from([CVE, OTHER, GHSA, GO, "A", "B"]), min_size=1, max_size=3), max_size=12)
)
def test_no_finding_or_id_is_lost(names):
    rows = [row(first, aliases=rest, findings=[Finding(str(i))]) for i, (first, *rest) in enumerate(names)]
    distinct = merged(*rows)
    assert {finding for v in distinct for finding in v.findings} == {r.findings[0] for r in rows}
    assert {name for v in distinct for name in (v.id, *v.aliases)} == {
        name for group in names for name in group
    }
    assert len({v.id for v in distinct}) == len(distinct)
    assert not any(alias.startswith("CVE") for v in distinct for alias in v.aliases)
