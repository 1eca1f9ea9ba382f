import json
import os
import shutil
import sqlite3
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import msgspec
import polars as pl
import pytest
import tiny_data
from hypothesis import given
from hypothesis import strategies as st
from project import ROOT
from serving import SHELL, SQL

from cvelens import Analyzer, CvelensError
from cvelens.analyzer.decisions import read_decisions, write_decisions
from cvelens.cli import application
from cvelens.domain.decision import Decision
from cvelens.domain.vulnerability import Vulnerability
from cvelens.store import Store
from cvelens.store.decisions import Decisions
from cvelens.training.corpus import Corpus
from cvelens.training.decided_corpus import with_decisions


@pytest.fixture
def team(models):
    return Analyzer(models=models, store=Store())


def decision(action, answer, replacement=None, **about):
    return Decision(
        action=action, answer=answer, replacement=replacement, **(about or {"description": SHELL})
    )


def decided(result):
    return [answer.id for answer in (*result.weaknesses, *result.techniques) if answer.source == "analyst"]


def test_a_decision_outranks_the_record_and_a_rejected_answer_is_gone(team, models):
    row = {"description": SHELL, "cwe": "CWE-78, CWE-77, CWE-399"}
    before = team.map(row)[0]
    technique = before.techniques[0].id
    team.decide(decision("replace", "cwe 78", "88"))
    team.decide(decision("reject", "CWE-399"))
    team.decide(decision("replace", technique, "T1485"))
    result = team.map(row)[0]
    assert [(w.id, w.source) for w in result.weaknesses[:2]] == [("CWE-88", "analyst"), ("CWE-77", "record")]
    assert (decided(result), result.flags) == (["CWE-88", "T1485"], ())
    assert technique not in [t.id for t in result.techniques]
    assert "CWE-78" not in repr((result.weaknesses, result.techniques, result.broader))
    assert team.map_table(pl.DataFrame([row]))["weaknesses"][0][0]["id"] == "CWE-88"
    assert Analyzer(models=models, store=Store(), decisions=False).map(row)[0] == before


def test_the_latest_word_stands_and_the_history_stays(team):
    before = team.map(SHELL)[0]
    team.decide(decision("reject", "CWE-78"))
    team.decide(decision("accept", "CWE-78"))
    assert decided(team.map(SHELL)[0]) == ["CWE-78"]
    team.decide(decision("withdraw", "CWE-78"))
    assert team.map(SHELL)[0] == before
    assert [d.action for d in Decisions(Store()).history()] == ["reject", "accept", "withdraw"]


def test_a_sub_technique_stands_under_its_parent(team):
    team.decide(decision("replace", "T1059", "t1059/6"))
    first = team.map(SHELL)[0].techniques[0]
    assert (first.id, first.source, [s.id for s in first.subtechniques]) == (
        "T1059",
        "analyst",
        ["T1059.006"],
    )
    team.decide(decision("reject", "T1059"))
    assert "T1059" not in [t.id for t in team.map(SHELL)[0].techniques]


def test_a_decision_follows_a_revoked_technique(team, models):
    Decisions(Store()).merge([decision("accept", "T1562")])
    assert decided(team.map(SHELL)[0]) == [models.knowledge.current("T1562")] != ["T1562"]


def test_a_reused_id_or_place_does_not_inherit_a_decision(team):
    team.decide(decision("accept", "CWE-22", id="ACME-1", description=SHELL))
    team.decide(decision("accept", "CWE-23"))
    rewrapped = SHELL.replace(" a shell", "\r\n a shell")
    assert decided(team.map({"id": "ACME-1", "description": rewrapped})[0]) == ["CWE-22"]
    assert [decided(result) for result in team.map(SQL, SHELL)] == [[], ["CWE-23"]]
    others = [{"id": "ACME-1", "description": SQL}, {"id": "ACME-2", "description": SHELL}]
    assert [decided(result) for result in team.map(others)] == [[], []]
    assert decided(team.map({"id": "ACME-1", "cwe": "79"})[0]) == []


