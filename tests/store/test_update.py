# ruff: noqa: F811 (an imported fixture)
import json
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
import tiny_data
from feed_items import SQL, nvd2
from publishers import API, EPSS, KEV, Publishers, ctid_mapping, kev_file, publishers  # noqa: F401

from cvelens.store import Store
from cvelens.store.client import Client
from cvelens.store.database import StoreError
from cvelens.store.downloads import Downloads
from cvelens.store.feeds import set_checkpoint
from cvelens.store.remote import update_online
from cvelens.store.services import Service
from cvelens.store.updating import UpdateLog

FEED = "/nvdcve-2.0-2003.json.gz"
ALL = ["CVE-2002-1000", "CVE-2003-1000", "CVE-2004-1000", "CVE-2004-2000"]


@pytest.fixture
def server(publishers):
    publishers.publish_everything()
    publishers.records = [nvd2(f"CVE-2030-100{number}") for number in range(7)]
    return publishers


def update(*topics, nvd_api=False):
    """The log, with the waits that the update would have slept."""
    log = UpdateLog()
    log.waits = []
    with Client.open(log, sleep=log.waits.append) as client:
        update_online(Downloads(Store(), client, log, None), topics, nvd_api)
    return log


def stored():
    return [cve for (cve,) in Store().rows("SELECT id FROM cves ORDER BY id")]


def test_a_first_update_gets_everything_and_a_second_nothing(server):
    server.files["/today.csv.gz"], server.files[EPSS] = server.files[EPSS], "/today.csv.gz"
    assert update().failures == []
    versions = {name: source.version for name, source in Store().sources().items()}
    assert versions == {
        "cves": "2030-01-02",
        "kev": "2030.01.05",
        "epss": "2030-01-05",
        "cwe": "1.0",
        "capec": "2.0",
        "attack": "10.0",
        "labels/kev": "2030-01-05",
        "labels/atcm": "",
    }
    known = Store().known(ALL)
    assert (len(known), known[ALL[1]].epss, known[ALL[1]].record.kev) == (4, 5e-05, True)
    server.requests.clear()
    assert update().failures == []
    assert not server.asked(".json.gz") and not server.asked("enterprise-attack-")
    assert server.asked(KEV)[0].headers["If-None-Match"]


@pytest.mark.parametrize(("days", "fetched"), [(3, ["modified"]), (30, ["2003", "modified"])])
def test_only_what_changed_is_fetched(server, days, fetched):
    update("cves")
    changed = nvd2(ALL[1], "Reworded.", modified="2030-03-01T00:00:00.000")
    server.put_feed(2003, [changed])
    server.put_feed("modified", [changed] if days < 8 else [], days)
    server.requests.clear()
    update("cves")
    assert [r.path for r in server.asked(".json.gz")] == [f"/nvdcve-2.0-{name}.json.gz" for name in fetched]
    assert Store().known(ALL)[ALL[1]].record.description == "Reworded."


def test_throttling_failures_and_cuts_are_outlasted(server):
    server.faults[FEED] += [429, 524, "cut", "cut", 404]
    server.faults["/nvdcve-2.0-2002.meta"] += [403, 404, "cut", "garbage"]
    server.faults["/nvdcve-2.0-2004.json.gz"] += ["garbage"]
    log = update("cves")
    assert (log.failures, stored()) == ([], ALL)
    assert 7 in log.waits
    assert server.asked(FEED)[3].headers["Range"] == f"bytes={len(server.files[FEED]) // 2}-"
    assert not list((Store().home / "downloads").iterdir())


def test_a_file_that_changes_between_tries_is_fetched_whole(server):
    server.faults[KEV] += ["cut", lambda: server.put(KEV, kev_file(*ALL, version="2030.02.01"))]
    assert update("kev").failures == []
    assert Store().sources()["kev"].entries == 4


