import csv
import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import rows_of

from cvelens.domain.errors import InputError
from cvelens.readers.source import ReadOptions, Source
from cvelens.readers.tables import read_table
from cvelens.readers.values import read_values

TEXT = 'Café “portal”: SQL injection, via "id"; unauthenticated'
ROWS = [{"id": "A-1", "description": TEXT, "cwe": "89"}, {"id": "A-2", "description": "XSS", "cwe": ""}]
EXPECTED = [("A-1", TEXT, ("CWE-89",)), ("A-2", "XSS", ())]


def essentials(rows):
    return [(row.id, row.description, row.cwe) for row in rows]


def as_csv(rows, header=("id", "description", "cwe"), **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows([header, *(row.values() for row in rows)])
    return out.getvalue()


def as_parquet(rows):
    out = io.BytesIO()
    pl.DataFrame(rows).write_parquet(out)
    return out.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        pytest.param("\n\n".join(map(json.dumps, ROWS)), id="jsonl"),
        pytest.param(json.dumps(ROWS), id="json"),
        pytest.param(json.dumps(ROWS, indent=2).encode("utf-16"), id="json from powershell"),
        pytest.param(as_csv(ROWS), id="csv"),
        pytest.param(as_csv(ROWS, delimiter=";").encode("cp1252"), id="european excel"),
        pytest.param(as_csv(ROWS, delimiter="\t").encode("utf-16"), id="unicode text"),
        pytest.param(as_csv(ROWS).encode("utf-8-sig"), id="bom"),
        pytest.param(
            "Summary\n,,\n" + as_csv(ROWS, ("CVE ID", " Description", "CWE_ID")) + ",,\n", id="title"
        ),
        pytest.param(as_parquet(ROWS), id="parquet"),
    ],
)
def test_one_table_in_any_form(content):
    assert essentials(rows_of(content)) == EXPECTED


@given(
    st.lists(st.text('ab ,;"\n\t|é', min_size=1).map(lambda text: f"x{text}"), min_size=1),
    st.sampled_from(",;\t"),
)
def test_any_description_survives_csv(texts, delimiter):
    rows = [{"id": f"R{i}", "description": text, "cwe": "79"} for i, text in enumerate(texts)]
    assert [row.description for row in rows_of(as_csv(rows, delimiter=delimiter))] == texts


@given(
    st.binary(max_size=200) | st.text('{}[]",:\n id', max_size=60), st.sampled_from(["x", "x.csv", "x.json"])
)
def test_any_bytes_give_rows_or_a_clear_error(content, name):
    try:
        assert all(row.id for row in rows_of(content, name))
    except InputError as error:
        assert str(error).startswith(name)


