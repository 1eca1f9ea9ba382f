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
from cvelens.domain.vulnerability import Vulnerability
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
        f"Plugin ID,Name,Host,Faille\n7,Font parser,web,{CVE}\n",
        f"Nr;Schwachstelle;System\n7;Fontfall ({CVE});web\n",
        f"Host,Description\nweb,The font parser does not check the size of a glyph in a file ({CVE}).\n",
        f"Host,Description\nweb,{CVE} allows an attacker to run code with a font.\n",
        f"ID,Host,Description\n7,web,Vulnerability {CVE} was detected on this host.\n",
        f"Key,Summary,Description,Host\nSEC-7,Remediation of {CVE},Please upgrade.,web\n",
        f"ID,Finding,Host\n7,Security Update for {CVE},web\n",
        f'ID,Description,Host,Notes\n7,{TEXT},web,"Found twice.\nCVE: {CVE}"\n',
        f"ID,Description,Host,CVEs Not Ignored\n7,{TEXT},web,{CVE}\n",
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
        {"source": f"nvd.nist.gov/vuln/detail/{CVE}"},
        {"context": f"Found during the {CVE} sweep"},
        *({name: [CVE]} for name in ("links", "Linked issues", "skipCves", "Previously known as")),
        {"path": f"patches/{CVE}.patch"},
        *({name: [CVE]} for name in ("references", "relatedCVEs", "see_also", "Ignored IDs", "duplicateOf")),
        {"config": {"allowlist": [{"id": CVE}]}},
    ],
)
def test_a_mention_in_a_row_is_no_finding(extra):
    assert list(inventory([{"id": "A-1", "description": TEXT, **extra}])) == ["A-1"]


@pytest.mark.parametrize(
    "text",
    [
        f"{TEXT} It is not {CVE}.",
        f"Overflow in libfont (unrelated to {CVE}).",
        f"Overflow in libfont that is reminiscent of {CVE}",
        f"Overflow that was found while we patched Fontfall ({CVE}).",
        f"** REJECT ** Use: {CVE}",
        f"The fix for {CVE} left an overflow in libfont.",
        f"Fix for {CVE} is incomplete, so that the parser overflows.",
        f"{CVE} does not apply here, but the parser overflows.",
    ],
)
def test_a_mention_in_a_finding_without_an_id_is_not_its_id(text):
    assert list(inventory(f'Host,Summary\nweb,"{text}"\n', "a.csv")) == ["a.csv:2"]


def test_a_further_column_of_cves_adds_to_the_first():
    table = f"CVE,Other CVEs\n{CVE} & 2030-0003,{OTHER} Fontfall\n"
    assert cves(table, "a.csv") == [CVE, "CVE-2030-0003", OTHER]


@pytest.mark.parametrize("footer", ["Exported 2030-01-04 by Sam", "Total: 1 finding,", "# end"])
def test_a_footer_is_no_row(footer):
    assert list(inventory(f"CVE,Host\n{CVE},web\n{footer}\n", "a.csv")) == [CVE]


@pytest.mark.parametrize("fix", ["Fixed Versions", "Fixed In Version", "fix_versions", "Fix"])
def test_fixed_beside_a_later_version_only_says_that_a_fix_exists(fix):
    assert cves(f"CVE,Package,Version,{fix},Status\n{CVE},libfont,1.0,1.1,fixed\n") == [CVE]


@pytest.mark.parametrize(
    "content",
    [
        f"CVE,Host,Status,Description\n{CVE},web,Open,Rejected reason: no change window\n",
        f"ID,CVE,Host,Description\nT-1,{CVE},web,Rejected reason: a duplicate\nT-2,{CVE},db,\n",
        {"id": CVE, "modified": "2030-01-01", "withdrawn": "N/A", "summary": TEXT},
        {"bomFormat": "CycloneDX", "vulnerabilities": [{"id": CVE, "rejected": "0001-01-01T00:00:00Z"}]},
    ],
)
def test_neither_a_tickets_reason_nor_a_placeholder_rejects_a_cve(content):
    assert cves(content) == [CVE]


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
    assert cves(f"Host,CVE\ndb,{CVE}\n\nDone\n{table}", "a.csv") == [CVE]


