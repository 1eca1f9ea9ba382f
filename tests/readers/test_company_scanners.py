"""The scanners that are read by layouts, and the XML of network scanners."""

import json
import random
import re
from contextlib import suppress

import fuzz
import pytest
import scanner_reports as sample
from reading import CVE, GHSA, OTHER, V2, V3, distinct, incomplete, inventory, refusal, scanned, states
from scanner_reports import REPORTS, as_bytes

from cvelens import CvelensError
from cvelens.domain.vulnerability import Finding, VexAnalysis
from cvelens.readers.ecosystems import ecosystem_of, ecosystem_of_file


def only_finding(report):
    ((found,),) = (flaw.findings for flaw in inventory(report).values())
    return found


def snyk(**flaw):
    return sample.SNYK | {"vulnerabilities": [sample.SNYK_FLAW | flaw]}


def gitlab(**flaw):
    return sample.GITLAB | {"vulnerabilities": [sample.GITLAB_FLAW | flaw]}


def prisma(**flaw):
    result = sample.PRISMA_RESULT
    return {"results": [result | {"vulnerabilities": [result["vulnerabilities"][0] | flaw]}]}


def inspected(**details):
    name = "packageVulnerabilityDetails"
    return sample.INSPECTED | {name: sample.INSPECTED[name] | details}


def warned(**advisory):
    warning = sample.AUDITED_CRATE | {"advisory": sample.AUDITED_CRATE["advisory"] | advisory}
    yanked = {"kind": "yanked", "advisory": None}
    return sample.CARGO_AUDIT | {"vulnerabilities": {}, "warnings": {"a": [warning], "yanked": [yanked]}}


@pytest.mark.parametrize("kind", REPORTS)
def test_one_flaw_in_every_form(kind):
    report, facts, fields = REPORTS[kind]
    written = as_bytes(report).decode()
    # A large document is decoded a piece at a time.
    padded = written if isinstance(report, str) else written[:-1] + " " * 300_000 + written[-1]
    for content in (written, padded, written.encode("utf-16")):
        (flaw,) = inventory(content).values()
        assert (flaw.id, flaw.description, flaw.cwe, flaw.cvss) == (CVE, *facts)
        assert (flaw.findings, incomplete(content)) == ((Finding(**fields),), [])


@pytest.mark.parametrize("kind", REPORTS)
def test_a_damaged_report_is_read_or_refused_and_nothing_is_lost(kind):
    content, chance = as_bytes(REPORTS[kind][0]), random.Random(0)
    names = fuzz.names_in(content, "scan")
    assert names
    for _ in range(40):
        with suppress(CvelensError):
            fuzz.try_map(content, "scan", chance, names)


