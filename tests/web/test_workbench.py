"""The workbench in a browser. The tests share one server, whose decisions are removed after each."""

import csv
import json
import re
from contextlib import contextmanager

import pytest
from feed_items import nvd2
from pages import LAPTOP, accessibility_faults
from playwright.sync_api import expect
from publishers import nvd_file
from scans import trivy
from serving import SHELL, SQL, VAGUE, Server

from cvelens.store import Store
from cvelens.store.decisions import Decisions
from cvelens.store.local import update_from
from cvelens.store.updating import UpdateLog

MARKUP = "<img src=x onerror=alert(1)>"
UNCLEAR = "An issue in the Example Router firmware allows an attacker to cause an unspecified impact."
SCAN = f"id,description,cwe,asset\nACME-1,{SQL},CWE-416,db-1\nACME-2,{VAGUE} {MARKUP},,web-1\n"
STORED_CVE = "CVE-2099-0500"

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home = tmp_path_factory.mktemp("served")
    (home / "feed.json").write_text(nvd_file([nvd2(STORED_CVE, UNCLEAR, labels=(), metrics={})]))
    update_from(Store(home), home / "feed.json", UpdateLog())
    with Server(home) as running:
        yield running


@pytest.fixture
def page(browser, server):
    """Fails the test if a script throws, breaks the page's policy or asks another host for anything."""
    page = browser.new_page(
        base_url=server.url, viewport=LAPTOP, permissions=["clipboard-read", "clipboard-write"]
    )
    problems = []
    page.on("pageerror", problems.append)
    page.on("console", lambda message: "Failed to load" in message.text or problems.append(message.text))
    page.on("request", lambda request: "//127.0.0.1:" in request.url or problems.append(request.url))
    yield page
    page.close()
    Decisions(Store(server.home)).path.unlink(missing_ok=True)
    assert problems == []


@pytest.fixture
def queued(page, server):
    """Review, with Q-1, Q-2 and Q-3 waiting."""
    rows = [{"id": f"Q-{number}", "description": UNCLEAR} for number in (1, 2, 3)]
    server.http.post("/v1/map?review=true", json=rows)
    page.goto("#review")
    expect(heading(page)).to_be_focused()
    return page.locator(".waiting button > b")


@pytest.fixture
def scanned(page, tmp_path):
    """Scan, with a report open."""
    page.goto("#scan")
    choose(page, "Choose files", trivy(tmp_path / "shop.json", "shop:1", (1, "acme", "1.1.0")))
    expect(page.locator("summary.step")).to_contain_text("Upgrade acme to 1.1.0")


def heading(page):
    return page.locator(".work h2")


def first_weakness(page):
    return page.locator(".answers.weakness .answer").first


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def describe(page, text):
    page.goto("")
    page.get_by_label("Description or id").fill(text)
    expect(heading(page)).to_be_visible()


def decide(page, label, note=""):
    page.get_by_label(label).press("Enter")
    page.keyboard.type(note + "\n")
    expect(page.locator("dialog")).to_have_count(0)


def choose(page, label, files):
    with page.expect_file_chooser() as chooser:
        button(page, label).press("Enter")
    chooser.value.set_files(files)


def drop(page, path):
    """As the desktop does it, which alone can drop a folder."""
    session = page.context.new_cdp_session(page)
    drag = {"x": 600, "y": 400, "data": {"items": [], "files": [str(path)], "dragOperationsMask": 1}}
    # A page takes no input before its first frame is drawn.
    page.screenshot()
    for step in ("dragEnter", "dragOver"):
        session.send("Input.dispatchDragEvent", {"type": step, **drag})
    expect(page.locator("body.dropping")).to_have_count(1)
    session.send("Input.dispatchDragEvent", {"type": "drop", **drag})


def download(page, label):
    with page.expect_download() as saved:
        button(page, label).click()
    return saved.value.path().read_text("utf-8")


@contextmanager
def block_copied(page):
    """Opens the dialog, and afterwards fills the dictionary with what it showed and copied."""
    opener, block = button(page, "Copy CVE record block"), {}
    opener.press("Enter")
    yield block
    shown = page.locator("dialog pre").text_content()
    button(page, "Copy").press("Enter")
    expect(opener).to_be_focused()
    assert page.evaluate("navigator.clipboard.readText()") == shown
    assert "request:" not in shown
    block |= json.loads(shown)


def cwes_in(block):
    return [problem["descriptions"][0]["cweId"] for problem in block["problemTypes"]]