def test_a_public_id_carries_its_decision_under_any_text_or_alias(team):
    team.decide(decision("accept", "CWE-22", id="ghsa-2222-3333-4444", description=SQL))
    team.decide(decision("accept", "T1485", id="cve_2099_0001"))
    row = {"id": "CVE-2099-0001", "description": SHELL, "aliases": "GHSA-2222-3333-4444"}
    assert decided(team.map(row)[0]) == ["CWE-22", "T1485"]
    assert team.map("CVE-2099-0001")[0].status == "mapped"
    assert team.map(row | {"rejected": True})[0].techniques == ()


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (decision("accept", "CWE-79", id="ACME-1"), "or else the description"),
        (decision("accept", "CWE-399"), "cannot be an answer"),
        (decision("accept", "T9999"), "not in the catalogue"),
        (decision("reject", "TA0001"), "not the id of a CWE or a technique"),
        (decision("replace", "CWE-79"), "needs a replacement"),
        (decision("replace", "CWE-79", "T1190"), "with another CWE"),
        (decision("approve", "CWE-79"), "Invalid enum value"),
        (decision("accept", "CWE-79", description=SQL, note="x" * 10_001), "length <= 10000"),
    ],
)
def test_a_bad_decision_is_refused_and_nothing_is_created(team, bad, cause):
    with pytest.raises(CvelensError, match=cause):
        team.decide(bad)
    team.map(SHELL)
    assert list(Store().home.iterdir()) == []


def test_no_decision_is_lost_among_concurrent_writers(team):
    many = [decision("accept", "CWE-79", id=f"CVE-2099-{1000 + number}") for number in range(24)]
    with ThreadPoolExecutor(8) as pool:
        kept = list(pool.map(team.decide, many))
    assert set(Decisions(Store()).history()) == set(kept)
    assert Decisions(Store()).path.stat().st_mode & 0o077 == 0


def test_a_new_decision_beats_one_from_a_fast_clock(team):
    ahead = datetime.now(UTC) + timedelta(hours=3)
    Decisions(Store()).merge([decision("reject", "CWE-78", description=SHELL, time=ahead)])
    team.decide(decision("accept", "CWE-78"))
    assert decided(team.map(SHELL)[0]) == ["CWE-78"]


def test_decisions_move_between_stores_all_or_none(cli, tmp_path, monkeypatch):
    cli("decisions", "add", "replace", "CWE-78", "CWE-88", "--text", SHELL, "--note", "naïve")
    exported = cli("decisions", "export").stdout
    assert json.loads(exported)["note"] == "naïve"
    monkeypatch.setenv("CVELENS_HOME", str(tmp_path / "elsewhere"))
    (tmp_path / "bad.jsonl").write_text(exported + "{}\n")
    assert "bad.jsonl, line 2" in cli("decisions", "import", "bad.jsonl").stderr
    (tmp_path / "good.jsonl").write_text(exported * 2, "utf-16")
    assert "1 decision added, 1 already here" in cli("decisions", "import", "good.jsonl").stderr
    assert write_decisions(Decisions(Store()).history()).decode() == exported


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no permission bits")
@pytest.mark.parametrize("way", ["a new file", "an old file", "a redirection"])
def test_only_its_owner_can_read_an_export(tmp_path, way):
    Decisions(Store()).record(decision("accept", "CWE-78", id="ACME-1", description=SHELL))
    export, redirected = tmp_path / "decisions.jsonl", way == "a redirection"
    if way != "a new file":
        export.touch()
        export.chmod(0o666)
    with open(export if redirected else os.devnull, "wb") as stdout:  # noqa: PTH123
        command = [
            sys.executable,
            "-m",
            "cvelens",
            "decisions",
            "export",
            *([] if redirected else ["-o", export]),
        ]
        subprocess.run(command, stdout=stdout, umask=0, check=True)
    assert SHELL in export.read_text()
    assert {stat.S_IMODE(file.stat().st_mode) for file in (export, Decisions(Store()).path)} == {0o600}


