import json

import pytest
import typer
from typer.testing import CliRunner

from cvelens import CvelensError
from cvelens.cli.show import show
from cvelens.knowledge.lookup import parse_id, suggest
from cvelens.knowledge.pages import page


def run(*arguments):
    app = typer.Typer()
    app.command()(show)
    return CliRunner().invoke(app, [*arguments, "--offline"])


def links(found):
    return {section.heading: [link.id for link in section.links] for section in found.sections}


def test_a_weakness_gets_the_techniques_that_capec_lacks():
    sections = {s["heading"]: s["links"] for s in json.loads(run("cwe 78", "--json").stdout)["sections"]}
    assert "Techniques by way of CAPEC" not in sections
    assert ("T1059", "predicted") in [
        (t["id"], t["source"]) for t in sections["Techniques that its CVEs lead to"]
    ]
    assert {link["source"] for link in sections["Attack patterns"]} == {"catalogued"}


def test_a_revoked_technique_shows_its_successor():
    done = run("T1562")
    assert done.stdout.startswith("T1685") and "T1562 was revoked" in done.stderr


def test_a_name_shows_its_entry_and_a_typo_suggests_it():
    assert run("update", "software").stdout.startswith("M1051")
    done = run("sql injecton")
    assert (done.exit_code, done.stdout) == (2, "") and "CWE-89" in done.stderr
    assert isinstance(run("zzzzqqq").exception, CvelensError)


def test_a_cve_shows_its_paths():
    assert "T1190 (curated) → Initial Access" in run("cve-2021-44228").stdout


@pytest.mark.parametrize(
    ("one", "heading", "other", "way_back"),
    [
        ("CWE-78", "Parents", "CWE-77", "Children"),
        ("CWE-89", "Attack patterns", "CAPEC-66", "Weaknesses that it exploits"),
        ("CWE-400", "Techniques by way of CAPEC", "T1499", "Weaknesses by way of CAPEC"),
        ("T1190", "Mitigations", "M1051", "Techniques that it mitigates"),
        ("T1190", "Detection strategies", "DET0080", "Techniques that it detects"),
        ("T1190", "Tactics", "TA0001", "Techniques"),
    ],
)
def test_links_lead_both_ways(models, one, heading, other, way_back):
    assert other in links(page(models.knowledge, one))[heading]
    assert one in links(page(models.knowledge, other))[way_back]


@pytest.mark.corpus
def test_mitres_prose_adds_a_definition_and_cves(catalogues):
    found = page(catalogues, "T1190")
    assert found.definition and "CVE-2021-44228" in links(found)["CVEs that MITRE cites"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("79", "CWE-79"),
        (" capec_066 ", "CAPEC-66"),
        ("t1059/7", "T1059.007"),
        ("ta1", "TA0001"),
        ("https://attack.mitre.org/techniques/T1059/007/", "T1059.007"),
        ("https://cwe.mitre.org/data/definitions/79.html", "CWE-79"),
        ("xss", None),
    ],
)
def test_ids_however_they_are_typed(text, expected):
    assert parse_id(text) == expected


@pytest.mark.parametrize(
    ("text", "entry"), [("xss", "CWE-79"), ("uaf", "CWE-416"), ("T11900", "T1190"), ("phising", "T1566")]
)
def test_suggestions(models, text, entry):
    assert entry in [found.id for found in suggest(models.knowledge, text)[:3]]
