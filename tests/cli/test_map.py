import json
import subprocess
import sys
from collections import Counter

import msgspec
import pytest
from outputs import SQL, Invent, written
from project import ROOT
from typer.testing import CliRunner

from cvelens import CvelensError, Report
from cvelens.cli import application
from cvelens.cli.convert import convert

EXAMPLE = ROOT / "examples" / "advisories.jsonl"


def test_the_table(cli):
    plain, explained = cli("map", EXAMPLE), cli("map", "--text", SQL, "--explain")
    assert "CWE-78     OS Command Injection" in plain.stdout
    assert " text     “" not in plain.stdout
    assert " text     “SQL injection" in explained.stdout


def test_jsonl_keeps_the_public_contract(cli):
    (row,) = cli(
        "map", "-", "-f", "jsonl", "--top", 2, stdin=json.dumps({"id": "ACME-1", "description": SQL})
    ).rows()
    assert (row["id"], row["aliases"], row["status"]) == ("ACME-1", [], "mapped")
    assert [len(row["weaknesses"]), len(row["techniques"])] == [2, 2]
    for answer in row["weaknesses"] + row["techniques"]:
        assert {"id", "name", "confidence", "source", "evidence"} <= answer.keys()
    assert all({"role", "tactics", "subtechniques"} <= technique.keys() for technique in row["techniques"])


def test_the_json_file_is_the_python_report(cli, tmp_path, analyzer):
    assert cli("map", EXAMPLE, "-o", "out.json").stdout == ""
    assert msgspec.json.decode((tmp_path / "out.json").read_bytes(), type=Report) == analyzer.map(EXAMPLE)


def test_an_empty_list_is_an_empty_report(cli):
    done = cli("map", "-", "-f", "json", stdin="[]")
    assert (done.returncode, json.loads(done.stdout)["results"]) == (0, [])


def test_invalid_rows_are_counted_and_fail_only_when_strict(cli, tmp_path):
    (tmp_path / "in.jsonl").write_text(f'{json.dumps({"description": SQL})}\n{{"id": \n')
    done = cli("map", "in.jsonl", "-f", "jsonl")
    assert (done.returncode, [row["status"] for row in done.rows()]) == (0, ["mapped", "invalid"])
    assert "in.jsonl, line 2" in done.stderr
    assert "1 invalid" in done.stderr
    assert cli("map", "in.jsonl", "--strict").returncode == 2


def test_a_large_scan_is_summarised(cli):
    rows = json.dumps([{"id": f"ACME-{number}", "description": SQL} for number in range(31)])
    summary = cli("map", "-", stdin=rows)
    assert summary.stdout.startswith("31 of 31 vulnerabilities exposed")
    assert "--no-summary" in summary.stderr
    assert cli("map", "-", "--no-summary", stdin=rows).stdout.count("  mapped") == 31


def test_a_tripped_gate_exits_3_after_writing_the_report_and_the_gaps(cli, tmp_path):
    (tmp_path / "rule.yml").write_text("tags: [attack.t1068]")
    done = cli("map", "--text", SQL, "-o", "out.csv", "--fail-on", "CWE-79,CWE-74", "--coverage", "rule.yml")
    assert done.returncode == 3
    assert "failed on CWE-74" in done.stderr and "CWE-79" not in done.stderr
    assert "Not detected" in done.stderr
    assert "CWE-89" in (tmp_path / "out.csv").read_text()


def test_a_gate_that_could_not_check_exits_2_with_the_cause_and_the_next_step(cli):
    done = cli("map", "-", "--fail-on", "CWE-79", "--fail-on", "kev", stdin=f"CVE-2099-0001: {SQL}")
    assert (done.returncode, "CWE-89" in done.stdout, "CWE-79" in done.stderr) == (2, True, False)
    for words in ("KEV was not checked", "run `cvelens update`", "--allow-incomplete=kev"):
        assert words in done.stderr