def test_a_pasted_description_is_explained_and_copied(page):
    page.goto("")
    expect(page.get_by_label("Description or id")).to_be_focused()
    page.keyboard.insert_text(SHELL)
    expect(first_weakness(page)).to_contain_text("CWE-78 OS Command InjectionAllowed")
    expect(page.locator("mark.weakness").first).to_be_visible()
    for shown in ("Attack vector network", "SSVC", "Hinder the way in", "Detect it"):
        expect(page.locator(".work")).to_contain_text(shown)
    page.locator(".hierarchy").get_by_role("button", name="CWE-77").click()
    expect(page.locator(".here")).to_contain_text("CWE-77")
    assert accessibility_faults(page) == []
    with block_copied(page) as block:
        pass
    assert (cwes_in(block), "metrics" in block) == (["CWE-78"], False)


def test_each_of_several_flaws_is_shown_and_goes_into_the_block(page):
    describe(page, f"{SQL} In addition, the comment form has a stored cross-site scripting vulnerability.")
    expect(page.locator(".work")).to_contain_text("Root causes: 2 flaws")
    with block_copied(page) as block:
        pass
    assert sorted(cwes_in(block)) == ["CWE-79", "CWE-89"]


def test_the_analyst_chooses_what_goes_into_the_block_of_an_unsure_description(page):
    describe(page, UNCLEAR)
    with block_copied(page) as block:
        expect(page.locator("dialog")).to_contain_text("No weakness is sure")
        first, second, *_ = page.get_by_role("group", name="Weaknesses").get_by_role("checkbox").all()
        expect(page.locator("pre")).to_contain_text(f'"cweId": "{first.get_attribute("value")}"')
        page.keyboard.press("Space")
        expect(page.locator("dialog")).to_contain_text("The block has no CWE")
        for key in ("Tab", "Space"):
            page.keyboard.press(key)
        chosen = second.get_attribute("value")
        page.get_by_label("The suggested CVSS").check()
        expect(page.locator("pre")).to_contain_text("vectorString")
        assert accessibility_faults(page) == []
    assert cwes_in(block) == [chosen]


def test_an_id_that_is_not_in_the_store_comes_with_the_next_step(page):
    describe(page, "cve-2099-0001")
    for step in ("Paste its description", "cvelens map CVE-2099-0001", "cvelens update"):
        expect(page.locator(".work")).to_contain_text(step)
    page.get_by_label("Description or id").fill(STORED_CVE)
    expect(page.locator(".description")).to_have_text(UNCLEAR)
    expect(page.locator(".next-steps")).to_have_count(0)


def test_a_stated_cwe_lasts_through_edits_and_a_reload_but_not_to_the_next_description(page):
    page.goto("")
    text, stated = page.get_by_label("Description or id"), page.get_by_label("Stated CWE")
    stated.fill("CWE-416")
    text.fill(SQL)
    text.press_sequentially(" Really.")
    expect(page.locator(".description")).to_contain_text("Really.")
    page.reload()
    expect(first_weakness(page)).to_contain_text("CWE-416")
    text.fill(SHELL)
    expect(first_weakness(page)).to_contain_text("CWE-78")
    expect(stated).to_have_value("")


def test_undo_restores_an_acceptance_and_withdraw_takes_back_all(page):
    describe(page, SQL)
    decide(page, "Accept CWE-89")
    expect(heading(page)).to_be_focused()
    decide(page, "Reject CWE-89", MARKUP)
    expect(page.locator(".history")).to_contain_text(MARKUP)
    expect(page.locator(".answers.weakness")).not_to_contain_text("CWE-89")
    decide(page, "Undo CWE-89")
    expect(first_weakness(page)).to_contain_text(re.compile("CWE-89.*analyst"))
    decide(page, "Withdraw CWE-89")
    expect(first_weakness(page)).to_contain_text(re.compile(r"CWE-89.*\d%"))
    page.get_by_label("Reject CWE-89").press("Enter")
    page.keyboard.press("Escape")
    expect(button(page, "Reject CWE-89")).to_be_focused()


def test_the_dialog_finds_an_entry_by_id_name_abbreviation_or_term(page):
    describe(page, SQL)
    page.get_by_label("Replace CWE-89").click()
    options = page.locator(".options button")
    for typed, id in (("22", "CWE-22"), ("use after", "CWE-416"), ("SSRF", "CWE-918"), ("idor", "CWE-639")):
        page.get_by_label("With", exact=True).fill(typed)
        expect(options.first).to_contain_text(id)
    assert accessibility_faults(page) == []
    for key in ("ArrowDown", "Enter", "Enter"):
        page.keyboard.press(key)
    expect(first_weakness(page)).to_contain_text("CWE-639")
    button(page, "Add an answer").press("Enter")
    page.keyboard.type("ransomware\n")
    expect(page.get_by_label("Note")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator(".history")).to_contain_text("accepted T1486")


