"""What users made with cvelens 0.2.0 still opens, whole, and the programs in its manual still run.

That release wrote everything in `0.2.0/`, from the invented data in `tests/support`. Never write it anew.

- `home/`: `update` from the test publishers, five `decisions add`, and one record in the review queue.
- `decisions.jsonl`: `decisions export`.
- `report.json`: `map --top 2` on a small scan, with that store.
- `models/`: trained on `tiny_data` at a tiny size. `answers.jsonl` holds what that release answered with it.
"""

import json
import re
import shutil
from datetime import date
from pathlib import Path

import msgspec
import pytest
from feed_items import SQL, V3
from project import ROOT
from publishers import kev_file

from cvelens import Analyzer, Report
from cvelens.llm import Endpoint
from cvelens.store import Store
from cvelens.store.catalogues import stored_knowledge
from cvelens.store.decisions import Decisions
from cvelens.store.store import date_in
from cvelens.weaknesses.v2w import V2w

RELEASED = Path(__file__).parent / "0.2.0"
EXAMPLES = re.findall(r"```python\n(.*?)```", (RELEASED / "examples.md").read_text("utf-8"), re.DOTALL)
IMPORTER = "The importer passes the file's name to a shell, so an attacker can run commands."


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.fixture
def store():
    """A copy of the released store and decisions, as CVELENS_HOME."""
    shutil.copytree(RELEASED / "home", Store().home, dirs_exist_ok=True)
    return Store()


def test_the_store_has_its_cves_lists_catalogues_and_labels(store, models):
    exploited, rejected = Analyzer(models=models, store=store).map("CVE-2003-1000", "CVE-2004-2000")
    assert (exploited.description, exploited.cwe, exploited.cvss) == (SQL, ("CWE-89",), V3)
    assert (exploited.kev, exploited.epss, rejected.status) == (True, 0.25, "rejected")
    published = [date_in(store.sources()[name].version) for name in ("kev", "epss")]
    assert published == [date(2026, 1, 5), date(2026, 1, 6)]
    assert {name: source.entries for name, source in store.sources().items()} == {
        "cves": 4,
        "kev": 1,
        "epss": 1,
        "cwe": 7,
        "capec": 1,
        "attack": 9,
        "labels/kev": 1,
        "labels/atcm": 1,
    }
    catalogues = stored_knowledge(store)
    assert (len(catalogues.entries), catalogues.ancestors("CWE-78")) == (17, ["CWE-74"])
    assert catalogues.prose["T1499"].definition == "Crashing a service."
    assert len(store.rows("SELECT * FROM attack_labels")) == 3


def test_the_store_takes_an_update(store, cli, tmp_path):
    (tmp_path / "kev.json").write_text(kev_file("CVE-2002-1000", version="2026.02.01"))
    assert cli("update", "--from", "kev.json").returncode == 0
    known = store.known(["CVE-2002-1000", "CVE-2003-1000"])
    assert [(cve.record.description, cve.record.kev) for cve in known.values()] == [(SQL, True), (SQL, False)]


def test_the_decisions_are_all_there_and_still_apply(store, models):
    exported = json_lines((RELEASED / "decisions.jsonl").read_text("utf-8"))
    assert msgspec.to_builtins(Decisions(store).history()) == exported
    replaced, withdrawn, own_id, anonymous = Analyzer(models=models, store=store).map(
        "CVE-2002-1000", "CVE-2004-1000", {"id": "ACME-17", "description": IMPORTER}, IMPORTER
    )
    assert (replaced.weaknesses[0].id, replaced.weaknesses[0].source) == ("CWE-564", "analyst")
    assert (withdrawn.weaknesses[0].id, withdrawn.weaknesses[0].source) == ("CWE-89", "record")
    assert (own_id.techniques[0].id, own_id.techniques[0].source) == ("T1059", "analyst")
    assert "T1190" not in [technique.id for technique in anonymous.techniques]
    waiting, records = Decisions(store).queue(10)
    assert (waiting, [(record.id, record.cwe) for record in records.values()]) == (
        1,
        [("ACME-18", ("CWE-20",))],
    )


def test_an_export_imports_and_is_known_to_the_store_that_it_came_from(cli):
    assert "5 decisions added" in cli("decisions", "import", RELEASED / "decisions.jsonl").stderr
    shutil.copy(RELEASED / "home" / "decisions.sqlite", Store().home)
    assert (
        "0 decisions added, 5 already here" in cli("decisions", "import", RELEASED / "decisions.jsonl").stderr
    )


def assert_holds(now, then, path="report"):
    """Every value that was saved is still there. Fields may have been added."""
    if isinstance(then, dict):
        for name, value in then.items():
            assert name in now, f"{path}.{name}"
            assert_holds(now[name], value, f"{path}.{name}")
    elif isinstance(then, list):
        for number, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{path}[{number}]")
    else:
        assert now == then, path


def test_a_saved_report_converts_with_nothing_lost(cli):
    saved = json.loads((RELEASED / "report.json").read_bytes())
    converted = json.loads(cli("convert", RELEASED / "report.json", "-f", "json").stdout)
    for part in ("versions", "results", "catalogue"):
        assert_holds(converted[part], saved[part], part)
    assert cli("convert", RELEASED / "report.json", "--fail-on", "kev").returncode == 3


def test_a_model_folder_gives_the_answers_that_it_gave():
    expected = json_lines((RELEASED / "answers.jsonl").read_text())
    analyzer = Analyzer(models=RELEASED / "models", store=False, scope="all", top=2)
    report = analyzer.map([{"id": row["id"], "description": row["description"]} for row in expected])
    for result, row in zip(report, expected, strict=True):
        answers = [[a.id, a.source, a.confidence] for a in (*result.weaknesses, *result.techniques)]
        assert answers == [
            [id, source, pytest.approx(level, abs=0.005)] for id, source, level in row["answers"]
        ]


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_the_manuals_examples_run(example, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    exec(example, {})


def test_the_calls_that_the_manual_shows_in_its_prose_work(store):
    assert Analyzer(store=Store(store.home), online=set()).map("CVE-2003-1000")[0].kev
    assert not Analyzer(store=False).map("CVE-2003-1000")[0].kev
    assert Endpoint("http://llm.invalid/v1", "model", "key").model == "model"
    assert len(msgspec.json.decode((RELEASED / "report.json").read_bytes(), type=Report)) == 5
    assert V2w(free=True, encoder="my-encoder").free
