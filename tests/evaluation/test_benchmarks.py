import polars as pl
import pytest

from cvelens.evaluation import folds, tables, weaknesses
from cvelens.evaluation.setup import Setup
from cvelens.knowledge import Kind, Relation
from cvelens.training.technique_labels import MODEL_SET, labelled_records
from cvelens.training.weakness_examples import gather_examples

pytestmark = pytest.mark.corpus


@pytest.fixture(scope="module")
def setup(corpus, models):
    return Setup(corpus, models)


@pytest.fixture(scope="module")
def records(corpus, catalogues):
    return labelled_records(corpus, catalogues)


@pytest.mark.parametrize(
    ("name", "count"),
    [("common16", 8712), ("year2021", 1078), ("year2024", 1511), ("recent", 4222), ("rare", 418)],
    ids=str,
)
def test_cwe_test_rows(setup, name, count):
    assert len(weaknesses.scored_rows(setup, name)) == count


def test_catalogue_sizes(corpus, catalogues, models):
    def sizes(knowledge):
        return len(knowledge.ids(Kind.TECHNIQUE)), len(knowledge.ids(Kind.SUBTECHNIQUE))

    assert (sizes(catalogues), sizes(corpus.knowledge("14.1"))) == ((222, 697 - 222), (201, 625 - 201))
    assert len(catalogues.ids(Kind.WEAKNESS, retired=True)) == 969
    assert catalogues.sources(Relation.DETECTS, "T1190")
    assert models.knowledge == catalogues.without_prose()


def test_dataset_sizes(records):
    sizes = dict(records["dataset"].value_counts().rows())
    assert [sizes[name] for name in ("kev", "kev-july", "cve2attack", "smet")] == [296, 8, 1661, 303]
    assert len(next(folds.circl_folds(records, "test")).scored) == 121


@pytest.mark.parametrize("split", ["test", "val"])
@pytest.mark.parametrize(
    "protocol", [folds.paper_folds, folds.trace_folds, folds.shipped_folds, folds.circl_folds]
)
def test_no_scored_cves_techniques_reach_training(records, protocol, split):
    for fold in protocol(records, split):
        learned = fold.with_model_labels(records).train
        assert len(fold.scored) > 100
        assert not set(learned["id"]) & set(fold.scored["id"])


def test_no_test_cve_chooses_a_checkpoint_and_both_engines_score_the_same_rows(records):
    for fold, default in zip(
        folds.trace_folds(records, "test"), folds.paper_folds(records, "test"), strict=True
    ):
        assert set(fold.train["dataset"]) == {"kev", "atcm", "enisa"}
        assert set(fold.validation["dataset"]) == {"kev", "atcm"}
        assert not set(fold.validation["id"]) & {*fold.scored["id"], *fold.train["id"]}
        assert fold.scored.equals(default.scored)


@pytest.mark.parametrize(
    "protocol", [folds.paper_folds, folds.trace_folds, folds.shipped_folds, folds.circl_folds]
)
def test_changing_a_test_cves_labels_in_every_dataset_changes_nothing_that_is_learned(records, protocol):
    for number, fold in enumerate(protocol(records, "test")):
        tested = pl.col("id").is_in(fold.scored["id"].implode())
        spoiled = records.with_columns(pl.when(~tested).then(pl.col("parents", "labels")))
        again = list(protocol(spoiled, "test"))[number]
        assert not again.scored["parents"].equals(fold.scored["parents"])
        assert again.with_model_labels(spoiled).train.equals(fold.with_model_labels(records).train)
        assert again.validation.equals(fold.validation)


def test_the_sample_takes_only_from_the_two_large_sets(setup, records):
    kept = records.filter(setup.trace.sampled(records))
    sizes = dict(records["dataset"].value_counts().rows())
    assert dict(kept["dataset"].value_counts().rows()) == sizes | {"enisa": 1000, "cgvm2": 1000}
    assert kept.equals(records.filter(setup.trace.sampled(records.reverse())))


def test_the_cwe_model_of_withheld_sees_no_scored_cve(setup, records):
    learned = setup.corpus.live(tables.outside_every_dataset(setup))
    assert len(learned) > len(setup.corpus.cves) / 2
    assert not set(learned["id"]) & set(records.filter(pl.col("dataset") != MODEL_SET)["id"])


def test_model_labelled_cves_are_outside_every_dataset(records):
    by_model, by_people = records.filter(dataset=MODEL_SET), records.filter(pl.col("dataset") != MODEL_SET)
    assert len(by_model) > 3000
    assert not set(by_model["wording"]) & set(by_people["wording"])


def test_the_catalogues_examples_of_held_out_cves_are_not_learned(corpus, catalogues):
    example = catalogues.prose["CWE-79"].examples[0]
    few, ids = corpus.live(pl.col("split") == "train").head(50), catalogues.ids(Kind.WEAKNESS)
    assert example.text in gather_examples(few, catalogues, ids, set(), 0).texts
    assert example.text not in gather_examples(few, catalogues, ids, set(example.cves), 0).texts


def test_evaluate_reports_the_shipped_model_above_the_frequency_list(cli, shared, tmp_path):
    done = cli("evaluate", shared / "data", "recent", "--split", "val", "-o", "f.json", "--plot", "p.png")
    accuracy = pl.read_json(tmp_path / "f.json").filter(metric="accuracy").row(0, named=True)
    assert accuracy["baseline"] < 0.3 < 0.7 < accuracy["low"] < accuracy["value"] < accuracy["high"]
    assert f"{accuracy['value']:.3f}" in done.stdout
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
