import pytest
from scans import CRASH, flaw, found

from cvelens import convert
from cvelens.domain.vulnerability import Finding, FindingState, FixState


def steps(report):
    return [(step.package, step.fix, step.assets) for step in report.plan]


def test_one_upgrade_closes_all_that_can_be_fixed_and_the_rest_comes_apart(analyzer):
    report = analyzer.map(
        flaw(1, found("a", fix="1.9.0"), found("c", fix="1.9.0", state=FindingState.FIXED)),
        flaw(2, found("a", fix="0.9.4, 1.10.0, 2.0.1"), found("b", version="1.9.5", fix="1.10.0"), kev=True),
        flaw(3, found("a", fix_state=FixState.NO_FIX, severity="critical"), text=CRASH),
        flaw(4, found("a", fix_state=FixState.WILL_NOT_FIX)),
        flaw(5, found("a", severity="low")),
    )
    (step,) = report.plan
    assert (step.package, step.fix, step.installed, step.assets) == (
        "acme",
        "1.10.0",
        ("1.0.0", "1.9.5"),
        ("a", "b"),
    )
    assert (step.vulnerabilities, step.findings) == (("CVE-2099-0002", "CVE-2099-0001"), 3)
    assert step.reason.startswith("CVE-2099-0002: known to be exploited")
    assert "T1190" in step.techniques
    assert [apart.action for apart in report.unfixed] == ["no_fix", "will_not_fix", "fix_unknown"]
    assert all(apart.detections and "M1051" not in apart.mitigations for apart in report.unfixed)
    assert report.unfixed[1].mitigations
    assert sum(each.share for each in (step, *report.unfixed)) == pytest.approx(1)


def test_scanners_that_spell_a_package_differently_share_a_step(analyzer):
    purl = "pkg:maven/org.acme/core@1.0.0"
    report = analyzer.map(
        flaw(1, found("a", "org.acme:core", fix="1.2", purl=purl), found("a", "core", purl=purl)),
        flaw(2, found("b", "core", fix="1.3", purl=purl)),
        flaw(3, found("c", "org.acme:core", fix="1.4")),
    )
    assert (steps(report), report.unfixed) == ([("org.acme:core", "1.4", ("a", "b", "c"))], [])


def test_an_upgrade_never_crosses_ecosystems_release_lines_or_distributions(analyzer):
    def debian(release, fix):
        purl = f"pkg:deb/debian/tls@1.1-1?distro=debian-{release}"
        return found(f"debian-{release}", "tls", "1.1-1", f"{fix}+deb{release}u1", purl=purl)

    report = analyzer.map(
        flaw(1, *(found(f"v{major}", version=f"{major}.0", fix="9.5, 10.2") for major in (9, 10))),
        flaw(
            2,
            found("js", "yaml", fix="1.1", ecosystem="npm"),
            found("py", "yaml", fix="1.2", ecosystem="pypi"),
        ),
        flaw(3, debian(11, "1.1-2"), debian(12, "1.1-3")),
    )
    assert {assets: fix for _, fix, assets in steps(report)} == {
        ("v9",): "9.5",
        ("v10",): "10.2",
        ("js",): "1.1",
        ("py",): "1.2",
        ("debian-11",): "1.1-2+deb11u1",
        ("debian-12",): "1.1-3+deb12u1",
    }


def test_a_network_scanners_solutions_are_grouped_by_the_patch_that_they_name(analyzer):
    solutions = [
        ("Acme httpd < 2.4.9", "Upgrade to Acme httpd version 2.4.9 or later."),
        ("Acme httpd < 2.4.10", "Upgrade to Acme httpd 2.4.10 or later."),
        ("Kernel, May", "Run 'yum update kernel' to update."),
        ("Kernel, June", "Run 'yum update\n  kernel' to update."),
        ("Mail server", "See the references."),
        ("Name server", "See the references."),
        ("Old printer", "There is no known solution at this time."),
    ]
    report = analyzer.map(
        flaw(number, Finding("host", fix=fix, check=check)) for number, (check, fix) in enumerate(solutions)
    )
    assert {(step.package or step.check, step.fix, step.findings) for step in report.plan} == {
        ("Acme httpd", "2.4.10", 2),
        (None, "Run 'yum update kernel' to update.", 2),
        ("Mail server", "See the references.", 1),
        ("Name server", "See the references.", 1),
    }
    assert [(step.check, step.action) for step in report.unfixed] == [("Old printer", "no_fix")]


def test_npms_fix_in_another_package_upgrades_that_one(analyzer):
    report = analyzer.map(flaw(1, found(None, "inner", None, "@acme/cli@3.1.4")))
    assert steps(report) == [("@acme/cli", "3.1.4", ())]


def test_steps_are_in_order_of_urgency_whatever_the_order_of_the_input(analyzer):
    rows = [
        flaw(1, *(found(f"host-{n}", "everywhere", fix="2", severity="low") for n in range(25))),
        flaw(2, found("a", "twin-b", fix="2")),
        flaw(3, found("a", "twin-a", fix="2")),
        flaw(4, found("a", "logger", fix="2", severity="medium"), kev=True),
    ]
    plan = analyzer.map(rows).plan
    assert [step.package for step in plan] == ["logger", "twin-a", "twin-b", "everywhere"]
    assert analyzer.map(rows[::-1]).plan == plan


def test_each_owner_gets_their_part_and_a_saved_report_keeps_them(analyzer, tmp_path):
    (tmp_path / "assets.csv").write_text("asset,owner\na,Shop\nb,Billing\n")
    rows = [flaw(1, *(found(name, fix="1.1") for name in "abc")), flaw(2, found("a", fix="1.2"), kev=True)]
    report = analyzer.run(rows, assets=tmp_path / "assets.csv", output=tmp_path / "saved.json").report
    assert [
        (part.owner, part.tier, part.assets, len(part.vulnerabilities)) for part in report.plan[0].tickets
    ] == [
        ("Shop", "exploited", ("a",), 2),
        ("Billing", "high", ("b",), 1),
        (None, "high", ("c",), 1),
    ]
    assert convert(tmp_path / "saved.json", resources=analyzer.resources).report.plan == report.plan


def test_updating_covers_no_flaw_that_has_no_fix(analyzer):
    unfixed = flaw(2, found(package="other", fix_state=FixState.NO_FIX))
    update = analyzer.run(flaw(1, found(fix="1.1")), unfixed).summary.plan[0]
    assert (update.id, update.covered, update.vulnerabilities) == ("M1051", 0.5, ["CVE-2099-0001"])


@pytest.mark.parametrize("fix", ["3.5.0 or later", "3.5.0 and above.", "3.5.0+"])
def test_a_version_as_people_write_it_is_an_upgrade(analyzer, fix):
    report = analyzer.map(flaw(1, found(fix=fix)), flaw(2, found(fix="3.4.2")))
    assert steps(report) == [("acme", "3.5.0", ("web",))]
