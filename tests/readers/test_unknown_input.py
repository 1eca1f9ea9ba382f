"""Input of no known format: a CVE held as a value is read or refused, and a mention is no finding."""

import io
import json
import tracemalloc
import zipfile

import openpyxl
import pandas as pd
import polars as pl
import pytest
from reading import CVE, GHSA, OTHER, distinct, incomplete, inventory, is_exposed, places, refusal, states

from cvelens.domain.errors import InputError
from cvelens.readers import Inventory, read
from cvelens.readers.values import read_values

TEXT = "A heap overflow in the font parser lets an attacker run code."


def cves(content, name="stdin", **options):
    return [
        v.id for v in inventory(content, name, **options).values() if v.id[:4] == "CVE-" and is_exposed(v)
    ]


@pytest.mark.parametrize(
    "cell",
    [
        *(
            f"{CVE} (Fontfall)",
            f"{CVE}.",
            f"[{CVE}]",
            f"**{CVE}**",
            f"Fontfall / {CVE}",
            f"'{CVE}",
            f"{CVE}*",
        ),
        *(f"acme-{CVE.lower()}", f"UBUNTU-{CVE}", "CVE – 2030 – 0001", "2030-0001", f"{GHSA} ({CVE})"),  # noqa: RUF001
        f'=HYPERLINK(""https://nvd.example/{CVE}"")',
    ],
)
def test_an_id_in_any_dress(cell):
    assert cves(f'CVE,Host\n"{cell}",web\n') == [CVE]


@pytest.mark.parametrize(
    "line",
    [
        *(
            "{} Fontfall",
            "{} - font parser (critical)",
            "{}: Fontfall",
            "Fontfall ({})",
            "web-1: {}",
            "- [ ] {}",
        ),
        *(
            "{}\t9.8\tweb-1",
            "{},web-1,open",
            "1) {} in libfont",
            "[critical] [{}] https://web.example",
            "{} …",
        ),
        "{} lets a crafted font overflow the heap.",
    ],
)
def test_a_list_of_annotated_ids(line):
    flaws = inventory("\n".join(map(line.format, (CVE, OTHER))), "ids.txt")
    assert list(flaws) == [CVE, OTHER]


def test_a_list_can_have_headings_and_a_part_that_is_ignored():
    text = f"Open items\nCritical:\n{CVE}\n{GHSA} Fontfall\n\nIgnored:\n- {OTHER}\n"
    assert list(inventory(text, "ids.txt")) == [CVE, GHSA]
    assert list(inventory(f"Related CVEs\n{CVE}\n", "ids.txt")) == [CVE]


@pytest.mark.parametrize(
    "content",
    [
        f"ID,Name,Host\n7,{CVE},web\n",
        f"ID,Schwachstelle,Host\n7,{CVE} (Fontfall),web\n",
        f"ID,Title,Description,Host\n7,Font parser overflow ({CVE}),{TEXT},web\n",
        f"Summary,Host\n{CVE} in libfont,web\n",
        f"Description,Host\n{CVE},web\n",
        f"Description,Host\n{CVE}: {TEXT},web\n",
        f"ID,Labels,Labels,Host\n7,urgent,{CVE},web\n",
        f"Faille;Host\n{CVE};web\n",
        f"Reference,Title,Host\n{CVE},Overflow,web\n",
        f"Description,Host\nFont parser overflow ({CVE}),web\n",
        f"ID,Host,\n7,web,{CVE}\n",
        f"ID,Host,{CVE},{OTHER}\n7,web,x,\n",
        f"ID,Host,CVE References\n7,web,{CVE}\n",
        f"Plugin ID,Name,Host,Vulnerability CVEs\n7,Font parser,web,{CVE}\n",
        f"Plugin ID,Name,Host\n7,Font parser overflow ({CVE}),web\n",
        [{"id": "X-1", "host": "web", "identifiers": {"CVE": [CVE]}}],
        [{"id": "X-1", "host": "web", "identifiers": [{"type": "cve", "value": CVE}]}],
        [{"cve": [CVE], "host": "web"}],
        [{"id": 7, "cve": {"id": CVE}, "host": "web"}],
        [{"vuln": CVE, "host": "web"}],
        [{"id": "job-7", "host": "web", "status": "closed", "problems": [{"name": CVE, "status": "open"}]}],
        f'{{"id": "X-1", "host": "web", "tags": ["{CVE}"]}}\n' * 2,
    ],
    ids=lambda content: str(content)[:50],
)
def test_a_row_keeps_its_cve_wherever_it_stands(content):
    name = "a.csv" if isinstance(content, str) and content[0] != "{" else "a.json"
    flaws = inventory(content, name)
    assert (cves(content, name), places(flaws[CVE])) == ([CVE], ["web"])


