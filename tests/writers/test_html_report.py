from importlib.resources import files

import msgspec
import pytest
from outputs import HOSTILE, SQL, Invent, hostile_rows, mixed_rows, three_flaws, written
from pages import accessibility_faults
from playwright.sync_api import expect
from scans import flaw, found

from cvelens.defences.coverage import Coverage
from cvelens.defences.paths import paths
from cvelens.domain.incomplete import Cause, Incomplete
from cvelens.domain.report import Evidence, EvidenceKind, Status
from cvelens.writers.result_view import view_of


@pytest.fixture
def page(browser):
    """Fails the test if the page logs an error or asks for anything but a local file."""
    page, problems = browser.new_page(offline=True), []
    page.on("pageerror", problems.append)
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: request.url.startswith("file:") or problems.append(request.url))
    yield page
    page.close()
    assert problems == []


@pytest.fixture
def visit(page, tmp_path):
    def open_report(report, **layout):
        (tmp_path / "report.html").write_bytes(written(report, "html", **layout))
        page.goto((tmp_path / "report.html").as_uri())

    return open_report


def open_every_row(page):
    rows = page.locator("summary.row").all()
    for row in rows:
        row.click()
    expect(page.locator(".vulnerability")).to_have_count(len(rows))


@pytest.mark.parametrize("width", [1300, 360])
def test_every_kind_of_result_opens_and_fits(page, visit, analyzer, width):
    page.set_viewport_size({"width": width, "height": 800})
    visit(analyzer.map(mixed_rows()), coverage=Coverage(frozenset({"T1190"})))
    open_every_row(page)
    first = page.locator(".rows > details").first
    expect(first).to_contain_text("CVE-2099-0001")
    expect(first.locator("mark.weakness").first).to_contain_text("SQL")
    expect(first.locator(".findings")).to_contain_text("web-2")
    expect(page.locator(".gaps")).to_contain_text("T1486 Data Encrypted for Impactnot detected")
    expect(page.locator(".gaps")).not_to_contain_text("Public-Facing Applicationnot detected")
    assert page.locator(".flow .band").count() > 1
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_searching_filtering_and_paging(page, visit, models):
    invent = Invent(models.knowledge)
    many = [
        invent.result(f"A-{n}", {"CWE-89": 0.9, "T1190": 0.6}, description=f"tag{n}x") for n in range(230)
    ]
    visit(
        invent.report(*many, invent.result("B", {"T1499": 0.7}), invent.result("C", {}, status=Status.UNSURE))
    )
    position = page.get_by_role("status")
    page.get_by_role("button", name="Next").click()
    expect(position).to_have_text("26\u201350 of 232")
    expect(page.locator("summary.row").first).to_be_focused()
    page.get_by_label("Search").fill("TAG217x sql")
    open_every_row(page)
    expect(page.locator(".description")).to_have_text("tag217x")
    page.locator(".cell", has_text="T1499").click()
    expect(page.locator(".what b")).to_have_text(["B"])
    page.locator(".filter").click()
    page.get_by_label("Show").select_option("Unsure")
    expect(page.locator(".what b")).to_have_text(["C"])


def test_hostile_text_stays_text(page, visit, analyzer):
    visit(analyzer.map(hostile_rows()))
    open_every_row(page)
    assert page.locator(".rows .what b").all_inner_texts()[:4] == list(HOSTILE[:4])
    assert page.evaluate("[window.ran, document.images.length]") == [None, 0]
    assert not set(page.locator("main").inner_text()) & set("\x1b\u202e")


def test_the_headline_of_a_fleet_without_a_plan_says_how_much_is_mapped(page, visit, models):
    invent = Invent(models.knowledge)
    placed = [invent.result(f"A-{n}", {"T1190": 0.6}) for n in range(6)]
    visit(invent.report(*placed, *(invent.result(f"B-{n}", {}, status=Status.UNSURE) for n in range(9))))
    expect(page.locator("h1")).to_have_text("15 vulnerabilities exposed")
    expect(page.locator("header")).to_contain_text("credible for 6 of 15")


def test_an_empty_report_says_so(page, visit, analyzer):
    visit(analyzer.map([]))
    expect(page.locator("main")).to_contain_text("No vulnerabilities")
    expect(page.locator("footer")).to_contain_text("The MITRE Corporation")


def test_the_vulnerability_view_works_alone_and_agrees_with_python(page, models):
    invent = Invent(models.knowledge)
    result = invent.result(
        "A", {"CWE-400": 0.9, "T1499": 0.8, "T1190": 0.3, "T1005": 0.29}, description=f"🐛 {SQL}"
    )
    cited = msgspec.structs.replace(
        result.weaknesses[0], evidence=(Evidence(EvidenceKind.PHRASE, "SQL", (2, 5)),)
    )
    report = invent.report(msgspec.structs.replace(result, weaknesses=(cited,)))
    for name in ("elements.js", "vulnerability.js"):
        page.add_script_tag(content=(files("cvelens.writers") / "page" / name).read_text("utf-8"))
    show = """([{ results, catalogue }, view]) =>
        document.body.replaceChildren(vulnerabilityView({ ...results[0], view }, catalogue))"""
    page.evaluate(show, msgspec.json.decode(msgspec.json.encode([report, None])))
    expect(page.locator(".answer")).to_have_count(4)
    page.evaluate(
        show, msgspec.json.decode(msgspec.json.encode([report, view_of(report[0], report.catalogue)]))
    )
    expect(page.locator(".answer.faint .id")).to_have_text(["T1005"])
    assert page.locator("mark").all_inner_texts() == ["SQL"]
    assert [chain.locator(".id").all_inner_texts() for chain in page.locator(".chain").all()] == [
        list(filter(None, (path.weakness, path.pattern, path.technique.id)))
        for path in paths(report[0], report.catalogue)
    ]