@pytest.mark.parametrize(
    "text",
    [
        f"{TEXT} It is like {CVE}, and unlike {OTHER}.",
        f"{CVE} was fixed only in part, so that the parser still overflows.",
        f"{TEXT}  NOTE: this might overlap {CVE}; {OTHER}",
        f"Rejected reason: a duplicate. Use: {CVE}",
        f"Due to an incomplete fix for  {CVE} https://a.example , fonts overflow.",
        f"ACME-SA-7\n\n{TEXT}\n\nReferences\n----------\n\n- {CVE}\n- {OTHER}\n- CVE-2030-0003\n",
        f"{TEXT}\n\nRelated vulnerabilities and further reading:\n\n[1] {CVE}\n\n[2] {OTHER}\n",
        f"{TEXT}\n\nReferences: {CVE},\n  {OTHER}\nNot affected: CVE-2030-0003\n",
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


@pytest.mark.parametrize(
    "before",
    [
        *("Findings (2 suppressed)", "0 ignored", "Using parent image alpine", "Skipped /proc"),
        *("References:\n  - https://a.example", "References:\n- https://a.example", "  refs:\n  links:"),
    ],
)
def test_a_finding_does_not_vanish_into_the_list_or_remark_before_it(before):
    assert cves(f"Scan of web\n{before}\n{CVE} libfont\n", "scan.txt") == [CVE]


def test_a_list_can_be_divided_by_severities_and_rules():
    assert list(inventory(f"{CVE}\n---\n{OTHER}\nLow\n{GHSA}\n", "ids.txt")) == [CVE, OTHER, GHSA]


@pytest.mark.parametrize(
    "text", ["Error: could not pull image", "Testing shop...\n✗ High severity vulnerability found in libfont"]
)
def test_an_error_or_screen_output_without_cves_is_no_advisory(text):
    assert "screen output or log" in refusal(text)


def sarif(rule, *results):
    tool = {"driver": {"name": "acme", "rules": [{"id": "DEP2", **rule}]}}
    results = [{"ruleId": "DEP2", "message": {"text": "An old library"}, **result} for result in results]
    return {"version": "2.1.0", "runs": [{"tool": tool, "results": results}]}


def bom(**vulnerability):
    return {"bomFormat": "CycloneDX", "vulnerabilities": [{"id": "ACME-7", **vulnerability}]}


@pytest.mark.parametrize(
    "report",
    [
        sarif({"fullDescription": {"text": f"{CVE}: {TEXT}"}}, {}),
        sarif({"help": {"text": f"Package: libfont\nCVE: {CVE}\n\nReferences\n- {OTHER}"}}, {}),
        sarif({}, {"message": {"text": f"libfont 1.0 has the known vulnerability {CVE}."}}),
        sarif({}, {"taxa": [{"id": CVE, "toolComponent": {"name": "CVE"}}]}),
        sarif({}, {"partialFingerprints": {"vulnerabilityId": CVE}}),
        bom(properties=[{"name": "acme:cve", "value": CVE}, {"name": "acme:related", "value": OTHER}]),
        bom(description=f"[{CVE}] Font parser overflow"),
        {"@context": "openvex", "statements": [{"vulnerability": {"@id": f"https://nvd.example/{CVE}"}}]},
    ],
)
def test_a_standard_format_keeps_a_cve_that_stands_in_an_unusual_place(report):
    assert list(inventory(report)) == [CVE]


def test_a_general_rule_does_not_put_its_other_results_under_a_cve():
    assert list(inventory(sarif({}, {"properties": {"cve": CVE}}, {}))) == [CVE, "DEP2"]
    assert list(inventory(sarif({"properties": {"tags": [CVE], "cves": [CVE, OTHER]}}, {}))) == [CVE, OTHER]


def test_a_separate_vex_reaches_its_component_by_bom_link():
    serial = "3e671687-395b-41f5-a30f-a58921a69b79"
    scan = bom(id=CVE, affects=[{"ref": "a"}, {"ref": "b"}]) | {
        "serialNumber": f"urn:uuid:{serial}",
        "components": [{"bom-ref": name, "name": f"lib{name}", "version": "1"} for name in "ab"],
    }
    for version, right in [(1, ["not_affected", "affected"]), (2, ["affected", "affected", "not_affected"])]:
        link = f"urn:cdx:{serial}/{version}#a"
        (flaw,) = distinct(scan, bom(id=CVE, affects=[{"ref": link}], analysis={"state": "not_affected"}))
        assert states(flaw) == right


def test_a_bom_with_no_list_of_vulnerabilities_is_no_clean_scan():
    assert [item.cause for item in incomplete({"bomFormat": "CycloneDX"})] == ["sbom"]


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


@pytest.mark.parametrize("header", [["CVE", "Hôte"], ["Faille", "Hôte"]])
def test_a_state_on_one_worksheet_closes_nothing_on_another(header):
    book = workbook(Main=TABLE, More=[header, [CVE, "db"]])
    assert cves(saved(book)) == [CVE]
    book["More"].sheet_state = "hidden"
    assert f"hidden worksheet 'More' lists {CVE}" in refusal(saved(book))
    for repeat in ([CVE, 1], [CVE, "Fixed"]):
        assert cves(saved(workbook(Main=TABLE, More=[header, repeat]))) == []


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
        "CHANGELOG.txt": "1.2\n- Fix CVE-2030-0003\n- Fix CVE-2030-0004",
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
    assert (
        [row.id for row in read(tmp_path) if isinstance(row, Vulnerability)]
        == list(inventory(packed.getvalue()))
        == [CVE, OTHER]
    )
    (tmp_path / "license.json").write_text(json.dumps({"found": [CVE]}))
    with pytest.raises(InputError, match=r"license\.json: .* 'found'"):
        list(read(tmp_path))


def test_a_linked_folder_is_read_once_and_a_broken_link_is_an_error(tmp_path):
    scans, elsewhere = tmp_path / "scans", tmp_path / "elsewhere"
    scans.mkdir()
    elsewhere.mkdir()
    (elsewhere / "ids.txt").write_text(CVE)
    (scans / "latest").symlink_to(elsewhere)
    (elsewhere / "back").symlink_to(scans)
    assert [row.id for row in read(scans)] == [CVE]
    (scans / "scan.json").symlink_to(tmp_path / "gone.json")
    with pytest.raises(InputError, match=r"scan\.json"):
        list(read(scans))