def test_a_row_without_a_cve_keeps_its_advisory():
    assert list(inventory(f"ID,Name,Related\n7,{GHSA},\n8,Weak cipher,{GHSA}\n")) == [GHSA, "8"]


def test_a_frame_keeps_a_cve_in_any_column():
    columns = {"id": ["7"], "name": [CVE], "found": [[OTHER]], "count": [1]}
    for frame in (pl.DataFrame(columns), pd.DataFrame(columns)):
        with Inventory(read_values(frame)) as flaws:
            assert [v.id for v in flaws] == [CVE, OTHER]


@pytest.mark.parametrize(
    "extra",
    [
        {"description": f"{CVE} was fixed only in part, so the parser still overflows."},
        {"title": f"Incomplete fix for {CVE}"},
        {"title": f"与{CVE}类似的漏洞。"},
        {"notes": f"Looks like {CVE}, ask Sam"},
        {"more": f"https://nvd.example/vuln/{CVE}"},
        {"path": f"patches/{CVE}.patch"},
        *({name: [CVE]} for name in ("references", "relatedCVEs", "see_also", "Ignored IDs", "duplicateOf")),
        {"config": {"allowlist": [{"id": CVE}]}},
    ],
)
def test_a_mention_in_a_row_is_no_finding(extra):
    assert list(inventory([{"id": "A-1", "description": TEXT, **extra}])) == ["A-1"]


def test_a_row_with_too_many_cells_is_invalid_and_keeps_its_cve():
    flaws = inventory(f"ID,Description\nA-1,{TEXT}\n\nweb,{CVE},open\n", "a.csv")
    assert [(v.id, bool(v.error)) for v in flaws.values()] == [
        ("A-1", False),
        ("a.csv:4", True),
        (CVE, False),
    ]


def test_cves_above_the_header_are_read_unless_the_table_has_them():
    table = f"CVE,Host,Status\n{CVE},web,Fixed\n"
    assert cves(f"{CVE},{OTHER}\n\n{table}", "a.csv") == [OTHER]
    assert cves(f"Report on {OTHER}\nRelated:,{OTHER}\n{table}", "a.csv") == []


@pytest.mark.parametrize(
    "text",
    [
        f"{TEXT} It is like {CVE}, and unlike {OTHER}.",
        f"{CVE} was fixed only in part, so that the parser still overflows.",
        f"{TEXT}  NOTE: this might overlap {CVE}; {OTHER}",
        f"Due to an incomplete fix for  {CVE} https://a.example , fonts overflow.",
        f"ACME-SA-7\n\n{TEXT}\n\nReferences\n----------\n\n- {CVE}\n- {OTHER}\n- CVE-2030-0003\n",
        f"ACME-SA-7\n{TEXT}\nSee also: {CVE}, {OTHER}\nhttps://nvd.example/CVE-2030-0003\n",
    ],
)
def test_a_mention_in_an_advisory_is_no_finding(text):
    assert list(inventory(text, "a.txt")) == ["a.txt:1"]


@pytest.mark.parametrize("own", [f"# {CVE}: font parser overflow", f"CVE ID: {CVE}", CVE])
def test_an_advisory_with_its_own_id_and_references_is_one(own):
    text = f"{own}\n\n{TEXT}\n\n## References\n{OTHER}\nCVE-2030-0003\nCVE-2030-0004"
    assert [(v.id, v.description) for v in inventory(text, "a.md").values()] == [(CVE, text)]
    assert incomplete(text) == []


@pytest.mark.parametrize(
    "line", ["|   \t{}\t9.8\thttps://a.example", "  \x1b[31mHIGH\x1b[0m  {}  libfont 1.0"]
)
def test_screen_output_gives_its_cves_and_counts_as_incomplete(line):
    text = "\n".join(
        ["Scanning web-1", "port 80 is open", "3 packages", *map(line.format, (CVE, OTHER)), "Done"]
    )
    assert cves(text, "scan.txt") == [CVE, OTHER]
    assert [(item.cause, "line 4" in item.message) for item in incomplete(text)] == [("scan", True)]


def test_a_string_from_a_program_is_never_refused_or_taken_for_a_report():
    text = f"NAME  INSTALLED  FIXED-IN\nlibfont  1.0  1.1  {CVE}"
    assert [row.description for row in read_values(text)] == [text]


def test_the_findings_of_an_unknown_report_are_read_as_open_and_the_scan_as_incomplete():
    found = [{"id": CVE, "severity": "high", "status": "fixed"}, {"id": "ACME-7", "title": TEXT}]
    report = {"results": [{"name": "shop", "packages": [], "vulnerabilities": found}]}
    assert [(v.id, states(v)) for v in distinct(report)] == [(CVE, ["affected"]), ("ACME-7", ["affected"])]
    (item,) = incomplete(report)
    assert item.cause == "scan" and "'results.vulnerabilities'" in item.message


