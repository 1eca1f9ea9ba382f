"""Real reports, each compared with a separate and naive reading of the same file."""

import csv
import json
import re
from collections import Counter
from xml.etree import ElementTree

import pytest

from cvelens.domain.errors import InputError
from cvelens.readers import Inventory, read

pytestmark = pytest.mark.corpus

FAILED_SCAN = "empty_with_error.json"
NEVER_DETECTED = "CVE-2020-25097"
"""The Qualys report has it in its glossary, and on no host."""
REPEATS_FINDINGS = {
    "kubernetes_subset.json",
    "multiple_cwes2.json",
    "example_v2.nessus",
    "nessus_many_vuln2-all.csv",
}
CVE = r"CVE-\d{4}-\d+"


def objects(value):
    if isinstance(value, dict):
        yield value
    for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from objects(child)


def having(path, key):
    return [found for found in objects(json.loads(path.read_bytes())) if key in found]


def best(*names):
    return next((name for name in names if name.startswith("CVE-")), names[0])


def table(path):
    for row in csv.DictReader(path.read_text("utf-8-sig").splitlines(keepends=True)):
        cves = re.findall(CVE, " ".join(row.get(c) or "" for c in ("CVE", "CVEs", "CVE ID", "NVT OID")))
        plugin = row.get("Plugin ID") or row.get("Plugin")
        own = f"NESSUS-{plugin}" if plugin else f"QID-{row['QID']}" if row.get("QID") else row.get("NVT OID")
        yield from filter(None, cves or [own])


def nessus(path):
    for item in ElementTree.parse(path).iterfind(".//ReportItem[@pluginID!='0']"):
        yield from [cve.text for cve in item.findall("cve")] or [f"NESSUS-{item.get('pluginID')}"]


def osv_scanner(path):
    for package in having(path, "groups"):
        yield from {best(v["id"], *v.get("aliases", ())) for v in package["vulnerabilities"]}


def npm(path):
    for advisory in having(path, "cves"):
        yield from (advisory["cves"] or [advisory["github_advisory_id"]]) * len(advisory["findings"])
    for package in having(path, "via"):
        yield from [via["url"][-19:] for via in package["via"] if isinstance(via, dict)] * len(
            package["nodes"]
        )


def sarif(path):
    tags = {rule["id"]: rule["properties"].get("tags", ()) for rule in having(path, "fullDescription")}
    for result in having(path, "ruleId"):
        name = result["ruleId"]
        if found := re.match(rf"{CVE}|GHSA(-\w{{4}}){{3}}", name):
            yield found[0]
        else:
            yield best(name, *tags.get(name, ()))


def csaf(path):
    return [v["cve"] for v in having(path, "cve") for group in v["product_status"].values() for _ in group]


# For each kind of report, the id of every finding.
FINDINGS = {
    "trivy": lambda path: [v["VulnerabilityID"] for v in having(path, "VulnerabilityID")],
    "grype": lambda path: [
        best(m["vulnerability"]["id"], *(r["id"] for r in m.get("relatedVulnerabilities", ())))
        for m in having(path, "artifact")
    ],
    "cyclonedx": lambda path: [v["id"] for v in having(path, "affects") for _ in v["affects"]],
    "dependabot": lambda path: [
        best(*(i["value"] for i in a["identifiers"])) for a in having(path, "identifiers")
    ],
    "pip-audit": lambda path: [best(v["id"], *v.get("aliases", ())) for v in having(path, "fix_versions")],
    "osv-scanner": osv_scanner,
    "npm-audit": npm,
    "sarif": sarif,
    "csaf": csaf,
    "nessus-xml": nessus,
    "nessus-csv": table,
    "qualys-csv": table,
    "openvas-csv": table,
}
RECORDS = {
    "osv": lambda path: [best(v["id"], *v["aliases"]) for v in having(path, "modified")],
    "nvd": lambda path: [v["id"] for v in having(path, "descriptions")],
    "cve5": lambda path: [path.stem],
}


def distinct(path):
    with Inventory(read(path)) as inventory:
        return [vulnerability for vulnerability in inventory if not vulnerability.error]


def files(shared, kind):
    paths = [path for path in (shared / "samples" / kind).iterdir() if path.name != FAILED_SCAN]
    assert paths
    return paths


def test_every_other_report_gives_exactly_the_cves_that_are_its_values(shared):
    kinds = {path.name for path in (shared / "samples").iterdir() if path.is_dir()} - {*FINDINGS, *RECORDS}
    for path in (path for kind in kinds for path in files(shared, kind)):
        values = re.findall(rf'(?:[",>]|<ID><!\[CDATA\[)({CVE})[",<\]]', path.read_text("utf-8"))
        flaws = distinct(path)
        assert {v.id for v in flaws if re.fullmatch(CVE, v.id)} == set(values) - {NEVER_DETECTED}, path.name
        assert all(found.asset or found.package for v in flaws for found in v.findings), path.name


@pytest.mark.parametrize("kind", FINDINGS)
def test_every_finding_is_read_once(shared, kind):
    for path in files(shared, kind):
        flaws, raw = distinct(path), path.read_text("utf-8")
        listed = Counter(FINDINGS[kind](path))
        assert {v.id for v in flaws} == listed.keys(), path.name
        if path.name not in REPEATS_FINDINGS:
            assert {v.id: len(v.findings) for v in flaws} == listed, path.name
        for finding in (finding for v in flaws for finding in v.findings):
            assert finding.asset or finding.package, path.name
            assert (finding.version or "") in raw, path.name


@pytest.mark.parametrize("kind", RECORDS)
def test_every_record_is_read_with_its_text(shared, kind):
    for path in files(shared, kind):
        flaws = distinct(path)
        assert [v.id for v in flaws] == RECORDS[kind](path), path.name
        assert all(v.description and not v.findings for v in flaws), path.name


def test_a_failed_audit_is_an_error(shared):
    with pytest.raises(InputError, match="ENOAUDIT"):
        distinct(shared / "samples" / "npm-audit" / FAILED_SCAN)
