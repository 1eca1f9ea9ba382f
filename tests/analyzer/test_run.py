"""A whole run: its options, what it finds incomplete, and that no gate passes without having checked."""

import dataclasses
import io
import json
from datetime import UTC, datetime, timedelta

import openpyxl
import pandas as pd
import pytest
from outputs import SQL, written
from publishers import epss_file, kev_file
from scans import trivy

from cvelens import Analyzer, CvelensError, Options, convert, run
from cvelens.analyzer.options import endpoint
from cvelens.domain.decision import Action, Decision
from cvelens.domain.incomplete import Cause, Incomplete
from cvelens.domain.vulnerability import Vulnerability
from cvelens.store import Store
from cvelens.store.local import update_from
from cvelens.store.updating import UpdateLog
from cvelens.writers import FORMATS

EXPLOITED = "CVE-2030-0001"
HARMLESS = {"id": "CVE-2030-0002", "description": SQL, "asset": "web-1"}
FAILED_SCAN = Incomplete(Cause.SCAN, "nightly.sarif: the scan failed in part")


def days_ago(days):
    return datetime.now(UTC).date() - timedelta(days)


@pytest.fixture
def with_store(models, tmp_path):
    def analyzer(kev_age=0, epss_age=None):
        files = {}
        if kev_age is not None:
            files["kev.json"] = kev_file(EXPLOITED, version=f"{days_ago(kev_age):%Y.%m.%d}")
        if epss_age is not None:
            files["epss.csv"] = epss_file({EXPLOITED: 0.5}, days_ago(epss_age))
        for name, content in files.items():
            (tmp_path / name).write_text(content)
            update_from(Store(), tmp_path / name, UpdateLog())
        return Analyzer(models=models, store=Store())

    return analyzer


def causes(outcome):
    return [item.cause for item in outcome.incomplete]


def test_options_are_frozen_and_take_text_or_their_own_types():
    typed = Options(top="4", only="CWE", fail_on="kev, T1190", explain="false", allow_incomplete=True)
    assert (typed.top, typed.only, typed.fail_on, typed.explain) == (4, "cwe", ("kev", "T1190"), False)
    assert typed.allowed_causes == set(Cause) and not Options(allow_incomplete=False).allowed_causes
    with pytest.raises(dataclasses.FrozenInstanceError):
        typed.top = 1


@pytest.mark.parametrize(
    "given",
    [
        *({"top": top} for top in (0, 2.5)),
        {"scope": "some"},
        {"strict": "maybe"},
        {"allow_incomplete": "kevv"},
        {"sheet": ["Findings"]},
    ],
)
def test_a_bad_option_is_refused_by_its_name(given):
    with pytest.raises(CvelensError, match=f"^{next(iter(given))}: "):
        Options(**given)


def test_one_function_gives_the_report_the_summary_and_the_gates(tmp_path):
    (tmp_path / "rule.yml").write_text("tags: [attack.t1068]")
    options = Options(fail_on="CWE-74", coverage=tmp_path / "rule.yml", output=tmp_path / "out.csv")
    outcome = run([HARMLESS], options)
    assert (outcome.passed, outcome.exit_code, outcome.tripped[0].tripped_by[0].id) == (
        False,
        3,
        HARMLESS["id"],
    )
    assert "T1190" in [gap.id for gap in outcome.summary.gaps]
    assert outcome.report[0].weaknesses[0].id in (tmp_path / "out.csv").read_text()


@pytest.mark.parametrize(
    ("kev_age", "options", "code"),
    [(0, {}, 0), (30, {}, 0), (31, {}, 2), (31, {"max_age": 31}, 0), (6, {"max_age": 5}, 2), (None, {}, 2)],
)
def test_the_kev_gate_needs_a_current_kev_in_a_run_and_in_a_saved_report(with_store, kev_age, options, code):
    analyzer, gated = with_store(kev_age), Options(fail_on="kev", **options)
    for inputs in ([HARMLESS], []):
        assert run(inputs, gated, analyzer.resources).exit_code == code
        assert convert(analyzer.map(inputs), gated, analyzer.resources).exit_code == code


def test_the_output_never_replaces_an_input(analyzer, tmp_path):
    scan = tmp_path / "scan.jsonl"
    scan.write_text(json.dumps(HARMLESS))
    for inputs in (scan, [[scan]], tmp_path, tmp_path.glob("*.jsonl")):
        with pytest.raises(CvelensError, match="would replace an input"):
            analyzer.run(inputs, output=scan)
    assert json.loads(scan.read_text()) == HARMLESS


