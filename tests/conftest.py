import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from hypothesis import settings
from project import data_folder
from skips import NO_DATA_FOLDER

from cvelens import Analyzer
from cvelens.analyzer.models import Models

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")

# Whatever the developer's shell holds, every outside service fails before it opens a socket.
for name in [name for name in os.environ if re.fullmatch(r"CVELENS_(\w+_URL|ONLINE)|NVD_API_KEY", name)]:
    del os.environ[name]
os.environ["CVELENS_MIRROR"] = "none://blocked"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "shared" in item.fixturenames:
            item.add_marker("corpus")


@pytest.fixture(scope="session")
def shared():
    """The data folder. A test that uses it, or `corpus` or `catalogues`, gets the `corpus` mark."""
    if not (data_folder() / "data" / "cves.parquet").is_file():
        pytest.skip(NO_DATA_FOLDER)
    return data_folder()


@pytest.fixture(scope="session")
def corpus(shared):
    from cvelens.training.corpus import Corpus

    return Corpus.load(shared / "data")


@pytest.fixture(scope="session")
def catalogues(corpus):
    return corpus.knowledge()


@pytest.fixture(scope="session")
def models():
    return Models()


@pytest.fixture(scope="session")
def analyzer(models):
    return Analyzer(models=models)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("CVELENS_HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture
def cli(tmp_path):
    """Run the real command in an empty folder. `rows` on the outcome parses JSONL output."""

    def run(*arguments, stdin=""):
        command = [sys.executable, "-m", "cvelens", *map(str, arguments)]
        done = subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", cwd=tmp_path)
        assert "Traceback" not in done.stderr
        done.rows = lambda: [json.loads(line) for line in done.stdout.splitlines()]
        return done

    return run
