import json

import typer
from typer.testing import CliRunner

from cvelens import CvelensError
from cvelens.cli.show import show


def run(*arguments):
    app = typer.Typer()
    app.command()(show)
    return CliRunner().invoke(app, [*arguments, "--offline"])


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
