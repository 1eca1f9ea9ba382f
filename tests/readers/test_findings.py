"""What a finding is, which rows are one vulnerability, and what may close a finding."""

import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import CVE, GHSA, OTHER, distinct, inventory, is_exposed, places, states

from cvelens.readers.columns import chosen_columns

SQL, XSS = "SQL injection in the order form", "Stored scripting in the comment field"


@pytest.mark.parametrize("header", ["Product", "Owner", "Équipe"])
@pytest.mark.parametrize("open_word", ["Open", "", "N/A", "Offen"])
def test_a_closed_row_does_not_close_an_open_one_whatever_names_the_asset(header, open_word):
    rows = [f"{CVE},shop,{open_word}", f"{CVE},blog,Fixed"]
    for body in (rows, rows[::-1]):
        assert is_exposed(inventory("\n".join([f"CVE,{header},Status", *body]))[CVE])


@pytest.mark.parametrize(
    "word",
    [
        "Not fixed",
        "fixed in 2.1",
        "Fixed 2.1",
        "Fixed?",
        "не fixed",
        "未resolved",
        "Won't fix",
        "Behoben",
        "Reopened",
    ],
)
def test_no_unknown_word_closes_a_finding(word):
    assert states(inventory(f"CVE,Host,Status\n{CVE},web,{word}\n")[CVE]) == ["affected"]


@pytest.mark.parametrize(
    ("word", "state"),
    [
        *[(word, "fixed") for word in ("FIXED", "3 - Resolved", "✅ Closed")],
        *[(word, "dismissed") for word in ("False-positive", "risk_accepted", "Rejected")],
        ("Not applicable", "not_affected"),
    ],
)
def test_known_states(word, state):
    flaw = inventory(f"CVE,Host,Status\n{CVE},web,{word}\n".encode())[CVE]
    assert (states(flaw), flaw.rejected) == ([state], False)


@pytest.mark.parametrize("flag", ["Withdrawn", "False Positive", "Risk accepted"])
def test_a_flag_is_set_only_by_a_known_yes(flag):
    def exposed(word):
        return is_exposed(inventory(f"CVE,Host,{flag}\n{CVE},web,{word}\n")[CVE])

    assert all(
        map(exposed, ["N/A", "-", "FALSCH", "FAUX", "ЛОЖЬ", "nein", "pending", "0", "0001-01-01T00:00:00Z"])
    )
    assert not any(map(exposed, ["TRUE", "yes", "WAHR", "1", "2030-02-01", "01.02.2030"]))


@pytest.mark.parametrize("headers", ["State,Status", "Status,Status"])
def test_of_two_states_in_a_row_open_wins(headers):
    assert states(inventory(f"CVE,{headers}\n{CVE},Closed,Open\n")[CVE]) == ["affected"]


@pytest.mark.parametrize("field", ["state", "status"])
def test_the_column_of_states_can_be_named(field):
    chosen = chosen_columns([f"{field}=Zustand"])
    assert states(inventory(f"CVE,Zustand\n{CVE},Fixed\n", columns=chosen)[CVE]) == ["fixed"]


def test_only_a_record_rejects_a_cve_and_never_over_an_open_finding():
    record = {"cveMetadata": {"cveId": CVE, "state": "REJECTED"}}
    ticket = f"CVE,Status\n{CVE},Rejected\n"
    assert distinct(CVE, record)[0].rejected
    assert not distinct(CVE, ticket)[0].rejected
    assert not inventory(f"ID,CVE,Status\nT-1,{CVE},Rejected\n")[CVE].rejected
    (flaw,) = distinct(f"CVE,Host\n{CVE},web\n", record)
    assert is_exposed(flaw) and "rejected" in flaw.notes[0]


def test_a_listed_id_stays_open_beside_a_fixed_finding_but_an_advisory_reports_nothing():
    fixed = f"CVE,Host,Status\n{CVE},web,Fixed\n"
    assert is_exposed(distinct(CVE, fixed)[0])
    assert not is_exposed(distinct({"id": CVE, "modified": "2030", "details": SQL}, fixed)[0])


