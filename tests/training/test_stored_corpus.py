import polars as pl
import pytest
import tiny_data
from feed_items import nvd2
from polars.testing import assert_frame_equal
from publishers import CTID_HEADER, ctid_mapping, nvd_file

from cvelens import Analyzer, CvelensError
from cvelens.evaluation.benchmarks import BENCHMARKS
from cvelens.evaluation.requirements import lacking
from cvelens.evaluation.setup import Setup
from cvelens.store import Store
from cvelens.store.local import update_from
from cvelens.store.updating import UpdateLog
from cvelens.training.corpus import Corpus
from cvelens.training.stored_corpus import stored_corpus


def loaded(*paths):
    log = UpdateLog()
    for path in paths:
        update_from(Store(), path, log)
    assert log.failures == []
    return stored_corpus(Store())


@pytest.fixture
def data(tmp_path):
    tiny_data.write_data(tmp_path / "data")
    return tmp_path / "data"


@pytest.fixture
def published(data, tmp_path):
    """The same data as its publishers would give it: no split and no folds."""
    corpus, folder = Corpus.load(data), tmp_path / "published"
    tiny_data.write_catalogues(folder)
    rows = corpus.cves.select("id", "description", "cwe_nvd").rows()
    items = [nvd2(id, text, labels=[("nvd@nist.gov", cwe[0])]) for id, text, cwe in rows]
    (folder / "nvd.json").write_text(nvd_file(items))
    kev, atcm = (
        corpus.attack_labels.filter(dataset=name)["cve", "technique"].rows() for name in ("kev", "atcm")
    )
    (folder / "kev.json").write_text(ctid_mapping(kev))
    table = "".join(f"{cve},T{technique}. ,,,,Phase 2\n" for cve, technique in atcm)
    (folder / "atcm.csv").write_text(CTID_HEADER + table, "utf-8")
    return folder


def test_a_data_folder_survives_the_store(data):
    original, stored = Corpus.load(data), loaded(data)
    assert_frame_equal(stored.cves, original.cves, check_column_order=False)
    assert_frame_equal(stored.attack_labels, original.attack_labels, check_row_order=False)
    assert stored.knowledge() == original.knowledge()


def test_split_and_fold_follow_the_wording(data, published, tmp_path):
    derived = loaded(published)
    assert 0.7 < (derived.cves["split"] == "train").mean() < 0.9 and derived.cves["split"].n_unique() == 3
    assert set(derived.attack_labels["fold"]) == set(range(5))
    columns = ["dataset", "cve", "technique", "role"]
    original = Corpus.load(data)
    assert_frame_equal(derived.attack_labels[columns], original.attack_labels[columns], check_row_order=False)
    texts = original.cves["description"][:50]
    twins = [nvd2(f"CVE-2031-{1000 + number}", f"{text.upper()} 2.0") for number, text in enumerate(texts)]
    (tmp_path / "twins.json").write_text(nvd_file(twins))
    for source, expected in ((tmp_path / "twins.json", derived), (data, original)):
        splits = loaded(source).cves.filter(pl.col("year") == 2031)["split"]
        assert splits.to_list() == expected.cves["split"][:50].to_list()


def test_an_empty_store_says_what_to_do():
    with pytest.raises(CvelensError, match="run `cvelens update`"):
        stored_corpus(Store())


def test_benchmarks_know_what_they_lack(published, models):
    setup = Setup(loaded(published), models)
    causes = {name: lacking(setup, name) for name in BENCHMARKS}
    assert causes["recent"] is causes["shipped"] is None
    assert "cve2attack, enisa, smet" in causes["paper"]
    assert all(causes[name] for name in ("common16", "flags", "circl", "new-entries"))


def test_train_and_evaluate_need_no_data_folder(published, cli, tmp_path):
    loaded(published)
    assert cli("train", "-o", "mine").returncode == 0
    result = Analyzer(models=tmp_path / "mine").map(tiny_data.WEAKNESSES[416][2])[0]
    assert (result.weaknesses[0].id, result.techniques[0].id) == ("CWE-416", "T1068")
    assert "accuracy" in cli("evaluate", "recent", "--models", "mine", "--plot", "p.png").stdout
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
