import json
import sys
from dataclasses import replace
from importlib.util import find_spec

import msgspec
import numpy as np
import polars as pl
import pytest
import torch
from llm_server import chat_server, completion

from cvelens.analyzer.models import Models
from cvelens.assets import SHIPPED
from cvelens.domain.errors import CvelensError
from cvelens.domain.report import EvidenceKind
from cvelens.domain.vulnerability import Vulnerability
from cvelens.evaluation.benchmarks import BENCHMARKS
from cvelens.evaluation.setup import Setup
from cvelens.knowledge import Kind, Knowledge
from cvelens.llm import Endpoint
from cvelens.models.batch import Batch
from cvelens.techniques import trace
from cvelens.techniques.trace import predicates
from cvelens.techniques.trace.cache import Cache
from cvelens.techniques.trace.encoder import Encoder
from cvelens.techniques.trace.networks import STEP_ONE_SCALARS, HeadDesign, ScoringHead
from cvelens.techniques.trace.reading import PRESETS
from cvelens.techniques.trace.retrieval import FEATURES, Branch
from cvelens.training import trace as training
from cvelens.training.technique_labels import labelled_records
from cvelens.training.trace_fitting import Schedule, fit, margin_loss

pytestmark = pytest.mark.slow

COMMANDS = Vulnerability(
    "",
    "A flaw in the mail gateway allows remote attackers to execute arbitrary shell commands via a header.",
    ("CWE-78",),
    "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H",
)
CRASH = Vulnerability("", "A remote attacker can crash the service and cause a denial of service.")


@pytest.fixture(scope="module")
def shipped(models):
    """Loading needs the extra, but neither pretrained model."""
    pytest.importorskip("spacy")
    pytest.importorskip("transformers")
    return trace.load(SHIPPED, models.knowledge)


@pytest.fixture(scope="module")
def engine(shipped):
    from huggingface_hub import try_to_load_from_cache

    if not find_spec(predicates.SPACY_MODEL):
        pytest.skip(f"run python -m spacy download {predicates.SPACY_MODEL}")
    if not try_to_load_from_cache(PRESETS["small"].phrases, "model.safetensors"):
        pytest.skip(f"run hf download {PRESETS['small'].phrases}")
    return shipped


@pytest.fixture
def rank(models):
    def run(engine, *records):
        batch = Batch(records)
        return engine.rank(batch, models.weaknesses.score(batch))

    return run


def best(engine, scores, count=5):
    return [engine.ids[column] for column in np.argsort(-scores)[:count]]


def test_the_shipped_heads_cover_todays_techniques(shipped, models):
    assert shipped.ids == sorted(models.knowledge.ids(Kind.TECHNIQUE))
    assert len(FEATURES) == 19
    assert shipped.head.scorer[0].in_features == 64 + 23
    assert sum(file.stat().st_size for file in (SHIPPED / "trace").iterdir()) < 6e6


def test_retired_techniques_are_left_out(shipped, models, rank):
    old = models.knowledge
    entries = [msgspec.structs.replace(e, active=False) if e.id == "T1003" else e for e in old.entries]
    newer = trace.load(SHIPPED, Knowledge(old.versions, entries, old.links))
    assert newer.ids == [technique for technique in shipped.ids if technique != "T1003"]
    assert not [member for member in newer.retriever.index.members if member.startswith("T1003")]
    for part in (lambda e: e.retriever.index.contexts, lambda e: e.head.frequency, lambda e: e.roles):
        assert np.array_equal(
            part(newer)[newer.ids.index("T1190")], part(shipped)[shipped.ids.index("T1190")]
        )


def test_a_family_folds_to_its_best_member(shipped):
    index = shipped.retriever.index
    scores = np.zeros((1, len(index.members)), np.float32)
    scores[0, [index.members.index("T1059"), index.members.index("T1059.004")]] = 0.25, 0.75
    folded, members = index.fold(scores)
    column = index.ids.index("T1059")
    assert (folded.sum(), folded[0, column], index.members[members[0, column]]) == (0.75, 0.75, "T1059.004")


def test_each_structural_path_retrieves_on_its_own(shipped):
    retriever = replace(shipped.retriever, branches=Branch.LEXICAL | Branch.BRIDGE)
    records = [
        Vulnerability("", "keylogging of keystrokes"),
        Vulnerability("", cwe=("CWE-307",)),
        Vulnerability("", capec=("CAPEC-49",)),
        Vulnerability(""),
    ]
    found = retriever(records)

    def paths(row, member):
        values = found.features[row, retriever.index.members.index(member)]
        return {name for name, value in zip(FEATURES, values, strict=True) if value and name[:3] == "by_"}

    assert "by_direct" in paths(0, "T1056.001")
    assert paths(1, "T1110") == {"by_bridge", "by_cwe", "by_parent"}
    assert paths(2, "T1110") == {"by_bridge"}
    assert not found.retrieved[3].any()


