"""The command in the places where people run it: pipes, small terminals, full disks and odd arguments."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from project import ROOT

from cvelens.cli import COMMANDS

COMMAND = [sys.executable, "-m", "cvelens"]
SQL = "SQL injection in the login form lets remote attackers read the database."
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and byte arguments")


@pytest.fixture
def many(tmp_path):
    path = tmp_path / "many.jsonl"
    path.write_text("\n".join(json.dumps({"id": f"A-{n}", "description": SQL}) for n in range(30_000)))
    return path


def test_help_lists_every_command_in_full(cli):
    listed = re.findall(r"^  (\w+)  +(.*)$", cli("-h").stdout.partition("Commands:")[2], re.MULTILINE)
    assert {name for name, _ in listed} == set(COMMANDS)
    assert [text for _, text in listed if text.endswith("...")] == []


@pytest.mark.parametrize("words", ["SQL injection in the login form", "An overflow. " * 40])
def test_a_description_in_the_place_of_a_file_points_to_text(cli, words):
    done = cli("map", words, "-o", "out.json")
    assert (done.returncode, "with --text" in done.stderr) == (2, True)


def test_choices_may_be_typed_in_capitals(cli):
    assert cli("map", "--text", SQL, "-f", "JSONL", "--only", "CWE").rows()[0]["techniques"] == []


@posix
def test_undecodable_arguments_and_names_are_still_mapped(cli, tmp_path):
    (tmp_path / "caf\udce9.txt").write_text(SQL)
    rows = cli("map", "caf\udce9.txt", "--text", f"{SQL} \udcff", "-f", "jsonl").rows()
    assert [(row["id"], row["status"]) for row in rows] == [("caf?.txt:1", "mapped"), ("text:1", "mapped")]


def test_a_closed_pipe_ends_the_run_quietly(many):
    process = subprocess.Popen([*COMMAND, "map", many, "-f", "jsonl"], stdout=-1, stderr=-1)
    assert json.loads(process.stdout.readline())["id"] == "A-0"
    process.stdout.close()
    assert process.stderr.read() == b""
    process.wait()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_a_plain_error():
    with Path("/dev/full").open("wb") as full:
        done = subprocess.run([*COMMAND, "map", "--text", SQL], stdout=full, stderr=-1, text=True)
    assert "No space left" in done.stderr
    assert done.returncode != 0
    assert "Traceback" not in done.stderr


@posix
def test_ctrl_c_keeps_the_earlier_report_and_leaves_nothing(many, tmp_path):
    report = tmp_path / "report.jsonl"
    report.write_text("earlier")
    process = subprocess.Popen(
        [*COMMAND, "map", many, "-o", report],
        stderr=-1,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while process.poll() is None and not list(tmp_path.glob(".cvelens-*/*")):
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    assert process.communicate()[1] == b""
    assert process.returncode in (130, -signal.SIGINT)  # A shell shows both as 130.
    assert (report.read_text(), set(tmp_path.iterdir())) == ("earlier", {many, report})


@pytest.mark.parametrize("view", ["--summary", "--no-summary", "--explain"])
def test_a_narrow_terminal_without_colour(cli, monkeypatch, view):
    for name, value in {"FORCE_COLOR": "1", "TERM": "xterm", "NO_COLOR": "1", "COLUMNS": "60"}.items():
        monkeypatch.setenv(name, value)
    shown = cli("map", ROOT / "examples" / "scan.json", view).stdout
    assert set(re.findall(r"\x1b\[([\d;]+)m", shown)) == {"0", "1", "2"}
    assert max(map(len, re.sub(r"\x1b\[[\d;]+m", "", shown).splitlines())) <= 60


def test_a_home_that_cannot_be_written_stops_only_what_writes(cli, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("CVELENS_HOME", str(tmp_path / "file" / "home"))
    assert cli("map", "--text", SQL, "-f", "jsonl").rows()[0]["status"] == "mapped"
    assert "CVELENS_HOME" in cli("decisions", "add", "accept", "CWE-89", "--text", SQL).stderr


def test_version_names_each_model_that_a_report_does(cli, analyzer):
    listed = cli("--version").stdout.splitlines()
    for name, version in analyzer.map("SQL injection in the login form").versions.items():
        assert f"{name.replace('_', ' ')} {version}" in listed