def test_rows_that_repeat_an_id_share_one_reading_of_its_history():
    decisions = Decisions(Store())
    decisions.record(decision("reject", "CWE-79", id="CVE-2099-0001"))
    rows = [Vulnerability("CVE-2099-0001", text) for text in (SQL, SHELL)]
    found = decisions.standing([*rows, Vulnerability("CVE-2099-0002", SQL)])
    assert found == {0: {"CWE-79": False}, 1: {"CWE-79": False}} and found[0] is found[1]


def test_a_new_decision_does_not_read_the_earlier_ones(monkeypatch):
    """Counts SQLite's own steps, which unlike time do not vary."""
    decisions, steps, connect = Decisions(Store()), [], sqlite3.connect
    start = datetime(2020, 1, 1, tzinfo=UTC)
    made = decision("accept", "CWE-79", id="CVE-2099-0001")
    decisions.merge(msgspec.structs.replace(made, time=start + timedelta(seconds=n)) for n in range(2000))

    def counting(*arguments, **options):
        database = connect(*arguments, **options)
        database.set_progress_handler(lambda: steps.append(1), 1)
        return database

    monkeypatch.setattr(sqlite3, "connect", counting)
    decisions.record(made)
    assert 0 < len(steps) < 1000


@given(st.text(), st.text())
def test_any_text_survives_export(description, note):
    made = [decision("accept", "CWE-79", id="CVE-2099-0001", description=description, note=note)]
    assert list(read_decisions(write_decisions(made), "export")) == made


def test_decisions_become_rows_of_the_corpus(tmp_path):
    tiny_data.write_data(tmp_path)
    corpus = Corpus.load(tmp_path)
    cve = corpus.cves.filter(split="val").row(0, named=True)
    technique = corpus.attack_labels.filter(cve=cve["id"])["technique"][0]
    history = [
        decision("replace", cve["cwe_nvd"][0], "CWE-22", id=cve["id"]),
        decision("reject", technique[:5], id=cve["id"]),
        decision("accept", "T1499", id="ACME-1", description=SHELL),
        decision("accept", "CWE-79", id="CVE-2099-0001"),
    ]
    taught = with_decisions(corpus, history, "kev")
    assert taught.cves[len(corpus.cves) :].select("id", "description", "cwe_cna", "split").rows() == [
        ("decision-1", cve["description"], ["CWE-22"], "train"),
        ("decision-2", SHELL, [], "train"),
    ]
    assert taught.cves.filter(id=cve["id"]).select("cwe_nvd", "split").rows() == [([], "train")]
    assert taught.cves[1:600].equals(corpus.cves[1:])
    assert taught.attack_labels.filter(cve=cve["id"]).is_empty()
    assert taught.attack_labels.select("dataset", "cve", "technique").row(-1) == (
        "kev",
        "decision-2",
        "T1499",
    )
    with pytest.raises(CvelensError, match="nothing to add"):
        with_decisions(corpus, [], "kev")


@pytest.mark.slow
def test_a_model_learns_from_decisions(tmp_path):
    tiny_data.write_data(tmp_path / "data")
    wording = "the {} zorbulator frobs its quux table without a wibble"
    Decisions(Store()).merge(
        decision("accept", answer, description=wording.format(letter * 3))
        for letter in "abcdefghijklmnopqrst"
        for answer in ("CWE-476", "T1499")
    )
    application()(
        ["train", str(tmp_path / "data"), "-o", str(tmp_path / "mine"), "--decisions"], standalone_mode=False
    )
    result = Analyzer(models=tmp_path / "mine", store=False).map(wording.format("new"))[0]
    likeliest = max(result.techniques, key=lambda technique: technique.confidence)
    assert (result.weaknesses[0].id, likeliest.id) == ("CWE-476", "T1499")