def test_the_output_may_lie_among_the_rules_but_replaces_none(analyzer, tmp_path):
    (tmp_path / "rule.yml").write_text("tags: [attack.t1190]")
    (tmp_path / "gaps.csv").write_text("last week's")
    assert analyzer.run(HARMLESS, coverage=tmp_path, output=tmp_path / "gaps.csv").passed
    with pytest.raises(CvelensError, match="would replace your coverage"):
        analyzer.run(HARMLESS, coverage=tmp_path, output=tmp_path / "rule.yml", format="csv")


def test_python_too_takes_the_llms_address_from_the_environment(monkeypatch):
    monkeypatch.setenv("CVELENS_LLM_URL", "http://127.0.0.1:1/v1")
    assert (endpoint("small", None).url, endpoint(None, None)) == ("http://127.0.0.1:1/v1", None)


def test_a_later_update_does_not_vouch_for_a_report_made_without_kev(with_store):
    saved = with_store(None).map({"id": EXPLOITED, "description": SQL})
    current = with_store(0)
    outcome = convert(saved, Options(fail_on="kev"), current.resources)
    assert (outcome.exit_code, "`cvelens map` on the saved report" in outcome.incomplete[0].message) == (
        2,
        True,
    )


def test_a_tripped_gate_outranks_one_that_could_not_check(with_store):
    outcome = with_store(99).run(EXPLOITED, "CVE-2030-0009", fail_on="kev,T1531")
    assert (outcome.exit_code, [gate.state for gate in outcome.gates]) == (3, ["tripped", "incomplete"])