def test_phrases_join_a_predicate_to_its_arguments(engine):
    texts = [COMMANDS.description, "SQL injection in the login form", "", "?!"]
    verbal, nominal, *empty = engine.retriever.reader.parser(texts)
    assert any("attackers to execute arbitrary shell commands" in phrase.text for phrase in verbal)
    assert [texts[1][start:end] for _, start, end in nominal] == [texts[1]]
    assert empty == [[], []]


def test_the_semantic_branch_keeps_96(engine):
    assert replace(engine.retriever, branches=Branch.SEMANTIC)([CRASH]).retrieved.sum() == 96


def test_plain_cases_with_their_evidence(engine, rank):
    ranking = rank(engine, COMMANDS, CRASH)
    assert {"T1059", "T1190"} <= set(best(engine, ranking.scores[0]))
    assert "T1499" in best(engine, ranking.scores[1], 3)
    cited, _ = ranking.explain(np.array([[engine.ids.index("T1059")]] * 2))
    [phrase] = [evidence for evidence in cited if evidence.kind is EvidenceKind.PHRASE]
    assert "shell commands" in phrase.text
    assert COMMANDS.description[slice(*phrase.span)] == phrase.text
    assert any(evidence.text.startswith("CWE-78") for evidence in cited)


def test_map_needs_no_store_and_takes_an_llms_choice_from_the_pool(engine, rank, cli):
    order = best(engine, rank(engine, CRASH).scores[0], len(engine.ids))
    with chat_server(lambda prompt: completion(json.dumps([order[-1], order[20]]))) as server:
        options = ("--attack-engine", "trace", "--llm", "tiny", "--llm-url", server.url, "--format", "jsonl")
        done = cli("map", "--text", CRASH.description, *options)
    [row] = done.rows()
    assert [technique["id"] for technique in row["techniques"]] == [order[20], *order[:4]]
    assert "denial of service" in row["techniques"][1]["evidence"][0]["text"]
    # triton, which torch's CUDA build brings, lists its own leaks as the process ends.
    assert done.stderr.partition("nanobind: leaked")[0] == ""


def test_the_pool_is_bounded_and_comes_first(engine, rank):
    odd = [Vulnerability(""), Vulnerability("", cwe=("CWE-999999",)), Vulnerability("", "é word " * 50_000)]
    ranking = rank(engine, COMMANDS, CRASH, *odd)
    for scores, pooled in zip(ranking.scores, ranking.pooled, strict=True):
        assert 8 <= pooled.sum() <= 80
        assert scores[pooled].min() > scores[~pooled].max()
    np.testing.assert_allclose(rank(engine, CRASH).scores[0], ranking.scores[1], atol=2e-3)
    assert rank(engine).scores.shape == (0, len(engine.ids))


def test_a_text_that_is_no_vulnerability_is_not_sure(engine, rank):
    scores = rank(
        engine, Vulnerability("", "Simmer the onions gently, then serve them with warm bread.")
    ).scores
    assert engine.calibration(scores).max() < engine.calibration.threshold / 2


def test_what_is_missing_comes_with_the_next_step(shipped, models, monkeypatch, tmp_path):
    with pytest.raises(CvelensError, match="train --attack-engine trace"):
        trace.load(tmp_path, models.knowledge)
    with pytest.raises(CvelensError, match=r"cannot load the model.*hf download"):
        Encoder(str(tmp_path), Cache())(["text"])
    monkeypatch.setattr(predicates, "SPACY_MODEL", "absent_model")
    with pytest.raises(CvelensError, match="spacy download"):
        predicates.Parser(Cache())(["text"])
    monkeypatch.setitem(sys.modules, "spacy", None)
    with pytest.raises(CvelensError, match="'trace' extra"):
        trace.load(SHIPPED, models.knowledge)


def test_the_cache_computes_each_text_once_for_each_producer(tmp_path):
    computed = []

    def shout(texts):
        computed.extend(texts)
        return [text.upper().encode() for text in texts]

    path = tmp_path / "new" / "cache"
    assert Cache(path).values("one", ["bb", "a", "bb"], shout) == [b"BB", b"A", b"BB"]
    assert Cache(path).values("one", ["a", "c"], shout) == [b"A", b"C"]
    Cache(path).values("two", ["a"], shout)
    assert computed == ["a", "bb", "c", "a"]
    path.write_text("not a database " * 100)
    with pytest.raises(CvelensError, match="delete it"):
        Cache(path).values("one", ["a"], shout)


