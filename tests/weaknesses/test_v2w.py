import json
import os
import subprocess
import sys
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import polars as pl
import pytest
import tiny_data
import tiny_transformers
import transformers
from llm_server import chat_server, completion
from msgspec.structs import replace
from typer.testing import CliRunner

from cvelens import Analyzer
from cvelens.analyzer.models import Models
from cvelens.cli import application
from cvelens.domain.errors import CvelensError
from cvelens.domain.options import Strategy
from cvelens.domain.vulnerability import Vulnerability
from cvelens.evaluation.benchmarks import BENCHMARKS
from cvelens.evaluation.plots import plot
from cvelens.evaluation.setup import Setup
from cvelens.knowledge.files import read_catalogues
from cvelens.llm import Endpoint
from cvelens.models.batch import Batch
from cvelens.training.corpus import Corpus
from cvelens.training.v2w.examples import tokenized
from cvelens.training.v2w.pairs import Pairs, balanced
from cvelens.training.v2w.recipe import PRESETS
from cvelens.training.v2w.release import train_v2w
from cvelens.weaknesses import v2w
from cvelens.weaknesses.v2w import V2w
from cvelens.weaknesses.v2w.adapter import Adapter, load_tokenizer

pytestmark = pytest.mark.slow

FINE = {f"CWE-{n}": entry for n, entry in tiny_data.WEAKNESSES.items() if entry[1] == "Allowed"}
UNSEEN = {cwe: f"In {'widget' * n}, {entry[2]}." for n, (cwe, entry) in enumerate(FINE.items(), 1)}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    tiny_data.write_data(folder, year=2021)
    return folder


@pytest.fixture(scope="module")
def tiny(data):
    return Corpus.load(data)


@pytest.fixture(scope="module")
def knowledge(tiny):
    return tiny.knowledge()


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    return replace(
        PRESETS["small"],
        language_model=tiny_transformers.write_language_model(tmp_path_factory.mktemp("writer")),
        encoder=tiny_transformers.write_encoder(tmp_path_factory.mktemp("encoder")),
        learning_rate=4e-3,
        epochs=3,
        defined=0.5,
        calibration_rows=40,
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory, tiny, knowledge, recipe):
    folder = tmp_path_factory.mktemp("models")
    train_v2w(tiny, knowledge, folder, recipe)
    return folder


def match(engine, *texts):
    matches = engine.match(Batch([Vulnerability("", text) for text in texts]))
    return [engine.ids[column] for column in matches.scores.argmax(axis=1)], matches


def test_construction_flattens_and_keeps_only_fine_entries(tiny, knowledge, recipe):
    twice = tiny.cves.head(1).with_columns(cwe_nvd=["CWE-78", "CWE-74", "CWE-89", "NVD-CWE-Other"])
    corpus = Corpus(twice.with_columns(split=pl.lit("train")), tiny.attack_labels, tiny.catalogues, {})
    pairs = Pairs.construct(corpus, knowledge, recipe)
    assert pairs.rows["cwe"].to_list() == ["CWE-78", "CWE-89"]
    assert list(pairs.counts.values()) == [5, 4, 1, 2]
    with pytest.raises(CvelensError, match="no CVE to 2020"):
        Pairs.construct(corpus, knowledge, replace(recipe, last_year=2020))


def test_a_balanced_draw_follows_the_root_of_each_class():
    names = ["".join(chr(97 + int(digit)) for digit in str(n)) for n in range(1700)]
    rows = pl.DataFrame({"description": names, "cwe": ["big"] * 1600 + ["small"] * 100})
    drawn = Counter(balanced(rows, seed=1).head(100)["cwe"])
    assert drawn["small"] == pytest.approx(20, abs=1)


@pytest.mark.parametrize(
    ("strategy", "hinted", "named"), [("A", False, False), ("b", True, False), ("C", False, True)]
)
def test_the_instruction_set_of_each_strategy(data, tmp_path, strategy, hinted, named):
    def export(split):
        arguments = ["v2w", "data", str(data), "--strategy", strategy, "--split", split]
        done = CliRunner().invoke(application(), [*arguments, "-o", str(tmp_path / "set.json")])
        assert "Filtered CWE" in done.output
        return next(row for row in json.loads((tmp_path / "set.json").read_text()) if "quote" in row["input"])

    row = export("train")
    assert set(row) == {"instruction", "input", "output"}
    assert row["output"] == "Query Injection\n" * named + FINE["CWE-89"][2]
    assert ("Query Injection" in row["input"]) is hinted
    assert "Query Injection" not in export("val")["input"]


