"""A loopback server that plays every publisher, and misbehaves on request."""

import gzip
import hashlib
import json
import os
import re
import threading
from collections import defaultdict, deque
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
import tiny_data
from feed_items import kev, nvd2

API = "/rest/json/cves/2.0"
KEV = "/known_exploited_vulnerabilities.json"
EPSS = "/epss_scores-current.csv.gz"
CTID_HEADER = "\ufeffCVE ID,Primary Impact,Secondary Impact,Exploitation Technique,Uncategorized,Phase\n"
# Feeds start with 2002, so three years are all that there are.
FEEDS_DATE = datetime(2004, 6, 1, tzinfo=UTC)


def kev_file(*ids, version="2030.01.05"):
    return json.dumps({"catalogVersion": version, "count": len(ids), "vulnerabilities": list(map(kev, ids))})


def epss_file(scores, day="2030-01-05"):
    rows = "".join(f"{cve},{score},0.5\n" for cve, score in scores.items())
    return f"#model_version:v2029.01.01,score_date:{day}T12:00:00Z\ncve,epss,percentile\n{rows}"


def nvd_file(items, total=None):
    return json.dumps({"totalResults": len(items) if total is None else total, "vulnerabilities": items})


def ctid_mapping(labels, released="01/05/2030"):
    about = {
        "mapping_framework": "kev",
        "technology_domain": "enterprise",
        "mapping_framework_version": released,
    }
    objects = [
        {"capability_id": cve, "attack_object_id": technique, "mapping_type": "primary_impact"}
        for cve, technique in labels
    ]
    return json.dumps({"metadata": about, "mapping_objects": objects})


class Publishers(ThreadingHTTPServer):
    """`faults[path]` meets the next requests: a status, `cut`, `garbage`, `hang` or a call."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.requests, self.records = {}, [], []
        self.faults = defaultdict(deque)
        self.hanging, self.released = threading.Event(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.released.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """Clients hang up on purpose."""

    def put(self, path, text):
        self.files[path] = gzip.compress(text.encode(), mtime=0) if path.endswith(".gz") else text.encode()

    def put_feed(self, name, items, days_on=0):
        text, date = nvd_file(items), FEEDS_DATE + timedelta(days_on)
        self.put(f"/nvdcve-2.0-{name}.json.gz", text)
        checksum = hashlib.sha256(text.encode()).hexdigest().upper()
        self.put(f"/nvdcve-2.0-{name}.meta", f"lastModifiedDate:{date.isoformat()}\r\nsha256:{checksum}\r\n")

    def publish_everything(self):
        self.put("/cwec_latest.xml.zip", tiny_data.cwe_xml())
        self.put("/capec_latest.xml", tiny_data.CAPEC_XML)
        path = "/enterprise-attack/enterprise-attack-{}.json"
        releases = [{"version": v, "url": "none://publisher" + path.format(v)} for v in ("9.0", "10.0")]
        self.put(
            "/index.json", json.dumps({"collections": [{"name": "Enterprise ATT&CK", "versions": releases}]})
        )
        self.put(path.format("10.0"), tiny_data.attack_bundle(version="10.0"))
        self.put(KEV, kev_file("CVE-2003-1000"))
        self.put(EPSS, epss_file({"CVE-2003-1000": "5e-05"}))
        self.put("/kev-07.28.2025_attack-16.1-enterprise.json", ctid_mapping([("CVE-2003-1000", "T1190")]))
        self.put("/Att%26ckToCveMappings.csv", CTID_HEADER + "CVE-2002-1000,T1059,,T1190,,Phase 2\n")
        for year in (2002, 2003, 2004):
            self.put_feed(year, [nvd2(f"CVE-{year}-1000")])
        self.put_feed("modified", [nvd2("CVE-2004-2000")])

    def asked(self, fragment=""):
        return [request for request in self.requests if fragment in request.path]

    def page(self, query):
        """Two records a page, whatever was asked for."""
        found = [r for r in self.records if query.get("cveId") in (None, r["cve"]["id"])]
        start = int(query.get("startIndex", 0))
        return nvd_file(found[start : start + 2], len(found)).encode()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, address = self.server, urlsplit(self.path)
        self.query = dict(parse_qsl(address.query))
        server.requests.append(self)
        fault = server.faults[address.path].popleft() if server.faults[address.path] else None
        if callable(fault):
            fault = fault()
        body = server.page(self.query) if address.path == API else server.files.get(address.path)
        if isinstance(fault, int) or body is None:
            return self.reply(
                fault or 404, b"", {"Retry-After": "7"} if fault == 429 else {"message": "Not now"}
            )
        if isinstance(body, str):
            return self.reply(302, b"", {"Location": body})
        body = b"<html>Please sign in</html>" if fault == "garbage" else body
        status, headers = 200, {"ETag": f'"{hashlib.sha256(body).hexdigest()}"'}
        if self.headers["If-None-Match"] == headers["ETag"]:
            return self.reply(304, b"", headers)
        if self.headers["Range"] and self.headers["If-Range"] == headers["ETag"]:
            start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
            headers["Content-Range"] = f"bytes {start}-{len(body) - 1}/{len(body)}"
            status, body = 206, body[start:]
        self.reply(status, body, headers, len(body) // 2 if fault in ("cut", "hang") else None)
        if fault == "hang":
            server.hanging.set()
            server.released.wait(30)
        return None

    def reply(self, status, body, headers, sent=None):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[:sent])

    def log_message(self, *_):
        pass


@pytest.fixture
def publishers(monkeypatch):
    """The only place that any service's address leads to."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or re.fullmatch(r"CVELENS_(\w+_URL|ONLINE)|NVD_API_KEY", name):
            monkeypatch.delenv(name)
    with closing(Publishers()) as server:
        monkeypatch.setenv("CVELENS_MIRROR", server.url)
        yield server