@pytest.mark.parametrize(
    ("faults", "cause"),
    [([503] * 6, "HTTP 503 Not now"), ([404] * 6, "HTTP 404"), (["garbage"] * 2, "SHA-256")],
)
def test_a_lasting_failure_is_named_and_the_next_run_goes_on(server, faults, cause):
    server.faults[FEED] += faults
    (failure,) = update("cves", "kev").failures
    assert FEED in failure and cause in failure
    assert (stored(), Store().sources()["kev"].entries) == (ALL[:1], 1)
    assert (update("cves").failures, stored()) == ([], ALL)
    assert len(server.asked("2002.json.gz")) == 1


def test_a_new_years_feed_may_be_missing_but_a_passing_404_does_not_lose_it(server):
    server.put_feed("modified", [], days_on=220)
    assert (update("cves").failures, stored()) == ([], ALL[:3])
    server.put_feed(2005, [nvd2("CVE-2005-1000")])
    server.put_feed("modified", [], days_on=230)
    server.faults["/nvdcve-2.0-2005.meta"] += [404]
    assert (update("cves").failures, stored()[-1]) == ([], "CVE-2005-1000")


@pytest.mark.parametrize(
    "cwe",
    [
        tiny_data.cwe_xml()[:-20],
        tiny_data.cwe_xml("99.0"),
        tiny_data.cwe_xml().replace('ID="416"', 'ID="four"'),
        '<?xml version="1.0" encoding="unheard-of"?>' + tiny_data.cwe_xml(),
    ],
    ids=["cut short", "a part", "an odd id", "an odd encoding"],
)
def test_a_catalogue_that_cannot_be_read_stops_no_other_source(server, cwe):
    server.put("/cwec_latest.xml.zip", cwe)
    (failure,) = update().failures
    assert "cwec_latest" in failure
    assert {"capec", "attack", "kev", "epss", "cves"} <= Store().sources().keys() and stored() == ALL


def test_one_bad_file_stops_no_other(cli, tmp_path):
    (tmp_path / "cwe.xml").write_text("<Another_Catalog/>")
    (tmp_path / "kev.json").write_text(kev_file(*ALL))
    done = cli("update", "--from", "cwe.xml", "--from", "absent", "--from", "kev.json")
    assert done.returncode == 2 and "cwe.xml: nothing to load" in done.stderr and "2 steps" in done.stderr
    assert Store().sources()["kev"].entries == 4


@pytest.fixture
def cisa_and_github(server, monkeypatch):
    """The server plays CISA's site and its repository, at their own addresses and not as a mirror."""
    monkeypatch.setattr(Service.KEV, "folder", server.url)
    monkeypatch.setattr(Service.KEV_ON_GITHUB, "folder", f"{server.url}/github")
    monkeypatch.delenv("CVELENS_MIRROR")
    server.put(f"/github{KEV}", kev_file(*ALL))
    return server


@pytest.mark.parametrize("fault", [None, 403, 404, "garbage"])
def test_kev_comes_from_github_only_when_cisa_fails(cisa_and_github, fault):
    cisa_and_github.faults[KEV] += [fault] * 9
    log = update("kev")
    assert log.failures == [] and sum(log.waits) <= 1
    assert ("/github/" in Store().sources()["kev"].origin) == (fault is not None)


@pytest.mark.parametrize(("variable", "path"), [("CVELENS_MIRROR", ""), ("CVELENS_KEV_URL", KEV)])
def test_kev_has_no_fallback_from_an_address_that_the_user_chose(
    cisa_and_github, monkeypatch, variable, path
):
    monkeypatch.setenv(variable, cisa_and_github.url + path)
    cisa_and_github.faults[KEV] += [403] * 9
    assert "HTTP 403" in update("kev").failures[0]
    assert {request.path for request in cisa_and_github.requests} == {KEV} and len(
        cisa_and_github.requests
    ) == 6


