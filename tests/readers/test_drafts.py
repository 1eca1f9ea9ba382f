"""What a CNA has in hand before a record is published."""

import json

import pytest
from feed_items import SQL, V3, cve5

from cvelens.readers import ReadOptions, read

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
