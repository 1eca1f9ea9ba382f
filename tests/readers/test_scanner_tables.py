import csv
import io

import openpyxl
import polars as pl
import pytest
from reading import CVE, GHSA, OTHER, V2, V3, inventory, refusal, states

from cvelens.domain.errors import CvelensError
from cvelens.domain.vulnerability import Finding, VexAnalysis
from cvelens.readers.columns import chosen_columns

BULLETIN = f"""The host has several flaws:

  - A heap overflow in
    the parser. ({CVE})

  - A path traversal. ({OTHER})

Nessus relied on the version number."""
NESSUS_ROWS = [
    ["Plugin ID", "CVE", "Risk", "Host", "Protocol", "Port", "Name", "Description", "Solution", "XREF"],
    ["11", CVE, "High", "web", "tcp", "443", "Acme < 2", BULLETIN, "Upgrade.", "CWE:122"],
    ["11", OTHER, "High", "web", "tcp", "443", "Acme < 2", BULLETIN, "Upgrade.", "CWE:122"],
    ["12", "", "Medium", "web", "tcp", "0", "XSS", "Like CVE-2030-9999.", "n/a", "OWASP:2017-A7;CWE:79"],
    ["13", "", "None", "web", "tcp", "0", "Ping", "The host is up.", "n/a", ""],
]
NESSUS_XML = f"""<?xml version="1.0"?><NessusClientData_v2><Policy/><Report><ReportHost name="web">
<ReportItem pluginID="0" severity="0" port="22" protocol="tcp" pluginName=""/>
<ReportItem pluginID="11" severity="3" port="443" protocol="tcp" pluginName="Acme &lt; 2">
<cve>{CVE}</cve><cve>{OTHER}</cve><cwe>122</cwe><description>{BULLETIN}</description>
<solution>Upgrade.</solution></ReportItem>
<ReportItem pluginID="12" severity="2" port="0" pluginName="XSS"><xref>CWE:79</xref>
<description>Like CVE-2030-9999.</description><solution>n/a</solution></ReportItem>
<ReportItem pluginID="13" severity="0" port="0" pluginName="Ping"><description>The host is up.</description>
</ReportItem></ReportHost></Report></NessusClientData_v2>"""
TRACKER = [
    [
        "ID",
        "CVE Number",
        "Title",
        "Description",
        "CWE",
        "CVSS",
        "CVSS v3 Vector",
        "Host",
        "Severity",
        "Status",
    ],
    ["T-1", CVE, "Injection", "Café SQL injection", 89, 9.8, V3, "web", "High", "Open"],
    ["T-2", "", "Weak cipher", "", "", "", "", "db", "Moderate", "False positive"],
]