@pytest.mark.parametrize(
    ("words", "code"),
    [
        ("--allow-incomplete rows.jsonl", 0),
        ("rows.jsonl --allow-incomplete", 0),
        ("--allow-incomplete -f csv rows.jsonl", 0),
        ("--allow-incomplete KEV,scan rows.jsonl", 0),
        ("--allow-incomplete=kev --allow-incomplete=scan rows.jsonl", 0),
        ("--allow-incomplete scan rows.jsonl", 2),
        ("--allow-incomplete= rows.jsonl", 2),
        ("--allow-incomplete kevv rows.jsonl", 2),
        ("--allow-incomplete sbom rows.jsonl", 2),
        ("--allow-incomplete ./sbom", 3),
    ],
)
def test_allow_incomplete_takes_causes_and_never_a_file(tmp_path, monkeypatch, words, code):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows.jsonl").write_text(json.dumps({"id": "CVE-2099-0001", "description": SQL}))
    (tmp_path / "sbom").write_text(json.dumps({"id": "A", "cwe": "CWE-79"}))
    done = CliRunner().invoke(application(["map"]), ["map", "--fail-on", "kev,CWE-79", *words.split()])
    assert (2 if isinstance(done.exception, CvelensError) else done.exit_code) == code


def test_a_saved_report_is_converted_as_it_stands(tmp_path, models):
    invent = Invent(models.knowledge)
    saved = invent.report(invent.result("A", {"CWE-22": 0.77}, description=SQL))
    (tmp_path / "saved.json").write_bytes(written(saved, "json"))
    convert(tmp_path / "saved.json", output=tmp_path / "out.csv")
    assert "CWE-22 (predicted 77%)" in (tmp_path / "out.csv").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.csv"], "missing.csv: no such file"),
        (["-"], "stdin, line 1: the input is empty"),
        (["--text", " "], "--text is empty"),
        (["--text", SQL, "-o", "out.docx"], "out.docx: the name implies no format"),
        (["--text", SQL, "-o", "nowhere/out.json"], "cannot write nowhere/out.json"),
        (["--text", SQL, "--models", "."], "not a"),
        (["--text", SQL, "--fail-on", "T1190", "--only", "cwe"], "needs techniques"),
    ],
)
def test_errors_are_one_line_and_exit_2(cli, arguments, message):
    done = cli("map", *arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr


def test_neither_an_input_nor_an_earlier_output_is_lost(cli, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"id": "A"}\n')
    assert cli("map", "a.jsonl", "-o", "a.jsonl").returncode == 2
    assert "would replace an input" in cli("map", ".", "-o", "a.jsonl").stderr
    assert cli("map", "missing.csv", "-o", "a.jsonl").returncode == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"id": "A"}\n']


def test_hostile_text_stays_text_in_the_terminal(cli):
    row = {"id": "\x1b[2J[/bold]", "description": f"\x1b]0;title\x07[red]\u202e {SQL}"}
    shown = cli("map", "-", "--explain", stdin=json.dumps(row)).stdout
    assert "[/bold]" in shown
    assert not set(shown) & set("\x1b\x07\u202e")


def test_mapping_imports_no_heavy_library():
    code = "import sys, cvelens.cli; cvelens.Analyzer().map('XSS'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "sklearn", "polars"} & set(loaded.split())


def test_one_description_loads_only_what_it_needs(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "cvelens", "map", "--text", "XSS", "--top", "2"]
    done = subprocess.run([*command, "-o", tmp_path / "one.json"], capture_output=True, text=True, check=True)
    loaded = set(done.stderr.split())
    assert "numpy" in loaded
    assert not {"scipy", "pydantic", "polars", "httpx", "jinja2"} & loaded


@pytest.mark.corpus
def test_the_whole_corpus_maps_with_every_row_accounted_for(cli, shared, corpus):
    done = cli(
        "map",
        shared / "data" / "cves.parquet",
        "-f",
        "jsonl",
        "--no-explain",
        "--top",
        1,
        "--cwe-engine",
        "fast",
    )
    outcome = msgspec.defstruct("Outcome", [("id", str), ("status", str)])
    results = msgspec.json.Decoder(outcome).decode_lines(done.stdout)
    assert [result.id for result in results] == corpus.cves["id"].to_list()
    statuses = Counter(result.status for result in results)
    assert (statuses["rejected"], statuses["invalid"]) == (corpus.cves["rejected"].sum(), 0)
