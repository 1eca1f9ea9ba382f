"""SARIF, Markdown and MISP, each read by a library of its own."""

import json
import re
from importlib.resources import files
from pathlib import Path
from urllib.parse import urlsplit

import jsonschema
import pytest
import sarif_om
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import replace
from outputs import HOSTILE, SQL, Invent, hostile_rows, mixed_rows, written
from vex_documents import CVE, IMAGE, ORM, entry, openvex, trivy

from cvelens.domain.incomplete import Cause, Incomplete
from cvelens.domain.report import Answer, Source
from cvelens.domain.suggested_cvss import SuggestedCvss
from cvelens.domain.vulnerability import Finding, Severity, Vulnerability
from cvelens.text.display import one_line
from cvelens.writers import format_for, sarif
from cvelens.writers.markdown_text import code, prose, table
from cvelens.writers.sarif_places import place_of

WORST = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"
MARKUP = (
    "@octocat #12 :smile: www.a.example a@b.example",
    "[x](https://a.example) ![](x) <b> `a`` | \\| $x$\n# h",
)
GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.fixture(scope="module")
def mapped(analyzer):
    return lambda inputs, **options: analyzer.run(inputs, cwe_engine="fast", **options).report


@pytest.fixture(scope="module")
def everything(mapped):
    marked_up = [
        Vulnerability.of(text, f"{text} {SQL}", findings=[Finding(text, text, text, text, location=text)])
        for text in MARKUP
    ]
    return mapped([*mixed_rows(), *hostile_rows(), *marked_up], fail_on=["CWE-89", "high"])


@pytest.fixture(scope="module")
def invent(models):
    return Invent(models.knowledge)


@pytest.fixture
def saved(tmp_path):
    def path(document):
        file = tmp_path / f"{len(list(tmp_path.iterdir()))}.json"
        file.write_text(json.dumps(document))
        return file

    return path


def run_of(report):
    (run,) = json.loads(written(report, "sarif"))["runs"]
    return run


@pytest.mark.parametrize(
    ("name", "format"),
    [("a.sarif", "sarif"), ("a.SARIF.json", "sarif"), ("a.md", "markdown"), ("a.misp.json", "misp")],
)
def test_a_name_implies_its_format(name, format):
    assert format_for(Path(name)).name == format


def test_sarif_fits_the_schema(everything, shared):
    schema = json.loads((shared / "schemas" / "sarif" / "sarif-schema-2.1.0.json").read_bytes())
    jsonschema.validate(
        json.loads(written(everything, "sarif")), schema, format_checker=jsonschema.FormatChecker()
    )


def test_sarif_fits_the_object_model_and_githubs_rules(everything):
    def built(kind, members):
        """Raises on a member that the standard lacks, or without one that it requires."""
        return kind(**{re.sub("[A-Z]", r"_\g<0>", name).lower(): value for name, value in members.items()})

    run = built(sarif_om.Run, run_of(everything))
    rules = [built(sarif_om.ReportingDescriptor, rule) for rule in run.tool["driver"]["rules"]]
    results = [built(sarif_om.Result, result) for result in run.results]
    assert built(sarif_om.Invocation, run.invocations[0]).tool_execution_notifications
    assert len({rule.id for rule in rules}) == len(rules) > len(HOSTILE)
    for rule in rules:
        assert all(0 < len(text["text"]) <= 1024 for text in (rule.short_description, rule.full_description))
        assert rule.help["text"]
    for result in results:
        uri = result.locations[0]["physicalLocation"]["artifactLocation"]["uri"]
        assert re.fullmatch(r"[\w./@+%~-]+", uri, re.ASCII)
        assert rules[result.rule_index].id == result.rule_id
        assert not re.search(r"(?<!\\)\]\(", result.message["text"])
    assert len({result.partial_fingerprints["primaryLocationLineHash"] for result in results}) == len(results)
    assert results[0].rule_id == "CVE-2099-0001"