@pytest.mark.parametrize(
    ("report", "path"),
    [
        ({"tool": "acme", "hosts": {"web": {"open": [CVE]}}}, "hosts.web.open"),
        ({"matches": [], "source": {}, "found": [CVE]}, "found"),
        ({"vulns": [{"name": CVE}]}, "vulns.name"),
        ({"items": [{"id": CVE, "title": "a"}, {"title": "b", "references": [OTHER]}]}, "items.references"),
        (f'{{"id": "A-1", "cwe": "79"}}\n{{"info": {{"cve-id": ["{CVE.lower()}"]}}}}', "info.cve-id"),
    ],
)
def test_a_report_whose_cves_cannot_all_be_read_is_refused_with_their_path(report, path):
    assert f"the CVE ids in '{path}'" in refusal(report)


def test_a_named_column_leaves_a_scanners_reader_on():
    scan = f"Plugin ID,CVE,Risk,Host,Name,Besitzer\n7,{CVE},High,web,Overflow,shop\n8,,None,web,Ping,shop\n"
    for chosen, asset in [(("asset", "Besitzer"), "shop"), (("id", "Ticket"), "web")]:
        flaws = inventory(scan, columns=(chosen,))
        assert [(v.id, places(v), states(v)) for v in flaws.values()] == [
            (CVE, [asset], ["affected"]),
            ("NESSUS-8", [asset], ["informational"]),
        ]
    assert cves(f"{CVE}\n{OTHER}\n", "ids.txt", columns=(("id", "Ticket"),)) == [CVE, OTHER]


def saved(book):
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


TABLE = [["CVE", "Host", "Status"], [CVE, "web", "Fixed"]]


@pytest.mark.parametrize("rows", [[["CVE"], [OTHER]], [[OTHER]], [["Faille", "Hôte"], [OTHER, "db"]]])
def test_a_worksheet_that_is_passed_over_loses_no_cve(rows):
    book = workbook(Cover=[["Summary"], ["Worst", CVE]], Main=TABLE, More=rows, Ignored=[["CVE-2030-0003"]])
    assert cves(saved(book)) == [OTHER]
    book["More"].sheet_state = "hidden"
    assert f"hidden worksheet 'More' lists {OTHER}" in refusal(saved(book))
    assert list(inventory(saved(book), sheet="Main")) == [CVE]


@pytest.mark.parametrize("stray", [None, "AN900000"])
def test_a_merged_cell_holds_for_each_row_and_a_stray_one_costs_nothing(stray):
    rows = [[], [None, None, *TABLE[0]], [None, None, *TABLE[1]], [None, None, None, "db", "Open"]]
    book = workbook(Main=[*rows, [None, None, OTHER, "mail", "Open", None]])
    book["Main"].merge_cells("C3:C4")
    if stray:
        book["Main"][stray] = "x"
    content = saved(book)
    inventory(saved(workbook(Main=TABLE)))
    tracemalloc.start()
    flaws = inventory(content)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [(v.id, places(v), states(v)) for v in flaws.values()] == [
        (CVE, ["web", "db"], ["fixed", "affected"]),
        (OTHER, ["mail"], ["affected"]),
    ]
    assert peak < 5_000_000


def test_a_workbook_without_a_known_header():
    assert cves(saved(workbook(Main=[[CVE], [OTHER]]))) == [CVE, OTHER]
    assert places(inventory(saved(workbook(Main=[["Faille", "Host"], [CVE, "web"]])))[CVE]) == ["web"]


def test_scattered_cells_are_refused():
    book = workbook(Main=TABLE)
    for place in range(3, 3000):
        book["Main"].cell(place, place, "x")
    assert "too scattered" in refusal(saved(book))


def test_a_report_is_read_whatever_its_name_and_a_paper_is_not(tmp_path):
    files = {
        "license.json": json.dumps([{"Target": "app", "Vulnerabilities": [{"VulnerabilityID": CVE}]}]),
        "notice.txt": OTHER,
        "CHANGELOG.md": "- CVE-2030-0003: fixed",
        "LICENSE": "Permission is granted to all.",
        "licence.json": json.dumps([{"id": "MIT"}]),
        "readme.png": "\0",
        "delta.json": json.dumps({"fetchTime": "2030", "new": [{"cveId": "CVE-2030-0004"}]}),
    }
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in files.items():
            (tmp_path / name).write_text(content)
            archive.writestr(name, content)
    assert [row.id for row in read(tmp_path)] == list(inventory(packed.getvalue())) == [CVE, OTHER]
    (tmp_path / "license.json").write_text(json.dumps({"found": [CVE]}))
    with pytest.raises(InputError, match=r"license\.json: .* 'found'"):
        list(read(tmp_path))
