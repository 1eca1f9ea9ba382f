"""Training the exposure model on the CVEs that were model-labelled by data/technique_guide.md."""

from collections import Counter

import msgspec
import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression

from cvelens.domain.vulnerability import Vulnerability
from cvelens.knowledge import Kind, Knowledge
from cvelens.models.arrays import Floats, Ints
from cvelens.techniques.exposure import PRODUCTS, WAYS, ExposureModel
from cvelens.techniques.regression import DenseWeights, Regression
from cvelens.training.corpus import label_matrix
from cvelens.training.technique_regression import RegressionRecipe, RidgeProblem, Solution, commonest_terms
from cvelens.training.technique_views import View, as_vulnerabilities, views_of
from cvelens.weaknesses.fast import FastWeaknesses

EXPOSURE_RECIPE = RegressionRecipe(
    terms=1.0,
    embedding=0.16,
    weaknesses=0.15,
    conditions=0.15,
    own_convention=0,
    penalty=1.0,
    term_count=40_000,
    rarity_power=0.5,
)
_DENIAL_OF_SERVICE = "T1499"
_LEAST_IMPACT_LABELS = 8
_SOFTMAX_PENALTY = 0.1
_NEVER = -30.0
"""The logit of an answer that no row has."""


def fit_exposure(
    rows: pl.DataFrame, encoder: FastWeaknesses, knowledge: Knowledge, recipe: RegressionRecipe
) -> ExposureModel:
    """`rows` are those of `exposure_records`."""
    # A flaw that crashes a program or runs code counts as running code, so a denial means that it is all.
    graver = pl.col("impact").list.filter(~pl.element().str.starts_with(_DENIAL_OF_SERVICE))
    rows = rows.with_columns(impact=pl.when(graver.list.len() > 0).then(graver).otherwise("impact"))
    counts = Counter(rows["impact"].explode().drop_nulls())
    impacts = sorted(technique for technique in counts if counts[technique] >= _LEAST_IMPACT_LABELS)
    questions = [
        label_matrix(rows[name], list(map(str, answers))).toarray()
        for name, answers in (("way_in", WAYS), ("product", PRODUCTS), ("impact", impacts))
    ]
    # Many users give a text alone, so half of the rows state nothing else.
    records = [
        Vulnerability(record.id, record.description) if row % 2 else record
        for row, record in enumerate(as_vulnerabilities(rows))
    ]
    described, textless = views_of(records, encoder)
    terms = commonest_terms(described.observation, recipe.term_count)
    term_weights, with_text = _fit_logits(described, terms, questions, recipe)
    _, without_text = _fit_logits(textless, terms[:0], questions, recipe)
    logits = Regression(terms, len(encoder.vocabulary), term_weights, with_text, without_text)
    return ExposureModel(logits, impacts, knowledge.ids(Kind.TECHNIQUE), knowledge)


def _fit_logits(
    view: View, terms: Ints, questions: list[Floats], recipe: RegressionRecipe
) -> tuple[Floats, DenseWeights]:
    """A ridge regression for every answer, then a softmax over its estimates for each question.

    The softmax learns from estimates that left the row out. Both steps are linear, so they fold into one.
    """
    problem = RidgeProblem(view.observation, terms, np.zeros(len(view.records), int), recipe)
    solution, estimates = problem.solve_leaving_each_out(np.hstack(questions))
    layer = np.hstack([_fit_softmax(estimates, labels) for labels in questions])
    of_terms, dense = problem.weights(
        Solution(solution.rows, solution.duals @ layer[:-1]), np.ones(1, np.float32)
    )
    return of_terms, msgspec.structs.replace(dense, bias=dense.bias + layer[-1])


def _fit_softmax(estimates: Floats, labels: Floats) -> Floats:
    """A row of weights for each column of `estimates`, and a last of biases, by the answers in `labels`."""
    layer = np.zeros((estimates.shape[1] + 1, labels.shape[1]), np.float32)
    rows, answers = np.nonzero(labels)
    fitted = LogisticRegression(alpha=_SOFTMAX_PENALTY, max_iter=300).fit(estimates[rows], answers)
    layer[-1] = _NEVER
    layer[:, fitted.classes_] = np.column_stack([fitted.coef_, fitted.intercept_]).T
    return layer