@pytest.mark.parametrize(
    ("asset", "location", "uri", "line"),
    [
        (IMAGE, f"{IMAGE} (alpine 3.20)", "ghcr.io/acme/shop", 1),
        ("default/Pod/cache", "redis:6.0.5 (debian 10.4)", "redis", 1),
        ("shop:12", None, "shop", 1),
        (IMAGE, "Java", "ghcr.io/acme/shop", 1),
        (".", "/web/package-lock.json", "web/package-lock.json", 1),
        ("src/My App.py", "src/My App.py:12", "src/My%20App.py", 12),
        ("/home/ci/go.mod", None, "file:///home/ci/go.mod", 1),
        ("10.0.0.1", "443/tcp", "10.0.0.1", 1),
        ("https://shop.example:8443/", None, "shop.example%3A8443", 1),
        (None, "C:\\app\\pom.xml", "app/pom.xml", 1),
        (None, None, "unknown", 1),
    ],
)
def test_every_finding_has_a_place_that_github_takes(asset, location, uri, line):
    assert place_of(Finding(asset, location=location))[:2] == (uri, line)


@given(st.text(max_size=20), st.text(":/\\.a1 ", max_size=12))
def test_no_place_has_a_foreign_scheme(asset, location):
    uri = place_of(Finding(asset, location=location)).uri
    assert uri
    assert urlsplit(uri).scheme in ("", "file")


def test_an_alert_outlives_a_rebuild_and_an_upgrade_that_does_not_fix_it(mapped, saved):
    def alerts(tag, *entries):
        image = f"acme/shop:{tag}"
        report = mapped(saved(trivy(*entries, image=image, target=f"{image} (alpine 3.{tag})")))
        return [(result["partialFingerprints"], result["locations"]) for result in run_of(report)["results"]]

    other = entry("pkg:npm/zip@1.0.0", "zip")
    (before,) = alerts(19, entry())
    after = alerts(20, other, entry(ORM.replace("1.0.0", "1.0.1"), version="1.0.1"))
    assert after.count(before) == 1


def test_a_rule_has_the_scanners_severity_and_marks_a_predicted_cwe(invent):
    low, guess = (Finding(severity=Severity.LOW),), SuggestedCvss(WORST, 9.8, Severity.CRITICAL, {}, 0.9)
    report = invent.report(
        invent.result("A", {"CWE-89": Source.RECORD}, cvss=WORST),
        invent.result("B", {"CWE-89": 0.9}, cvss=WORST, findings=low),
        invent.result("C", {}, suggested_cvss=guess),
    )
    assert {rule["id"]: rule["properties"] for rule in run_of(report)["tool"]["driver"]["rules"]} == {
        "A": {"tags": ["security", "external/cwe/cwe-89"], "security-severity": "9.8"},
        "B": {"tags": ["security", "cwe-predicted", "external/cwe/cwe-89"], "security-severity": "2.0"},
        "C": {"tags": ["security"]},
    }


def test_what_vex_ruled_out_opens_no_alert_and_keeps_its_reason(mapped, saved):
    report = mapped(saved(trivy()), vex=[saved(openvex())])
    run = run_of(report)
    assert (run["results"], run["invocations"][0]["executionSuccessful"]) == ([], True)
    assert run["properties"]["closed"][0]["analysis"]["detail"] == "Only the tests build queries."
    assert "Only the tests build queries." in written(report, "markdown").decode()


def test_both_lead_with_the_plan(mapped, saved):
    report = mapped(saved(trivy()))
    assert re.match(r"Upgrade @acme/orm .*9\.0\.0", run_of(report)["results"][0]["message"]["text"])
    assert re.search(r"(?s)What to fix.*`@acme/orm`.*9\.0\.0.*### Vuln", written(report, "markdown").decode())


def test_an_empty_report_that_is_incomplete_does_not_look_clean(invent):
    report = replace(invent.report(), incomplete=[Incomplete(Cause.SCAN, "the scan failed")])
    assert run_of(report)["invocations"][0]["executionSuccessful"] is False
    assert b"not fully checked" in written(report, "markdown")
    assert b"incomplete: scan" in written(report, "misp")


