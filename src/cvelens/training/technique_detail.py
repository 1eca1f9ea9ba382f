"""Fitting the role and sub-technique models: a small logistic model for each technique."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression

from cvelens.knowledge import Knowledge
from cvelens.models.arrays import Floats, Mask
from cvelens.techniques.detail import ROLES, Detailer, usual_role

_LEAST_SUBTECHNIQUE_LABELS = 3
_CERTAIN_LOGIT = 3.0


def fit_detailer(
    records: pl.DataFrame,
    inputs: Floats,
    conventions: Floats,
    convention: Floats,
    knowledge: Knowledge,
    ids: Sequence[str],
) -> Detailer:
    """`conventions` is records by conventions, one-hot. `convention` is the blend of them to follow."""
    labels = records.with_row_index().select("index", "labels").explode("labels").unnest("labels")
    # Sets without roles do not name sub-techniques reliably either.
    by_parent = labels.drop_nulls("role").partition_by("parent", as_dict=True)

    def fit(rows: pl.Series, right: Mask) -> Floats:
        if right.all() or not right.any():
            return np.append(np.zeros(inputs.shape[1] - 1), _CERTAIN_LOGIT * (1 if right.any() else -1))
        fitted = LogisticRegression(max_iter=500).fit(
            np.hstack([inputs[rows, :-1], conventions[rows]]), right
        )
        weights, offsets = np.split(fitted.coef_[0], [inputs.shape[1] - 1])
        return np.append(weights, fitted.intercept_[0] + offsets @ convention).astype(np.float32)

    roles = np.zeros((len(ids), len(ROLES), inputs.shape[1]), np.float32)
    subtechniques: dict[str, tuple[int, Floats]] = {}
    for column, parent in enumerate(ids):
        own_labels = by_parent.get((parent,))
        if own_labels is None:
            roles[column, ROLES.index(usual_role(knowledge, parent)), -1] = 1
            continue
        roles[column] = [
            fit(own_labels["index"], (own_labels["role"] == role.value).to_numpy()) for role in ROLES
        ]
        for technique, count in sorted(own_labels["technique"].value_counts().iter_rows()):
            if technique != parent and count >= _LEAST_SUBTECHNIQUE_LABELS:
                subtechniques[technique] = (
                    column,
                    fit(own_labels["index"], (own_labels["technique"] == technique).to_numpy()),
                )
    return Detailer(
        roles,
        list(subtechniques),
        np.array([column for column, _ in subtechniques.values()], np.int32),
        np.array([weights for _, weights in subtechniques.values()], np.float32).reshape(-1, inputs.shape[1]),
    )
