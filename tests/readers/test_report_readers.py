import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import CVE, GHSA, OTHER, V2, V3, incomplete, inventory, refusal, states

from cvelens.domain.errors import InputError
from cvelens.domain.vulnerability import Finding

TEXT = "SQL injection in the search form, unlike CVE-2030-9999."
LINK = "https://nvd.example/CVE-2030-8888"

TRIVY_ENTRY = {
    "VulnerabilityID": CVE,
    "PkgName": "orm",
    "InstalledVersion": "1.0",
    "FixedVersion": "1.1",
    "Status": "fixed",
    "Severity": "HIGH",
    "Description": TEXT,
    "CweIDs": ["CWE-89"],
    "CVSS": {"nvd": {"V2Vector": V2, "V3Vector": V3}},
    "References": [LINK],
}
TRIVY_RESULT = {"Target": "app", "Vulnerabilities": [TRIVY_ENTRY]}
TRIVY = {"SchemaVersion": 2, "ArtifactName": "app", "Results": [TRIVY_RESULT]}
GRYPE_MATCH = {
    "vulnerability": {"id": GHSA, "severity": "High", "fix": {"versions": ["1.1"]}},
    "relatedVulnerabilities": [
        {"id": CVE, "description": TEXT, "cvss": [{"vector": V3}], "cwes": [{"cve": CVE, "cwe": "CWE-89"}]}
    ],
    "artifact": {"name": "orm", "version": "1.0"},
}
GRYPE = {"matches": [GRYPE_MATCH], "source": {"target": {"userInput": "app"}}}
OSV = {
    "id": GHSA,
    "modified": "2030-01-01T00:00:00Z",
    "aliases": [CVE],
    "related": [OTHER],
    "details": TEXT,
    "severity": [{"type": "CVSS_V3", "score": V3}],
    "affected": [{"package": {"name": "orm"}, "ranges": [{"type": "SEMVER", "events": [{"fixed": "1.1"}]}]}],
    "database_specific": {"cwe_ids": ["CWE-89"], "severity": "HIGH"},
}
OSV_PACKAGE = {
    "package": {"name": "orm", "version": "1.0"},
    "vulnerabilities": [OSV, {"id": "GO-2030-0001", "aliases": [GHSA]}],
}
CYCLONEDX = {
    "bomFormat": "CycloneDX",
    "metadata": {"component": {"name": "app"}},
    "components": [{"name": "outer", "components": [{"bom-ref": "r1", "name": "orm", "version": "1.0"}]}],
    "vulnerabilities": [
        {
            "id": GHSA,
            "references": [{"id": CVE}],
            "description": TEXT,
            "cwes": [89],
            "ratings": [{"severity": "high", "vector": V3}],
            "recommendation": "Upgrade orm to version 1.1",
            "affects": [{"ref": "r1"}],
        }
    ],
}
CYCLONEDX_XML = f"""<bom xmlns="http://cyclonedx.org/schema/bom/1.6">
<metadata><component type="application"><name>app</name></component></metadata>
<components><component bom-ref="r1"><name>orm</name><version>1.0</version></component></components>
<vulnerabilities><vulnerability><id>{CVE}</id><description>{TEXT}</description><cwes><cwe>89</cwe></cwes>
<ratings><rating><severity>high</severity><vector>{V3}</vector></rating></ratings>
<recommendation>Upgrade orm to version 1.1</recommendation>
<affects><target><ref>r1</ref></target></affects></vulnerability></vulnerabilities></bom>"""
SARIF_RULE = {
    "id": CVE,
    "fullDescription": {"text": TEXT},
    "properties": {"cvssv3_vector": V3, "tags": ["external/cwe/cwe-089"]},
}
SARIF_RESULT = {
    "ruleIndex": 0,
    "message": {"text": "Package: orm\nInstalled Version: 1.0\nSeverity: HIGH\nFixed Version: 1.1"},
    "locations": [{"physicalLocation": {"artifactLocation": {"uri": "app"}}}],
}
CSAF = {
    "document": {"csaf_version": "2.0", "tracking": {"id": "ACME-SA-1"}},
    "product_tree": {
        "full_product_names": [{"product_id": "A", "name": "app"}],
        "branches": [
            {"category": "product_version", "name": "1.0", "product": {"product_id": "B", "name": "orm"}}
        ],
        "relationships": [
            {
                "product_reference": "B",
                "relates_to_product_reference": "A",
                "full_product_name": {"product_id": "AB"},
            }
        ],
    },
    "vulnerabilities": [
        {
            "cve": CVE,
            "cwe": {"id": "CWE-89"},
            "notes": [
                {"category": "legal_disclaimer", "text": "As is."},
                {"category": "description", "text": TEXT},
            ],
            "scores": [{"products": ["AB"], "cvss_v3": {"vectorString": V3, "baseSeverity": "HIGH"}}],
            "product_status": {"known_affected": ["AB"]},
            "remediations": [{"category": "vendor_fix", "details": "1.1", "product_ids": ["AB"]}],
        }
    ],
}
ADVISORY = {
    "ghsa_id": GHSA,
    "identifiers": [{"value": CVE}],
    "description": TEXT,
    "cwes": [{"cwe_id": "CWE-89"}],
    "cvss_severities": {"cvss_v3": {"vector_string": V3}},
}
ALERT = {
    "state": "open",
    "dependency": {"manifest_path": "app"},
    "security_advisory": ADVISORY,
    "security_vulnerability": {
        "package": {"name": "orm"},
        "severity": "high",
        "first_patched_version": {"identifier": "1.1"},
    },
}
QUERIED_ALERT = {
    "vulnerableManifestPath": "app",
    "vulnerableRequirements": "= 1.0",
    "securityVulnerability": {
        "package": {"name": "orm"},
        "severity": "HIGH",
        "firstPatchedVersion": {"identifier": "1.1"},
        "advisory": {
            "identifiers": [{"value": GHSA}, {"value": CVE}],
            "description": TEXT,
            "cwes": {"nodes": [{"cweId": "CWE-89"}]},
            "cvss": {"vectorString": V3},
        },
    },
}
NPM_ADVISORY = {
    "id": 7,
    "cves": [CVE],
    "overview": TEXT,
    "cwe": "CWE-89",
    "cvss": {"vectorString": V3},
    "module_name": "orm",
    "severity": "high",
    "patched_versions": "1.1",
    "findings": [{"version": "1.0"}],
}
NVD = {
    "id": CVE,
    "descriptions": [{"lang": "en", "value": TEXT}],
    "weaknesses": [{"source": "nvd@nist.gov", "description": [{"value": "CWE-89"}]}],
    "metrics": {"cvssMetricV31": [{"cvssData": {"vectorString": V3}}], "ssvcV203": [{}]},
    "affected": [{"vendor": "Acme"}],
}
OLD_NVD = {
    "cve": {
        "CVE_data_meta": {"ID": CVE},
        "description": {"description_data": NVD["descriptions"]},
        "problemtype": {"problemtype_data": NVD["weaknesses"]},
    },
    "impact": {"baseMetricV3": {"cvssV3": {"vectorString": V3}}},
}
CVE5 = {
    "cveMetadata": {"cveId": CVE},
    "containers": {
        "cna": {
            "descriptions": NVD["descriptions"],
            "problemTypes": [{"descriptions": [{"cweId": "CWE-89"}]}],
            "metrics": [{"cvssV3_1": {"vectorString": V3}}],
        }
    },
}


