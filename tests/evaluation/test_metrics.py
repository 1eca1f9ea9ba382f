import numpy as np
import pytest
from sklearn import metrics as reference
from sklearn.calibration import calibration_curve

from cvelens.evaluation import metrics
from cvelens.evaluation.figures import Scores, mean_of

seeds = pytest.mark.parametrize("seed", range(10))


@seeds
def test_ranking_metrics_agree_with_scikit_learn(seed):
    random = np.random.default_rng(seed)
    scores, single = random.random((40, 25)), np.eye(25, dtype=bool)[random.integers(25, size=40)]
    gold = single | (random.random((40, 25)) < 0.05 * seed)
    assert metrics.ndcg_at(metrics.ranked_hits(scores, gold), 10).mean() == pytest.approx(
        reference.ndcg_score(gold, scores, k=10)
    )
    hits = metrics.ranked_hits(scores, single)
    assert metrics.reciprocal_rank(hits).mean() == pytest.approx(
        reference.label_ranking_average_precision_score(single, scores)
    )
    assert metrics.hit_at(hits, 3).mean() == pytest.approx(
        reference.top_k_accuracy_score(single.argmax(axis=1), scores, k=3, labels=range(25))
    )
    top_five = scores >= np.sort(scores)[:, [-5]]
    assert metrics.recall_at(metrics.ranked_hits(scores, gold), 5).mean() == pytest.approx(
        reference.recall_score(gold, top_five, average="samples")
    )


@seeds
@pytest.mark.parametrize("average", ["macro", "weighted"])
def test_class_averages_agree_with_scikit_learn(seed, average):
    random = np.random.default_rng(seed)
    gold, predicted, weights = random.integers(6, size=50), random.integers(9, size=50), random.random(50)
    of = {"labels": np.unique(gold), "sample_weight": weights, "zero_division": 0}
    expected = reference.precision_recall_fscore_support(gold, predicted, average=average, **of)
    found = [
        metrics.class_average(measure, average == "weighted", gold, predicted, weights)
        for measure in metrics.CLASS_MEASURES
    ]
    assert found == pytest.approx(expected[:3])
    each = [metrics.f1_of(label, gold, predicted, weights) for label in np.unique(gold)]
    assert each == pytest.approx(reference.f1_score(gold, predicted, average=None, **of))


@seeds
def test_confidence_metrics_agree_with_scikit_learn(seed):
    random = np.random.default_rng(seed)
    confidence, once = random.random(300).round(2) * 0.99 + 0.0001, np.ones(300)
    right = random.random(300) < confidence
    _, believed, achieved = metrics.reliability(confidence, right, once)
    assert np.allclose(
        (achieved, believed), calibration_curve(right, confidence, n_bins=10, strategy="uniform")
    )
    precisions, _, thresholds = reference.precision_recall_curve(right, confidence)
    lowest = thresholds[precisions[:-1] >= 0.8].min()
    assert metrics.coverage_at(0.8, confidence, right, once) == pytest.approx((confidence >= lowest).mean())


def test_calibration_error_weighs_bins_by_their_rows():
    confidence, right = np.array([0.95, 0.95, 0.95, 0.25]), np.array([True, True, False, False])
    assert metrics.calibration_error(confidence, right, np.ones(4)) == pytest.approx(
        (3 * (0.95 - 2 / 3) + 0.25) / 4
    )


def test_the_interval_of_a_share_is_near_the_normal_one_however_often_a_cve_repeats():
    scores, cves, right = Scores(), [str(i) for i in range(400)], np.arange(400) < 200
    scores.add("", "", "", cves * 5, mean_of(np.tile(right, 5), np.repeat(range(5), 400)))
    (figure,) = scores.figures
    assert (figure.cves, figure.value) == (400, 0.5)
    assert figure.high - figure.low == pytest.approx(2 * 1.96 * 0.025, rel=0.15)