@pytest.mark.parametrize(
    ("headers", "cells", "state"),
    [
        ("PkgName,InstalledVersion,FixedVersion", "orm,1.0,1.1,fixed", "affected"),
        ("Library,Installed Version,Fixed Version", "orm,1.0,1.1,fixed", "affected"),
        ("Library,Installed Version,Fixed Version", "orm,1.1,1.1,fixed", "fixed"),
        ("Library,Installed Version,Fixed Version", "orm,1.0,1.1,Fixed", "fixed"),
    ],
)
def test_a_scanners_fixed_only_says_that_a_fix_exists(headers, cells, state):
    assert states(inventory(f"VulnerabilityID,{headers},Status\n{CVE},{cells}\n")[CVE]) == [state]


@pytest.mark.parametrize("shared", ["N/A", "-", "TBD", "k.A.", "team-red", "Log4Shell"])
def test_no_placeholder_or_private_alias_joins_rows(shared):
    assert len(distinct(f"ID,Description,Aliases\nA-1,{SQL},{shared}\nA-2,{XSS},{shared}\n")) == 2


def test_a_placeholder_is_no_id_or_asset():
    flaws = distinct(f"ID,Description,Host,IP,Package\nN/A,{SQL},-,192.0.2.1,nan\nN/A,{SQL},n/a,,\n")
    assert [(v.anonymous, [(f.asset, f.package) for f in v.findings]) for v in flaws] == [
        (True, [("192.0.2.1", "nan")]),
        (True, []),
    ]


def test_a_port_that_a_spreadsheet_saved_as_a_decimal_is_the_same_port():
    assert len(inventory(f"CVE,Host,Port\n{CVE},web,443\n{CVE},web,443.0\n")[CVE].findings) == 1


def test_an_own_id_holds_within_its_file():
    first, second = f"ID,CVE,Host\n1,{CVE},web\n1,,db\n", "ID,CVE,Host\n1,,blog\n"
    assert [(v.id, places(v)) for v in distinct(first, second)] == [(CVE, ["web", "db"]), ("1", ["blog"])]
    assert [(v.id, places(v)) for v in distinct(second, second)] == [("1", ["blog"])]


def sarif(tool, file):
    result = {"ruleId": "7", "locations": [{"physicalLocation": {"artifactLocation": {"uri": file}}}]}
    return {"version": "2.1.0", "runs": [{"tool": {"driver": {"name": tool}}, "results": [result]}]}


def test_a_rule_id_holds_within_its_tool():
    flaws = distinct(sarif("Lint", "a.py"), sarif("Other", "b.py"), sarif("Lint", "c.py"))
    assert list(map(places, flaws)) == [["a.py", "c.py"], ["b.py"]]


def test_a_finding_under_an_advisory_belongs_to_each_of_its_cves():
    advisory = {"id": GHSA, "modified": "2030", "aliases": [CVE, OTHER]}
    flaws = distinct(f"ID,Host\n{GHSA},web\n", advisory)
    assert [(v.id, places(v)) for v in flaws] == [(CVE, ["web"]), (OTHER, ["web"])]


def test_copies_of_a_finding_are_one_and_the_open_one_wins():
    header = "CVE,Host,Package,Fix,Severity,Status\n"
    copies = [f"{header}{CVE},web,orm,1.1,Critical,Fixed\n", f"{header}{CVE},web,orm,,High,Open\n"]
    for files in (copies, copies[::-1], copies * 2):
        ((found,),) = (v.findings for v in distinct(*files))
        assert (found.state, found.severity, found.fix) == ("affected", "high", "1.1")


def bom(state=None, product="shop", release="1", version="1.0", **entry):
    component = {"bom-ref": "c", "name": "orm", "version": version, "purl": f"pkg:npm/orm@{version}"}
    entry = {
        "id": CVE,
        "affects": [{"ref": "c"}],
        **({"analysis": {"state": state}} if state else {}),
        **entry,
    }
    subject = {"bom-ref": "root", "name": product, "version": release}
    return {
        "bomFormat": "CycloneDX",
        "metadata": {"component": subject},
        "components": [component],
        "vulnerabilities": [entry],
    }


def openvex(product, *parts):
    product = {"@id": product, "subcomponents": [{"@id": part} for part in parts]}
    statement = {"vulnerability": {"name": CVE}, "products": [product], "status": "not_affected"}
    return {"@context": "https://openvex.dev/ns/v0.2.0", "statements": [statement]}