def sarif(*results, **run):
    tool = {"driver": {"name": "Scanner", "rules": [SARIF_RULE]}}
    return {"version": "2.1.0", "runs": [{"tool": tool, "results": list(results), **run}]}


def osv_scan(package):
    return {"results": [{"source": {"path": "app"}, "packages": [package]}]}


def found(asset="app", version="1.0", **others):
    return (Finding(asset, "orm", version, "1.1", "high", **others),)


REPORTS = {
    "trivy": (TRIVY, found()),
    "trivy array": ([TRIVY_RESULT], found()),
    "trivy cluster": (
        {"ClusterName": "c", "Resources": [{"Kind": "Pod", "Name": "web", "Results": [TRIVY_RESULT]}]},
        found("Pod/web", location="app"),
    ),
    "grype": (GRYPE, found()),
    "osv": (OSV, ()),
    "osv query": ({"vulns": [OSV]}, ()),
    "osv-scanner": (osv_scan(OSV_PACKAGE), found()),
    "cyclonedx": (CYCLONEDX, found()),
    "sarif": (sarif(SARIF_RESULT), found()),
    "csaf": (CSAF, found()),
    "github advisory": (ADVISORY, ()),
    "dependabot rest": ([ALERT], found(version=None)),
    "dependabot graphql": (
        {"data": {"repository": {"vulnerabilityAlerts": {"edges": [{"node": QUERIED_ALERT}]}}}},
        found(),
    ),
    "npm 6": ({"advisories": {"7": NPM_ADVISORY}, "metadata": {}}, found(None, ecosystem="npm")),
    "yarn": ({"type": "auditAdvisory", "data": {"advisory": NPM_ADVISORY}}, found(None, ecosystem="npm")),
    "nvd": ({"format": "NVD_CVE", "vulnerabilities": [{"cve": NVD}]}, ()),
    "nvd item": (NVD, ()),
    "nvd 1.1": ({"CVE_Items": [OLD_NVD]}, ()),
    "cve 5": (CVE5, ()),
}


