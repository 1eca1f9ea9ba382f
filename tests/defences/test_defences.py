import json

import pytest
from outputs import SQL, Invent, written

from cvelens import Analyzer, CvelensError
from cvelens.analyzer.models import Models
from cvelens.defences.coverage import Coverage, Detected
from cvelens.defences.fleet import summarise
from cvelens.defences.paths import paths
from cvelens.defences.risk import risk
from cvelens.domain.report import Source, Status
from cvelens.domain.vulnerability import Finding, FindingState, Severity

FIXED = Finding("old", severity=Severity.CRITICAL, state=FindingState.FIXED)
CRITICAL = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"


@pytest.fixture(scope="module")
def invent(models):
    return Invent(models.knowledge)


def test_a_report_names_everything_on_its_paths(analyzer):
    report = analyzer.map(SQL)
    (technique,) = (t for t in report[0].techniques if t.id == "T1190")
    assert "Update Software" in {report.catalogue[found].name for found in technique.mitigations}
    assert all(found in report.catalogue for found in technique.detections) and technique.detections
    assert report.catalogue["T1190"].leads_to == ("TA0001",)
    assert "CAPEC-66" in report.catalogue["CWE-89"].leads_to


def test_a_path_is_catalogued_only_where_capec_joins_its_ends(invent):
    report = invent.report(invent.result("A", {"CWE-400": 0.9, "T1499": 0.8, "T1190": 0.4, "T1005": 0.1}))
    joined, guessed = paths(report[0], report.catalogue)
    assert (joined.technique.id, joined.weakness, joined.pattern) == ("T1499", "CWE-400", "CAPEC-227")
    assert (guessed.technique.id, guessed.pattern) == ("T1190", None)
    shown = written(report, "table", paths=True).decode()
    assert "CWE-400 → CAPEC-227 → T1499 (catalogued)" in shown
    assert "CWE-400 → T1190 (predicted 40%)" in shown


@pytest.mark.corpus
def test_mitres_prose_adds_definitions_advice_and_groups(catalogues):
    report = Analyzer(models=Models(knowledge=catalogues)).map({"id": "CVE-2021-44228", "cwe": "CWE-502"})
    assert "T1190" in {technique for seen in report[0].used_by for technique in seen.techniques}
    assert "deserializes" in report.catalogue["CWE-502"].definition
    assert report.catalogue["CWE-502"].advice
    assert report[0].used_by[0].actor in written(report, "table").decode()


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, 0.5),
        ({"cvss": CRITICAL}, 1),
        ({"cvss": CRITICAL, "findings": (Finding("a", severity=Severity.LOW),)}, 0.25),
        ({"kev": True, "epss": 0.1}, 2.5),
        ({"epss": 0.5}, 1.5),
        ({"findings": (Finding("a", "x"), Finding("a", "y"), Finding("b"), FIXED)}, 1),
        ({"findings": (FIXED,), "kev": True}, 0),
        ({"status": Status.REJECTED}, 0),
    ],
)
def test_risk(invent, fields, expected):
    assert risk(invent.result("A", {}, **fields)) == expected


def test_the_summary_weighs_facts_in_full_and_leaves_out_what_is_unsure_or_unexposed(invent):
    first = invent.report(invent.result("GUESS", {"CWE-89": 0.8, "CWE-79": 0.1, "T1190": 0.6}))
    second = invent.report(
        invent.result(
            "FACT", {"CWE-89": Source.RECORD, "T1190": Source.CURATED, "T1499": 0.4}, cvss=CRITICAL
        ),
        invent.result("UNSURE", {"CWE-22": 0.4, "T1005": 0.4}, status=Status.UNSURE),
        invent.result("FIXED", {"CWE-78": 0.9, "T1059": 0.9}, findings=(FIXED,)),
        invent.result("BROKEN", {}, status=Status.INVALID),
    )
    summary = summarise(first, second)
    assert (summary.totals.vulnerabilities, summary.totals.exposed, summary.totals.without_technique) == (
        4,
        3,
        1,
    )
    assert [(w.id, w.exposure) for w in summary.weaknesses] == [("CWE-89", pytest.approx(1.4))]
    top, other = summary.techniques
    assert (top.id, top.vulnerabilities, other.id) == ("T1190", ["FACT", "GUESS"], "T1499")
    assert (top.exposure, top.share, top.predicted) == pytest.approx((1.3, 1.3 / 2, 0.3 / 1.3))
    assert sum(flow for *_, flow in summary.flows) == pytest.approx(1.7)


def layer(*techniques, domain="enterprise-attack"):
    return json.dumps({"name": "ours", "domain": domain, "techniques": techniques})


def test_a_layer_covers_what_it_marks(tmp_path, models):
    text = layer(
        {"techniqueID": "T1190", "score": 2},
        {"techniqueID": "T1068", "score": 0, "color": "#ff0000"},
        {"techniqueID": "T1203", "score": 5, "enabled": False},
        {"techniqueID": "T1059", "showSubtechniques": True},
        {"techniqueID": "T1059.007", "color": "#00ff00"},
        {"techniqueID": "T1562", "comment": "revoked since"},
    )
    (tmp_path / "a.json").write_text(text, "utf-16")
    coverage = Coverage.read([tmp_path / "a.json"]).current(models.knowledge)
    assert coverage.techniques == {"T1190", "T1059.007", "T1685"}
    assert list(map(coverage.of, ("T1190", "T1059", "T1068"))) == list(Detected)


def test_sigma_rules_cover_their_tags_and_gaps_are_the_rest(tmp_path, invent):
    (tmp_path / "web").mkdir()
    (tmp_path / "web" / "a.yml").write_text(
        "description: unlike attack.t1005\ndetection:\n  tags: [attack.t1005]\n"
        "tags:\n  - attack.initial-access\n  - attack.T1190\n---\ntags: [attack.t1068]\n"
    )
    (tmp_path / "old.yaml").write_text("tags: [attack.t1499]\nstatus: deprecated\n")
    coverage = Coverage.read([tmp_path])
    assert coverage.techniques == {"T1190", "T1068"}
    report = invent.report(invent.result("A", {"T1190": 0.9, "T1499": 0.5}))
    assert [gap.id for gap in summarise(report, coverage=coverage).gaps] == ["T1499"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", '{"results": []}', "not a Navigator layer"),
        ("a.json", "[" * 100_000, "not a Navigator layer"),
        ("a.json", layer(domain="ics-attack"), "no layer is for Enterprise"),
        ("a.yml", "title: [\n", "a.yml, line 2: not valid YAML"),
        ("a.yml", "[" * 51 + "]" * 51, "nested more than 50 deep"),
        ("a.yml", "title: untagged\n", "no active Sigma rule"),
    ],
    ids=range(6),
)
def test_unusable_coverage_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(CvelensError, match=message):
        Coverage.read([tmp_path / name])