@pytest.mark.parametrize(
    "statement",
    [
        bom("not_affected"),
        bom("not_affected", affects=[{"ref": "root"}]),
        openvex("shop"),
        openvex("shop", "pkg:npm/orm@1.0?arch=any"),
        openvex("pkg:npm/orm@1.0"),
    ],
)
def test_a_vex_statement_replaces_the_state_of_its_finding(statement):
    for files in ((bom(), statement), (statement, bom())):
        assert [states(v) for v in distinct(*files)] == [["not_affected"]]


@pytest.mark.parametrize(
    "statements",
    [
        [bom("not_affected", product="blog")],
        [bom("not_affected", release="2")],
        [bom("not_affected", version="2.0")],
        [bom("not_affected", affects=[{"ref": "c", "versions": [{"version": "2.0"}]}])],
        [bom("not_affected"), bom("in_triage")],
        [bom("wontfix")],
        [openvex("shop", "pkg:npm/other@1.0")],
        [openvex("")],
    ],
)
def test_a_vex_statement_on_something_else_or_a_disputed_one_closes_nothing(statements):
    assert is_exposed(distinct(bom(), *statements)[0])


def test_a_statement_without_a_purl_covers_a_finding_with_one_and_the_reverse():
    table = f"CVE,Asset,Package,Version\n{CVE},shop,orm,1.0\n"
    assert states(distinct(table, bom("not_affected"))[0]) == ["not_affected"]
    statement = bom("not_affected")
    del statement["components"][0]["purl"]
    assert states(distinct(bom(), statement)[0]) == ["not_affected"]


def test_two_copies_of_a_package_in_one_bom_keep_their_own_states():
    both = bom()
    both["components"].append(both["components"][0] | {"bom-ref": "d"})
    both["vulnerabilities"].append({"id": CVE, "affects": [{"ref": "d"}], "analysis": {"state": "resolved"}})
    assert states(inventory(both)[CVE]) == ["affected", "fixed"]


FIELDS = {
    "ID": ["", "N/A", "1", "2", GHSA, "GO-2030-0001"],
    "CVE": ["", "-", CVE, OTHER, f"{CVE}, {OTHER}"],
    "Aliases": ["", "n/a", "1", GHSA, "GO-2030-0001"],
    "Description": ["", SQL, XSS, "** REJECT ** Do not use."],
    "Host": ["", "web", "db"],
    "Status": ["", "Open", "Offen", "Fixed", "Rejected", "False positive", "Not affected"],
    "Withdrawn": ["", "FALSCH", "yes"],
}
ROWS = st.fixed_dictionaries({header: st.sampled_from(cells) for header, cells in FIELDS.items()})
REPORTS = st.sampled_from(
    [
        {"cveMetadata": {"cveId": CVE, "state": "REJECTED"}},
        {"id": GHSA, "modified": "2030", "aliases": [CVE, OTHER], "withdrawn": "2030"},
        {"id": "GO-2030-0001", "modified": "2030", "aliases": [GHSA]},
        [{"Target": "web", "Vulnerabilities": [{"VulnerabilityID": CVE, "Status": "not_affected"}]}],
        sarif("Lint", "web"),
        OTHER,
    ]
)


def as_file(rows, as_json):
    if as_json:
        return json.dumps(rows)
    out = io.StringIO()
    table = csv.DictWriter(out, list(FIELDS))
    table.writeheader()
    table.writerows(rows)
    return out.getvalue()


@settings(max_examples=150)
@given(
    ROWS, st.lists(ROWS, max_size=5), st.lists(st.lists(ROWS, min_size=1, max_size=3) | REPORTS), st.data()
)
def test_other_rows_and_files_never_close_or_lose_an_open_finding(row, neighbours, others, data):
    row |= {"Status": "Open", "Withdrawn": "", "Description": SQL}
    rows = data.draw(st.permutations([row, *neighbours, *neighbours[:2]]))
    files = [as_file(rows, data.draw(st.booleans()))]
    files += [as_file(f, False) if isinstance(f, list) and "ID" in f[0] else f for f in others[:4]]
    together = distinct(*data.draw(st.permutations(files + files[:2])))
    for alone in distinct(as_file([row], False)):
        kept = [
            v
            for v in together
            if (alone.anonymous or alone.id in (v.id, *v.aliases)) and not v.rejected
            if any(found.exposed and found.asset == (row["Host"] or None) for found in v.findings)
        ]
        assert kept
        assert not alone.id.startswith("CVE-") or alone.id in [v.id for v in kept]
