import json

import pytest
from feed_items import kev
from scans import CRASH, flaw, found, trivy

from cvelens import Analyzer, CvelensError, Options, convert
from cvelens.domain.asset import Asset
from cvelens.domain.incomplete import Cause, Incomplete
from cvelens.domain.vulnerability import Finding, FindingState
from cvelens.store import Store
from cvelens.text.plan import lists_of


@pytest.fixture
def compare(analyzer, tmp_path):
    def outcome(before, now, **options):
        analyzer.run(before, output=tmp_path / "before.json")
        return analyzer.run(now, baseline=tmp_path / "before.json", **options)

    return outcome


def listed(outcome):
    """The numbers of the CVEs in each list of changes that has any."""
    lists = lists_of(outcome.changes).items()
    return {kind: [int(changed.id[-4:]) for changed in items] for kind, items in lists if items}


def test_every_kind_of_change(compare):
    dismissed = found(state=FindingState.DISMISSED)
    before = [*(flaw(n, found()) for n in range(1, 6)), flaw(6, found("offline")), flaw(7, dismissed)]
    now = [
        flaw(1, found(version="1.0.1", location="another/path")),
        flaw(2, found(), found("db")),
        flaw(3, found(), kev=True),
        flaw(4, dismissed),
        flaw(7, found()),
    ]
    outcome = compare(before, now)
    assert listed(outcome) == {
        "new": [2, 7],
        "newly exploited": [3],
        "fixed": [5],
        "ruled out": [4],
        "not scanned again": [6],
    }
    assert [result.change for result in outcome.report] == ["known", "new", "known", "known", "new"]
    assert [finding.change for finding in outcome.report[1].findings] == ["known", "new"]
    assert (outcome.changes.new[0].assets, outcome.changes.unchanged) == (("db",), 1)


@pytest.mark.parametrize(
    ("before", "now", "is_same"),
    [
        ("acme/shop:1.0", "acme/shop:1.1", True),
        ("shop:1 (debian 12.1)", "docker.io/library/shop:2 (debian 12.2)", True),
        ("hub.example:5000/shop:a", "hub.example:5000/shop@sha256:12ab", True),
        ("WEB-1", "web-1", True),
        ("acme/shop:1.0", "acme/cart:1.0", False),
        ("hub.example:5000/shop", "hub.example:5000/cart", False),
        ("com.acme:shop", "com.acme:cart", False),
        ("acme/shop:package.json", "acme/shop:pom.xml", False),
        ("2001:db8::1", "2001:db8::2", False),
        ("sha256:12ab", "sha256:34cd", False),
    ],
)
def test_a_rebuilt_image_is_the_same_asset(compare, before, now, is_same):
    outcome = compare([flaw(1, found(before)), flaw(2, found(before))], flaw(1, found(now)))
    assert listed(outcome) == ({"fixed": [2]} if is_same else {"new": [1], "not scanned again": [1, 2]})


def test_two_tags_that_were_scanned_side_by_side_stay_two_assets(compare):
    before = [flaw(1, found("python:3.9")), flaw(2, found("python:3.9")), Asset("python:3.14")]
    assert listed(compare(before, flaw(1, found("python:3.14")))) == {"new": [1], "not scanned again": [1, 2]}


def test_another_package_or_port_is_new(compare):
    before = [flaw(1, found()), flaw(2, Finding("web", location="443/tcp")), flaw(3, Finding("web:443"))]
    now = [
        flaw(1, found(package="other")),
        flaw(2, Finding("web", location="8443/tcp")),
        flaw(3, Finding("web:80")),
    ]
    assert sorted(listed(compare(before, now))["new"]) == [1, 2, 3]


@pytest.mark.parametrize("asset", ["shop:1.0", "shop:1.1"])
@pytest.mark.parametrize(
    ("before", "now", "new"),
    [
        (["web/pom.xml"], ["web/pom.xml", "billing/pom.xml"], ["billing/pom.xml"]),
        (["lib/acme-1.0.jar"], ["lib/acme-1.1.jar"], []),
        (["a/pom.xml", "b/pom.xml"], ["a/pom.xml", "c/pom.xml"], []),
        ([None], ["a/pom.xml", "b/pom.xml"], []),
    ],
)
def test_a_further_copy_of_a_package_is_new_and_a_moved_one_is_not(compare, asset, before, now, new):
    outcome = compare(
        flaw(1, *(found("shop:1.0", location=path) for path in before)),
        flaw(1, *(found(asset, location=path) for path in now)),
        fail_on="high",
    )
    assert [f.location for f in outcome.report.results[0].findings if f.change == "new"] == new
    assert outcome.exit_code == (3 if new else 0)


