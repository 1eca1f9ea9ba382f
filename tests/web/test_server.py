import gzip
import json
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack

import httpx
import psutil
import pytest
import typer
from project import ROOT
from serving import SHELL, SQL, VAGUE, Server

from cvelens.cli import application
from cvelens.domain.errors import CvelensError
from cvelens.web.server import check_access
from cvelens.writers import FORMATS

SCAN = ROOT / "examples" / "scan.json"
UNCLEAR = "An issue in the Example Router firmware allows an attacker to cause an unspecified impact."
ROWS = [
    {"id": "ACME-1", "description": SHELL, "cvss": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"},
    {"id": "cve_2099_0001", "description": SQL, "cwe": [89]},
    {"id": "CVE-2099-0001"},
    {"id": "CVE-2099-0002"},
    {"description": VAGUE},
    {"description": 7},
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("served"), "--max-upload", "8") as running:
        yield running


@pytest.fixture
def http(server):
    return server.http


def until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_rows_give_the_results_of_the_cli(http, cli, tmp_path):
    (tmp_path / "request").write_text(json.dumps(ROWS))
    expected = cli("map", "request", "-f", "jsonl", "--top", "4", "--scope", "all").rows()
    options = {"top": 4, "scope": "all"}
    assert [row["status"] for row in expected] == ["mapped", "mapped", "unresolved", "unsure", "invalid"]
    assert http.post("/v1/map", json=ROWS, params=options).json() == expected
    # Padding sends the same rows to a worker process.
    assert http.post("/v1/map", content=json.dumps(ROWS) + " " * 1_100_000, params=options).json() == expected
    assert http.post("/v1/map", json=[]).json() == []


def test_an_upload_gives_the_report_of_the_cli(server, cli):
    files = [("file", ("scan.json.gz", gzip.compress(SCAN.read_bytes())))]
    reply = server.http.post("/v1/upload", files=files, params={"format": "csv"})
    assert reply.text.splitlines() == cli("map", SCAN, "-f", "csv").stdout.splitlines()
    assert reply.headers["content-disposition"] == 'attachment; filename="cvelens.csv"'
    until(lambda: not list(server.scratch.iterdir()))


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_can_be_asked_for(http, format):
    reply = http.post("/v1/map", json=ROWS[:1], params={"format": format})
    assert (b"PK" if format == "xlsx" else b"ACME-1") in reply.raise_for_status().content


def test_a_lone_block_names_its_candidates_or_has_a_cwe_and_never_names_a_place(http):
    rows = [{"description": UNCLEAR}]
    refusal = http.post("/v1/map?format=cve", json=rows)
    assert (refusal.status_code, "The candidates are CWE-" in refusal.text) == (400, True)
    for reply in (
        http.post("/v1/map?format=cve&only=attack", json=rows),
        http.post("/v1/map", params={"format": "cve", "text": SHELL}),
        http.post("/v1/block", json={"row": rows[0]}),
    ):
        assert not re.search(r"(request|text):1", reply.raise_for_status().text)
    assert reply.json()["problemTypes"]


def test_a_saved_report_is_exported_as_it_would_have_been_written(http):
    files = {"file": ("scan.json", SCAN.read_bytes())}
    saved = http.post("/v1/upload?format=json", files=files).content
    assert http.post("/v1/export?format=json", content=saved).json() == json.loads(saved)
    for format in ("tickets", "markdown", "navigator", "sarif", "csv"):
        expected = http.post("/v1/upload", params={"format": format, "explain": True}, files=files)
        assert http.post("/v1/export", params={"format": format}, content=saved).text == expected.text
    # Padding sends it to a worker process.
    assert http.post("/v1/export?format=csv", content=saved + b" " * 5_000_000).text == expected.text


def test_a_description_can_be_typed_in_the_query(http):
    (result,) = http.post("/v1/map", params={"text": SQL, "cwe": "20"}).json()
    assert (result["id"], result["cwe"], result["weaknesses"][1]["id"]) == ("text:1", ["CWE-20"], "CWE-89")


def test_every_option_of_the_command_is_a_parameter_unless_it_reaches_outside(http):
    command = typer.main.get_command(application(["map"])).commands["map"]
    described = http.get("/openapi.json").json()["paths"]["/v1/upload"]["post"]["parameters"]
    refused = {
        "names",
        "output",
        "coverage",
        "assets",
        "baseline",
        "vex",
        "models",
        "online",
        "llm",
        "llm_url",
        "encoder",
        "free_decoding",
    }
    assert {p.name for p in command.params} - {p["name"] for p in described} == refused


def test_health_and_entries(http, analyzer):
    assert http.get("/healthz").json() == {"status": "ok", "versions": analyzer.map().versions}
    page = http.get("/v1/entries/cwe 78").json()
    assert (page["entry"]["id"], page["sections"][0]["links"][0]["id"]) == ("CWE-78", "CWE-77")
    assert http.get("/v1/entries", params={"q": "use after free"}).json()[0]["id"] == "CWE-416"
    assert http.get("/v1/entries/CWE-999999").status_code == 404


@pytest.mark.parametrize(
    ("path", "sent", "status", "cause"),
    [
        ("/v1/map", {"json": {"description": SQL}}, 400, "expected a JSON array"),
        ("/v1/map", {"content": '[{"id": '}, 400, "cut short"),
        ("/v1/map", {"content": "[" * 1_000_000}, 400, "nested too deeply"),
        ("/v1/map?top=51", {"json": []}, 422, "top: "),
        ("/v1/map?top=0", {"json": []}, 422, "top: must be at least 1"),
        ("/v1/map?top=1&top=2", {"json": []}, 422, "top: is given more than once"),
        ("/v1/map?fail-on=kev", {"json": []}, 422, "did you mean fail_on?"),
        ("/v1/map?fail_on=T9999", {"json": []}, 400, "a current technique"),
        ("/v1/map?labeller=me", {"json": []}, 422, "labeller: expected one of any, nvd"),
        ("/v1/map?cwe_engine=V2W", {"json": []}, 422, "v2w downloads a model"),
        ("/v1/map?attack_engine=trace", {"json": []}, 422, "trace downloads a model"),
        ("/v1/map?summary=true&format=csv", {"json": []}, 422, "csv has no place for the summary"),
        ("/v1/upload", {"files": {"file": ("a", b"[]"), "rules": ("b", b"")}}, 422, "rules: not a part"),
        ("/v1/upload", {"files": {"file": ("a", b"[]")}, "data": {"fail_on": "kev"}}, 422, "in the query"),
        ("/v1/map?format=cve", {"json": [{"description": VAGUE}]}, 400, "no CWE to write"),
        ("/v1/block", {"json": {"row": {"text": SQL}, "answers": ["CWE-416"]}}, 400, "not among the answers"),
        ("/v1/export?format=csv", {"json": []}, 400, "not a report"),
        ("/v1/export?format=csv&top=1", {"json": {}}, 422, "top: no such parameter"),
        ("/v1/decisions", {"json": {"id": "CVE-2099-7777", "action": "undo"}}, 400, "no decision"),
        ("/v1/decisions", {"json": {"id": "CVE-2099-7777", "action": "reject"}}, 400, "needs an answer"),
        ("/v1/decisions/import?dry_run=1", {"content": ""}, 422, "dry_run: no such parameter"),
        ("/v1/view?scope=all&scope=nvd", {"json": {}}, 422, "scope: is given more than once"),
        ("/v1/map", {"content": b" " * 8_000_001}, 413, "limit of 8 MB"),
        ("/v1/map", {"content": [b" " * 1_000_000] * 9}, 413, "limit of 8 MB"),
        ("/v1/upload", {"files": {"file": ("scan.json", b'{"Results": [')}}, 400, "scan.json, line 1: "),
        ("/v1/upload", {"content": b"text"}, 422, "file: "),
        (
            "/v1/decisions",
            {"json": {"action": "accept", "answer": "CWE-79"}},
            400,
            "needs a CVE or advisory id",
        ),
        ("/v1/decisions/import", {"content": "\n{}"}, 400, "line 2: not a decision"),
    ],
)
def test_refusals_name_their_cause(http, path, sent, status, cause):
    reply = http.post(path, **sent)
    assert reply.status_code == status
    assert cause in reply.json()["detail"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "localhost.rebound.example", "Origin": "http://localhost.rebound.example"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_other_sites_can_neither_read_nor_write(http, headers):
    decision = {"id": "CVE-2099-7777", "action": "accept", "answer": "CWE-79"}
    assert http.post("/v1/decisions", json=decision, headers=headers).status_code == 403
    assert http.get("/v1/decisions", headers=headers).status_code == 403
    assert "CVE-2099-7777" not in http.get("/v1/decisions").raise_for_status().text


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:9", "[::1]:8000"])
def test_loopback_is_known_by_any_of_its_names(http, host):
    assert http.get("/healthz", headers={"Host": host, "Origin": f"http://{host}"}).status_code == 200


@pytest.mark.parametrize(
    ("host", "token"), [("0.0.0.0", None), ("::", None), ("", None), ("team.example", None), ("::1", "short")]
)
def test_an_open_address_needs_a_strong_token(host, token):
    with pytest.raises(CvelensError, match="CVELENS_TOKEN"):
        check_access(host, token)


def test_a_taken_port_is_a_plain_error(server, cli):
    done = cli("serve", "--port", httpx.URL(server.url).port)
    assert (done.returncode, "cannot listen on 127.0.0.1" in done.stderr) == (2, True)


def test_no_request_opens_a_file_or_calls_out(server, http, tmp_path):
    private = tmp_path / "private.txt"
    private.write_text(SQL)
    names = [str(private), private.as_uri(), server.outside_url, f"{server.outside_url}/CVE-2099-0003"]
    rows = [form for name in names for form in (name, {"id": name}, {"description": name})]
    for name in ("output", "coverage", "models", "llm", "llm_url", "encoder", "online"):
        refusal = http.post("/v1/map", json=rows, params={name: str(private)})
        assert (refusal.status_code, "cannot name a file" in refusal.text) == (422, True)
    replies = [
        http.post("/v1/map", json=rows),
        http.post("/v1/upload", files={"file": (str(private), json.dumps(rows))}),
    ]
    assert all("login form" not in reply.raise_for_status().text for reply in replies)
    assert private.read_text() == SQL
    server.outside.setblocking(False)
    with pytest.raises(BlockingIOError):
        server.outside.accept()


def large_upload(rows):
    lines = (json.dumps({"id": f"A-{number}", "description": SHELL}) for number in range(rows))
    return {"file": ("large.jsonl", "\n".join(lines))}


def test_small_requests_go_on_during_a_large_upload(server):
    with ThreadPoolExecutor(1) as pool:
        upload = pool.submit(server.http.post, "/v1/upload?format=csv", files=large_upload(3000))
        until(lambda: list(server.scratch.glob("*/output")))
        for _ in range(5):
            assert server.http.post("/v1/map", json=ROWS[:1]).json()[0]["status"] == "mapped"
        assert not upload.done()
        assert len(upload.result().text.splitlines()) == 3001


def test_a_few_bytes_that_name_thousands_of_cves_go_to_a_worker(server):
    bulletin = {"description": "A flaw.", "aliases": [f"CVE-2030-{n}" for n in range(1000, 3000)]}
    with ThreadPoolExecutor(1) as pool:
        reply = pool.submit(server.http.post, "/v1/map?only=cwe", json=[bulletin])
        until(lambda: list(server.scratch.glob("*/job")))
        assert len(reply.result().json()) == 2000


def test_a_job_is_dropped_when_its_client_leaves(server):
    with pytest.raises(httpx.ReadTimeout):
        server.http.post("/v1/upload?top=50", files=large_upload(35_000), timeout=httpx.Timeout(30, read=0.7))
    left = time.monotonic()
    until(lambda: not list(server.scratch.iterdir()))
    assert time.monotonic() - left < 5


# Its reply is far larger than a socket's buffers, so it cannot be sent to a client that does not read.
LONG_REPLY = json.dumps([{"id": "A", "cwe": "CWE-79", "asset": "a" * 7_000_000}])


def test_clients_that_never_read_their_replies_hold_up_no_job(tmp_path):
    with Server(tmp_path, limits={"MAX_ADMITTED": 1}) as server, ExitStack() as unread:
        for _ in range(2):
            reply = unread.enter_context(server.http.stream("POST", "/v1/map?only=cwe", content=LONG_REPLY))
            assert reply.status_code == 200
        assert list(server.scratch.iterdir()) == []
        assert json.loads(reply.read())[0]["id"] == "A"


def test_a_reply_that_is_not_read_is_dropped(tmp_path):
    with (
        Server(tmp_path, limits={"MAX_STALL_SECONDS": 0.2}) as server,
        server.http.stream("POST", "/v1/map?only=cwe", content=LONG_REPLY) as reply,
    ):
        assert "without completing response" in server.next_log_line()
        with pytest.raises(httpx.RemoteProtocolError):
            reply.read()


def test_a_killed_server_leaves_no_worker_and_no_upload(tmp_path):
    """One job is writing a workbook, one waits, and the refusal of a third shows that."""
    with ThreadPoolExecutor(3) as pool, httpx.Client(trust_env=False, timeout=60) as client:
        with Server(tmp_path, limits={"MAX_RUNNING": 1, "MAX_ADMITTED": 2}) as doomed:
            address, files = f"{doomed.url}/v1/upload?top=50&format=xlsx", large_upload(35_000)
            jobs = [pool.submit(client.post, address, files=files) for _ in range(3)]
            assert next(as_completed(jobs)).result().status_code == 429
            until(lambda: list(doomed.scratch.glob("*/output")))
            (worker,) = psutil.Process(doomed.pid).children()
        until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    assert list(doomed.scratch.iterdir()) == []


def test_an_acknowledged_decision_survives_a_killed_server(tmp_path, cli, monkeypatch):
    decision = {"description": SHELL, "action": "replace", "answer": "CWE-78", "replacement": "CWE-88"}
    with Server(tmp_path) as doomed:
        assert doomed.http.post("/v1/decisions", json=decision).status_code == 201
    monkeypatch.setenv("CVELENS_HOME", str(tmp_path))
    first, *rest = cli("map", "--text", SHELL, "-f", "jsonl").rows()[0]["weaknesses"]
    assert (first["id"], first["source"]) == ("CWE-88", "analyst")
    assert "CWE-78" not in [weakness["id"] for weakness in rest]


def test_the_queue_holds_what_is_doubtful_until_it_is_dealt_with(http):
    rows = [
        {"id": "Q-1", "description": SQL},
        {"description": VAGUE},
        {"id": "Q-3", "description": SQL, "cwe": "CWE-416", "cvss": ROWS[0]["cvss"]},
        {"id": "Q-4", "description": VAGUE, "asset": "web-1", "state": "fixed"},
    ]
    http.post("/v1/map", json=rows)
    assert http.get("/v1/review").json()["total"] == 0
    http.post("/v1/map?review=true", json=rows)
    contradicted, unsure = http.get("/v1/review").json()["items"]
    assert (contradicted["row"]["id"], contradicted["doubt"]) == ("Q-3", "contradicted")
    assert (unsure["row"]["id"], unsure["doubt"]) == (None, "unsure")
    subject = {"id": "Q-3", "description": SQL}
    kept = http.post("/v1/decisions", json=subject | {"action": "accept", "answer": "416"}).json()
    assert http.post("/v1/decisions/history", json=subject).json() == [kept]
    http.delete(f"/v1/review/{unsure['key']}")
    results = http.post("/v1/map?review=true", json=rows).json()
    assert (results[2]["weaknesses"][0]["source"], "flags" in results[2]) == ("analyst", False)
    assert http.get("/v1/review").json()["total"] == 0
    assert http.post("/v1/decisions/import", content=http.get("/v1/decisions").content).json() == {"added": 0}


def test_schemathesis_finds_no_server_error(server, tmp_path):
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
    checks = "--checks not_a_server_error,status_code_conformance,response_schema_conformance"
    # Each upload starts a process, so uploads are left to the tests above.
    effort = "--phases fuzzing --generation-deterministic --max-examples 12 --exclude-path /v1/upload"
    done = subprocess.run(
        [*command, *checks.split(), *effort.split()], capture_output=True, text=True, cwd=tmp_path
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_cli_starts_without_the_web_libraries():
    probe = "import sys, cvelens.cli; print({'fastapi', 'uvicorn', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True).strip() == "set()"