@pytest.mark.parametrize(("fault", "version"), [(None, "2030-01-05"), (403, "2025-07-28")])
def test_ctids_newest_mapping_is_found_unless_github_refuses(server, monkeypatch, fault, version):
    for service in (Service.CTID_KEV, Service.CTID_CVE, Service.CTID_LISTING, Service.CTID_FILES):
        monkeypatch.setattr(service, "folder", server.url)
    monkeypatch.delenv("CVELENS_MIRROR")
    releases = [("12.10.2029", "enterprise"), ("01.05.2030", "enterprise"), ("02.01.2030", "mobile")]
    paths = [f"mappings/kev/attack-9.0/kev-{d}/{to}/kev-{d}_attack-9.0-{to}.json" for d, to in releases]
    server.put("/git/trees/main", json.dumps({"tree": [{"path": path} for path in ("README.md", *paths)]}))
    server.put(f"/{paths[1]}", ctid_mapping([(ALL[0], "T1190")], "01/05/2030"))
    server.put(f"/{Service.CTID_KEV.path}", ctid_mapping([(ALL[0], "T1190")], "07/28/2025"))
    server.faults["/git/trees/main"] += [fault] * 2
    assert update("labels").failures == []
    assert Store().sources()["labels/kev"].version == version


def test_the_api_is_paged_politely_and_resumed(server, monkeypatch):
    monkeypatch.setenv("NVD_API_KEY", "abc-123\n")
    server.faults[API] += [None, 429, "cut", None, 404]
    assert "Not now" in update("cves", nvd_api=True).failures[0]
    assert len(stored()) == 4
    server.requests.clear()
    log = update("cves", nvd_api=True)
    assert (log.failures, len(stored())) == ([], 7)
    assert server.requests[0].query == {"startIndex": "4", "resultsPerPage": "2000"}
    assert {r.headers["apiKey"] for r in server.requests} == {"abc-123"} and set(log.waits) == {0.6}


def test_a_record_that_leaves_the_range_hides_no_other(server):
    server.faults[API] += [None, lambda: server.records.remove(server.records[0])]
    update("cves", nvd_api=True)
    assert len(stored()) == 7


def test_a_long_gap_is_cut_into_ranges_that_the_api_allows(server):
    began = datetime.now(UTC) - timedelta(300)
    with Store().writing() as database:
        set_checkpoint(database, "nvd/synced", began.isoformat())
    server.records = server.records[:1]
    update("cves", nvd_api=True)
    ranges = [
        [datetime.fromisoformat(r.query[f"lastMod{end}Date"]) for end in ("Start", "End")]
        for r in server.requests
    ]
    assert len(ranges) == 3 and all(end - start <= timedelta(120) for start, end in ranges)
    assert ranges[0][0] < began and ranges[1][0] < ranges[0][1] and ranges[2][0] < ranges[1][1]


def test_a_proxy_is_used_and_passwords_are_not_shown(server, monkeypatch):
    with closing(Publishers()) as proxy:
        proxy.put(KEV, kev_file(*ALL))
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        monkeypatch.setenv("CVELENS_MIRROR", server.url.replace("//", "//me:secret@"))
        (failure,) = update("kev", "epss").failures
    source = Store().sources()["kev"]
    assert (source.entries, server.requests) == (4, [])
    assert "secret" not in failure + source.origin


def test_a_killed_update_leaves_a_store_that_maps_and_goes_on(server, cli):
    server.faults[FEED] += ["hang"]
    with subprocess.Popen([sys.executable, "-m", "cvelens", "update"], stderr=subprocess.DEVNULL) as running:
        try:
            assert server.hanging.wait(30)
            with pytest.raises(StoreError, match="another update is running"):
                update()
            assert cli("map", ALL[0], "--offline", "-f", "jsonl").rows()[0]["description"] == SQL
        finally:
            running.kill()
    assert (update().failures, stored()) == ([], ALL)


def test_the_command_reports_failures_and_status(server, cli):
    del server.files[EPSS]
    done = cli("update", "--only", "kev", "--only", "epss", "--only", "cwe", "--mirror", server.url)
    assert done.returncode == 2 and "HTTP 404" in done.stderr and "1 step failed" in done.stderr
    lines = {line.split()[0]: line for line in cli("update", "--status").stdout.splitlines()}
    assert "2030.01.05" in lines["KEV"] and "just now" in lines["KEV"]
    assert "never" in lines["EPSS"] and "the store's 1.0 is older" in lines["CWE"]