def test_only_a_whole_scan_of_the_asset_shows_a_fix(compare):
    before, failed = flaw(1, found()), Incomplete(Cause.SCAN, "the scan failed in part")
    assert listed(compare(before, Asset("web"))) == {"fixed": [1]}
    assert listed(compare(before, [Asset("web"), failed])) == {"not scanned again": [1]}
    assert listed(compare(before, Asset("db"))) == {"not scanned again": [1]}


def test_a_tool_that_names_no_asset_speaks_only_for_its_ecosystem(compare):
    before = flaw(1, found(None, ecosystem="pypi"))
    assert listed(compare(before, [])) == {"fixed": [1]}
    assert listed(compare(before, flaw(2, found(None, ecosystem="npm")))) == {
        "new": [2],
        "not scanned again": [1],
    }


def test_an_alias_joins_an_advisory_to_its_cve_but_not_two_cves(compare):
    advisory = "GHSA-2222-3333-4444"
    now = flaw(1, found(), aliases=(advisory,))
    assert listed(compare(flaw(0, found(), id=advisory), now)) == {}
    assert listed(compare(flaw(2, found(), aliases=(advisory,)), now)) == {"new": [1], "fixed": [2]}


def test_rows_without_an_id_are_known_by_their_text_and_not_their_place(compare):
    row = {"description": CRASH, "asset": "web"}
    report = compare([row], [row | {"description": "Stored XSS in comments."}, row]).report
    assert [result.change for result in report] == ["new", "known"]


def test_techniques_open_and_close(compare):
    crash = flaw(1, found(), text=CRASH)
    changes = compare(crash, flaw(2, found())).changes
    assert "T1499" in changes.techniques_closed
    assert (
        changes.techniques_opened.keys() == compare(flaw(2, found()), crash).changes.techniques_closed.keys()
    )
    assert changes.techniques_opened
    assert compare(crash, flaw(2, found("db"))).changes.techniques_closed == {}


def test_gates_see_only_what_is_new_or_newly_exploited(compare, analyzer):
    before = flaw(1, found())
    assert compare(before, flaw(1, found(), found("db")), fail_on="high").exit_code == 3
    assert compare(before, flaw(1, found(), kev=True), fail_on="high").exit_code == 3
    unchanged = compare(before, before, fail_on="high")
    assert unchanged.passed
    assert convert(unchanged.report, Options(fail_on="high"), analyzer.resources).exit_code == 3


def test_a_scan_as_the_baseline_knew_what_kev_listed_on_its_date(models, cli, tmp_path):
    dates = {1: "2029-06-01", 2: "2030-01-05"}
    entries = [kev(f"CVE-2099-000{number}") | {"dateAdded": date} for number, date in dates.items()]
    (tmp_path / "kev.json").write_text(
        json.dumps({"catalogVersion": "2030.01.08", "count": 2, "vulnerabilities": entries})
    )
    assert cli("update", "--from", "kev.json").returncode == 0
    analyzer, both = Analyzer(models=models, store=Store()), [(1, "a", "2"), (2, "b", "2")]
    before = trivy(tmp_path / "before.json", "shop:1", *both)
    now = trivy(tmp_path / "now.json", "shop:2", *both, date="2030-01-08")
    assert listed(analyzer.run(now, baseline=before)) == {"newly exploited": [2]}
    same_day = trivy(tmp_path / "same-day.json", "shop:2", *both, date="2030-01-08")
    assert listed(analyzer.run(now, baseline=same_day)) == {}
    assert listed(analyzer.run(trivy(now, "shop:2"), baseline=before)) == {"fixed": [1, 2]}


@pytest.mark.parametrize(
    ("content", "message"),
    [("", "empty"), ("The job has no artifact yet.", "not a baseline"), ('{"a": ', "old")],
)
def test_a_baseline_that_is_no_report_is_refused(analyzer, tmp_path, content, message):
    (tmp_path / "old").write_text(content)
    with pytest.raises(CvelensError, match=message):
        analyzer.run(flaw(1), baseline=tmp_path / "old")


def test_the_output_never_replaces_the_baseline(compare, tmp_path):
    with pytest.raises(CvelensError, match="would replace the file of --baseline"):
        compare(flaw(1), flaw(2), output=tmp_path / "before.json")
