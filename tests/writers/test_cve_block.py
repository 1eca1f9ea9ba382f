"""The block that a CNA pastes into a CVE record."""

import json
from importlib.resources import files

import jsonschema
import pytest
from outputs import SQL, Invent, written

from cvelens import Analyzer, CvelensError
from cvelens.domain.report import Verdict
from cvelens.domain.vulnerability import Vulnerability

VAGUE = "A flaw in the Acme gateway allows an attacker to cause unspecified impact."
CONTAINER = {
    "providerMetadata": {"orgId": "00000000-0000-4000-8000-000000000000"},
    "descriptions": [{"lang": "en", "value": "A flaw."}],
    "affected": [{"vendor": "Acme", "product": "Portal", "defaultStatus": "affected"}],
    "references": [{"url": "https://acme.example/advisory"}],
}


@pytest.fixture(scope="module")
def schema():
    path = files("cvelib") / "schemas/CVE_JSON_cnaPublishedContainer_5.1.1.json"
    return jsonschema.Draft7Validator(json.loads(path.read_bytes()))


@pytest.fixture(scope="module")
def fast(models):
    return Analyzer(models=models, cwe_engine="fast", store=False)


@pytest.fixture
def block(fast, schema, tmp_path):
    """Run as the command does, and check what it writes against the schema."""

    def run(inputs, **options):
        fast.run(inputs, output=tmp_path / "out.cve.json", **options)
        document = json.loads((tmp_path / "out.cve.json").read_bytes())
        for one in document if isinstance(document, list) else [document]:
            schema.validate(CONTAINER | one)
        return document

    return run


def impacts(block):
    return [impact["descriptions"][0]["value"] for impact in block.get("impacts", [])]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (SQL, "CAPEC-66 SQL Injection"),
        ("Blind SQL injection in the id parameter", "CAPEC-7 Blind SQL Injection"),
        ("Stored cross-site scripting in comments", "CAPEC-592 Stored XSS"),
        ("REFLECTED XSS in the search page", "CAPEC-591 Reflected XSS"),
        ("DOM-based XSS in the widget", "CAPEC-588 DOM-Based XSS"),
        ("XSS in the domain settings", "CAPEC-63 Cross-Site Scripting (XSS)"),
    ],
)
def test_the_impact_is_as_specific_as_the_text(block, text, expected):
    assert impacts(block(text)) == [expected]


def test_a_stated_pattern_stands_and_an_unlikely_one_is_left_out(block):
    stated = block(Vulnerability.of("ACME-1", SQL, capec="CAPEC-108"))
    assert impacts(stated) == ["CAPEC-108 Command Line Execution through SQL Injection"]
    assert {"id": "CAPEC-108", "source": "record", "confidence": 1.0} in stated["x_cvelens"]["answers"]
    assert impacts(block({"description": "Use after free in the renderer.", "cwe": "CWE-416"})) == []


def test_two_weaknesses_with_one_pattern_list_it_once(block):
    row = {"description": "A buffer overflow in the parser.", "cwe": "CWE-120, CWE-121"}
    assert impacts(block(row)) == ["CAPEC-100 Overflow Buffers"]


def test_metrics_come_on_request_and_are_marked_as_predicted(block, fast):
    assert "metrics" not in block(SQL)
    suggested, full = fast.map(SQL)[0].suggested_cvss, block(SQL, cve_metrics=True)
    metric = full["metrics"][0]["cvssV3_1"]
    assert (metric["vectorString"], metric["baseScore"]) == (suggested.vector, suggested.score)
    assert (metric["attackVector"], metric["baseSeverity"]) == ("NETWORK", suggested.severity.upper())
    (origin,) = (answer for answer in full["x_cvelens"]["answers"] if answer["id"] == suggested.vector)
    assert (origin["source"], origin["metrics"]) == ("predicted", suggested.confidence)
    assert list(block(SQL, only="cvss")) == ["metrics", "x_cvelens"]


@pytest.mark.parametrize(
    ("vector", "key"),
    [
        ("AV:N/AC:L/Au:N/C:P/I:P/A:P/E:F", "cvssV2_0"),
        ("CVSS:3.0/AV:A/AC:L/PR:N/UI:N/S:C/C:N/I:N/A:N", "cvssV3_0"),
        ("CVSS:3.1/AV:L/AC:H/PR:H/UI:R/S:U/C:L/I:N/A:N/E:P/MAV:A", "cvssV3_1"),
        ("CVSS:4.0/AV:N/AC:L/AT:N/PR:N/UI:N/VC:H/VI:H/VA:H/SC:N/SI:N/SA:N", "cvssV4_0"),
        (
            "CVSS:4.0/AV:N/AC:L/AT:N/PR:N/UI:N/VC:H/VI:H/VA:H/SC:N/SI:N/SA:N/E:P/CR:H/MAV:L/S:P/U:Red",
            "cvssV4_0",
        ),
    ],
)
def test_a_stated_vector_is_written_in_its_own_version(block, vector, key):
    (metric,) = block({"description": SQL, "cvss": vector}, cve_metrics=True)["metrics"]
    assert metric[key]["vectorString"] == vector


def test_every_vector_that_can_be_suggested_is_valid(models, schema):
    from cvelens.writers.cve_metrics import cvss_metric

    candidates = models.severity.settings.candidates
    metrics = list(map(cvss_metric, candidates))
    assert [metric["cvssV3_1"]["baseScore"] for metric in metrics] == list(candidates.values())
    schema.validate(CONTAINER | {"metrics": metrics[::16]})


def test_one_vulnerability_without_a_cwe_is_an_error_that_names_the_candidates(block, fast, tmp_path):
    earlier = block(SQL)
    with pytest.raises(CvelensError, match="no CWE to write") as raised:
        block(VAGUE)
    assert all(weakness.id in str(raised.value) for weakness in fast.map(VAGUE)[0].weaknesses)
    assert json.loads((tmp_path / "out.cve.json").read_bytes()) == earlier
    with pytest.raises(CvelensError, match="no CWE to write: the record is rejected"):
        block({"id": "ACME-4", "description": "** REJECT ** Withdrawn."})


def test_techniques_alone_or_several_vulnerabilities_need_no_cwe(block):
    assert "problemTypes" not in block(VAGUE, only="attack")
    assert ["problemTypes" in one for one in block([VAGUE, SQL])] == [False, True]


def test_a_place_in_the_input_never_enters_a_record(block, tmp_path):
    rows = [
        {"description": SQL},
        {"description": 7},
        {"id": "RHSA-2030:1234", "description": f"{SQL} Again."},
    ]
    (tmp_path / "embargoed.jsonl").write_text("\n".join(map(json.dumps, rows)))
    blocks = block([f"Another {SQL}", Vulnerability.of(description=f"A {SQL}"), tmp_path / "embargoed.jsonl"])
    assert [one["x_cvelens"].get("id") for one in blocks] == [None, None, None, None, "RHSA-2030:1234"]
    assert "embargoed" not in json.dumps(blocks) and "text:" not in json.dumps(blocks)


def test_python_can_still_write_a_block_without_a_cwe(models):
    invent = Invent(models.knowledge)
    report = invent.report(invent.result("text:1", {"T1190": 0.9}, weakness_verdict=Verdict.UNSURE))
    (mapping,) = json.loads(written(report, "cve"))["taxonomyMappings"]
    assert mapping["taxonomyRelations"][0]["relationshipValue"] == "this vulnerability"
