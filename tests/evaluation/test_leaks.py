"""No benchmark learns from what it scores. Each test runs on an invented corpus, and on the real one."""

import random
from dataclasses import replace

import polars as pl
import pytest
import tiny_data
from msgspec.structs import replace as replace_fields

from cvelens.evaluation import exploitation, folds, tables
from cvelens.evaluation.setup import Setup
from cvelens.knowledge import Example, Kind, Prose
from cvelens.training.corpus import WORDING, Corpus
from cvelens.training.technique_labels import ANALYST_SETS, MODEL_SET, exposure_records, labelled_records
from cvelens.training.weakness_examples import gather_examples

PROTOCOLS = [folds.paper_folds, folds.trace_folds, folds.shipped_folds, folds.circl_folds]


def invented_corpus(folder):
    """Has both ways to leak: CVEs in several datasets, and CVEs that are worded like a labelled one."""
    tiny_data.write_data(folder)
    corpus, chance = Corpus.load(folder), random.Random(0)
    labels = [
        (
            dataset,
            cve,
            chance.choice(list(tiny_data.TECHNIQUES)),
            "primary_impact",
            number % 5,
            number % 3 == 0,
        )
        for number, cve in enumerate(corpus.cves["id"].head(250))
        for dataset in chance.sample([*ANALYST_SETS, "enisa", "cgvm2"], 3)
    ]
    twins = corpus.cves.head(20).with_columns(pl.col("id") + "0", pl.col("description").str.to_uppercase())
    return replace(
        corpus,
        cves=pl.concat([corpus.cves, twins]),
        attack_labels=pl.DataFrame(labels, corpus.attack_labels.schema, orient="row"),
    )


@pytest.fixture(scope="module", params=["invented", pytest.param("real", marks=pytest.mark.corpus)])
def setup(request, tmp_path_factory, models):
    if request.param == "real":
        return Setup(request.getfixturevalue("corpus"), models)
    return Setup(invented_corpus(tmp_path_factory.mktemp("corpus")), models)


@pytest.fixture(scope="module")
def records(setup):
    return labelled_records(setup.corpus, setup.knowledge)


@pytest.mark.parametrize("split", ["test", "val"])
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_no_scored_cves_techniques_reach_training(records, protocol, split):
    for fold in protocol(records, split):
        learned = fold.with_model_labels(records).train
        assert len(fold.scored) > 20 and len(fold.train) > 20
        assert not set(learned["id"]) & set(fold.scored["id"])


def test_a_model_labelled_text_that_is_worded_like_a_scored_cve_is_not_learned(records):
    fold = next(folds.paper_folds(records, "test"))
    twin = fold.scored.head(1).with_columns(id=pl.lit("twin"), dataset=pl.lit(MODEL_SET))
    learned = fold.with_model_labels(pl.concat([records, twin])).train
    assert MODEL_SET in learned["dataset"] and "twin" not in learned["id"]


def test_no_test_cve_chooses_a_checkpoint_and_both_engines_score_the_same_rows(records):
    for fold, default in zip(
        folds.trace_folds(records, "test"), folds.paper_folds(records, "test"), strict=True
    ):
        assert set(fold.train["dataset"]) == {"kev", "atcm", "enisa"}
        assert set(fold.validation["dataset"]) == {"kev", "atcm"}
        assert not set(fold.validation["id"]) & {*fold.scored["id"], *fold.train["id"]}
        assert fold.scored.equals(default.scored)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_changing_a_test_cves_labels_in_every_dataset_changes_nothing_that_is_learned(records, protocol):
    for number, fold in enumerate(protocol(records, "test")):
        tested = pl.col("id").is_in(fold.scored["id"].implode())
        spoiled = records.with_columns(pl.when(~tested).then(pl.col("parents", "labels")))
        again = list(protocol(spoiled, "test"))[number]
        assert not again.scored["parents"].equals(fold.scored["parents"])
        assert again.with_model_labels(spoiled).train.equals(fold.with_model_labels(records).train)
        assert again.validation.equals(fold.validation)


def test_the_cwe_model_of_withheld_sees_no_scored_cve_or_wording(setup, records):
    learned = setup.corpus.live(tables.outside_every_dataset(setup)).with_columns(wording=WORDING)
    scored = records.filter(pl.col("dataset") != MODEL_SET)
    assert len(learned) > len(setup.corpus.cves) / 2
    assert not set(learned["id"]) & set(scored["id"])
    assert not set(learned["wording"]) & set(scored["wording"])


def test_the_exposure_model_sees_no_cve_or_wording_of_any_dataset_or_procedure(setup, records):
    scored = [*records.filter(pl.col("dataset") != MODEL_SET)["wording"]]
    scored += exploitation.named_by_procedures(setup)["wording"].to_list()
    assert not set(exposure_records(setup.corpus)["wording"]) & set(scored)


def test_the_catalogues_examples_of_held_out_cves_are_not_learned(setup):
    example = Example("A crafted quote in the search box alters the query.", ("CVE-2031-1000",))
    prose = {**setup.knowledge.prose, "CWE-89": Prose("A query is built from input.", examples=(example,))}
    knowledge = replace_fields(setup.knowledge, prose=prose)
    few, ids = setup.corpus.live(pl.col("split") == "train").head(50), knowledge.ids(Kind.WEAKNESS)
    assert example.text in gather_examples(few, knowledge, ids, set(), 0).texts
    assert example.text not in gather_examples(few, knowledge, ids, set(example.cves), 0).texts