@pytest.mark.parametrize("kind", REPORTS)
def test_one_flaw_in_every_format(kind):
    report, findings = REPORTS[kind]
    written = json.dumps(report, sort_keys=True)
    padded = written[:-1] + " " * 300_000 + written[-1]
    for content in (report, written, padded, json.dumps(report, indent=0).encode("utf-16")):
        (flaw,) = inventory(content).values()
        assert (flaw.id, flaw.description, flaw.cwe, flaw.cvss) == (CVE, TEXT, ("CWE-89",), V3)
        assert flaw.findings == findings


def test_cyclonedx_as_xml():
    flaw = inventory(CYCLONEDX_XML)[CVE]
    assert (flaw.description, flaw.cwe, flaw.cvss, flaw.findings) == (TEXT, ("CWE-89",), V3, found())


def test_formats_that_say_less():
    entry = {"id": "PYSEC-2030-1", "aliases": [CVE], "description": TEXT, "fix_versions": ["1.1"]}
    audited = [{"name": "local", "skip_reason": "?"}, {"name": "orm", "version": "1.0", "vulns": [entry]}]
    for report in (audited, {"dependencies": audited, "fixes": []}):
        assert inventory(report)[CVE].findings == (Finding(None, "orm", "1.0", "1.1", ecosystem="pypi"),)

    via = {"url": f"https://github.com/advisories/{GHSA}", "title": TEXT, "severity": "moderate"}
    packages = {"orm": {"via": [via, via], "nodes": ["a", "b"]}, "web": {"via": ["orm"]}}
    (flaw,) = inventory({"auditReportVersion": 2, "vulnerabilities": packages}).values()
    assert flaw.id == GHSA
    assert [(f.package, f.severity, f.location) for f in flaw.findings] == [
        ("orm", "medium", p) for p in "ab"
    ]

    assert inventory({"catalogVersion": "1", "vulnerabilities": [{"cveID": CVE}]})[CVE].kev
    image = {"artifact": {"repository": "app", "tag": "1"}, "vulnerabilities": [{"vulnerabilityID": CVE}]}
    assert inventory({"apiVersion": "v1", "items": [{"report": image}]})[CVE].findings == (
        Finding("app:1", fix_state="no_fix"),
    )