def test_a_cve_from_a_bulletin_is_reviewed_with_its_own_text(page, server):
    bulletin = {"description": VAGUE, "aliases": [STORED_CVE, "CVE-2099-0501"]}
    server.http.post("/v1/map?review=true", json=[bulletin])
    page.goto("#review")
    page.get_by_role("button", name=STORED_CVE).click()
    expect(heading(page)).to_contain_text(STORED_CVE)
    expect(page.locator(".description")).to_have_text(UNCLEAR)
    button(page, "Done, next").click()
    expect(heading(page)).to_contain_text("CVE-2099-0501")
    page.get_by_role("link", name="Decided").click()
    expect(heading(page)).to_contain_text(STORED_CVE)
    expect(page.locator(".description")).to_have_text(UNCLEAR)


def test_a_double_click_dismisses_one_item_however_fast_the_next_appears(page, server, queued):
    button(page, "Done, next").dblclick()
    expect(heading(page)).to_contain_text("Q-2")
    page.mouse.down()
    page.mouse.up()
    expect(heading(page)).to_contain_text("Q-3")
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.get_by_role("link", name="Decided").click()
    expect(page.locator(".waiting button > b")).to_have_text(["Q-2", "Q-1"])
    assert server.http.get("/v1/review").json()["total"] == 1


