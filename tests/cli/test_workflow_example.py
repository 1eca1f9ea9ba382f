"""The GitHub workflow in examples/ is valid, and its commands do what it says."""

import json
import shlex
from datetime import UTC, datetime
from importlib.resources import files
from os.path import expandvars

import jsonschema
import yaml
from project import ROOT
from publishers import EPSS, KEV, epss_file, kev_file, publishers  # noqa: F401
from typer.testing import CliRunner

from cvelens.cli import application

# PyYAML reads a bare `on` as true.
WORKFLOW = yaml.safe_load((ROOT / "examples" / "github-workflow.yml").read_text().replace("\non:", '\n"on":'))
COMMANDS = [
    step["run"] for step in WORKFLOW["jobs"]["cvelens"]["steps"] if step.get("run", "").startswith("cvelens")
]
OLD, NEW = "CVE-2030-0001", "CVE-2030-0002"


def grype(**severities):
    matches = [
        {
            "vulnerability": {
                "id": {"orm": OLD, "zip": NEW}[package],
                "severity": severity,
                "description": "SQL injection in the query builder lets remote attackers read the database.",
                "fix": {"versions": ["2.0.0"], "state": "fixed"},
            },
            "artifact": {"name": package, "version": "1.0.0", "locations": [{"path": "/package-lock.json"}]},
        }
        for package, severity in severities.items()
    ]
    return json.dumps({"matches": matches, "source": {"type": "directory", "target": "."}})


def test_the_workflow_fits_githubs_schema():
    schema = files("check_jsonschema") / "builtin_schemas" / "vendor" / "github-workflows.json"
    jsonschema.validate(WORKFLOW, json.loads(schema.read_text("utf-8")))


def test_the_workflow_fails_only_on_what_a_change_brings_in(publishers, tmp_path, monkeypatch):  # noqa: F811
    today = datetime.now(UTC)
    publishers.put(KEV, kev_file(OLD, version=f"{today:%Y.%m.%d}"))
    publishers.put(EPSS, epss_file({OLD: "0.9", NEW: "0.001"}, f"{today:%Y-%m-%d}"))
    monkeypatch.setenv("RUNNER_TEMP", str(tmp_path))
    (tmp_path / "base.json").write_text(grype(orm="Critical"))

    def exit_codes(scan, commands):
        (tmp_path / "scan.json").write_text(scan)
        words = [list(map(expandvars, shlex.split(command)[1:])) for command in commands]
        return [CliRunner().invoke(application(), each).exit_code for each in words]

    assert exit_codes(grype(orm="Critical", zip="Low"), COMMANDS) == [0, 0, 0]
    (run,) = json.loads((tmp_path / "cvelens.sarif").read_text())["runs"]
    assert [result["ruleId"] for result in run["results"]] == [OLD, NEW]
    assert exit_codes(grype(orm="Critical", zip="High"), COMMANDS[-1:]) == [3]
    comment = (tmp_path / "comment.md").read_text("utf-8")
    assert comment.startswith("## cvelens: failed, 1 new of 2")
    assert "zip" in comment.partition("### What to fix")[2]
    assert "orm" not in comment.partition("### What to fix")[2].split()