def test_reports_one_after_another():
    other = ALERT | {"dependency": {"manifest_path": "blog"}}
    pages = json.dumps([ALERT], indent=2) + json.dumps([other], indent=2)
    assert len(inventory(pages)[CVE].findings) == 2
    assert len(inventory([[ALERT], [other]])[CVE].findings) == 2
    lines = (TRIVY, GRYPE | {"source": {"target": "blog"}}, {"id": CVE})
    assert len(inventory("\n".join(map(json.dumps, lines)))[CVE].findings) == 2
    assert "line 2: JSON is cut short" in refusal(f"{json.dumps(TRIVY)}\n{json.dumps(TRIVY)[:40]}")


def with_analysis(state):
    return CYCLONEDX | {"vulnerabilities": [CYCLONEDX["vulnerabilities"][0] | {"analysis": {"state": state}}]}


SUPPRESSED = {"Type": "vulnerability", "Status": "fixed", "Finding": TRIVY_ENTRY}
UNCALLED = [{"ids": [GHSA], "experimental_analysis": {GHSA: {"called": False}}}]
UNIMPORTANT = [{"ids": [GHSA], "experimental_analysis": {GHSA: {"called": True, "unimportant": True}}}]
NOT_CALLED = "Your code imports orm, but doesn\u2019t appear to call any of the vulnerable symbols."
STATEMENT = {"vulnerability": {"name": CVE}, "products": [{"@id": "app"}], "status": "not_affected"}


@pytest.mark.parametrize(
    ("report", "state"),
    [
        ([{"Target": "app", "Vulnerabilities": [TRIVY_ENTRY | {"Status": "not_affected"}]}], "not_affected"),
        ([{"Target": "app", "Vulnerabilities": [TRIVY_ENTRY | {"Status": "will_not_fix"}]}], "affected"),
        (TRIVY | {"Results": [{"Target": "app", "ExperimentalModifiedFindings": [SUPPRESSED]}]}, "fixed"),
        (GRYPE | {"matches": [], "ignoredMatches": [GRYPE_MATCH]}, "dismissed"),
        (osv_scan(OSV_PACKAGE | {"groups": UNCALLED}), "not_affected"),
        (osv_scan(OSV_PACKAGE | {"groups": UNIMPORTANT}), "informational"),
        (sarif(SARIF_RESULT | {"message": {"text": NOT_CALLED}}), "not_affected"),
        (with_analysis("not_affected"), "not_affected"),
        (with_analysis("resolved"), "fixed"),
        (with_analysis("in_triage"), "under_investigation"),
        (with_analysis("exploitable"), "affected"),
        (CSAF | {"vulnerabilities": [{"cve": CVE, "product_status": {"fixed": ["A"]}}]}, "fixed"),
        ({"@context": "https://openvex.dev/ns/v0.2.0", "statements": [STATEMENT]}, "not_affected"),
        ([ALERT | {"state": "auto_dismissed"}], "dismissed"),
        ([QUERIED_ALERT | {"dismissedAt": "2030-01-01"}], "dismissed"),
        (sarif(SARIF_RESULT | {"suppressions": [{"kind": "inSource"}]}), "dismissed"),
        (sarif(SARIF_RESULT | {"suppressions": [{"status": "rejected"}]}), "affected"),
    ],
)
def test_what_counts_as_exposure(report, state):
    assert states(inventory(report)[CVE]) == [state]


@pytest.mark.parametrize(("kind", "severity"), [("fail", "medium"), ("review", "none")])
def test_a_sarif_result_without_a_level(kind, severity):
    log = {"version": "2.1.0", "runs": [{"results": [{"ruleId": CVE, "kind": kind}]}]}
    assert inventory(log)[CVE].findings[0].severity == severity


