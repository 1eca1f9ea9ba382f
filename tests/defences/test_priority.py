from itertools import product

import pytest
from scans import flaw, found

from cvelens.defences.assets import AssetTable
from cvelens.defences.ssvc import decide
from cvelens.domain.asset import Asset, Criticality
from cvelens.domain.ssvc import Exploitation, SsvcDecision, SsvcPoints, TechnicalImpact
from cvelens.domain.vulnerability import FindingState

OPEN = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"
LOCAL = "CVSS:3.1/AV:L/AC:L/PR:L/UI:N/S:U/C:H/I:N/A:H"


@pytest.fixture
def assets(tmp_path):
    path = tmp_path / "assets.csv"
    path.write_text("asset,internet_facing,criticality\nedge-*,yes,critical\nlab,no,low\n")
    return path


def test_reach_counts_within_a_tier_and_never_across(analyzer, assets):
    in_order = [
        flaw(1, found("lab", severity="low"), kev=True),
        flaw(2, found("lab", severity="low"), epss=0.1),
        flaw(3, found("lab", severity="critical"), epss=0.09),
        flaw(4, found("edge-1"), cvss=LOCAL),
        flaw(5, found("a"), found("b"), cvss=OPEN),
        flaw(6, found("a"), cvss=OPEN),
        flaw(7, found("a"), found("b"), found("c"), cvss=LOCAL),
        flaw(8, found("lab"), cvss=OPEN),
        flaw(9, *(found(f"edge-{host}", severity="low") for host in range(25))),
    ]
    ranked = analyzer.run(in_order[::-1], assets=assets).summary.riskiest
    assert [result.id for result in ranked] == [row.id for row in in_order]
    assert [result.priority.tier for result in ranked] == [
        "exploited",
        "likely",
        "critical",
        *["high"] * 5,
        "low",
    ]


def test_the_reasons_are_in_words(analyzer, assets):
    facts = {"kev": True, "kev_due": "2030-02-01", "ransomware": True, "cvss": OPEN}
    row = flaw(1, found("edge-1", severity=None), found("lab", severity=None), **facts)
    (result,) = analyzer.run(row, assets=assets).report
    assert result.priority.reasons == (
        "known to be exploited (KEV, due 2030-02-01)",
        "used in ransomware campaigns",
        "critical severity (CVSS 9.8)",
        "reachable over the network without privileges",
        "on 2 assets, 1 facing the internet, at least one business-critical",
    )


def test_only_open_findings_count(analyzer, assets):
    fixed = found("edge-1", severity="critical", state=FindingState.FIXED)
    closed, partly = analyzer.run(flaw(1, fixed), flaw(2, fixed, found("lab")), assets=assets).report
    assert closed.priority is None
    assert (partly.priority.tier, partly.priority.internet_facing) == ("high", False)


def test_ssvc_takes_cisas_points_and_marks_the_others(analyzer, assets):
    published = SsvcPoints(Exploitation.POC, False, TechnicalImpact.TOTAL)
    rows = [
        flaw(1, found("edge-1"), cvss=OPEN, ssvc_points=published),
        flaw(2, found("edge-1"), cvss=OPEN, ssvc_points=published, kev=True),
        flaw(3, found(), cvss=OPEN, kev=True),
        flaw(4, found(), cvss=LOCAL, epss=0.9),
    ]
    decisions = [result.priority.ssvc for result in analyzer.run(rows, assets=assets).report]
    assert [(ssvc.decision, ssvc.exploitation, ssvc.automatable, ssvc.inferred) for ssvc in decisions] == [
        ("Attend", "poc", False, ()),
        ("Act", "active", False, ()),
        ("Act", "active", True, ("automatable", "technical_impact", "mission")),
        ("Track", "none", False, ("exploitation", "automatable", "technical_impact", "mission")),
    ]


def test_no_worse_point_gives_a_milder_decision():
    scales = [list(Exploitation), [False, True], list(TechnicalImpact), list(Criticality)]
    levels = {}
    for places in product(*(range(len(scale)) for scale in scales)):
        *points, criticality = (scale[place] for scale, place in zip(scales, places, strict=True))
        ssvc = decide(SsvcPoints(*points), kev=False, cvss=None, severity=None, criticality=criticality)
        levels[places] = list(SsvcDecision).index(ssvc.decision)
    assert set(levels.values()) == {0, 1, 2, 3}
    for milder, worse in product(levels, repeat=2):
        assert levels[milder] <= levels[worse] or any(a > b for a, b in zip(milder, worse, strict=True))


@pytest.mark.parametrize(
    ("name", "owner"),
    [
        ("printer", "anyone"),
        ("WEB-1", "exact"),
        ("web-2", "web"),
        ("web-eu-2", "europe"),
        ("docker.io/acme/shop:1.2 (debian 12.1)", "shop"),
        ("acme/shop@sha256:12ab", "shop"),
        ("acme/shopping:1.2", "anyone"),
        ("10.1.2.3", "narrow"),
        ("10.9.2.3", "wide"),
        ("2001:db8::1", "anyone"),
    ],
)
def test_each_fact_comes_from_the_most_specific_row(name, owner):
    owners = {"web-*": "web", "web-eu-?": "europe", "web-1": "exact", "acme/shop": "shop"}
    owners |= {"10.0.0.0/8": "wide", "10.1.0.0/16": "narrow"}
    rows = [Asset("*", False, owner="anyone"), *(Asset(row, owner=team) for row, team in owners.items())]
    assert AssetTable(rows).describe(Asset(name)) == Asset(name, False, None, owner)