def test_only_the_answer_is_learned_within_the_budget(tiny, knowledge, recipe):
    tokenizer, rows = load_tokenizer(recipe.language_model), Pairs.construct(tiny, knowledge, recipe).rows
    training_counts = tokenized(rows, knowledge, tokenizer, replace(recipe, tokens=500, defined=1), seed=0)
    assert (
        sum(len(one.tokens) for one in training_counts[:-1])
        < 500
        <= sum(len(one.tokens) for one in training_counts)
    )
    for one in training_counts:
        answer = [token for token, weight in zip(one.tokens, one.weights, strict=True) if weight]
        assert tokenizer.decode(answer) == f" {FINE[one.cwe][0]}\n{FINE[one.cwe][2]}<end>"


def test_stopping_early_gives_the_answers_of_free_decoding(folder, knowledge):
    early, stopped = match(V2w().load(folder, knowledge), *UNSEEN.values())
    free, whole = match(V2w(free=True).load(folder, knowledge), *UNSEEN.values())
    assert early == free == list(UNSEEN)
    for cwe, short, long in zip(UNSEEN, stopped.generations, whole.generations, strict=True):
        assert long.text == f"{FINE[cwe][0]}\n{FINE[cwe][2]}"
        assert long.text.startswith(short.text)
        assert len(short.text) < len(FINE[cwe][0])
    assert stopped.scores.sum(axis=1) == pytest.approx(1, abs=1e-3)


def test_a_batch_writes_what_the_exported_model_generates_row_by_row(folder, knowledge, tmp_path):
    assert (
        CliRunner()
        .invoke(application(), ["v2w", "export", "--models", str(folder), "-o", str(tmp_path)])
        .exit_code
        == 0
    )
    model = transformers.AutoModelForCausalLM.from_pretrained(tmp_path)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    engine = V2w(free=True).load(folder, knowledge)
    for text, generation in zip(UNSEEN.values(), match(engine, *UNSEEN.values())[1].generations, strict=True):
        turns = [("system", engine.wording.instruction), ("user", engine.wording.input(text))]
        messages = [{"role": role, "content": content} for role, content in turns]
        prompt = tokenizer.apply_chat_template(messages, return_tensors="pt")
        written = model.generate(**prompt, max_new_tokens=40)[0, prompt["input_ids"].shape[1] :]
        assert tokenizer.decode(written, skip_special_tokens=True).strip() == generation.text


def test_an_interrupted_run_ends_with_the_same_weights(tiny, knowledge, recipe, tmp_path, monkeypatch):
    recipe = replace(recipe, tokens=2000, epochs=1, calibration_rows=0)
    train_v2w(tiny, knowledge, tmp_path / "whole", recipe)
    step, steps = transformers.Trainer.training_step, []

    def counted(trainer, *arguments):
        steps.append(trainer.state.global_step)
        if len(steps) == 5:
            raise KeyboardInterrupt
        return step(trainer, *arguments)

    monkeypatch.setattr(transformers.Trainer, "training_step", counted)
    with pytest.raises(KeyboardInterrupt):
        train_v2w(tiny, knowledge, tmp_path / "broken", recipe)
    train_v2w(tiny, knowledge, tmp_path / "broken", recipe)
    assert steps[:7] == [0, 1, 2, 3, 4, 4, 5]
    whole, broken = (Adapter.load(tmp_path / name / "v2w").tensors for name in ("whole", "broken"))
    assert all(np.array_equal(whole[name], broken[name]) for name in whole)
    assert [kept.name for kept in (tmp_path / "broken").iterdir()] == ["v2w"]


def test_the_index_is_rebuilt_for_a_newer_catalogue_and_kept(folder, knowledge, tmp_path):
    added = (1500, "Lost Lantern", "Allowed", "the lantern is never put out")
    tiny_data.write_catalogues(tmp_path / "newer")
    (tmp_path / "newer" / "cwec_v1.1.xml").write_text(tiny_data.cwe_xml("1.1", [added]))
    newer, cache = read_catalogues(tmp_path / "newer"), tmp_path / "cache"
    with chat_server(lambda prompt: completion("the lantern is not put out", -0.01)) as server:
        run = V2w(Endpoint(server.url, "any"))
        assert match(run.load(folder, newer, cache=cache), "A light stays on.")[0] == ["CWE-1500"]
        assert match(run.load(folder, newer.without_prose(), cache=cache), "Again.")[0] == ["CWE-1500"]
    with pytest.raises(CvelensError, match="cvelens update"):
        run.load(folder, newer.without_prose())


def test_the_index_is_rebuilt_for_another_encoder(folder, knowledge, tmp_path):
    engine = V2w(free=True, encoder=tiny_transformers.write_encoder(tmp_path, seed=1)).load(folder, knowledge)
    assert engine.index.about.encoder == str(tmp_path)
    assert match(engine, *UNSEEN.values())[0] == list(UNSEEN)