def test_the_latest_openvex_statement_on_a_product_stands():
    def said(status, product, **time):
        return {"vulnerability": {"name": CVE}, "products": [{"@id": product}], "status": status, **time}

    statements = [
        said("fixed", "shop", timestamp="2030-01-02T23:00:00-05:00"),
        said("affected", "shop", timestamp="2030-01-03T01:00:00.123456789Z"),
        said("not_affected", "blog", timestamp="2030-01-01T00:00:00Z"),
        said("affected", "blog"),
    ]
    document = {"@context": "https://openvex.dev/ns/v0.2.0", "timestamp": "2030-02-01T00:00:00Z"}
    findings = inventory(document | {"statements": statements})[CVE].findings
    assert [(found.asset, found.state) for found in findings] == [("shop", "fixed"), ("blog", "affected")]


def test_an_advisory_on_two_cves_gives_two_vulnerabilities():
    related = [{"id": CVE, "description": "First."}, {"id": OTHER, "description": "Second."}]
    match = GRYPE_MATCH | {"vulnerability": {"id": "ALAS-2030-1"}, "relatedVulnerabilities": related}
    flaws = inventory(GRYPE | {"matches": [match]})
    assert [(v.id, v.description, v.aliases) for v in flaws.values()] == [
        (CVE, "First.", ("ALAS-2030-1",)),
        (OTHER, "Second.", ("ALAS-2030-1",)),
    ]
    flaws = inventory(osv_scan(OSV_PACKAGE | {"vulnerabilities": [OSV | {"aliases": [CVE, OTHER]}]}))
    assert [(v.id, v.borrowed, len(v.findings)) for v in flaws.values()] == [(CVE, True, 1), (OTHER, True, 1)]


@pytest.mark.parametrize(
    "extra",
    [
        {"modified": "2030"},
        {"affected": "1.x"},
        {"components": [{"name": "a"}]},
        {"version": {"max": 2}, "host": "a"},
    ],
)
def test_a_users_row_is_not_taken_for_a_report(extra):
    flaw = inventory({"id": "A-1", "description": TEXT, "cwe_id": 89, **extra})["A-1"]
    assert (flaw.description, flaw.cwe) == (TEXT, ("CWE-89",))


def test_withdrawn_records():
    assert inventory(OSV | {"aliases": [], "withdrawn": "2030-01-02T00:00:00Z"})[GHSA].rejected
    assert inventory({"cveMetadata": {"cveId": CVE, "state": "REJECTED"}})[CVE].rejected
    assert inventory([{"id": CVE, "state": "REJECTED"}])[CVE].rejected


@pytest.mark.parametrize(
    "report",
    [
        {"SchemaVersion": 2, "ArtifactName": "app"},
        {"SchemaVersion": 2, "Results": None},
        [{"Target": "app", "Vulnerabilities": None}],
        {"ClusterName": "c"},
        {"matches": [], "descriptor": {}},
        {"results": []},
        {"bomFormat": "CycloneDX", "components": [{"name": "a", "bom-ref": "a"}], "vulnerabilities": []},
        sarif(),
        [],
        {"format": "NVD_CVE", "vulnerabilities": []},
    ],
)
def test_an_empty_report_has_no_findings(report):
    assert inventory(report) == {}


