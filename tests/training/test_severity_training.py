"""Training and scoring the severity model and the attack patterns, on invented data."""

import shutil
from dataclasses import replace

import polars as pl
import pytest
import tiny_data
from project import ROOT

from cvelens import Analyzer
from cvelens.analyzer.models import PATTERNS_FILE, Models
from cvelens.domain.errors import ModelError
from cvelens.domain.options import CweEngine
from cvelens.evaluation import severity
from cvelens.evaluation.setup import Setup
from cvelens.training.corpus import Corpus
from cvelens.training.release import write_patterns, write_severity
from cvelens.training.severity_examples import training_rows
from cvelens.training.severity_network import SeverityRecipe

pytestmark = pytest.mark.slow

RECIPE = SeverityRecipe(width=8, hidden=8, batch=32, epochs=6, rate=0.01)
REMOTE, LOCAL = "AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H", "AV:L/AC:L/PR:L/UI:N/S:U/C:N/I:N/A:H"
IS_MEMORY_FLAW = pl.col("cwe_nvd").list.first().is_in(["CWE-416", "CWE-476"])


@pytest.fixture(scope="module")
def unscored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    tiny_data.write_data(folder)
    return Corpus.load(folder)


@pytest.fixture(scope="module")
def scored(unscored):
    cves = unscored.cves.with_columns(
        cvss=pl.when(IS_MEMORY_FLAW)
        .then(pl.lit(f"CVSS:3.0/{LOCAL}/E:U"))
        .otherwise(pl.lit(f"CVSS:3.1/{REMOTE}")),
        cwe_cna="cwe_nvd",
        capec_cna=pl.when(IS_MEMORY_FLAW).then(pl.col("capec_cna")).otherwise(["CAPEC-88"]),
    )
    return replace(unscored, cves=cves)


@pytest.fixture(scope="module")
def trained(scored, tmp_path_factory):
    folder = shutil.copytree(ROOT / "tests/released/0.2.0/models", tmp_path_factory.mktemp("m") / "models")
    write_severity(scored, scored.knowledge(), folder, RECIPE)
    write_patterns(scored, scored.knowledge(), folder)
    return folder


def test_a_folder_answers_as_its_data_taught(trained):
    analyzer = Analyzer(models=trained, cwe_engine="fast", store=False)
    query, pointer = analyzer.map([f"In acme, {tiny_data.WEAKNESSES[number][2]}." for number in (89, 476)])
    assert (query.suggested_cvss.vector, pointer.suggested_cvss.vector) == (
        f"CVSS:3.1/{REMOTE}",
        f"CVSS:3.1/{LOCAL}",
    )
    assert [[pattern.id for pattern in result.attack_patterns] for result in (query, pointer)] == [
        ["CAPEC-88"],
        [],
    ]


def test_the_benchmarks_score_it_beside_the_commonest_vector(scored, trained):
    setup = Setup(scored, Models(trained), "val")
    setup.engines = {CweEngine.FAST: setup.models.weaknesses}
    severity.cvss(setup, "cvss")
    severity.capec(setup, "capec")
    figures = {(figure.subset, figure.metric): figure for figure in setup.scores.figures}
    whole, error = figures["fast", "whole vector right"], figures["fast", "mean error of the score"]
    assert (whole.cves, whole.value, error.value) == (120, 1, 0)
    assert 0.5 < whole.baseline < 0.7 and error.baseline == pytest.approx((1 - whole.baseline) * (9.8 - 5.5))
    assert figures["CWE stated", "listed and right"].value == 1


def test_only_train_rows_are_learned_from(scored):
    assert set(training_rows(scored)["description"]) == set(scored.cves.filter(split="train")["description"])


def test_too_few_labels_leave_no_earlier_model_behind(unscored, trained, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "models")
    write_severity(unscored, unscored.knowledge(), folder, RECIPE)
    write_patterns(unscored, unscored.knowledge(), folder)
    assert not (folder / "severity").exists() and not (folder / PATTERNS_FILE).exists()


def test_a_severity_model_of_another_word_model_is_refused(models, trained, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "models")
    shutil.copytree(models.folder / "severity", folder / "severity", dirs_exist_ok=True)
    with pytest.raises(ModelError, match="trained for another word model"):
        Analyzer(models=folder, cwe_engine="fast")
