import csv
import io
import json
import socket
from importlib.resources import files
from pathlib import Path

import jsonschema
import msgspec
import openpyxl
import polars as pl
import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from outputs import HOSTILE, Invent, hostile_rows, mixed_rows, written

from cvelens import CvelensError, Report, write
from cvelens.defences.coverage import Coverage
from cvelens.domain.report import Source, Verdict
from cvelens.writers import FORMATS, Layout, format_for
from cvelens.writers.json_report import read_report


@pytest.fixture(scope="module")
def reports(analyzer):
    return {
        "mixed": analyzer.map(mixed_rows()),
        "hostile": analyzer.map(hostile_rows()),
        "empty": analyzer.map([]),
    }


@pytest.fixture(params=["mixed", "hostile", "empty"])
def report(request, reports):
    return reports[request.param]


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    """Validators fetch any schema that they lack."""
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("a validator tried the network"))


def csv_rows(report):
    return list(csv.DictReader(io.StringIO(written(report, "csv").decode(), newline="")))


def test_the_longest_suffix_names_the_format():
    names = ("a.json", "a.CDX.json", "a.stix.json", "a.layer.json", "a.cve.json", "a.htm", "a.xlsx")
    assert [format_for(Path(name)).name for name in names] == [
        *("json", "cyclonedx", "stix", "navigator", "cve", "html", "xlsx")
    ]


@pytest.mark.parametrize("name", ["a.spdx.json", "a.CSAF.json", "a.b.openvex.json"])
def test_another_standards_name_is_refused_and_nothing_is_written(reports, tmp_path, name):
    with pytest.raises(CvelensError, match="cvelens does not write"):
        write(reports["mixed"], tmp_path / name)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("format", ["table", "json", "jsonl", "csv", "navigator", "cve"])
def test_parts_and_saved_reports_give_the_same_bytes(analyzer, reports, tmp_path, format):
    whole, out = reports["mixed"], io.BytesIO()
    (tmp_path / "saved.json").write_bytes(written(whole, "json"))
    assert written(read_report(tmp_path / "saved.json"), format) == written(whole, format)
    parts = [analyzer.map(row) for row in mixed_rows()]
    FORMATS[format].write(parts, out, Layout(len(whole)))
    assert out.getvalue() == written(Report.join(parts), format)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"catalogue": {}}, "it lacks .* in its catalogue"),
        ({"cvelens_report": 9}, "of format 9"),
        ({"results": 1}, "not a report"),
    ],
)
def test_a_damaged_saved_report_is_refused(reports, tmp_path, change, message):
    (tmp_path / "saved.json").write_text(json.dumps(msgspec.to_builtins(reports["mixed"]) | change))
    with pytest.raises(CvelensError, match=message):
        read_report(tmp_path / "saved.json")


def test_csv_accounts_for_every_result_and_holds_no_formula(report):
    rows = csv_rows(report)
    assert [row["status"] for row in rows] == [result.status for result in report]
    for cell in (cell for row in rows for cell in row.values()):
        assert not cell.startswith(tuple("=+-@\t\r")) and not set(cell) & set("\x00\x1b\u202e")


def test_reading_a_csv_back_turns_no_prediction_into_a_fact(analyzer, reports, tmp_path):
    row = csv_rows(reports["mixed"])[0]
    assert (row["top_weakness"], row["top_weakness_source"], row["cwe"]) == ("CWE-89", "predicted", "")
    assert (row["assets"], row["risk"], row["kev"]) == ("web-1; web-3", "7.5", "true")
    (tmp_path / "out.csv").write_bytes(written(reports["mixed"], "csv"))
    assert analyzer.map(tmp_path / "out.csv")[0].weaknesses[0].source is Source.PREDICTED


def test_xlsx_holds_every_result_and_finding_as_plain_values(report):
    book = openpyxl.load_workbook(io.BytesIO(written(report, "xlsx")))
    assert book["Vulnerabilities"].max_row == 1 + len(report)
    assert book["Findings"].max_row == 1 + sum(len(result.findings) for result in report)
    cells = [cell for sheet in book for row in sheet for cell in row]
    assert not [cell for cell in cells if cell.data_type == "f" or cell.hyperlink]


def test_xlsx_keeps_hostile_text(reports):
    sheet = openpyxl.load_workbook(io.BytesIO(written(reports["hostile"], "xlsx")))["Findings"]
    assert [cell.value.strip() for cell in sheet["B"][1:5]] == list(HOSTILE[:4])


def test_xlsx_has_its_size_filter_and_percentages_and_any_text(analyzer):
    text = "XSS by _x0041_ & </sheetData> in \uffff <r>names</r>"
    content = written(analyzer.map(text, "SQL injection"), "xlsx")
    sheet = openpyxl.load_workbook(io.BytesIO(content), read_only=True)["Vulnerabilities"]
    headings, first, _ = sheet.rows
    confidence = first[[cell.value for cell in headings].index("top_weakness_confidence")]
    assert confidence.number_format == "0.0%" and 0 < confidence.value <= 1
    filtered = openpyxl.load_workbook(io.BytesIO(content))["Vulnerabilities"].auto_filter.ref
    assert filtered == sheet.calculate_dimension()
    # Unlike openpyxl, this reader undoes Excel's codes.
    assert pl.read_excel(content, sheet_name="Vulnerabilities")["description"][0] == text