def test_past_githubs_limit_each_vulnerability_is_one_result(invent, monkeypatch):
    monkeypatch.setattr(sarif, "MOST_RESULTS", 3)
    findings = tuple(Finding(f"web-{number}") for number in range(3))
    run = run_of(invent.report(*(invent.result(name, {}, findings=findings) for name in "AB")))
    assert [result["ruleId"] for result in run["results"]] == ["A", "B"]
    assert "2 other open findings" in run["results"][0]["message"]["text"]
    assert "6 findings are more" in run["invocations"][0]["toolExecutionNotifications"][0]["message"]["text"]


def inline_tokens(markdown):
    return [child for token in GITHUB.parse(markdown) for child in token.children or [token]]


def test_markdown_keeps_users_text_as_text(everything):
    helps = [rule["help"]["markdown"] for rule in run_of(everything)["tool"]["driver"]["rules"]]
    for markdown in (written(everything, "markdown").decode(), "\n\n".join(helps)):
        tokens = inline_tokens(markdown)
        assert not {token.type for token in tokens} & {"html_inline", "html_block", "image", "fence"}
        assert all(
            t.attrs["href"].startswith("https://www.cve.org/") for t in tokens if t.type == "link_open"
        )
        assert not re.search(
            r"[@#$<\x1b\u202e]|www\.|:smile", "".join(t.content for t in tokens if t.type == "text")
        )
        assert any("@octocat" in token.content for token in tokens if token.type == "code_inline")


@given(st.text("`|\\*_[]()<>!&#@:~ \na1.", min_size=1, max_size=15).filter(str.strip))
def test_any_text_comes_back_whole_from_its_own_cell(text):
    rows = [
        token for token in GITHUB.parse(table("abc", [[code(text), prose(text), "end"]])) if token.children
    ]
    shown = ["".join(child.content for child in cell.children) for cell in rows[3:]]
    assert shown == [one_line(text), one_line(text), "end"]


def test_markdown_fits_a_comment_however_large_the_report(mapped):
    wide = "`" * 40 + "\U0001f525|" * 200
    rows = [
        Vulnerability.of(
            f"{wide}{n}", SQL, findings=[Finding(f"{wide}{k}", f"{n}{k}{wide}", "1", "2") for k in range(4)]
        )
        for n in range(60)
    ]
    comment = written(mapped(rows, fail_on="CWE-89"), "markdown")
    assert len(comment) < 65_536
    assert re.search(rb"(?s)failed, 60 exposed.*And \d+ more", comment)


def test_misp_fits_its_schema_and_library(everything):
    from pymisp import MISPEvent

    document = json.loads(written(everything, "misp"))
    jsonschema.validate(document, json.loads((files("pymisp") / "data" / "schema.json").read_text()))
    event = MISPEvent()
    event.load(document)
    values = [(attribute.type, attribute.value) for attribute in event.attributes]
    assert {("vulnerability", "CVE-2099-0001"), ("weakness", "CWE-89")} <= set(values)
    assert len(set(values)) == len(values)
    assert all(value.startswith("CVE-") for kind, value in values if kind == "vulnerability")
    assert (event.distribution, event.published, event.threat_level_id) == (0, False, 1)
    assert "web-1" not in json.dumps(document)


def test_misp_tags_techniques_by_the_galaxys_names_and_marks_predictions(invent):
    result = invent.result(CVE, {"T1190": Source.CURATED, "T1059": 0.8, "T1499": 0.1})
    fact, guess, unlikely = result.techniques
    guess = replace(guess, subtechniques=(Answer("T1059.007", "JavaScript", 0.6),))
    event = json.loads(written(invent.report(replace(result, techniques=(fact, guess, unlikely))), "misp"))[
        "Event"
    ]
    assert [tag["name"] for tag in event["Attribute"][0]["Tag"]] == [
        'misp-galaxy:mitre-attack-pattern="Exploit Public-Facing Application - T1190"',
        'misp-galaxy:mitre-attack-pattern="Command and Scripting Interpreter - T1059"',
        'cvelens:predicted="T1059"',
        'misp-galaxy:mitre-attack-pattern="JavaScript - T1059.007"',
        'cvelens:predicted="T1059.007"',
    ]
    assert len(event["Tag"]) == 4
