"""What a CNA has in hand before a record is published."""

import json

import pytest
from feed_items import SQL, V3, cve5

from cvelens.readers import Inventory, ReadOptions, read

COMMIT = """From 3f2a9c1d0b7e4a5f8c6d2e1b0a9f8e7d6c5b4a39 Mon Sep 17 00:00:00 2001
Subject: [PATCH] archive: reject entries that escape the target directory

Fixes: CVE-2099-0001
---
--- a/archive.py
+++ b/archive.py
@@ -10,1 +10,1 @@ def extract(bundle, folder):
-    target = folder / entry.name
+    target = inside(folder, entry.name)
"""


@pytest.mark.parametrize("name", ["0001-archive.patch", "fix.diff"])
def test_a_commit_is_one_advisory(tmp_path, name):
    (tmp_path / name).write_text(COMMIT)
    (row,) = read(tmp_path / name, ReadOptions())
    assert (row.id, row.description) == ("CVE-2099-0001", COMMIT.strip())


@pytest.mark.parametrize("is_wrapped", [False, True])
def test_a_cna_container_gives_all_that_it_states(tmp_path, is_wrapped):
    cna = cve5("CVE-2099-0001")["containers"]["cna"]
    cna |= {"title": "Login flaw", "affected": [], "metrics": [{"cvssV3_1": {"vectorString": V3}}]}
    (tmp_path / "draft.json").write_text(json.dumps({"cnaContainer": cna} if is_wrapped else cna))
    (row,) = read(tmp_path / "draft.json", ReadOptions())
    assert row.anonymous
    assert (row.description, row.cwe, row.capec, row.cvss) == (SQL, ("CWE-74",), ("CAPEC-66",), V3)


FIRST, SECOND = "CVE-2099-0001", "CVE-2099-0002"
TRAVERSAL = "A path traversal in the export lets an attacker read any file."
V4 = "CVSS:4.0/AV:N/AC:L/AT:N/PR:N/UI:N/VC:N/VI:H/VA:H/SC:N/SI:N/SA:N"


@pytest.fixture
def advisory(tmp_path):
    def flaws(text):
        (tmp_path / "advisory.md").write_text(text)
        with Inventory(read(tmp_path / "advisory.md", ReadOptions())) as inventory:
            return list(inventory)

    return flaws


@pytest.mark.parametrize(
    ("lines", "cwe", "cvss"),
    [
        (f"CWE: CWE-89\nCVSS: {V3}", ("CWE-89",), V3),
        (f"- **Weakness:** SQL injection (CWE-89)\n- **Score:** 8.8 (`{V4}`)", ("CWE-89",), V4),
        (f"| CWE ID | CWE-89, CWE-20 |\n| CVSS | {V4} or {V3} |", ("CWE-89", "CWE-20"), V3),
        (f"### Weaknesses\n- CWE-89: SQL Injection\n\nCVE: {FIRST}, {V3}", ("CWE-89",), V3),
        ("Weakness: CWE-89 (not CWE-79)", ("CWE-89",), None),
        ("We first took it for CWE-79.\nCWE-20 is too broad.", (), None),
        (f"## References\n- CWE-79: https://a.example\n\nIt is like {SECOND}, which had {V3}.", (), None),
        (f"We say {V3}.\nThey say {V3.replace('AV:N', 'AV:L')}.", (), None),
    ],
)
def test_an_advisory_states_a_cwe_in_a_field_and_a_vector_anywhere(advisory, lines, cwe, cvss):
    (flaw,) = advisory(f"# Login flaw\n\n{SQL}\n\n{lines}\n")
    assert (flaw.cwe, flaw.cvss) == (cwe, cvss)


@pytest.mark.parametrize(
    "section",
    [
        "## {cve}\n{text}\n\n### Details\nCWE: {cwe}\n\n",
        "### A flaw\n{text}\n\n**CVE:** {cve}\n**CWE:** {cwe}\n\n",
        "{cve}\n\n    {text}\n\n    Weakness: {cwe}\n\n",
        "Impact: {text}\nWeakness: {cwe}\n{cve}: found in an audit\n\n",
    ],
)
def test_each_cve_of_a_bulletin_gets_only_its_own_section(advisory, section):
    flaws = [(FIRST, SQL, "CWE-89"), (SECOND, TRAVERSAL, "CWE-22")]
    sections = "".join(section.format(cve=cve, text=text, cwe=cwe) for cve, text, cwe in flaws)
    first, second = advisory(f"Acme bulletin, for every edition.\nCVE IDs: {FIRST}, {SECOND}\n\n{sections}")
    assert (first.id, first.cwe, second.id, second.cwe) == (FIRST, ("CWE-89",), SECOND, ("CWE-22",))
    assert (SQL in first.description, TRAVERSAL in first.description) == (True, False)
    assert (SQL in second.description, TRAVERSAL in second.description) == (False, True)


def test_cves_that_share_a_text_all_get_it_but_not_its_cwe(advisory):
    flaws = advisory(f"# Acme bulletin\n\nCVE IDs: {FIRST}, {SECOND}\n\n{SQL}\n{TRAVERSAL}\n\nCWE: CWE-89\n")
    assert [(flaw.id, SQL in flaw.description, flaw.cwe) for flaw in flaws] == [
        (FIRST, True, ()),
        (SECOND, True, ()),
    ]
