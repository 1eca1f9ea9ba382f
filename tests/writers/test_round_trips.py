"""What survives when a report is written and read again, and what STIX must leave unsaid."""

import io
import json

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from outputs import written
from reading import CVE, GHSA, OTHER, distinct, incomplete, inventory, is_exposed, refusal, rows_of

from cvelens.domain.files import NamedFile

TEXT = "SQL injection in the login form lets remote attackers read the database."


def mapped(analyzer, *files):
    return analyzer.map([row for content in files for row in rows_of(content)])


def triage(*rows):
    return "\n".join(["CVE,Host,Port,Status,Description", *(f"{row},{TEXT}" for row in rows)])


def as_bom(report):
    content = written(report, "cyclonedx").decode()
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(content) is None
    return json.loads(content)


STATES = [
    "Open",
    "Fixed",
    "Not affected",
    "In triage",
    "Risk accepted",
    "False positive",
    "Ignored",
    "Informational",
]


@pytest.mark.parametrize(
    "rows",
    [
        pytest.param([f"{CVE},web-{n},,{state}" for n, state in enumerate(STATES)], id="on one CVE"),
        pytest.param([f"CVE-2030-000{n},web,,{state}" for n, state in enumerate(STATES)], id="each alone"),
        pytest.param([f"CVE-2030-000{n},,,{state}" for n, state in enumerate(STATES[1:])], id="unnamed"),
        pytest.param([f"{CVE},web,80,Fixed", f"{CVE},web,443,Open", f"{CVE},,,Open"], id="by port"),
    ],
)
def test_each_state_survives_cyclonedx(analyzer, rows):
    def findings(content):
        flaws = inventory(content).values()
        return {(v.id, f.asset, f.package, f.version, f.location, f.state) for v in flaws for f in v.findings}

    assert findings(as_bom(mapped(analyzer, triage(*rows)))) == findings(triage(*rows))


def test_an_accepted_risk_is_no_false_positive(analyzer):
    bom = as_bom(mapped(analyzer, triage(f"{CVE},web,,Risk accepted", f"{OTHER},web,,False positive")))
    assert [entry["analysis"] for entry in bom["vulnerabilities"]] == [
        {"state": "exploitable", "response": ["will_not_fix"]},
        {"state": "false_positive"},
    ]


def test_purls_sources_and_analyses_survive_cyclonedx_and_json(analyzer):
    facts = {
        "source": {"name": "GitHub", "url": "https://advisories.example/1"},
        "analysis": {
            "state": "not_affected",
            "justification": "code_not_reachable",
            "detail": "Never called.",
        },
    }
    scan = {
        "bomFormat": "CycloneDX",
        "components": [{"bom-ref": "c", "name": "orm", "version": "1", "purl": "pkg:npm/orm@1"}],
        "vulnerabilities": [{"id": GHSA, "description": TEXT, "affects": [{"ref": "c"}], **facts}],
    }
    bom = as_bom(mapped(analyzer, written(mapped(analyzer, scan), "json")))
    assert facts.items() <= bom["vulnerabilities"][0].items()
    assert bom["components"][0]["purl"] == "pkg:npm/orm@1"
    assert inventory(bom)[GHSA].findings == inventory(scan)[GHSA].findings


@pytest.mark.parametrize("form", ["json", "jsonl", "csv", "xlsx", "cyclonedx"])
def test_an_old_report_closes_nothing_in_a_new_scan(analyzer, form):
    old = written(mapped(analyzer, triage(f"{CVE},web,,Fixed")), form)
    assert is_exposed(distinct(old, triage(f"{CVE},web,,Open"))[0])


@pytest.mark.parametrize("form", ["json", "jsonl", "csv", "xlsx", "cyclonedx"])
def test_an_incomplete_scan_stays_so_in_a_saved_report(analyzer, form):
    run = {
        "results": [{"ruleId": CVE, "message": {"text": TEXT}}],
        "invocations": [{"executionSuccessful": False}],
    }
    sbom = {"bomFormat": "CycloneDX", "components": [{"bom-ref": "c", "name": "orm"}], "vulnerabilities": []}
    files = [
        NamedFile("scan", io.BytesIO(json.dumps(c).encode()))
        for c in ({"version": "2.1.0", "runs": [run]}, sbom)
    ]
    assert {item.cause for item in incomplete(written(analyzer.map(files), form))} == {"scan", "sbom"}


@pytest.mark.parametrize("form", ["json", "csv", "xlsx", "cyclonedx"])
def test_a_report_without_results_stays_incomplete_or_clean(analyzer, form):
    sbom = {"bomFormat": "CycloneDX", "components": [{"bom-ref": "c", "name": "orm"}], "vulnerabilities": []}
    saved = written(mapped(analyzer, sbom), form)
    assert (distinct(saved), [item.cause for item in incomplete(saved)]) == ([], ["sbom"])
    assert incomplete(written(analyzer.map([]), form)) == []


def test_json_lines_without_results_cannot_pass_for_a_clean_scan(analyzer):
    assert "empty" in refusal(written(analyzer.map([]), "jsonl"), "report.jsonl")


@pytest.mark.parametrize("form", ["json", "jsonl", "csv", "xlsx"])
def test_an_invalid_row_is_remembered_once_even_if_cyclonedx_left_it_out(analyzer, form):
    report = analyzer.map([{"id": CVE, "description": TEXT}, {"id": "A-1", "description": 7}])
    assert incomplete(written(report, form)) == []
    again = mapped(analyzer, written(report, "cyclonedx"))
    assert {item.cause for item in incomplete(written(again, form))} == {"invalid"}


@pytest.mark.parametrize("form", ["json", "jsonl"])
def test_a_report_whose_only_cves_are_in_its_evidence_is_read_back(analyzer, form):
    content = written(analyzer.map({"id": "A-1", "description": TEXT}), form)
    assert b"CVE-" in content and list(inventory(content)) == ["A-1"]


def stix(report):
    return json.loads(written(report, "stix"))["objects"]


def test_stix_shows_no_attack_on_what_is_not_exposed(analyzer):
    objects = stix(mapped(analyzer, triage(f"{CVE},web,,Fixed", f"{OTHER},web,,Open")))
    names = {item["id"]: item["name"] for item in objects if item["type"] == "vulnerability"}
    targeted = {names[item["target_ref"]] for item in objects if item.get("relationship_type") == "targets"}
    assert (set(names.values()), targeted) == ({CVE, OTHER}, {OTHER})


def test_stix_agrees_with_mitres_objects_and_shares_no_reference_of_two_meanings(analyzer):
    report = analyzer.map(
        [{"id": CVE, "description": TEXT, "cwe": "89"}, TEXT, "SQL injection in a search box."]
    )
    objects = stix(report)
    (pattern,) = (item for item in objects if item.get("name") == "Exploit Public-Facing Application")
    assert pattern["created"] == pattern["modified"] == "2018-04-18T17:59:24.739Z"
    assert pattern["external_references"][0]["url"] == "https://attack.mitre.org/techniques/T1190"
    assert all(item["created"] == item["modified"] for item in objects if item["type"] == "vulnerability")
    references = {json.dumps(found) for item in objects for found in item.get("external_references", ())}
    identities = [(r["source_name"], r["external_id"]) for r in map(json.loads, references)]
    assert len(identities) == len(set(identities))
    assert {("cwe", "CWE-89"), ("cwe-predicted", "CWE-89")} <= set(identities)
