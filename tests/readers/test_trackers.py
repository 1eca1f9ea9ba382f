"""Rows as people keep them in a tracker."""

import pytest
from feed_items import SQL, V3

from cvelens.readers.rows import read_row


def findings(**cells):
    return read_row({"CVE": "CVE-2099-0001", "Description": SQL, **cells}, "tracker", "line", 2).findings


@pytest.mark.parametrize(
    ("cell", "assets"),
    [
        ("web01, web02", ["web01", "web02"]),
        ("10.0.0.1;10.0.0.2;", ["10.0.0.1", "10.0.0.2"]),
        ("shop.example\r\nmail-out", ["shop.example", "mail-out"]),
        (["acme/shop:1.2", "acme/cart:3"], ["acme/shop:1.2", "acme/cart:3"]),
        ("Acme, Inc.", ["Acme, Inc."]),
        ("Portal 2, staging", ["Portal 2, staging"]),
    ],
)
def test_a_cell_that_lists_hosts_gives_a_finding_on_each(cell, assets):
    found = findings(Host=cell, Status="Fixed")
    assert [(finding.asset, finding.state) for finding in found] == [(asset, "fixed") for asset in assets]


@pytest.mark.parametrize(
    ("cells", "severity"),
    [
        ({"CVSS": "9.8"}, "critical"),
        ({"CVSS Score": "7,5"}, "high"),
        ({"CVSS v3 Score": 5, "Severity": "P1"}, "medium"),
        ({"CVSS": "9.8", "Severity": "Low"}, "low"),
        ({"CVSS Score": "2.0", "CVSS Vector": V3}, None),
        ({"CVSS": "0.0"}, None),
        ({"CVSS Score": "98"}, None),
        # Some count severity from 1 to 5.
        ({"Severity": "5"}, None),
    ],
)
def test_a_bare_score_rates_a_finding_that_nothing_else_does(cells, severity):
    assert findings(Host="web01", **cells)[0].severity == severity


def test_a_score_alone_makes_no_finding():
    assert findings(CVSS="9.8") == ()