@settings(max_examples=300)
@given(st.text(min_size=1), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_unicode_text_is_never_taken_for_another_encoding(text, encoding):
    text = f"id,description\n{text}"
    assert Source("a.csv", io.BytesIO(text.encode(encoding)), ReadOptions()).whole_text() == text


def test_windows_text_is_read_however_late_its_first_accent_comes():
    text = "A-1,plain\n" * 1_100_000 + "A-2,Café\n"
    assert Source("a.csv", io.BytesIO(text.encode("cp1252")), ReadOptions()).whole_text() == text


@pytest.mark.parametrize("series", [pd.Series, pl.Series])
def test_a_series_of_ids_and_descriptions(series):
    rows = list(read_values(series(["cve-2030-0001", None, TEXT])))
    assert [(row.id, row.description, row.error) for row in rows] == [
        ("CVE-2030-0001", "", None),
        ("input:2", "", None),
        ("input:3", TEXT, None),
    ]


def test_a_pandas_frame_with_mixed_and_missing_cells():
    frame = pd.DataFrame(
        {
            "id": ["A-1", 7, pd.NA],
            "description": [TEXT, None, float("nan")],
            "cwe": [89, "CWE-79", np.array(["20"])],
            "cvss": None,
            "host": pd.Categorical(["web", None, None]),
            0: [{"any": 1}, pd.NaT, object()],
        }
    )
    assert [(row.id, row.description, row.cwe, len(row.findings)) for row in read_table(frame, "table")] == [
        ("A-1", TEXT, ("CWE-89",), 1),
        ("7", "", ("CWE-79",), 0),
        ("table:3", "", ("CWE-20",), 0),
    ]


def test_a_row_that_is_nested_without_end_is_invalid():
    row = {"id": "A-1"}
    row["child"] = row
    assert "nested too deeply" in next(read_values(row)).error


def test_json_lines_in_utf16_that_are_cut_short_keep_their_whole_rows():
    content = '{"id": "A-1", "cwe": "79"}\n{"id": "A-2", "cwe": "89"}'.encode("utf-16")[:-3]
    assert [bool(row.error) for row in rows_of(content, "rows.jsonl")] == [False, True]


def test_a_field_beyond_the_csv_modules_limit():
    text = "overflow " * 20_000
    assert rows_of(as_csv([{"id": "A", "description": text, "cwe": ""}]), "x.csv")[0].description == text


def test_bad_rows_are_kept_with_their_line_and_lose_no_other():
    lines = [
        b'{"id": "A"}',
        b'{"id": "B", ',
        b"[1]",
        b'{"id": "C", "description": 5}',
        b'{"id": "\xff"}',
        b'{"id": 7}',
    ]
    rows = rows_of(b"\n".join(lines), "in.jsonl")
    assert [row.id for row in rows] == ["A", "in.jsonl:2", "in.jsonl:3", "C", "in.jsonl:5", "7"]
    assert [row.error and row.error.split(":")[0] for row in rows] == [
        None,
        *(f"in.jsonl, line {line}" for line in (2, 3, 4, 5)),
        None,
    ]


def test_an_unquoted_comma_spoils_only_its_row():
    rows = rows_of('id,description\nA,"two\nlines"\nB,one, two\nC,three\n', "in.csv")
    assert [row.error for row in rows][::2] == [None, None]
    assert rows[1].error.startswith("in.csv, line 4: 3 cells under 2 headers")


def test_plain_text_is_one_advisory_unless_lines_are_asked_for():
    text = "# Description\n\nA heap overflow, in the parser.\nIt allows code execution."
    assert essentials(rows_of(text, "note.md")) == [("note.md:1", text, ())]
    assert [row.id for row in rows_of(text, "note.txt", lines=True)] == [
        "note.txt:1",
        "note.txt:3",
        "note.txt:4",
    ]


def test_a_list_of_ids():
    assert [row.id for row in rows_of("cve-2020-0001, CVE-2020-0002\n")] == ["CVE-2020-0001", "CVE-2020-0002"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", " \n", "a.csv, line 1: the input is empty"),
        ("a.csv", "name,price\npen,2\n", "a.csv, line 1: no header row"),
        ("a.csv", 'id,description\nA,fine\nB,"open\nC,x\n', "a.csv, line 3: a quote is unbalanced"),
        ("a.json", '[\n {"id": "A"},\n {"id": }\n]', "a.json, line 3: JSON is malformed"),
        ("a.json", '[\n {"id": "A"},\n {"id"', "a.json, line 3: JSON is cut short"),
        ("a.json", '{"name": "pen"}', "a.json, line 1: unknown kind of JSON"),
        ("a.json", "[" * 1_000_000, "a.json, line 1: JSON is nested too deeply"),
        ("a.jsonl", '{"name": "pen"}\n', "a.jsonl, line 1: has no id, description"),
        ("a.png", b"\x89PNG\r\n\x1a\n\0\0", "a.png, line 1: unknown format"),
        ("a.parquet", b"PAR1 and no more", "a.parquet: damaged Parquet"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_unreadable_input_names_file_line_and_cause(name, content, message):
    with pytest.raises(InputError) as raised:
        rows_of(content, name)
    assert str(raised.value).startswith(message)
