import json

import pytest
from playwright.sync_api import expect
from serving import SHELL, SQL, VAGUE, Server

MARKUP = "<img src=x onerror=alert(1)>"
SCAN = f"id,description,cwe,asset\nACME-1,{SQL},CWE-416,db-1\nACME-2,{VAGUE} {MARKUP},,web-1\n"

expect.set_options(timeout=20_000)


@pytest.fixture
def page(browser):
    """Fails the test if a script throws, breaks the page's policy or asks another host for anything."""
    page, problems = browser.new_page(permissions=["clipboard-read", "clipboard-write"]), []
    page.on("pageerror", problems.append)
    page.on("console", lambda message: "Failed to load" in message.text or problems.append(message.text))
    page.on("request", lambda request: "//127.0.0.1:" in request.url or problems.append(request.url))
    yield page
    page.close()
    assert problems == []


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("served")) as running:
        yield running


def test_a_pasted_description_is_explained_and_copied(page, server):
    page.goto(server.url)
    expect(page.get_by_label("Description or id")).to_be_focused()
    page.keyboard.insert_text(SHELL)
    expect(page.locator(".weakness .answer").first).to_contain_text("CWE-78 OS Command InjectionAllowed")
    expect(page.locator("mark.weakness").first).to_be_visible()
    expect(page.locator(".path").first).to_contain_text("Mitigate")
    page.locator(".hierarchy").get_by_role("button", name="CWE-77").click()
    expect(page.locator(".here")).to_contain_text("CWE-77")
    page.get_by_role("button", name="Copy CVE record block").click()
    expect(page.locator("#toast")).to_contain_text("Copied")
    block = json.loads(page.evaluate("navigator.clipboard.readText()"))
    assert block["problemTypes"][0]["descriptions"][0]["cweId"] == "CWE-78"
    page.get_by_label("Description or id").fill("cve-2099-0001")
    expect(page.locator(".work")).to_contain_text("the CVE is not in the store")


def test_a_decision_is_made_and_withdrawn_by_keyboard(page, server):
    page.goto(server.url)
    page.get_by_label("Description or id").fill(SQL)
    page.get_by_label("Reject CWE-89").press("Enter")
    page.keyboard.type(MARKUP + "\n")
    expect(page.locator(".history")).to_contain_text(MARKUP)
    expect(page.locator(".answers.weakness")).not_to_contain_text("CWE-89")
    page.keyboard.press("Tab")
    expect(page.get_by_role("button", name="Add an answer")).to_be_focused()
    page.get_by_label("Withdraw CWE-89").press("Enter")
    page.keyboard.press("Enter")
    expect(page.locator(".weakness .answer").first).to_contain_text("CWE-89")


def test_a_dropped_file_that_cannot_be_read_says_why(page, server):
    page.goto(server.url)
    page.evaluate("""() => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File(['{"Results": ['], "cut.json"));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }""")
    expect(page.get_by_role("alert")).to_contain_text("cut.json, line 1: JSON is cut short")


def test_a_scan_is_reviewed_and_the_decision_outlives_the_server(page, tmp_path, cli, monkeypatch):
    (tmp_path / "scan.csv").write_text(SCAN)
    with Server(tmp_path) as first:
        page.goto(f"{first.url}#scan")
        page.locator("input[type=file]").set_input_files(tmp_path / "scan.csv")
        expect(page.locator(".headline")).to_contain_text("2 vulnerabilities exposed")
        with page.expect_file_chooser() as chooser:
            page.get_by_role("button", name="Baseline").click()
        chooser.value.set_files(tmp_path / "scan.csv")
        expect(page.locator(".headline")).to_contain_text("nothing new; 2 still open")
        page.get_by_role("button", name="Baseline: scan.csv").click()
        expect(page.locator(".headline")).to_contain_text("2 vulnerabilities exposed")
        page.locator("summary.row", has_text="ACME-2").click()
        expect(page.locator(".description")).to_contain_text(MARKUP)
        page.get_by_role("link", name="Review 2").click()
        expect(page.locator(".work")).to_contain_text("The text contradicts CWE-416")
        page.keyboard.press("j")
        expect(page.locator(".work h2")).to_contain_text("ACME-2")
        page.keyboard.press("k")
        page.get_by_label("Replace CWE-416").click()
        page.keyboard.type("sql injection")
        page.locator(".options").get_by_role("button", name="CWE-89").click()
        page.keyboard.type("the record is wrong\n")
        expect(page.locator(".weakness .answer").first).to_contain_text("analyst")
        page.get_by_role("button", name="Done, next").click()
        expect(page.locator(".work h2")).to_contain_text("ACME-2")
    page.get_by_role("button", name="Done, next").click()
    expect(page.locator("#toast")).to_contain_text("The server does not answer")

    token = "an-invented-token-for-a-test"
    with Server(tmp_path, token=token) as second:
        assert second.http.get("/healthz").json() == {"status": "ok"}
        assert second.http.get("/v1/decisions").status_code == 401
        page.goto(f"{second.url}#review")
        page.get_by_role("textbox", name="Token").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.locator("dialog")).to_contain_text("not the server")
        page.keyboard.type(token + "\n")
        expect(page.locator(".work h2")).to_contain_text("ACME-2")
        with page.expect_download() as download:
            page.get_by_role("button", name="Export decisions").click()
        assert json.loads(download.value.path().read_text())["note"] == "the record is wrong"

    monkeypatch.setenv("CVELENS_HOME", str(tmp_path))
    weaknesses = cli("map", "scan.csv", "-f", "jsonl").rows()[0]["weaknesses"]
    assert (weaknesses[0]["id"], weaknesses[0]["source"]) == ("CWE-89", "analyst")
    assert "CWE-416" not in [weakness["id"] for weakness in weaknesses]
