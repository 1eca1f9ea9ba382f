"""One input has one answer: alone or in a batch, in any order, through any interface."""

import json
import random

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import to_builtins
from serving import Server

import cvelens
from cvelens.models.exact import Exact
from cvelens.readers import rows as reading
from cvelens.training.corpus import MODEL_WRITTEN

VECTOR = "CVSS:3.1/AV:L/AC:L/PR:L/UI:N/S:U/C:H/I:N/A:H"


@pytest.fixture(scope="module")
def rows():
    """Enough for two batches, and so for threads. Some have no text, and some state facts."""
    words = [word for file in sorted(MODEL_WRITTEN.glob("*.*")) for word in file.read_text("utf-8").split()]
    chance = random.Random(0)
    return [
        {
            "id": f"ROW-{number}",
            "description": " ".join(words[start : start + chance.choice([0, 3, 20, 90])]),
            "cwe": chance.choice(["", "", "CWE-79", "CWE-20, CWE-787"]),
            "cvss": chance.choice(["", VECTOR]),
        }
        for number, start in enumerate(chance.sample(range(len(words) - 90), 1200))
    ]


@pytest.fixture(scope="module")
def analyzer(models):
    """The encoder would take minutes over so many rows. tests/weaknesses has its test of batches."""
    return cvelens.Analyzer(models=models, cwe_engine="fast")


@pytest.fixture(scope="module")
def together(analyzer, rows):
    return {result.id: result for result in analyzer.map(rows)}


@pytest.mark.parametrize("width", [7, 96, 969])
def test_an_exact_product_is_that_of_exact_arithmetic(width):
    chance = np.random.default_rng(width)
    weights = chance.standard_normal((width, 50), np.float32)
    vectors = np.vstack([chance.standard_normal((100, width), np.float32), weights.T, np.ones((1, width))])
    product = Exact(weights)
    whole = product(vectors)
    assert all(np.array_equal(product(vectors[row : row + 1])[0], whole[row]) for row in range(len(whole)))
    lengths = np.outer(np.linalg.norm(vectors, axis=1), np.linalg.norm(weights, axis=0))
    assert np.abs((whole - vectors @ weights) / lengths).max() < 5e-3


def test_alone_or_in_any_order(analyzer, rows, together):
    assert {result.id: result for result in analyzer.map(rows[::-1])} == together
    assert all(analyzer.map(row)[0] == together[row["id"]] for row in rows[::8])


def test_through_any_interface(analyzer, rows, together, cli, tmp_path):
    expected = json.loads(json.dumps(to_builtins(list(together.values()))))
    assert cli("map", "-", "--cwe-engine", "fast", "-f", "jsonl", stdin=json.dumps(rows)).rows() == expected
    for row, mapped in zip(expected, analyzer.map_table(pl.DataFrame(rows)).to_dicts(), strict=True):
        for question in ("weaknesses", "techniques"):
            fields = ("id", "name", "confidence", "source")
            assert mapped[question] == [
                {field: answer[field] for field in fields} for answer in row[question]
            ]
    with Server(tmp_path) as server:
        assert server.http.post("/v1/map?cwe_engine=fast", json=rows[:300]).json() == expected[:300]
        upload = {"file": ("rows.json", json.dumps(rows[5:50]))}
        assert server.http.post("/v1/upload?cwe_engine=fast", files=upload).json() == expected[5:50]
        page = server.http.get("/v1/entries/cwe-78").json()
    assert page == json.loads(cli("show", "CWE-78", "--json").stdout)
    assert page["sections"] == json.loads(json.dumps(to_builtins(analyzer.show("CWE-78").sections)))


def test_python_writes_what_the_command_does(analyzer, rows, cli, tmp_path):
    cvelens.write(analyzer.map(rows[:20]), tmp_path / "python.csv")
    cli("map", "-", "--cwe-engine", "fast", "-o", "command.csv", stdin=json.dumps(rows[:20]))
    assert (tmp_path / "python.csv").read_bytes() == (tmp_path / "command.csv").read_bytes()
    with pytest.raises(cvelens.CvelensError, match="no format named 'pdf'"):
        cvelens.write(analyzer.map(), tmp_path / "report", "pdf")


NAMES = ["CVE", "cve", "GHSA", "GO", "A", "-", "-", "2030", "-0001", "2222-3333-4444", " ", ","]
WORDS = [
    "Rejected ",
    "rejected reason:",
    "** REJECT **",
    "** RESERVED **",
    "n/a",
    "none",
    " ",
    "a b",
    "-",
    "é",
]


@given(*(st.lists(st.sampled_from(parts), max_size=5).map("".join) for parts in (NAMES, WORDS)))
def test_the_short_cut_for_tidy_rows_changes_nothing(name, text):
    for cells in ({"id": name, "description": f"{text}a b c"}, {"id": "A-1", "description": text}):
        long_way = reading.read_row(cells | {"cwe": ""}, "rows", "row", 1)
        assert reading.read_row(cells, "rows", "row", 1) == long_way
