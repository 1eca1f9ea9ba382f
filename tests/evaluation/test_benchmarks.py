import polars as pl
import pytest

from cvelens.evaluation import exploitation, folds, weaknesses
from cvelens.evaluation.setup import Setup
from cvelens.knowledge import Kind, Relation
from cvelens.training.technique_labels import MODEL_SET, labelled_records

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


def test_procedures_name_151_cves(setup):
    assert len(exploitation.named_by_procedures(setup)) == 151


def test_the_sample_takes_only_from_the_two_large_sets(setup, records):
    kept = records.filter(setup.trace.sampled(records))
    sizes = dict(records["dataset"].value_counts().rows())
    assert dict(kept["dataset"].value_counts().rows()) == sizes | {"enisa": 1000, "cgvm2": 1000}
    assert kept.equals(records.filter(setup.trace.sampled(records.reverse())))


def test_model_labelled_cves_are_outside_every_dataset(records):
    by_model, by_people = records.filter(dataset=MODEL_SET), records.filter(pl.col("dataset") != MODEL_SET)
    assert len(by_model) > 3000
    assert not set(by_model["wording"]) & set(by_people["wording"])


def test_evaluate_reports_the_shipped_model_above_the_frequency_list(cli, shared, tmp_path):
    done = cli("evaluate", shared / "data", "rare", "--split", "val", "-o", "f.json")
    accuracy = (
        pl.read_json(tmp_path / "f.json").filter(metric="accuracy", subset="careful").row(0, named=True)
    )
    assert accuracy["baseline"] < 0.05 < 0.2 < accuracy["low"] < accuracy["value"] < accuracy["high"]
    assert f"{accuracy['value']:.3f}" in done.stdout
