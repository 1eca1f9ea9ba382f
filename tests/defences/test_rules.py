import pytest
from outputs import Invent, written
from scans import flaw

from cvelens.defences.coverage import Coverage, Detected
from cvelens.defences.fleet_rules import FleetRules
from cvelens.domain.rules import Rule

RULES = {
    "own.yml": "title: Acme exploit\ntags: [attack.t1190, cve.2099-0001]",
    "old.yml": "title: Old spelling\ntags: [CVE.2099.0001]",
    "other.yml": "title: Another exploit\ntags: [attack.t1499, cve.2099-0009]",
    "web.yml": "title: Odd requests\ntags: [attack.t1190]\nlogsource: {category: webserver}",
    "win.yml": "title: New driver\ntags: [attack.t1068]\nlogsource: {category: driver, product: windows}",
}


@pytest.fixture
def coverage(tmp_path):
    for name, text in RULES.items():
        (tmp_path / name).write_text(text)
    return Coverage.read([tmp_path])


@pytest.fixture(scope="module")
def report(models):
    invent = Invent(models.knowledge)
    return invent.report(
        invent.result("CVE-2099-0001", {"T1190": 0.9}),
        invent.result("CVE-2099-0002", {"T1190": 0.9}),
        invent.result("CVE-2099-0003", {"T1068": 0.9, "T1499": 0.9}, description="In the Linux kernel."),
    )


def test_a_rule_for_the_cve_is_told_from_one_that_shares_a_technique(coverage, report):
    marked = coverage.marked(report)
    own, sharing, neither = (result.rules for result in marked)
    assert own.for_this_cve == (Rule("Old spelling", "old.yml"), Rule("Acme exploit", "own.yml"))
    assert (sharing.for_this_cve, sharing.by_technique[0].first) == ((), (Rule("Odd requests", "web.yml"),))
    assert (neither.for_this_cve, neither.by_technique) == ((), ())
    shown = written(marked, "table").decode()
    assert "for this CVE: “Old spelling” (old.yml)" in shown
    assert "sharing only T1190: “Odd requests” (web.yml)" in shown


def test_a_rule_for_one_cve_covers_no_other(coverage):
    assert coverage.of("T1499") is coverage.of("T1499", ["CVE-2099-0003"]) is Detected.NO
    assert coverage.of("T1486", ["CVE-2099-0009"]) is Detected.NO
    assert coverage.of("T1499", ["CVE-2099-0009"]) is Detected.YES
    assert coverage.of("T1499", ["CVE-2099-0003", "CVE-2099-0009"]) is Detected.PARTLY


def test_each_vulnerability_of_a_fleet_is_counted_by_its_best_rule(coverage, report):
    fleet = FleetRules(coverage)
    for result in report:
        fleet.add(result, 1)
    summary = fleet.summary()
    assert [*summary.own_rule, *summary.technique_only, *summary.no_rule] == [result.id for result in report]
    assert (len(summary.own_rule), len(summary.no_rule), list(summary.by_technique)) == (1, 1, ["T1190"])


def test_a_technique_with_a_rule_for_only_one_cve_still_names_its_logs(analyzer, tmp_path):
    (tmp_path / "own.yml").write_text(RULES["own.yml"])
    analyzer.run(flaw(1), flaw(2), coverage=tmp_path / "own.yml", output=tmp_path / "gaps.txt")
    before, _, logs = (tmp_path / "gaps.txt").read_text("utf-8").partition("Logs to collect")
    assert "Detected only in part: T1190" in before
    assert "T1190" in logs