def test_the_frequency_penalty_and_the_margin():
    head = ScoringHead(torch.ones(2, 4), torch.tensor([0.0, 1.0]), HeadDesign()).eval()
    rare, frequent = head(torch.ones(1, 4), torch.tensor([[0, 1]]), torch.ones(1, 2, STEP_ONE_SCALARS))[0]
    assert (rare - frequent).item() == pytest.approx(0.10, abs=1e-6)
    assert margin_loss(torch.tensor([[2.0]]), torch.tensor([[0.5, 1.5]]), 1.0).item() == 0.25


def test_fitting_draws_by_chance_and_keeps_the_best_checkpoint():
    network, drawn, weights = torch.nn.Linear(1, 1), [], []

    def loss(rows, good, bad):
        drawn.extend(rows.tolist())
        assert (good.unique().tolist(), bad.unique().tolist()) == ([0], [1])
        return network.weight.sum().expand(len(rows))

    def validate():
        weights.append(network.weight.item())
        return -abs(len(weights) - 3)

    right, offered = np.array([[1, 0, 0]] * 2 + [[0, 0, 1]], bool), np.array([[1, 1, 0]] * 3, bool)
    torch.manual_seed(0)
    schedule, chances = Schedule(30, 0.1, 2, 2), np.array([0.8, 0.2, 0.5])
    fit(
        network,
        schedule,
        loss,
        validate,
        right=right,
        candidate_weights=offered,
        record_weights=chances,
        weights=np.ones(3),
    )
    assert network.weight.item() == weights[2] != weights[-1]
    assert np.bincount(drawn) / len(drawn) == pytest.approx([0.8, 0.2], abs=0.05)


@pytest.fixture(scope="module")
def few(corpus, catalogues, engine, tmp_path_factory):
    """A few CVEs of each set, a catalogue of their techniques alone, a short recipe and a shared cache."""
    records = labelled_records(corpus, catalogues).filter(
        pl.col("dataset").is_in(["kev", "atcm", "enisa", "smet"]), pl.col("description").str.len_chars() < 200
    )
    chosen = records.group_by("dataset", "fold").head(2)
    labels = corpus.attack_labels.join(chosen.select("dataset", cve="id"), on=["dataset", "cve"])
    kept = set(chosen["parents"].explode())
    entries = [e for e in catalogues.entries if e.id[:2] != "T1" or e.id in kept]
    small = Knowledge(catalogues.versions, entries, [], catalogues.prose)
    short = Schedule(steps=20, rate=3e-3, positives=2, negatives=4, batch=8)
    return (
        replace(corpus, attack_labels=labels, catalogues=lambda version: small),
        training.TraceRecipe(step_one=short, step_two=short),
        Cache(tmp_path_factory.mktemp("cache") / "trace"),
    )


@pytest.mark.corpus
def test_training_is_repeatable_and_ships_no_prose(few, catalogues, rank, tmp_path):
    corpus, recipe, cache = few
    for name in "ab":
        training.train_trace(corpus, tmp_path / name, recipe, cache=cache)
    assert (
        Models(tmp_path / "a").optional_versions["trace"] == Models(tmp_path / "b").optional_versions["trace"]
    )
    trained = trace.load(tmp_path / "a", catalogues.without_prose())
    assert rank(trained, COMMANDS).pooled.sum() >= 8
    written = b"".join(file.read_bytes() for file in (tmp_path / "a" / "trace").iterdir())
    assert b"dversaries" not in written


@pytest.mark.corpus
@pytest.mark.parametrize(
    ("benchmark", "subsets"),
    [
        ("trace", {"kev", "kev, Step 1 order", "smet"}),
        ("trace-ablations", {"kev, no direct retrieval", "kev, head without text", "smet, no CWE or CVSS"}),
        ("trace-sensitivity", {"mass 0.5", "kev, penalty 0.2", "kev, margin 2.0"}),
        ("trace-llm", {"kev, with the pool", "kev, without the pool"}),
    ],
    ids=["main", "ablations", "sensitivity", "llm"],
)
def test_each_table_is_measured(few, models, benchmark, subsets):
    corpus, recipe, cache = few
    with chat_server(lambda prompt: completion(json.dumps(["T1190"]))) as server:
        setup = Setup(corpus, models, folds=1, trace=recipe, cache=cache, llm=Endpoint(server.url, "tiny"))
        BENCHMARKS[benchmark](setup, benchmark)
    assert subsets <= {figure.subset for figure in setup.scores.figures}
    assert bool(server.requests) == (benchmark == "trace-llm")
