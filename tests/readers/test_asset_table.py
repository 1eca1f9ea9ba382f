import pytest
from xlsxwriter import Workbook

from cvelens import CvelensError
from cvelens.domain.asset import Asset, Criticality
from cvelens.readers.asset_table import read_assets

EXPECTED = [Asset("web-*", True, Criticality.HIGH, "Zoë, Shop"), Asset("db", False)]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ('asset,internet_facing,criticality,owner\nweb-*,yes,high,"Zoë, Shop"\ndb,no\n', "utf-8-sig"),
        (
            "Our assets;;;\r\n\r\nOwner;Asset;Internet facing;Criticality\r\n"
            "Zoë, Shop; WEB-* ;WAHR;High\r\n;;;\r\n-;db;FALSCH;n/a",
            "cp1252",
        ),
        (
            "Hostname\tInternet-Facing\tCriticality\tTeam\nweb-*\t1\tHIGH\tZoë, Shop\ndb\t0\t\t\ndb\tfalse",
            "utf-16",
        ),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text, encoding):
    (tmp_path / "assets.csv").write_bytes(text.encode(encoding))
    assert read_assets([tmp_path / "assets.csv"]) == EXPECTED


def test_a_workbook_is_read_past_its_cover(tmp_path):
    rows = [
        ["Asset", "Internet facing", "Criticality", "Owner"],
        ["web-*", True, "high", "Zoë, Shop"],
        ["db", False],
    ]
    with Workbook(tmp_path / "assets.xlsx") as book:
        book.add_worksheet("Cover").write(0, 0, "Asset")
        sheet = book.add_worksheet("Assets")
        for number, row in enumerate(rows, 2):
            sheet.write_row(number, 1, row)
    assert read_assets([tmp_path / "assets.xlsx"]) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "a column named asset"),
        ("asset,colour\nweb,red", "a column named asset"),
        ("asset,criticality\nweb,1", "2.*criticality must be one of low, medium, high, critical, not '1'"),
        ("asset,internet_facing\nweb,perhaps", "2.*must be yes or no"),
        ("asset,owner\n,Shop", "2.*names no asset"),
        ("asset,owner\nweb,Shop\nWEB,Billing", "3.*already has another owner"),
        ('asset,owner\nweb,"Shop\ndb,Billing\n', "quote is unbalanced"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_cause(tmp_path, text, message):
    (tmp_path / "assets.csv").write_text(text)
    with pytest.raises(CvelensError, match=message):
        read_assets([tmp_path / "assets.csv"])