def test_whatever_an_endpoint_writes_is_an_entry_and_a_poor_match_scores_low(folder, knowledge):
    exact = f"Query Injection\n{FINE['CWE-89'][2]}"
    replies = {"sure": (exact, -0.01), "blind": (exact, None), "rambling": ("@@ ~~ ##", 0), "mute": ("", 0)}
    with chat_server(lambda prompt: completion(*replies[prompt.split()[-1]])) as server:
        answers, matches = match(V2w(Endpoint(server.url, "any")).load(folder, knowledge), *replies, "")
    assert answers[:2] == ["CWE-89", "CWE-89"]
    sure, blind, *poor = matches.scores.max(axis=1)
    assert sure > 0.9 > blind > max(poor)
    assert len(server.requests) == len(replies)
    assert server.requests[0][2]["temperature"] == 0


def test_the_papers_tables(tiny, folder, recipe, tmp_path):
    setup = Setup(tiny, Models(folder), "val", v2w=replace(recipe, epochs=2), sample=24, runs=tmp_path)
    for name in ("v2w", "v2w-strategies"):
        BENCHMARKS[name](setup, name)
    found = {(figure.subset, figure.metric): figure.value for figure in setup.scores.figures}
    assert found["common16", "macro F1"] == found["year2021, top 25", "weighted F1"] == 1
    assert found["common16, CWE-89", "F1"] == 1
    assert found["strategy C", "BLEU-4"] > 0.9
    assert found["no generation or retrieval", "accuracy"] > 0.9
    assert found["no data construction", "accuracy"] < found["strategy A", "accuracy"]
    assert setup.scores.confusion[1].trace() == 24
    for strategy in Strategy:
        losses = setup.scores.losses[f"Strategy {strategy}"]
        assert losses[-1][1] < losses[0][1] / 3
    plot(setup.scores, tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_each_missing_part_names_the_next_step(folder, knowledge, tiny, recipe, tmp_path, monkeypatch):
    with pytest.raises(CvelensError, match="cvelens train --cwe-engine v2w"):
        V2w().load(tmp_path, knowledge)
    with pytest.raises(CvelensError, match="hf download"):
        train_v2w(tiny, knowledge, tmp_path, replace(recipe, language_model=str(tmp_path / "absent")))
    with chat_server(completion) as server:
        gone = V2w(Endpoint(server.url, "any")).load(folder, knowledge)
    with pytest.raises(CvelensError, match="start the server"):
        match(gone, "Any text.")
    with pytest.raises(CvelensError, match="one engine"):
        Analyzer(cwe_engine="v2w", attack_engine="trace", llm=Endpoint(server.url, "any"))
    monkeypatch.setattr(v2w, "find_spec", lambda name: None)
    with pytest.raises(CvelensError, match=r"pip install '.\[v2w\]'"):
        Analyzer(cwe_engine="v2w")


def test_a_gated_model_names_the_next_step(data, tmp_path):
    class Gate(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("X-Error-Code", "GatedRepo")
            self.send_header("Content-Length", "0")
            self.end_headers()

        do_HEAD = do_GET  # noqa: N815

    with HTTPServer(("127.0.0.1", 0), Gate) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        only_this_hub = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        only_this_hub |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path)}
        command = ["train", data, "-o", tmp_path, "--cwe-engine", "v2w", "--preset", "paper"]
        done = subprocess.run(
            [sys.executable, "-m", "cvelens", *command], env=only_this_hub, capture_output=True, text=True
        )
        hub.shutdown()
    assert done.returncode == 2
    assert "Meta-Llama-3-8B is gated" in done.stderr
    assert "hf auth login" in done.stderr


def test_the_shipped_adapter(models):
    from huggingface_hub import try_to_load_from_cache

    for name in (PRESETS["small"].language_model, PRESETS["small"].encoder):
        if not try_to_load_from_cache(name, "model.safetensors"):
            pytest.skip("run make pretrained")
    texts = {
        "CWE-89": "SQL injection in the login form lets remote attackers execute arbitrary SQL commands.",
        "CWE-416": "A use-after-free in the renderer allows a remote attacker to corrupt the heap.",
    }
    report = Analyzer(cwe_engine="v2w", models=models).map(*texts.values(), "Whisk two eggs with flour.", "")
    assert report.versions["weakness_model"].startswith("v2w-")
    assert [result.status for result in report] == ["mapped", "mapped", "unsure", "unresolved"]
    for cwe, result in zip(texts, report, strict=False):
        best = result.weaknesses[0]
        assert (best.id, result.weakness_verdict, len(result.techniques)) == (cwe, "sure", 5)
        assert best.name.startswith(best.evidence[0].text.rstrip("…:"))