def as_csv(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(rows)
    return out.getvalue()


def as_xlsx(**sheets):
    book, out = openpyxl.Workbook(write_only=True), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append([cell or None for cell in row])
    book.save(out)
    return out.getvalue()


def saved_forms(rows):
    titled = [["Scan of the shop"], [], *rows, []]
    return [
        as_csv(rows),
        ("sep=;\r\n" + as_csv(titled, delimiter=";")).encode("cp1252"),
        as_csv([[header.upper() for header in rows[0]], *rows[1:]], delimiter="\t").encode("utf-16"),
        as_xlsx(Cover=[["Summary"], ["All is well"]], Empty=[], Data=[[], *(["", *row] for row in titled)]),
    ]


@pytest.mark.parametrize(
    "content", [NESSUS_XML, NESSUS_XML.encode("utf-16"), *saved_forms(NESSUS_ROWS)], ids=lambda _: ""
)
def test_one_nessus_scan_in_any_form(content):
    patch = (Finding("web", fix="Upgrade.", severity="high", location="443/tcp", check="Acme < 2"),)
    assert [(v.id, v.description, v.cwe, v.aliases, v.findings) for v in inventory(content).values()] == [
        (CVE, "A heap overflow in the parser.", (), (), patch),
        (OTHER, "A path traversal.", (), (), patch),
        (
            "NESSUS-12",
            "XSS\n\nLike CVE-2030-9999.",
            ("CWE-79",),
            (),
            (Finding("web", severity="medium", check="XSS"),),
        ),
        (
            "NESSUS-13",
            "Ping\n\nThe host is up.",
            (),
            (),
            (Finding("web", severity="none", state="informational", check="Ping"),),
        ),
    ]


def test_qualys():
    flaws = inventory(
        as_csv(
            [
                ["Scan Results", "01/02/2030"],
                ["Launch Date", "Active Hosts", "Type", "Status", "Title"],
                ["IP", "QID", "Title", "Type", "Severity", "Vuln Status", "CVE ID", "CVSS Base", "Threat"],
                ["10.0.0.1", "1", "Old OS", "Vuln", "5", "Active", "", f"7.5 ({V2})", "Unsupported.<P>"],
                ["10.0.0.1", "2", "Update", "Vuln", "4", "Fixed", f"{CVE}, {OTHER}", f"7.5 ({V2})", "Flaws."],
                ["10.0.0.1", "3", "Open ports", "Ig", "1", "", "", "", "N/A"],
                ["10.0.0.2, 10.0.0.3"],
            ]
        )
    )
    assert [(v.id, v.cvss, v.borrowed, *states(v)) for v in flaws.values()] == [
        ("QID-1", V2, False, "affected"),
        (CVE, None, True, "fixed"),
        (OTHER, None, True, "fixed"),
        ("QID-3", None, False, "informational"),
    ]
    assert flaws["QID-1"].description == "Old OS\n\nUnsupported."


def test_openvas():
    rows = [
        ["IP", "Hostname", "Severity", "NVT Name", "Summary", "NVT OID", "CVEs"],
        ["10.0.0.1", "", "Log", "Banner", "Found.", "1.3.6.1", "NOCVE"],
        ["10.0.0.1", "web", "High", CVE, "Overflow.", CVE, ""],
    ]
    assert [(v.id, v.findings[0].asset, *states(v)) for v in inventory(as_csv(rows)).values()] == [
        ("1.3.6.1", "10.0.0.1", "informational"),
        (CVE, "web", "affected"),
    ]


def test_a_cves_own_text_beats_a_longer_bulletin():
    rows = [
        ["QID", "CVE ID", "Threat", "IP"],
        ["1", f"{CVE},{OTHER}", "Many flaws. " * 9, "a"],
        ["2", CVE, "Overflow.", "b"],
    ]
    flaw = inventory(as_csv(rows))[CVE]
    assert (flaw.description, flaw.borrowed, len(flaw.findings)) == ("Overflow.", False, 2)


def test_a_check_is_one_vulnerability_even_where_its_text_names_the_host():
    rows = [["QID", "Title", "IP"], ["1", "Banner of a", "a"], ["1", "Banner of b", "b"]]
    assert len(inventory(as_csv(rows))["QID-1"].findings) == 2


def test_a_scan_that_is_cut_short():
    assert "cut short" in refusal(as_csv(NESSUS_ROWS)[:-20])
    assert "cut short" in refusal(NESSUS_XML[:-60])
    assert "no scan results" in refusal("<NessusClientData_v2><Policy/></NessusClientData_v2>")


@pytest.mark.parametrize("content", saved_forms(TRACKER), ids=lambda _: "")
def test_a_users_tracker_in_any_form(content):
    assert [
        (v.id, v.aliases, v.description, v.cwe, v.cvss, v.findings) for v in inventory(content).values()
    ] == [
        (CVE, ("T-1",), "Café SQL injection", ("CWE-89",), V3, (Finding("web", severity="high"),)),
        (
            "T-2",
            (),
            "Weak cipher",
            (),
            None,
            (Finding("db", severity="medium", state="dismissed", analysis=VexAnalysis("false_positive")),),
        ),
    ]


def test_a_scan_that_went_through_a_spreadsheet():
    flaws = inventory("Plugin ID,Name,Risk,Host,Port\n12.0,和焕胆绑,3 - High,web,443.0\nTotal,,,,443\n")
    assert [(v.id, v.description, v.findings) for v in flaws.values()] == [
        ("NESSUS-12", "和焕胆绑", (Finding("web", severity="high", location="443", check="和焕胆绑"),))
    ]


def test_several_cves_in_one_cell():
    flaws = inventory(as_csv([["CVE", "Host"], [f"{CVE}\n{OTHER.lower()}", "web"]]))
    assert [(v.id, v.aliases, v.findings) for v in flaws.values()] == [
        (cve, (), (Finding("web"),)) for cve in (CVE, OTHER)
    ]


def test_columns_can_be_named():
    rows = [["Ticket", "Befund Text", "Description"], ["T-1", "Overflow", "Sprint 4"]]
    records = [dict(zip(*rows, strict=True))]
    parquet = io.BytesIO()
    pl.DataFrame(records).write_parquet(parquet)
    for content in (*saved_forms(rows), records, parquet.getvalue()):
        chosen = chosen_columns(["id=ticket", "description=Befund text"])
        assert inventory(content, columns=chosen)["T-1"].description == "Overflow"
        assert "no column named 'Befnud'" in refusal(content, columns=(("id", "Ticket"), ("cwe", "Befnud")))
    with pytest.raises(CvelensError, match="expected FIELD=HEADER"):
        chosen_columns(["colour=Ticket"])


def test_worksheets():
    book = as_xlsx(North=[["CVE", "Host"], [CVE, "n"]], South=[["CVE", "Host"], [OTHER, "s"]])
    assert list(inventory(book)) == [CVE, OTHER]
    assert list(inventory(book, sheet="south")) == [OTHER]
    assert "found North, South" in refusal(book, sheet="East")
    assert "--column" in refusal(as_xlsx(Prices=[["pen", 2]]))


def test_the_options_reach_the_readers(cli, tmp_path):
    (tmp_path / "a.xlsx").write_bytes(as_xlsx(A=[["id"], ["A-1"]], B=[["Ref", "Text"], ["B-1", "Overflow"]]))
    done = cli("map", "a.xlsx", "--sheet", "B", "--column", "id=Ref", "-f", "jsonl")
    assert [row["id"] for row in done.rows()] == ["B-1"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("ids.txt", f"Open CVEs\n# from the audit\n- {CVE}  # web\n\n2. cve 2030 0002\n{GHSA}\n"),
        ("ids.csv", f'"{CVE}",\r\n"{OTHER}",\r\n"{GHSA}",\r\n'),
        ("ids.lst", f"{CVE} https://nvd.nist.gov/vuln/detail/{OTHER}; {GHSA}"),
        ("ids.json", [CVE, OTHER, GHSA]),
    ],
)
def test_lists_of_ids(name, content):
    assert list(inventory(content, name)) == [CVE, OTHER, GHSA]


def test_a_typo_spoils_only_its_line_of_a_list():
    flaws = inventory(f"{CVE}\nCVE-2030-1\nDSA-5020-1\n", "ids.txt")
    assert [v.error or v.id for v in flaws.values()] == [
        CVE,
        "ids.txt, line 2: not an id: 'CVE-2030-1'",
        "DSA-5020-1",
    ]


@pytest.mark.parametrize(
    "text",
    [
        f"An overflow like the one that was fixed as\n{CVE}\nlets an attacker run code.",
        f"# Advisory\n\n| CVE | Severity | Package |\n|---|---|---|\n| {CVE} | High | orm |\n\nAn overflow.",
        "<script> elements in a title are not escaped.",
        "<p>An overflow in <code>parse</code>.</p>",
        "[  12.345] BUG: KASAN: use-after-free in acme_ioctl\nCall Trace:\n acme_ioctl+0x1f/0x40",
    ],
)
def test_prose_with_ids_markup_or_a_trace_is_one_advisory(text):
    assert [v.description for v in inventory(text).values()] == [text]
