# ruff: noqa: F811 (an imported fixture)
import json
import time

import pytest
from feed_items import SQL, cve5, nvd2
from publishers import API, publishers  # noqa: F401

from cvelens import Analyzer
from cvelens.store import Store, lookup

ONE, TWO = "CVE-2030-1001", "CVE-2030-1002"


@pytest.fixture
def server(publishers):
    publishers.records = [nvd2(ONE), nvd2(TWO)]
    return publishers


@pytest.fixture
def look_up(models):
    def run(*inputs, online=True, store=None):
        advice = []
        analyzer = Analyzer(models=models, store=store or Store(), online=online, advise=advice.append)
        return analyzer.map(*inputs), " ".join(advice)

    return run


def test_only_typed_ids_leave_the_machine_unless_asked(server, cli, tmp_path):
    (tmp_path / "ours.txt").write_text(TWO)

    def described(*options):
        done = cli("map", ONE.lower(), "ours.txt", "-f", "jsonl", *options)
        assert done.returncode == 0
        return ["description" in row for row in done.rows()], done.stderr

    found, advice = described("--offline")
    assert (found, server.requests) == ([False, False], [])
    assert "cvelens update" in advice and "--online" in advice
    assert described()[0] == [True, False]
    assert described("--online")[0] == [True, True]
    assert [request.query for request in server.requests] == [{"cveId": ONE}, {"cveId": TWO}]


def test_show_sends_no_id_where_the_environment_forbids_it(server, cli, monkeypatch):
    monkeypatch.setenv("CVELENS_ONLINE", "0")
    assert (cli("show", ONE).returncode, server.requests) == (0, [])
    monkeypatch.delenv("CVELENS_ONLINE")
    assert "CWE-89" in cli("show", ONE).stdout
    assert [request.query for request in server.requests] == [{"cveId": ONE}]


def test_python_is_offline_unless_asked_and_sends_only_bare_cve_ids(server, look_up):
    assert Analyzer().map(ONE)[0].status == "unresolved"
    look_up({"id": ONE, "description": SQL}, {"id": "ACME-1"}, "GHSA-aaaa-bbbb-cccc", SQL)
    assert (server.requests, list(Store().home.iterdir())) == ([], [])


def test_a_look_up_is_kept_for_a_week(server, look_up):
    assert look_up(ONE)[0][0].weaknesses[0].id == "CWE-89"
    assert (look_up(ONE)[0][0].description, len(server.requests)) == (SQL, 1)
    with Store().writing() as database:
        database.execute("UPDATE cves SET looked_up = looked_up - 8 * 86400")
    server.faults[API] += [503]
    assert look_up(ONE)[0][0].description == SQL
    server.records = [nvd2(ONE, "Reworded.")]
    assert look_up(ONE)[0][0].description == "Reworded."


def test_the_cve_program_stands_in_for_nvd(server, look_up):
    ids = [f"CVE-2030-200{number}" for number in range(8)]
    for cve in ids[1:]:
        server.put(f"/api/cve/{cve}", json.dumps(cve5(cve)))
    report, _ = look_up(ids)
    assert [result.description for result in report] == ["", *[SQL] * 7]
    assert len(server.asked(API)) == 5


@pytest.mark.parametrize("fault", [503, "cut", "garbage", "hang"])
def test_a_failing_service_is_asked_once(server, look_up, monkeypatch, fault):
    monkeypatch.setattr(lookup, "TIMEOUT_SECONDS", 0.5)
    server.faults[API] += [fault]
    began = time.monotonic()
    report, advice = look_up({"id": ONE, "cwe": "89"}, TWO)
    assert time.monotonic() - began < 10 and len(server.asked(API)) == 1
    assert (report[0].weaknesses[0].id, report[1].status) == ("CWE-89", "unresolved")
    assert "the look-up failed" in advice and "cvelens update" in advice
    assert not Store().exists()


def test_a_home_that_cannot_be_written_costs_only_the_cache(server, look_up, tmp_path):
    (tmp_path / "file").touch()
    assert look_up(ONE, store=Store(tmp_path / "file" / "home"))[0][0].description == SQL
