"""The plan, the changes and what was ruled out, in each format and interface that shows them."""

import csv
import io
import json

import pytest
from openpyxl import load_workbook
from outputs import hostile_rows
from playwright.sync_api import expect
from scans import flaw, found, trivy
from serving import Server

from cvelens.text.plan import lists_of


@pytest.fixture
def week(tmp_path):
    """This week's scan, and the options that name the other files."""
    statement = {
        "vulnerability": {"name": "CVE-2099-0004"},
        "products": [{"@id": "pkg:npm/unused@1.0.0"}],
        "status": "not_affected",
        "justification": "vulnerable_code_not_in_execute_path",
    }
    vex = {"@context": "https://openvex.dev/ns/v0.2.0", "statements": [statement]}
    (tmp_path / "vex.json").write_text(json.dumps(vex))
    (tmp_path / "assets.csv").write_text("asset,internet_facing,owner\nshop,yes,Payments\n")
    trivy(tmp_path / "before.json", "shop:1", (1, "stale", "1.1.0"), (2, "gone", "1.1.0"))
    entries = [(1, "stale", "1.1.0"), (3, "fresh", "1.2.0"), (4, "unused", "1.3.0"), (5, "orphan", "")]
    names = {"assets": "assets.csv", "baseline": "before.json", "vex": "vex.json"}
    return trivy(tmp_path / "now.json", "shop:2", *entries), {
        key: tmp_path / name for key, name in names.items()
    }


def test_the_table_leads_with_the_plan(analyzer, week, tmp_path):
    scan, files = week
    for summary in (None, True):
        analyzer.run(scan, assets=files["assets"], summary=summary, output=tmp_path / "out.txt")
        screen = " ".join(" ".join((tmp_path / "out.txt").read_text("utf-8").splitlines()[:12]).split())
        assert "These 3 upgrades close 75% of the exposure" in screen
        assert (
            "Upgrade fresh to 1.2.0 (from 1.0.0) where shop:2; for Payments why CVE-2099-0003: high" in screen
        )


def test_with_a_baseline_the_table_shows_only_what_changed(analyzer, week, tmp_path):
    scan, files = week
    analyzer.run(scan, **files, output=tmp_path / "out.txt")
    text = (tmp_path / "out.txt").read_text("utf-8")
    assert text.startswith("Since the baseline: 2 new, 1 fixed; 1 still open")
    assert "Upgrade fresh to 1.2.0" in text
    assert "vulnerable code not in execute path" in " ".join(text.split())
    assert "stale" not in text
    analyzer.run(scan, **files, summary=False, output=tmp_path / "out.txt")
    text = (tmp_path / "out.txt").read_text("utf-8")
    assert [f"CVE-2099-000{number}" in text for number in (1, 3)] == [False, True]


def test_tickets_are_by_owner_and_hold_no_formula(analyzer, tmp_path):
    (tmp_path / "assets.csv").write_text("asset,owner\na,Shop\nb,=Billing\n")
    rows = [
        flaw(1, *(found(name, fix="1.1") for name in "abc")),
        flaw(2, found("a", "+x"), kev=True),
        flaw(3, cvss="CVSS:3.1/AV:L/AC:L/PR:L/UI:N/S:U/C:L/I:N/A:N"),
    ]
    analyzer.run(rows, assets=tmp_path / "assets.csv", output=tmp_path / "plan.tickets.csv")
    tickets = csv.DictReader(io.StringIO((tmp_path / "plan.tickets.csv").read_text("utf-8")))
    assert [(row["owner"], row["summary"], row["assets"]) for row in tickets] == [
        ("'=Billing", "Upgrade acme to 1.1", "b"),
        ("Shop", "'+x: the scan names no fix", "a"),
        ("Shop", "Upgrade acme to 1.1", "a"),
        ("", "Upgrade acme to 1.1", "c"),
        ("", "CVE-2099-0003: the scan names no fix", ""),
    ]


def test_the_workbook_has_the_work_and_reads_back_as_the_scan(analyzer, week, tmp_path):
    scan, files = week
    path = tmp_path / "week.xlsx"
    analyzer.run(scan, **files, output=path)
    book = load_workbook(path)
    assert book.active.title == "Changes"
    assert ("fixed", "CVE-2099-0002") in [row[:2] for row in book["Changes"].values]
    assert list(book["Plan"].values)[1][:4] == ("Payments", 1, "high", "Upgrade fresh to 1.2.0")
    assert [book[name].max_row for name in ("No fix", "Ruled out")] == [2, 2]
    assert not any(lists_of(analyzer.run(scan, vex=files["vex"], baseline=path).changes).values())


def test_the_page_shows_the_work_and_keeps_text_as_text(analyzer, week, browser, tmp_path):
    scan, files = week
    analyzer.run(scan, hostile_rows(), **files, output=tmp_path / "week.html")
    page, problems = browser.new_page(offline=True, viewport={"width": 360, "height": 800}), []
    page.on("pageerror", problems.append)
    page.goto((tmp_path / "week.html").as_uri())
    expect(page.locator("h1")).to_contain_text("7 new, 1 fixed")
    expect(page.locator(".ruled-out")).to_contain_text("vulnerable code not in execute path")
    expect(page.locator(".rows")).not_to_contain_text("CVE-2099-0001")
    page.evaluate("document.querySelectorAll('.listing > .more').forEach((more) => more.click())")
    page.evaluate("document.querySelectorAll('.listing > details').forEach((step) => (step.open = true))")
    step = page.locator(".listing > details", has_text="Upgrade stale to 1.1.0")
    expect(step).to_contain_text("Payments")
    step.get_by_role("button", name="Show in the table").click()
    expect(page.locator("summary.row b")).to_have_text(["CVE-2099-0001"])
    assert page.evaluate("[window.ran, document.documentElement.scrollWidth]") == [None, 360]
    assert problems == []


def test_the_command_python_and_http_agree(analyzer, week, cli, tmp_path):
    scan, files = week
    analyzer.run(scan, **files, fail_on="high", output=tmp_path / "python.json")
    expected = json.loads((tmp_path / "python.json").read_bytes())
    done = cli(
        "map", scan, *(f"--{name}={path}" for name, path in files.items()), "--fail-on=high", "-f", "json"
    )
    assert (done.returncode, json.loads(done.stdout)) == (3, expected)
    assert "Since the baseline: 2 new" in done.stderr
    parts = {name: (path.name, path.read_bytes()) for name, path in ({"file": scan} | files).items()}
    with Server(tmp_path) as server:
        assert server.http.post("/v1/upload?fail_on=high", files=parts).json() == expected
        assert server.http.post("/v1/upload", files=parts).json()["changes"] == expected["changes"]
        assert server.http.post("/v1/upload?baseline=before.json", files=parts).status_code == 422