@pytest.mark.parametrize(
    ("inputs", "cause", "blocked"),
    [
        ([HARMLESS, Vulnerability.invalid("line 2", "cut short")], "invalid", "kev CWE-79 T1531"),
        ([HARMLESS, Incomplete(Cause.INVALID, "rows were left out")], "invalid", "kev CWE-79 T1531"),
        ([HARMLESS, FAILED_SCAN], "scan", "kev CWE-79 T1531"),
        ([Incomplete(Cause.SBOM, "never scanned")], "sbom", "kev CWE-79 T1531"),
        (["The quarterly picnic has moved to Thursday."], "input", "kev CWE-79 T1531"),
        ([HARMLESS, "CVE-2030-0009"], "unresolved", "CWE-79 T1531"),
        ([HARMLESS, "GHSA-2222-3333-4444"], "unresolved", "kev CWE-79 T1531"),
        ([{"id": "A", "cvss": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"}], "unresolved", "CWE-79"),
    ],
)
def test_what_is_incomplete_blocks_the_gates_that_need_it_until_it_is_allowed(
    with_store, inputs, cause, blocked
):
    analyzer, gates = with_store(), "kev,CWE-79,T1531"
    ungated = analyzer.run(inputs)
    assert (ungated.exit_code, causes(ungated)) == (0, [cause])
    saved = convert(ungated.report, Options(fail_on=gates), analyzer.resources)
    for outcome in (analyzer.run(inputs, fail_on=gates), saved):
        assert (outcome.exit_code, [g.gate for g in outcome.gates if g.blocked_by == [cause]]) == (
            2,
            blocked.split(),
        )
    allowing = [analyzer.run(inputs, fail_on=gates, allow_incomplete=a) for a in (cause, True, "epss")]
    assert [outcome.exit_code for outcome in allowing] == [0, 0, 2]


@pytest.mark.parametrize(
    ("text", "gate"),
    [
        ("django==2.2\nrequests==2.19.0", "kev"),
        ("django==2.2\nrequests==2.19.0", "T1531"),
        ("permission denied while trying to connect to the Docker daemon socket", "T1531"),
        ("Segmentation fault (core dumped)", "CWE-79"),
        ("SSL certificate problem: unable to get local issuer certificate", "epss:0.1"),
        (SQL, "kev"),
    ],
)
def test_text_in_the_place_of_a_scan_passes_no_gate(with_store, text, gate):
    outcome = with_store(epss_age=0).run(text, fail_on=gate)
    assert (outcome.exit_code, outcome.gates[0].blocked_by) == (2, ["input"])


def test_a_description_that_is_understood_can_pass_a_gate_on_its_answers(with_store):
    assert with_store().run(SQL, fail_on="CWE-79,T1531").passed


def test_closed_findings_unsure_results_and_old_epss_block_no_gate(with_store):
    closed = {"id": "CVE-2030-0009", "asset": "web-1", "state": "fixed"}
    vague = {"id": "A-1", "description": "The quarterly picnic has moved to Thursday.", "asset": "web-1"}
    outcome = with_store(epss_age=31).run(HARMLESS, closed, vague, fail_on="kev,CWE-79,T1531")
    assert (outcome.exit_code, causes(outcome)) == (0, ["epss"])
    assert [(match.id, match.reason) for match in outcome.gates[0].near_misses] == [("A-1", "no CVE id")]


@pytest.mark.parametrize("baseline", ["today.json", "."])
def test_a_scan_is_never_its_own_baseline(analyzer, tmp_path, baseline):
    scan = trivy(tmp_path / "today.json", "shop:1.0", (1, "acme", "1.1"))
    with pytest.raises(CvelensError, match="--baseline holds this input too"):
        analyzer.run(scan, baseline=tmp_path / baseline, fail_on="high")


def test_only_cannot_blind_a_gate(analyzer):
    with pytest.raises(CvelensError, match="needs techniques"):
        analyzer.run([], only="cwe", fail_on="T1190")
    for only, gate in (("cwe", "T1190"), ("attack", "CWE-89")):
        outcome = convert(
            analyzer.run({"description": SQL, "asset": "web-1"}, only=only).report,
            Options(fail_on=gate),
            analyzer.resources,
        )
        assert (outcome.exit_code, causes(outcome)) == (2, ["options"])


def test_top_changes_no_gate(analyzer):
    text = "A shell injection in the router's web page lets remote attackers run arbitrary OS commands."
    _, second, *_, last = analyzer.map(text)[0].techniques
    assert second.confidence >= 0.3 > last.confidence
    gates = [f"{technique.id}:{technique.confidence}" for technique in (second, last)]
    assert len(analyzer.run(text, top=1, fail_on=gates).tripped) == 2
    saved = convert(analyzer.run(text, top=1).report, Options(fail_on=gates), analyzer.resources)
    assert [gate.state for gate in saved.gates] == ["tripped", "incomplete"]
    assert analyzer.run({"id": "A", "cwe": "20, 400, 502, 917"}, top=1, fail_on="CWE-917").tripped


@pytest.mark.parametrize("stated", ["CWE-79", "CWE-399"])
def test_a_cwe_that_an_analyst_rejected_trips_no_gate(with_store, stated):
    analyzer, row = with_store(), HARMLESS | {"cwe": stated}
    assert analyzer.run(row, fail_on=stated).exit_code == 3
    analyzer.decide(Decision(id=row["id"], action=Action.REJECT, answer=stated))
    assert analyzer.run(row, fail_on=stated).exit_code == 0
    assert convert(analyzer.map(row), Options(fail_on=stated), analyzer.resources).exit_code == 0


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_says_what_was_incomplete(analyzer, format):
    data = written(analyzer.map(HARMLESS, FAILED_SCAN), format)
    if format == "xlsx":
        data = str(list(openpyxl.load_workbook(io.BytesIO(data))["Incomplete"].values)).encode()
    if format == "jsonl":
        assert json.loads(data)["incomplete"] == ["scan", "kev"]
    elif format in ("csv", "cve"):
        assert b"was not complete" in data and b"not checked against a current KEV" in data
    else:
        assert FAILED_SCAN.message.encode() in data and b"KEV was not checked" in data


def test_the_summary_table_says_what_was_incomplete(analyzer):
    assert FAILED_SCAN.message.encode() in written(analyzer.map(FAILED_SCAN), "table", summary=True)


def test_a_reports_repr_is_a_few_lines(analyzer):
    lines = repr(
        analyzer.map([{"id": f"A-{n}", "description": SQL} for n in range(50)], FAILED_SCAN)
    ).splitlines()
    assert (lines[0], lines[1].split()[:3]) == (
        "<Report: 50 results, 50 mapped",
        ["'A-0'", "mapped", "CWE-89"],
    )
    assert lines[4:] == ["  and 47 more", "  incomplete: scan>"]


def test_a_flat_table_goes_back_beside_its_pandas_frame(analyzer):
    frame = pd.DataFrame({"id": ["A", "CVE-2030-0009"], "description": [SQL, None]}, index=[7, 3])
    flat = analyzer.map_table(frame, flat=True)
    assert not any(dtype.is_nested() for dtype in flat.dtypes)
    joined = frame.join(flat.drop("id").to_pandas().set_axis(frame.index))
    assert list(joined.loc[7, ["top_weakness", "top_weakness_source"]]) == ["CWE-89", "predicted"]
    assert "T1190" in joined.loc[7, "technique_ids"].split("; ")
    assert (joined.loc[3, "status"], pd.isna(joined.loc[3, "top_weakness"])) == ("unresolved", True)
