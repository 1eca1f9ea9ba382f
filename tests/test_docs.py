import re
import shlex
import shutil

import pytest
import typer
from project import ROOT
from typer.testing import CliRunner

from cvelens.cli import application

MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES = [*MANUAL, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("src/**/*.md"))]
# What an example can need that a test does not have: a network, a corpus, large models, or the user's files.
NEEDS_MORE = re.compile(r"\b(update|serve|train|evaluate|v2w|trace|my-\w+)\b|\||CVE-20[12]")


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def commands(page):
    lines = "".join(examples(page, "sh")).replace("\\\n", "").splitlines()
    return [line for line in lines if re.search(r"(^|\| )cvelens ", line)]


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def arguments(line):
    words = shlex.split(line, comments=True)
    return words[words.index("cvelens") + 1 :]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [page for page in MANUAL if examples(page, "python")], ids=lambda p: p.name)
def test_the_python_examples_run(page, checkout):
    for example in examples(page, "python"):
        exec(example, {})


@pytest.mark.parametrize("page", [page for page in MANUAL if commands(page)], ids=lambda page: page.name)
def test_the_commands_run_or_at_least_parse(page, checkout):
    for line in commands(page):
        words = arguments(line)
        if NEEDS_MORE.search(line):
            command = typer.main.get_command(application())
            while hasattr(command, "commands"):
                command = command.commands[words.pop(0)]
            command.make_context("cvelens", words)
        else:
            done = CliRunner().invoke(application(), words)
            assert done.exit_code == (3 if "--fail-on" in line else 0), (line, done.exception)


def test_the_readme_shows_real_output(cli):
    (shown,) = examples(ROOT / "README.md", "text")
    assert shown in cli("map", ROOT / "examples" / "advisories.jsonl").stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"