def test_each_flaw_is_shown_with_its_verdict_and_passage(page, visit, models):
    report = three_flaws(models.knowledge)
    visit(report)
    open_every_row(page)
    expect(page.locator(".flaw")).to_have_text(["Flaw 1sure", "Flaw 2sure", "Flaw 3unsure"])
    passages = [flaw.passage.text for flaw in report[0].flaws]
    expect(page.locator(".passage")).to_have_text(passages)
    page.locator(".answer", has_text="Flaw 2").hover()
    expect(page.locator("mark")).to_have_text([passages[1]])


def test_an_incomplete_report_never_looks_clean(page, visit, analyzer):
    visit(analyzer.run(Incomplete(Cause.SBOM, f"{HOSTILE[2]}: never scanned"), fail_on="CWE-79").report)
    expect(page.locator("h1")).to_contain_text("Incomplete")
    expect(page.locator(".checks").first).to_contain_text(f"{HOSTILE[2]}: never scanned")
    expect(page.locator(".checks").last).to_contain_text("--allow-incomplete=sbom")
    expect(page.locator("body")).not_to_contain_text("No vulnerabilities")


def fleet(analyzer, **options):
    """Two upgrades on three assets, one flaw without a fix, and a bare description."""
    rows = [
        flaw(1, found("web", "acme", fix="1.1"), found("db", "acme", fix="1.1"), kev=True),
        flaw(2, found("web", "acme", fix="1.2", severity="low")),
        flaw(3, found("mail", "postal", fix="2.0", severity="critical", location="/opt/postal")),
        flaw(4, found("db", "orphan")),
    ]
    return analyzer.run(rows, SQL, cwe_engine="fast", **options).report


def test_the_plan_comes_first_and_leads_to_assets_and_vulnerabilities_by_keyboard(page, visit, analyzer):
    visit(fleet(analyzer))
    expect(page.locator("main > :not(.checks) h2").first).to_have_text("Patch plan")
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("summary.step").first).to_contain_text("Upgrade acme to 1.2")
    asset, listed = page.get_by_role("button", name="db", exact=True), page.locator("summary.row b")
    asset.press("Enter")
    expect(listed).to_have_text(["CVE-2099-0001", "CVE-2099-0004"])
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(asset).to_be_focused()
    page.get_by_role("button", name="CVE-2099-0002").press("Enter")
    expect(listed).to_have_text(["CVE-2099-0002"])
    expect(page.locator(".findings")).to_contain_text("1.2")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Search")).to_be_focused()
    expect(listed).to_have_count(5)


def test_every_word_that_a_row_shows_finds_it(page, visit, analyzer):
    visit(fleet(analyzer))
    missed = page.evaluate("""() => {
        const search = document.querySelector("[type=search]");
        const rows = () => [...document.querySelectorAll("summary.row")];
        const idOf = (row) => row.querySelector("b").textContent;
        const shown = rows().map((row) => [idOf(row), row.querySelectorAll("*")]);
        const misses = (id, words) => {
            search.value = words;
            search.oninput();
            return !rows().some((row) => idOf(row) === id);
        };
        return shown.flatMap(([id, parts]) => [...parts].filter((part) => part.childElementCount === 0)
            .map((part) => part.textContent).filter((words) => misses(id, words)));
    }""")
    assert missed == []
    for words, id in (("kev exploited 2 assets", "CVE-2099-0001"), ("mail /opt/postal", "CVE-2099-0003")):
        page.get_by_label("Search").fill(words)
        expect(page.locator("summary.row b")).to_have_text([id])


def test_the_headline_says_what_was_not_read_or_checked(page, visit, analyzer):
    visit(analyzer.run(flaw(1, found(fix="1.1")), Incomplete(Cause.SCAN, "cut short")).report)
    expect(page.locator("header")).to_contain_text("only a part of the scan was read")
    expect(page.locator("header")).to_contain_text("Not checked against a current KEV")


@pytest.mark.parametrize(
    ("text", "headline"),
    [
        ("The quarterly picnic has moved to Thursday.", "This is not a scan"),
        (SQL, "1 description, and no scan"),
    ],
)
def test_a_text_is_not_reported_as_an_exposed_vulnerability(page, visit, analyzer, text, headline):
    visit(analyzer.map(text))
    expect(page.locator("h1")).to_have_text(headline)


def test_axe_finds_no_fault_in_a_report(page, visit, analyzer, tmp_path):
    analyzer.run(flaw(3, found("mail", "postal")), flaw(9, found("web")), output=tmp_path / "before.json")
    report = fleet(analyzer, baseline=tmp_path / "before.json", fail_on="kev,T1486")
    visit(report, coverage=Coverage(frozenset({"T1190"})))
    for summary in ("summary.step", "summary.row"):
        page.locator(summary).first.click()
    expect(page.locator(".vulnerability")).to_be_visible()
    assert accessibility_faults(page) == []