def test_layers_load_in_mitreattack_python(report, capsys):
    from mitreattack.navlayers import Layer

    data = json.loads(written(report, "navigator", coverage=Coverage(frozenset({"T1190"}))))
    loaded = Layer(data).layer
    assert [t.techniqueID for t in loaded.techniques or []] == [t["techniqueID"] for t in data["techniques"]]
    assert loaded.gradient.maxValue > loaded.gradient.minValue
    assert all(bool(t["color"]) == (t["techniqueID"] != "T1190") for t in data["techniques"])
    assert capsys.readouterr().out == ""


def test_stix_passes_the_strict_validator_and_keeps_its_ids(report):
    from stix2validator import ValidationOptions, validate_string

    bundle = written(report, "stix").decode()
    # Check 302 asks for a hash of each linked page. MITRE's own references, which ours must equal, have none.
    options = ValidationOptions(version="2.1", strict=True, enforce_refs=True, disabled="302")
    outcome = validate_string(bundle, options)
    assert outcome.is_valid, outcome.as_dict()
    first, second = (
        [item["id"] for item in json.loads(b)["objects"]] for b in (bundle, written(report, "stix"))
    )
    assert first == second and len(set(first)) == len(first)


def test_stix_marks_predictions_and_uses_mitres_ids(models):
    invent = Invent(models.knowledge)
    report = invent.report(
        invent.result("CVE-2099-0001", {"CWE-89": 0.9, "T1190": 0.6, "T1005": Source.CURATED})
    )
    bundle = written(report, "stix")
    links = [item for item in json.loads(bundle)["objects"] if item.get("relationship_type") == "targets"]
    assert [(link["source_ref"], link["confidence"], link["labels"][0]) for link in links] == [
        (models.knowledge["T1190"].stix_id, 60, "predicted"),
        (models.knowledge["T1005"].stix_id, 100, "curated"),
    ]
    assert b"(predicted 90%)" in bundle


def test_cyclonedx_validates(report):
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(written(report, "cyclonedx").decode()) is None


def test_cyclonedx_keeps_findings_and_their_states(reports):
    bom = json.loads(written(reports["mixed"], "cyclonedx"))
    exposed, unaffected, unsure, *_ = bom["vulnerabilities"]
    assert [place["versions"][0]["status"] for place in exposed["affects"]] == [
        "unaffected",
        "affected",
        "affected",
    ]
    assert {place["ref"] for place in exposed["affects"]} < {part["bom-ref"] for part in bom["components"]}
    assert any(
        item["value"].startswith("CWE-89 source=predicted confidence=") for item in exposed["properties"]
    )
    assert (exposed["cwes"], "analysis" in exposed) == ([89], False)
    assert (unaffected["analysis"], "cwes" in unsure) == ({"state": "not_affected"}, False)


def test_cve_blocks_validate_in_a_cna_container(report):
    schema = json.loads((files("cvelib") / "schemas/CVE_JSON_cnaPublishedContainer_5.1.1.json").read_bytes())
    container = {
        "providerMetadata": {"orgId": "00000000-0000-4000-8000-000000000000"},
        "descriptions": [{"lang": "en", "value": "A flaw."}],
        "affected": [{"vendor": "Acme", "product": "Portal", "defaultStatus": "affected"}],
        "references": [{"url": "https://acme.example/advisory"}],
    }
    blocks = json.loads(written(report, "cve"))
    assert len(blocks) == len(report)
    for block in blocks:
        jsonschema.Draft7Validator(schema).validate(container | block)


def test_a_cve_block_states_only_facts_or_what_is_sure(models):
    invent = Invent(models.knowledge)

    def block(answers, **fields):
        return json.loads(written(invent.report(invent.result("A", answers, **fields)), "cve"))

    sure = block({"CWE-20": Source.RECORD, "CWE-79": 0.9, "T1190": 0.7, "T1059": 0.4})
    assert [problem["descriptions"][0]["cweId"] for problem in sure["problemTypes"]] == ["CWE-20"]
    assert sure["taxonomyMappings"][0]["taxonomyRelations"] == [
        {"taxonomyId": "T1190", "relationshipName": "exploitation (predicted 70%)", "relationshipValue": "A"}
    ]
    doubts = dict.fromkeys(("weakness_verdict", "technique_verdict"), Verdict.UNSURE)
    assert list(block({"CWE-79": 0.4, "T1190": 0.4}, **doubts)) == ["x_cvelens"]


def test_the_summary_shows_hostile_text_as_text(report):
    shown = written(report, "table", summary=True).decode()
    assert "exposed" in shown and not set(shown) & set("\x00\x1b\u202e")