def test_undo_takes_back_the_last_decision_alone(team):
    before = team.map(SHELL)[0]
    team.decide(decision("accept", "CWE-88"))
    mistake = team.decide(decision("reject", "CWE-88"))
    undo = team.decide(Decision(description=SHELL, action="undo"))
    assert (undo.answer, undo.undoes) == ("CWE-88", mistake.time)
    assert decided(team.map(SHELL)[0]) == ["CWE-88"]
    team.decide(decision("withdraw", "CWE-88"))
    team.decide(decision("accept", "T1485"))
    team.decide(decision("undo", "CWE-88"))
    assert decided(team.map(SHELL)[0]) == ["CWE-88", "T1485"]
    for _ in range(2):
        team.decide(decision("undo", ""))
    assert team.map(SHELL)[0] == before
    with pytest.raises(CvelensError, match="no decision on this vulnerability to undo"):
        team.decide(decision("undo", ""))


def test_an_undo_of_a_decision_that_is_no_longer_the_last_is_refused(team):
    seen = team.decide(decision("reject", "CWE-88"))
    team.decide(decision("accept", "CWE-88"))
    with pytest.raises(CvelensError, match="no longer the last"):
        team.decide(decision("undo", "CWE-88", description=SHELL, undoes=seen.time))
    assert decided(team.map(SHELL)[0]) == ["CWE-88"]


def test_two_sites_that_undo_the_same_mistake_keep_what_stood_before_it(team, tmp_path):
    here, there = Decisions(Store()), Decisions(Store(tmp_path))
    there.merge([team.decide(decision(action, "CWE-88")) for action in ("accept", "reject")])
    for site in (here, there):
        site.record(decision("undo", "CWE-88"))
    assert here.merge(read_decisions(write_decisions(there.history()), "export")) == 1
    assert decided(team.map(SHELL)[0]) == ["CWE-88"]


def test_the_command_undoes_without_an_answer(team):
    team.decide(decision("accept", "CWE-88", id="CVE-2099-0001"))
    application()(["decisions", "add", "undo", "--id", "CVE-2099-0001"], standalone_mode=False)
    assert decided(team.map("CVE-2099-0001")[0]) == []


@pytest.mark.parametrize("taking_back", ["undo", "withdraw"])
def test_an_item_returns_to_the_queue_when_its_decisions_are_all_taken_back(team, taking_back):
    decisions, record = Decisions(Store()), Vulnerability.of(description=SHELL, cwe="20")
    decisions.enqueue([(record, 1.0)])
    (key,) = decisions.queue(1)[1]
    accepted = team.decide(decision("accept", "CWE-88"))
    team.decide(decision("reject", "T1190"))
    decisions.dismiss(key)
    team.decide(decision(taking_back, "T1190"))
    assert decisions.queue(1) == (0, {})
    team.decide(decision(taking_back, "CWE-88"))
    decisions.merge([accepted])
    assert decisions.queue(1) == (1, {key: record})


def test_a_file_of_format_1_is_read_unchanged_and_its_items_can_return(team):
    decisions = Decisions(Store())
    shutil.copy(ROOT / "tests/released/0.2.0/home/decisions.sqlite", decisions.path)
    with closing(sqlite3.connect(decisions.path)) as database, database:
        # As that release left an item that had been decided.
        database.execute("INSERT INTO queue VALUES ('CVE-2002-1000', 1.0, NULL)")
    stored, history, (_, waiting) = decisions.path.read_bytes(), decisions.history(), decisions.queue(5)
    assert (len(history), len(waiting), decisions.reviewed()) == (5, 1, {})
    assert decisions.revision() and decisions.path.read_bytes() == stored
    undo = team.decide(decision("undo", "", id="CVE-2002-1000"))
    assert decisions.history() == [*history, undo]
    assert decisions.queue(5) == (2, {"CVE-2002-1000": Vulnerability("CVE-2002-1000"), **waiting})


def test_training_sees_what_an_undo_leaves(tmp_path):
    tiny_data.write_data(tmp_path)
    history = [decision(action, "CWE-22") for action in ("accept", "reject", "undo")]
    assert with_decisions(Corpus.load(tmp_path), history, "kev").cves["cwe_cna"][-1].to_list() == ["CWE-22"]