@pytest.mark.parametrize(
    ("report", "cause"),
    [
        ({"error": {"code": "ENOLOCK", "summary": "no lockfile"}}, "ENOLOCK no lockfile"),
        ({"message": "Bad credentials", "status": "401"}, "Bad credentials"),
        ({"data": {"repository": None}, "errors": [{"message": "no such repository"}]}, "no such repository"),
        ({"title": "Not Found", "status": 404, "detail": "gone"}, "unknown kind of JSON"),
        (sarif(invocations=[{"executionSuccessful": False}]), "Scanner did not run successfully"),
        (sarif(results=None), "recorded no results"),
        ({"ClusterName": "c", "Resources": [{"Name": "web", "Error": "cannot pull"}]}, "cannot pull"),
        ({"bomFormat": "CycloneDX", "components": [{"name": "a", "bom-ref": "a"}]}, "no scan results"),
        (TRIVY | {"Results": "none"}, "Trivy report: damaged"),
        ({"summary": "2 vulnerable paths", "vulnerabilities": [{"id": "X-1"}]}, "unknown kind of JSON"),
        ([{"id": "scan-1", "findings": [{"id": "X-1"}]}], "unknown kind of JSON"),
        ({"results": [], "errors": [], "paths": {}}, "unknown kind of JSON"),
        ({"name": "app", "description": "A shop.", "dependencies": {"orm": "1"}}, "unknown kind of JSON"),
        ({}, "unknown kind of JSON"),
        ("null", "screen output"),
        (f"Scanning app\n{json.dumps(TRIVY, indent=2)}", "screen output"),
        (json.dumps(TRIVY)[:-9], "cut short"),
        ("2030-01-01T10:00:00Z\tFATAL\timage scan error: unable to find the image", "screen output"),
        (
            "NAME  INSTALLED  FIXED-IN  VULNERABILITY\norm   1.0        1.1       CVE-2030-0001",
            "screen output",
        ),
        ("<!DOCTYPE html><html><body>Sign in</body></html>", "a web page"),
        ("<report><result>Overflow</result></report>", "unknown kind of XML"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_failed_or_unknown_report_is_an_error(report, cause):
    assert cause in refusal(report)


@pytest.mark.parametrize(
    "invocation",
    [
        {"executionSuccessful": False},
        {"executionSuccessful": True, "toolExecutionNotifications": [{"level": "error"}]},
    ],
)
def test_a_scan_that_failed_in_part_gives_its_findings_and_says_so(invocation):
    failed = sarif(SARIF_RESULT, invocations=[invocation])
    beside_a_clean_run = sarif() | {"runs": sarif()["runs"] + sarif(invocations=[invocation])["runs"]}
    assert list(inventory(failed)) == [CVE]
    for report in (failed, beside_a_clean_run):
        (item,) = incomplete(report)
        assert item.cause == "scan" and item.message.startswith("stdin: the scan failed in part: Scanner")


@pytest.mark.parametrize(("tool", "causes"), [("trivy", ["sbom"]), ("acme-sbom", ["sbom"]), ("grype", [])])
def test_an_sbom_without_vulnerabilities_may_never_have_been_scanned(tool, causes):
    bom = CYCLONEDX | {"metadata": {"tools": [{"name": tool}]}, "vulnerabilities": []}
    assert [item.cause for item in incomplete(bom)] == causes


def test_csaf_threats_and_fixes_hold_for_their_own_products_and_groups():
    tree = {"product_groups": [{"group_id": "G", "product_ids": ["a", "b"]}]}
    entry = {
        "cve": CVE,
        "product_status": {"known_affected": ["a", "b", "c", "d"], "fixed": ["d"]},
        "threats": [
            {"category": "impact", "details": "Low", "product_ids": ["c"]},
            {"category": "impact", "details": "Critical", "group_ids": ["G"]},
            {"category": "impact", "details": "Moderate"},
        ],
        "remediations": [
            {"category": "vendor_fix", "details": "2", "group_ids": ["G"], "product_ids": ["d"]}
        ],
    }
    findings = inventory(CSAF | {"product_tree": tree, "vulnerabilities": [entry]})[CVE].findings
    assert [(f.asset, f.severity, f.fix, f.exposed) for f in findings] == [
        ("a", "critical", "2", True),
        ("b", "critical", "2", True),
        ("c", "low", None, True),
        ("d", "medium", "2", True),
    ]


@pytest.mark.parametrize(
    "rule",
    [
        {"id": f"ACME-7 ({CVE})"},
        {"id": "ACME-7", "properties": {"cve": [CVE]}},
        {"id": "ACME-7", "shortDescription": {"text": f"SQL injection ({CVE})"}},
    ],
)
def test_a_sarif_rule_of_the_tools_own_gives_its_cve(rule):
    rule = rule | {"properties": rule.get("properties", {}) | {"security-severity": "Critical"}}
    flaw = inventory(sarif({"ruleIndex": 0}, tool={"driver": {"rules": [rule]}}))[CVE]
    assert (flaw.aliases, flaw.findings[0].severity) == (("ACME-7",), "critical")


def test_ubuntus_priority_is_the_severity_whichever_record_comes_first():
    own = {"id": f"UBUNTU-{CVE}", "upstream": [CVE], "severity": [{"type": "Ubuntu", "score": "high"}]}
    records = [{"id": "USN-1-1", "upstream": [CVE, OTHER]}, own]
    flaws = inventory(osv_scan(OSV_PACKAGE | {"vulnerabilities": records}))
    assert [(v.id, [f.severity for f in v.findings]) for v in flaws.values()] == [
        (CVE, ["high"]),
        (OTHER, [None]),
    ]


def test_other_kinds_of_trivy_operator_report_are_left_out():
    image = {"artifact": {"repository": "app"}, "vulnerabilities": [{"vulnerabilityID": CVE}]}
    assert list(
        inventory({"apiVersion": "v1", "items": [{"report": {"checks": []}}, {"report": image}]})
    ) == [CVE]


def test_an_open_alert_outlasts_the_withdrawal_of_a_duplicate_advisory():
    assert not inventory([ALERT | {"security_advisory": ADVISORY | {"withdrawn_at": "2030"}}])[CVE].rejected


def test_a_failed_workload_is_accounted_for_beside_the_others():
    resources = [{"Name": "db", "Error": "cannot pull"}, {"Name": "web", "Results": [TRIVY_RESULT]}]
    flaws = inventory({"ClusterName": "c", "Resources": resources})
    assert (list(flaws), flaws["db"].error) == (["db", CVE], "stdin: the scan of db failed: cannot pull")


@settings(max_examples=400)
@given(
    st.sampled_from(list(REPORTS)),
    st.sampled_from([None, 0, 1.5, True, "x", [], [3], {}, {"a": 1}]),
    st.data(),
)
def test_any_damage_gives_rows_or_a_clear_error(kind, junk, data):
    parent = report = copy.deepcopy(REPORTS[kind][0])
    while True:
        key = data.draw(st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent))))
        if not (parent[key] and isinstance(parent[key], dict | list) and data.draw(st.integers(0, 4))):
            break
        parent = parent[key]
    parent[key] = junk
    try:
        assert all(inventory(report))
    except InputError as error:
        assert str(error).startswith("stdin")


@pytest.mark.parametrize("form", ["json", "jsonl", "csv", "xlsx", "cyclonedx"])
def test_a_report_of_our_own_gives_back_its_facts_and_no_prediction(form, cli, tmp_path):
    bare = TRIVY_ENTRY | {"VulnerabilityID": OTHER, "CweIDs": None, "Status": "not_affected"}
    scan = json.dumps([{"Target": "app", "Vulnerabilities": [TRIVY_ENTRY, bare]}])
    assert cli("map", "-", "-f", form, "-o", "report", stdin=scan).returncode == 0
    before, after = inventory(scan), inventory((tmp_path / "report").read_bytes())
    assert {v.id: (v.description, v.cwe) for v in after.values()} == {
        CVE: (TEXT, ("CWE-89",)),
        OTHER: (TEXT, ()),
    }
    if form != "csv":
        assert [states(v) for v in after.values()] == [["affected"], ["not_affected"]]
    if form.startswith("json"):
        assert after == before


def test_an_audit_that_skipped_every_package_is_not_clean():
    with pytest.raises(InputError, match="every package was skipped: not in the index"):
        inventory({"dependencies": [{"name": "orm", "skip_reason": "not in the index"}], "fixes": []})
