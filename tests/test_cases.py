"""The inputs in the data folder's `cases` give their right results through the command, Python and HTTP."""

import json
import shutil
from pathlib import Path

import msgspec
import pytest
from all_interfaces import through_all
from serving import Server

from cvelens import Report, write
from cvelens.defences.risk import exposed_assets, is_exposed, severity

LOG4SHELL = "CVE-2021-44228"
THREE = [LOG4SHELL, "CVE-2014-0160", "CVE-2021-26855"]


def exposed(report):
    return [result.id for result in report if is_exposed(result)]


def findings(*fields):
    return lambda report: [tuple(getattr(f, name) for name in fields) for r in report for f in r.findings]


def assets(report):
    return [sorted(exposed_assets(result)) for result in report]


def severities(report):
    return {result.id: severity(result) for result in report}


def causes(report):
    return [item.cause for item in report.incomplete if item.cause in ("scan", "sbom")]


STATES = findings("asset", "state")
# For each group of files: what to look at in the report, and its right value.
CASES = {
    "open-and-fixed.csv": (STATES, [("shop", "affected"), ("blog", "fixed")]),
    "ticket-rejected.csv": (lambda report: (exposed(report), assets(report)), ([LOG4SHELL], [["web-1"]])),
    "withdrawn-placeholders.csv": (exposed, THREE),
    "trivy-columns.csv": (exposed, [LOG4SHELL]),
    "merged-cells.xlsx": (STATES, [("web-1", "fixed"), ("web-2", "affected")]),
    "annotated-ids.txt": (exposed, THREE),
    "decorated-ids.csv": (exposed, THREE),
    "cve-in-rule-id.sarif": (
        lambda report: (exposed(report), report[0].aliases[0][:4]),
        ([LOG4SHELL], "BDSA"),
    ),
    "prisma.json": (exposed, [LOG4SHELL]),
    "wiz.csv": (exposed, [LOG4SHELL]),
    "rapid7.csv": (exposed, [LOG4SHELL]),
    "snyk-list.json": (exposed, [LOG4SHELL]),
    "nmap.txt": (lambda report: LOG4SHELL in exposed(report), True),
    "unscanned.cdx.json": (
        lambda report: (causes(report), "Trivy's JSON" in report.incomplete[0].message),
        (["sbom"], True),
    ),
    "alias-placeholder.csv": (len, 3),
    "team-a.csv team-b.csv": (
        lambda report: (exposed(report)[0], assets(report)),
        (LOG4SHELL, [["web-1"], ["blog-1"]]),
    ),
    "two-tools.sarif": (len, 2),
    "repeated-affects.cdx.json": (STATES, [("shop", "affected")]),
    "repeated-affects.cdx.json repeated-affects.cdx.json": (STATES, [("shop", "affected")]),
    "qualys-no-hostname.csv": (assets, [["192.0.2.1", "192.0.2.2", "192.0.2.3"]]),
    "false-positive-column.csv": (
        lambda report: (exposed(report), findings("state")(report)),
        ([], [("dismissed",)]),
    ),
    "csaf-groups.json": (
        lambda report: [(f.asset, f.severity, bool(f.fix)) for f in report[0].findings],
        [("Alpha", "critical", True), ("Beta", "critical", True), ("Gamma", "low", False)],
    ),
    "severity-word.sarif": (findings("severity"), [("critical",)]),
    "osv-ubuntu.json": (lambda report: severities(report)["CVE-2031-1013"], "high"),
    "govulncheck.sarif": (findings("state"), [("not_affected",)]),
    "triage.csv": (findings("state"), [("affected",), ("fixed",), ("dismissed",), ("dismissed",)]),
    "shop.cdx.json shop-vex.cdx.json": (findings("state"), [("not_affected",)]),
    "operator-list.json": (exposed, [LOG4SHELL]),
    "partial-run.sarif": (lambda report: (len(exposed(report)), causes(report)), (1, ["scan"])),
    "stray-cell.xlsx": (len, 1),
}


@pytest.fixture(scope="module")
def server(shared, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("served")) as running:
        yield running


@pytest.fixture
def mapped(shared, analyzer, server, tmp_path, monkeypatch):
    """The exit code and the report, once all three interfaces agree on them."""
    shutil.copytree(shared / "cases", tmp_path, dirs_exist_ok=True, copy_function=shutil.copyfile)
    tmp_path.chmod(0o700)
    monkeypatch.chdir(tmp_path)

    def agreed(names, **options):
        outcomes = through_all(names.split(), options, analyzer, server)
        assert outcomes["command"] == outcomes["python"] == outcomes["http"]
        code, report = outcomes["command"]
        return code, msgspec.convert(report, Report)

    return agreed


def test_no_case_is_left_out(shared):
    files = {path.name for path in (shared / "cases").iterdir() if path.suffix != ".md"}
    assert files == {name for names in CASES for name in names.split()}


@pytest.mark.parametrize("names", CASES)
def test_each_case_gives_its_right_result(mapped, names):
    observe, right = CASES[names]
    code, report = mapped(names)
    assert (code, observe(report)) == (0, right)


@pytest.mark.parametrize("name", ["unscanned.cdx.json", "partial-run.sarif"])
def test_an_incomplete_scan_blocks_a_gate_even_after_being_saved(mapped, name):
    code, report = mapped(name, fail_on="T1531")
    assert (code, mapped(name, fail_on="T1531", allow_incomplete=True)[0]) == (2, 0)
    for saved in ("saved.json", "saved.cdx.json"):
        write(report, saved)
        assert mapped(saved, fail_on="T1531")[0] == 2


def test_states_survive_cyclonedx_and_an_accepted_risk_is_no_false_positive(mapped):
    _, report = mapped("triage.csv")
    write(report, "triage.cdx.json")
    assert sorted(STATES(mapped("triage.cdx.json")[1])) == sorted(STATES(report))
    written = json.loads(Path("triage.cdx.json").read_bytes())["vulnerabilities"]
    assert [v["id"] for v in written if v.get("analysis", {}).get("state") == "false_positive"] == [THREE[2]]
