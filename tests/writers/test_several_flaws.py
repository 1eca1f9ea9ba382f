"""A result with several flaws, in each format."""

import csv
import io
import json

import msgspec
import pytest
from outputs import three_flaws, written

from cvelens import Report
from cvelens.analyzer.review import doubt
from cvelens.defences.fleet import summarise


@pytest.fixture(scope="module")
def report(models):
    return three_flaws(models.knowledge)


def test_json_has_a_passage_and_a_verdict_only_where_they_are_set(report):
    data = written(report, "json")
    first, *_, other = json.loads(data)["results"][0]["weaknesses"]
    assert (first["verdict"], first["passage"]["span"]) == ("sure", [0, 50])
    assert list(other) == ["id", "name", "confidence", "source", "usage", "evidence"]
    assert msgspec.json.decode(data, type=Report) == report


def test_records_hold_each_sure_flaw_and_no_other(report):
    block = json.loads(written(report, "cve"))
    assert [problem["descriptions"][0]["cweId"] for problem in block["problemTypes"]] == ["CWE-89", "CWE-79"]
    assert block["x_cvelens"]["notes"] == ["left out CWE-22, as that flaw is unsure"]
    assert json.loads(written(report, "cyclonedx"))["vulnerabilities"][0]["cwes"] == [89, 79]


def test_a_row_lists_every_flaw(report):
    (row,) = csv.DictReader(io.StringIO(written(report, "csv").decode()))
    assert "CWE-79 (sure, predicted 25%): “comments are shown" in row["flaws"]
    assert "CWE-22 (unsure, predicted 55%)" in row["flaws"]


def test_the_table_gives_each_flaw_its_verdict_and_passage(report):
    lines = [" ".join(line.split()) for line in written(report, "table").decode().splitlines()]
    assert lines[4:9] == [
        "Flaw 2 CWE-79 Cross-site Scripting 25% sure",
        "passage “comments are shown without escaping <script> tags”",
        "Flaw 3 CWE-22 Path Traversal 55% unsure",
        "passage “the export name may leave its folder”",
        "Other CWE-564 SQL Injection: Hibernate 2%",
    ]


def test_a_sure_flaw_counts_in_the_summary_and_an_unsure_one_is_reviewed(report):
    assert "CWE-79" in [weakness.id for weakness in summarise(report).weaknesses]
    assert doubt(report[0]) == "unsure of a flaw"