@pytest.mark.parametrize(
    ("report", "state"),
    [
        ({"ok": True, "vulnerabilities": [], "filtered": {"ignore": [sample.SNYK_FLAW]}}, "dismissed"),
        (
            sample.DEPENDENCY_CHECK_XML.replace("<vulnerability ", "<suppressedVulnerability ").replace(
                "</vulnerability>", "</suppressedVulnerability>"
            ),
            "dismissed",
        ),
        (sample.TRACKED | {"analysis": {"state": "FALSE_POSITIVE"}}, "dismissed"),
        (sample.TRACKED | {"analysis": {"state": "EXPLOITABLE", "isSuppressed": True}}, "dismissed"),
        (sample.TRACKED | {"analysis": {"state": "NOT_SET", "isSuppressed": False}}, "affected"),
        (sample.INSPECTED | {"status": "CLOSED"}, "fixed"),
        (sample.INSPECTED | {"status": "SUPPRESSED"}, "dismissed"),
        (sample.HUB_FINDING | {"RecordState": "ARCHIVED"}, "fixed"),
        (sample.HUB_FINDING | {"Workflow": {"Status": "NOTIFIED"}}, "affected"),
        (sample.HUB_FINDING | {"Workflow": {"Status": "SUPPRESSED"}}, "dismissed"),
        ({"value": [sample.DEFENDED | {"status": "Fixed", "eventTimestamp": "2030"}]}, "fixed"),
        (sample.NUCLEI | {"info": {"severity": "info"}}, "informational"),
        (sample.NUCLEI | {"info": {"severity": "unknown"}}, "affected"),
        (
            {
                "vulnerabilities": [sample.XRAY_SIMPLE | {"applicable": "Not Applicable"}],
                "securityViolations": [],
            },
            "not_affected",
        ),
        (prisma(status="fixed"), "affected"),
        (sample.WIZ_CSV.replace("Open", "Resolved"), "fixed"),
        (warned(informational="unmaintained"), "informational"),
        (warned(informational="unsound"), "affected"),
        ([sample.GO_CONFIG, sample.GO_RECORD, sample.go_finding(package="orm")], "not_affected"),
        ([{"config": {"db": "", "scan_level": "package"}}, sample.go_finding(package="orm")], "affected"),
        ([{"config": {"db": "", "scan_level": "module"}}, sample.go_finding()], "affected"),
        (sample.RAPID7_CSV.replace(",vv,", ",ev,"), "dismissed"),
        (sample.RAPID7_CSV.replace(",vv,", ",nv,"), "not_affected"),
        (sample.RAPID7_XML.replace("vulnerable-version", "error"), "under_investigation"),
        (sample.OPENVAS_XML.replace("High", "Log").replace(">7.5<", ">0.0<"), "informational"),
        (sample.OPENVAS_XML.replace("High", "False Positive").replace(">7.5<", ">-1.0<"), "dismissed"),
        (sample.QUALYS_XML.replace("Active", "Fixed"), "fixed"),
        (sample.QUALYS_XML.replace(">Vuln<", ">Ig<"), "informational"),
        (sample.QUALYS_SCAN.replace("<VULN ", "<INFO ").replace("</VULN>", "</INFO>"), "informational"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_what_counts_as_exposure(report, state):
    assert only_finding(report).state == state


@pytest.mark.parametrize(
    ("report", "fix", "fix_state"),
    [
        (snyk(fixedIn=[]), None, "no_fix"),
        (snyk(fixedIn=["1.1", "2.1"]), "1.1, 2.1", None),
        (gitlab(solution="Upgrade to versions 1.1, 2.1 or above."), "1.1, 2.1", None),
        (gitlab(solution="Upgrade orm from 1.0 to 1:1.1-2+deb12u1"), "1:1.1-2+deb12u1", None),
        (gitlab(solution="Turn filters off."), "Turn filters off.", None),
        (gitlab(solution="No solution provided"), None, "no_fix"),
        (inspected(vulnerablePackages=[{"name": "orm", "fixedInVersion": "NotAvailable"}]), None, "no_fix"),
        (prisma(status="will not fix"), None, "will_not_fix"),
        (prisma(status="open"), None, "no_fix"),
        (sample.OPENVAS_XML.replace("Upgrade.", "None.|solution_type=WillNotFix"), None, "will_not_fix"),
        ({"value": [{"cveId": CVE, "machineId": "1", "fixingKbId": None}]}, None, None),
    ],
    ids=lambda _: "",
)
def test_a_fix_or_why_there_is_none(report, fix, fix_state):
    found = only_finding(report)
    assert (found.fix, found.fix_state) == (fix, fix_state)


@pytest.mark.parametrize(
    ("report", "assets"),
    [
        (sample.SNYK | {"ok": True, "vulnerabilities": []}, {"app": None}),
        (snyk(type="license", title="GPL-3.0", identifiers={}), {"app": None}),
        (sample.DEPENDENCY_CHECK | {"dependencies": [{"fileName": "a.jar"}]}, {"app": "2030-01-05"}),
        (sample.DEPENDENCY_TRACK | {"findings": None}, {"app": None}),
        (sample.GITLAB | {"vulnerabilities": [], "dependency_files": [{"path": "go.sum"}]}, {"go.sum": None}),
        ({"findings": []}, {}),
        ({"Findings": []}, {}),
        (sample.DEFENDER | {"value": []}, {}),
        (sample.DEFENDER | {"value": [sample.DEFENDED | {"cveId": None}]}, {}),
        (sample.NUCLEI | {"matcher-status": False}, {"app": None}),
        ({"total_rows": 0, "rows": []}, {}),
        ([sample.XRAY_SCAN | {"vulnerabilities": None}], {"app": None}),
        (sample.HARBOR | {"vulnerabilities": None}, {"app": "2030-01-05"}),
        ({"results": [{"name": "app", "vulnerabilityDistribution": {}}]}, {"app": None}),
        ("\n".join(sample.PRISMA_CSV.splitlines()[:2]), {"app": None}),
        (sample.WIZ | {"result": {"osPackages": None}}, {"app": None}),
        (sample.CARGO_AUDIT | {"vulnerabilities": {"list": []}, "settings": {"ignore": [CVE]}}, {}),
        # A record with no finding is about another version of the module.
        ([sample.GO_CONFIG, sample.GO_SBOM, sample.GO_RECORD], {"app": None}),
        (
            re.sub(r"(?s)<test .*?>|<vulnerability .*</vulnerability>", "", sample.RAPID7_XML),
            {"app": "2030-01-05"},
        ),
        (re.sub(r"(?s)<(VULN_INFO|GLOSSARY)>.*</\1>", "", sample.QUALYS_XML), {"app": None}),
        ("<report><scan_start/><results/><host><ip>192.0.2.1</ip></host></report>", {"192.0.2.1": None}),
    ],
    ids=lambda _: "",
)
def test_a_clean_scan_has_no_findings_and_names_what_it_covered(report, assets):
    assert (inventory(report), incomplete(report), scanned(report)) == ({}, [], assets)


EXCEPTION = {"scanInfo": {"analysisExceptions": [{"exception": {"message": "No connection"}}]}}
# For each scanner: a report with a finding, what makes its scan a failed one, and what takes the finding out.
FAILURES = {
    "No connection": (sample.DEPENDENCY_CHECK, EXCEPTION, {"dependencies": []}),
    "status is failure": (
        sample.GITLAB,
        {"scan": {"scanner": {}, "status": "failure"}},
        {"vulnerabilities": []},
    ),
    "status is failed": (sample.XRAY_SCAN, {"status": "failed"}, {"vulnerabilities": []}),
    "status is FAILURE": (sample.WIZ, {"status": {"state": "FAILURE"}}, {"result": None}),
    "Timed out": (sample.PRISMA_RESULT, {"err": "Timed out"}, {"vulnerabilities": None}),
    "No lock file": (sample.SNYK, {"error": "No lock file"}, {"vulnerabilities": []}),
}


@pytest.mark.parametrize("cause", FAILURES)
def test_a_failed_scan_is_incomplete_or_an_error_and_covers_nothing(cause):
    report, failure, emptied = FAILURES[cause]
    (notice,) = incomplete(report | failure)
    assert (list(inventory(report | failure)), scanned(report | failure)) == ([CVE], {})
    assert notice.cause == "scan" and cause in notice.message
    assert cause in refusal(report | failure | emptied)


@pytest.mark.parametrize(
    ("report", "cause"),
    [
        (sample.RAPID7_XML.replace("finished", "stopped"), "stopped"),
        (sample.OPENVAS_XML.replace("Done", "Interrupted"), "Interrupted"),
        (sample.OPENVAS_XML.replace("<filtered>1", "<filtered>40"), "1 of 40 results"),
        (sample.QUALYS_SCAN.replace("FINISHED", "CANCELED"), "CANCELED"),
        (sample.DEFENDER | {"@odata.nextLink": "https://a.example"}, "more follow"),
        ({"findings": [sample.INSPECTED], "nextToken": "a"}, "more follow"),
        ({"value": [{"computerDnsName": "app"}]}, "a list of devices"),
        (sample.NUCLEI | {"matcher-status": False, "error": "no route"}, "could not run"),
    ],
    ids=lambda value: value if len(str(value)) < 20 else "",
)
def test_a_part_of_a_scan_is_incomplete(report, cause):
    (notice,) = incomplete(report)
    assert cause in notice.message


def test_all_the_pages_of_a_reply_are_complete():
    pages = [{"findings": [sample.INSPECTED], "nextToken": "a"}, {"findings": []}]
    assert incomplete("\n".join(map(json.dumps, pages))) == incomplete(pages) == []


@pytest.mark.parametrize(
    ("report", "cause"),
    [
        ({"ok": False, "error": "Authentication failed", "path": "."}, "Authentication failed"),
        ([sample.GO_CONFIG], "stopped before checking"),
        (
            [sample.GO_CONFIG, {"progress": {"message": "Fetching vulnerabilities"}}],
            "stopped before checking",
        ),
        ([sample.GO_CONFIG, {"vulnerability": sample.GO_RECORD}], "update govulncheck"),
        ('<SCAN><ERROR number="1">No host alive</ERROR></SCAN>', "No host alive"),
        (
            '<get_reports_response status="404" status_text="No such report"></get_reports_response>',
            "No such report",
        ),
        (sample.RAPID7_XML.replace("<test ", "<other "), "lists none on any host"),
        (sample.QUALYS_XML.replace("VULN_INFO>", "OTHER>"), "lists none on any host"),
        ("<report><package/></report>", "unknown kind of XML"),
        ("<analysis><step/></analysis>", "unknown kind of XML"),
        ({"@odata.context": "https://graph.example/$metadata#users", "value": []}, "unknown kind of JSON"),
        (sample.SNYK | {"vulnerabilities": "none"}, "damaged"),
        (sample.QUALYS_XML[:-30], "cut short"),
        (sample.PRISMA_CSV[:-65], "cut short"),
    ],
    ids=lambda value: value if len(str(value)) < 25 else "",
)
def test_what_is_no_scan_is_refused(report, cause):
    assert cause in refusal(report, "scan.xml" if str(report).startswith("<") else "scan")


def test_one_failed_scan_in_a_list_does_not_hide_the_others():
    flaws = inventory([sample.XRAY_SCAN, {"scan_id": "2", "status": "failed"}])
    assert [bool(flaw.error) for flaw in flaws.values()] == [False, True]


@pytest.mark.parametrize("padding", [0, 300_000])
def test_a_cve_in_an_unexpected_place_is_read_and_marks_the_scan(padding):
    report = sample.SNYK | {
        "binaries": [{"cve": OTHER, "notes": " " * padding}],
        "related": ["CVE-2030-0003"],
    }
    assert {name: states(flaw) for name, flaw in inventory(report).items()} == {
        CVE: ["affected"],
        OTHER: ["affected"],
    }
    assert "'binaries.cve'" in incomplete(report)[0].message


def test_an_entry_with_several_cves_gives_each_only_its_own_facts():
    shared = inventory(snyk(identifiers={"CVE": [CVE, OTHER], "CWE": ["CWE-89"]}))
    assert [(v.id, v.cwe, v.cvss) for v in shared.values()] == [(CVE, (), None), (OTHER, (), None)]
    cves = [{"cve": CVE, "cvss_v3_vector": V3}, {"cve": OTHER, "cvss_v2_vector": V2}]
    apart = inventory({"total_rows": 1, "rows": [sample.XRAY_ROW | {"cves": cves}]})
    assert [(v.id, v.cvss) for v in apart.values()] == [(CVE, V3), (OTHER, V2)]


def test_related_cves_count_only_under_an_advisory():
    assert list(inventory(inspected(relatedVulnerabilities=[OTHER]))) == [CVE]
    assert inventory(inspected(vulnerabilityId=GHSA, relatedVulnerabilities=[OTHER]))[OTHER].aliases == (
        GHSA,
    )


def test_a_security_hub_finding_without_vulnerabilities_goes_by_its_title():
    bare = sample.HUB_FINDING | {"Vulnerabilities": []}
    control = bare | {"Title": "Buckets block public access", "Compliance": {"SecurityControlId": "S3.1"}}
    assert list(inventory([bare, control])) == [CVE, "S3.1"]


def test_a_security_hub_finding_is_on_each_of_its_resources():
    (flaw,) = inventory(sample.HUB_FINDING | {"Resources": [{"Id": "web"}, {"Id": "db"}]}).values()
    assert [found.asset for found in flaw.findings] == ["web", "db"]


def test_an_image_goes_by_its_name_and_tag_and_a_system_package_by_its_full_version():
    image = {"repositoryName": "shop", "imageTags": ["2.1"], "imageHash": "sha256:ab"}
    packages = [{"name": "orm", "epoch": 2, "version": "1.0", "release": "3.el9"}]
    resources = [{"id": "arn", "details": {"awsEcrContainerImage": image}}]
    found = only_finding(inspected(vulnerablePackages=packages) | {"resources": resources})
    assert (found.asset, found.version) == ("shop:2.1", "2:1.0-3.el9")

    project = {"projectName": "docker-image|acme/shop", "path": "registry:5000/acme/shop:2.1/shop"}
    found = only_finding(snyk(language="linux", name="orm-source/liborm") | project)
    assert (found.asset, found.package) == ("registry:5000/acme/shop:2.1", "liborm")

    row = sample.XRAY_ROW | {"vulnerable_component": "deb://debian:bookworm:orm:2:1.0-3"}
    found = only_finding({"total_rows": 1, "rows": [row]})
    assert (found.package, found.version, found.ecosystem) == ("orm", "2:1.0-3", "deb")


def test_triage_keeps_its_reason():
    analysis = {"state": "NOT_AFFECTED", "justification": "CODE_NOT_REACHABLE", "detail": "No filters."}
    expected = VexAnalysis("not_affected", "code_not_reachable", (), "No filters.")
    assert only_finding(sample.TRACKED | {"analysis": analysis}).analysis == expected


def test_a_tools_own_id_holds_across_its_files_and_forms():
    xml, table = (text.replace(CVE, "") for text in (sample.RAPID7_XML, sample.RAPID7_CSV))
    (flaw,) = distinct(xml, table.replace("app,APP", "web"))
    assert (flaw.id, [found.asset for found in flaw.findings]) == ("orm-sqli", ["app", "web"])
    assert list(inventory(xml.replace("ORM-sqli", f"orm-{CVE.lower()}"))) == [CVE]


def test_a_column_of_a_package_table_can_be_chosen():
    assert inventory(sample.WIZ_CSV, columns=(("asset", "ID"),))[CVE].findings[0].asset == "1"


def test_ecosystems_by_name_and_by_file():
    names = {"node-pkg": "npm", "Red Hat Enterprise Linux 9": "rpm", "crates.io": "cargo", "OS": None}
    assert {name: ecosystem_of(name) for name in names} == names
    files = {"a/go.sum": "golang", "lib\\go-agent.jar": "maven", "/usr/bin/python": ""}
    assert {file: ecosystem_of_file(file) for file in files} == files