def test_the_list_follows_a_decision_made_elsewhere(page, server, queued):
    for key in ("Shift+Tab", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(heading(page)).to_contain_text("Q-2")
    for id in ("Q-1", "Q-2"):
        decision = {"id": id, "description": UNCLEAR, "action": "accept", "answer": "CWE-22"}
        server.http.post("/v1/decisions", json=decision | {"analyst": "Ada"})
    expect(queued).to_have_text(["Q-3"])
    expect(page.get_by_role("link", name="Review 1")).to_be_visible()
    expect(page.locator(".history")).to_contain_text("Ada accepted CWE-22")
    expect(heading(page)).to_be_focused()
    assert accessibility_faults(page) == []
    page.keyboard.press("j")
    expect(heading(page)).to_contain_text("Q-3")


def test_a_mistake_is_found_under_decided_and_its_item_returns_to_the_queue(page, queued):
    button(page, "Add an answer").press("Enter")
    page.keyboard.type("path traversal\n")
    expect(page.get_by_label("Note")).to_be_focused()
    page.keyboard.type("a slip\n")
    expect(queued).to_have_text(["Q-2", "Q-3"])
    for following in ("Q-2", "Q-3"):
        button(page, "Done, next").press("Enter")
        expect(heading(page)).to_contain_text(following)
    page.get_by_role("link", name="Decided").press("Enter")
    expect(queued).to_have_text(["Q-2", "Q-1"])
    button(page, "Return to the queue").press("Enter")
    expect(queued).to_have_text(["Q-1"])
    page.get_by_label("Search").fill("no such words")
    expect(page.locator(".state")).to_contain_text("Nothing matches")
    page.get_by_label("Search").fill("SLIP traversal accepted")
    expect(heading(page)).to_contain_text("Q-1")
    decide(page, "Undo CWE-22")
    expect(page.locator(".history")).to_contain_text("taken back")
    assert accessibility_faults(page) == []
    page.get_by_role("link", name="Review 3").click()
    expect(queued).to_have_text(["Q-1", "Q-2", "Q-3"])


def test_the_report_outlasts_a_refusal_a_cancelled_upload_and_a_reload(page, server, scanned, tmp_path):
    plan = page.locator("summary.step")
    (tmp_path / "cut.json").write_text('{"Results": [')
    (tmp_path / "notes.txt").write_text(VAGUE)
    drop(page, tmp_path / "cut.json")
    expect(page.get_by_role("alert")).to_contain_text("cut.json, line 1: JSON is cut short")
    drop(page, tmp_path / "notes.txt")
    expect(page.get_by_role("alert")).to_contain_text("notes.txt: this is not a scan")
    assert server.http.get("/v1/review").json()["total"] == 0
    choose(page, "Baseline…", tmp_path / "notes.txt")
    expect(page.get_by_role("alert")).to_contain_text("not a baseline")
    expect(button(page, "Baseline…")).to_be_visible()
    assert accessibility_faults(page) == []
    page.route("**/v1/upload?*", lambda unanswered: None)
    drop(page, trivy(tmp_path / "other.json", "other:1"))
    button(page, "Cancel").press("Enter")
    expect(button(page, "Choose files")).to_be_focused()
    expect(plan).to_contain_text("Upgrade acme to 1.1.0")
    page.reload()
    expect(plan).to_contain_text("Upgrade acme to 1.1.0")
    expect(page.locator(".headline")).to_contain_text("Not checked against a current KEV")
    page.get_by_text("1 report kept in this browser").click()
    page.get_by_label("Remove: shop.json").click()
    expect(page.get_by_text("kept in this browser")).to_have_count(0)
    page.reload()
    expect(page.locator(".state")).to_contain_text("Drop a scan")


def test_a_download_holds_the_report_that_is_shown(page, server, scanned, tmp_path):
    decision = {"id": "CVE-2099-0001", "action": "replace", "answer": "CWE-89", "replacement": "CWE-22"}
    server.http.post("/v1/decisions", json=decision).raise_for_status()
    (tmp_path / "shop.json").unlink()
    page.reload()
    (row,) = csv.DictReader(download(page, "CSV").splitlines())
    assert row["top_weakness"] == "CWE-89"
    assert json.loads(download(page, "JSON"))["results"][0]["weaknesses"][0]["id"] == "CWE-89"
    assert "Upgrade acme to 1.1.0" in download(page, "Tickets")


def test_a_scan_is_compared_with_an_earlier_report(page, scanned, tmp_path):
    choose(page, "Choose files", trivy(tmp_path / "shop.json", "shop:2", (2, "fresh", "1.2.0")))
    page.get_by_text("2 reports kept in this browser").click()
    page.get_by_label("Use as the baseline").click()
    expect(page.locator("h1")).to_have_text("Since the baseline: 1 new, 1 fixed")
    assert json.loads(download(page, "JSON"))["changes"]["fixed"][0]["id"] == "CVE-2099-0001"
    page.reload()
    page.get_by_role("button", name="Baseline: shop.json").click()
    expect(page.locator("h1")).to_contain_text("This upgrade closes")


@pytest.mark.parametrize("way", ["dropped", "chosen"])
def test_a_folder_is_read_as_the_command_reads_it(page, tmp_path, way):
    deep = tmp_path / "scans" / ("équipe-" * 20)
    deep.mkdir(parents=True)
    trivy(deep / "a.json", "shop:1", (1, "acme", "1.1.0"))
    trivy(deep.parent / "b.json", "mail:1", (2, "postal", "2.0.0"))
    (deep.parent / "README.md").write_text(VAGUE)
    (deep.parent / ".DS_Store").write_bytes(b"\0")
    page.goto("#scan")
    if way == "dropped":
        drop(page, deep.parent)
    else:
        choose(page, "Choose a folder", deep.parent)
    expect(page.locator("summary.row b")).to_have_text([re.compile("CVE-2099-000[12]")] * 2)


def test_a_scan_is_reviewed_behind_a_token_and_the_decision_outlives_the_server(page, tmp_path):
    (tmp_path / "scan.csv").write_text(SCAN)
    token = "an-invented-token-for-a-test"
    with Server(tmp_path, token=token) as guarded:
        assert guarded.http.get("/healthz").json() == {"status": "ok"}
        assert guarded.http.get("/v1/decisions").status_code == 401
        page.goto(f"{guarded.url}#scan")
        page.get_by_role("textbox", name="Token").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.locator("dialog")).to_contain_text("not the server")
        page.keyboard.type(token + "\n")
        choose(page, "Choose files", tmp_path / "scan.csv")
        page.locator("summary.row", has_text="ACME-2").click()
        expect(page.locator(".description")).to_contain_text(MARKUP)
        page.get_by_role("link", name="Review 2").click()
        expect(page.locator(".work")).to_contain_text("The text contradicts CWE-416")
        decide(page, "Reject CWE-416", "the record is wrong")
        expect(page.locator(".history")).to_contain_text("the record is wrong")
        assert json.loads(download(page, "Export decisions"))["note"] == "the record is wrong"
    button(page, "Done, next").click()
    expect(page.locator("#toast")).to_contain_text("The server does not answer")
    assert [decision.answer for decision in Decisions(Store(tmp_path)).history()] == ["CWE-416"]
