"""The command, Python and HTTP give the same outcome for the same inputs and options."""

import gzip
import json
import shutil
from pathlib import Path

import pytest
from all_interfaces import through_all
from project import ROOT
from serving import SHELL, SQL, Server

ROWS = [
    {"id": "CVE-2030-0001", "finding": SHELL, "asset": "web-1"},
    {"id": "CVE-2021-44228", "finding": SQL, "cwe": "CWE-20"},
    {"id": "CVE-2030-0002", "finding": ""},
    {"id": "A-4", "finding": 7},
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("served")) as running:
        yield running


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "examples" / "scan.json", "scan.json")
    Path("scan.json.gz").write_bytes(gzip.compress(Path("scan.json").read_bytes()))
    Path("rows.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
    Path("lines.txt").write_text(f"{SHELL}\n{SQL}\n")
    Path("rule.yml").write_text("tags: [attack.t1190]")


@pytest.mark.parametrize(
    ("names", "options", "code"),
    [
        ("scan.json", {}, 0),
        ("scan.json", {"top": 2, "scope": "all", "labeller": "nvd", "explain": False, "summary": True}, 0),
        ("scan.json", {"fail_on": ["kev", "CWE-22"], "coverage": ["rule.yml"]}, 3),
        ("scan.json.gz", {"fail_on": ["kev", "CWE-22"], "coverage": ["rule.yml"]}, 3),
        ("scan.json", {"fail_on": ["kev"], "max_age": 5, "cwe_engine": "fast"}, 2),
        ("scan.json lines.txt", {"fail_on": ["kev"], "allow_incomplete": True, "lines": True}, 0),
        ("rows.jsonl", {"column": ["description=finding"], "curated": False, "only": "attack"}, 0),
        ("rows.jsonl", {"column": ["description=finding"], "strict": True, "decisions": False}, 2),
        (
            "rows.jsonl",
            {"column": ["description=finding"], "fail_on": ["T1531"], "allow_incomplete": "invalid"},
            2,
        ),
    ],
)
def test_every_interface_gives_the_same_outcome(analyzer, server, names, options, code):
    outcomes = through_all(names.split(), options, analyzer, server)
    assert outcomes["command"] == outcomes["python"] == outcomes["http"]
    exit_code, report = outcomes["command"]
    assert (exit_code, len(report["gates"])) == (code, len(options.get("fail_on", ())))
    assert report["results"]
    assert ("summary" in report) == bool({"summary", "coverage"} & options.keys())


def test_over_http_a_gate_brings_the_whole_report_and_headers(server):
    reply = server.http.post("/v1/map?fail_on=kev,CWE-89:0.5", json=[{"description": SQL, "asset": "web-1"}])
    assert [gate["state"] for gate in reply.json()["gates"]] == ["incomplete", "tripped"]
    told = [reply.headers[f"Cvelens-{name}"] for name in ("Exit-Code", "Gates", "Incomplete")]
    assert told == ["3", "kev=incomplete, CWE-89:0.5=tripped", "kev"]
