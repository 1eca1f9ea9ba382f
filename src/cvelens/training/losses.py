"""The weakness model's losses."""

import numpy as np
import torch
from scipy.sparse import csr_array, diags_array
from torch import Tensor

from cvelens.domain.cvss import METRICS
from cvelens.models.arrays import Ints
from cvelens.training.weakness_examples import Examples

_NVD_WEIGHT = 0.7


def label_loss(logits: Tensor, nvd_logits: Tensor, examples: Examples, rows: Ints) -> Tensor:
    """Cross-entropy on both outputs. An unlabelled CVE only has to be some weakness, not "none"."""
    # Written rows cover rare entries evenly. Without this prior, their style would come to mean "rare".
    prior = torch.from_numpy(np.outer(examples.written[rows], examples.written_odds))
    log_probabilities, targets = (logits + prior).log_softmax(dim=1), examples.targets[rows]
    unlabelled = torch.from_numpy(np.flatnonzero(targets.sum(axis=1) == 0))
    nvd_targets = diags_array(examples.nvd_weights[rows]) @ examples.nvd_targets[rows]
    return (
        _cross_entropy(log_probabilities, diags_array(examples.weights[rows]) @ targets)
        - log_probabilities[unlabelled, :-1].logsumexp(dim=1).sum()
        + _NVD_WEIGHT * _cross_entropy(nvd_logits.log_softmax(dim=1), nvd_targets)
    )


def condition_loss(logits: Tensor, examples: Examples, rows: Ints) -> Tensor:
    metrics = torch.split(logits, [len(values) for values in METRICS.values()], dim=1)
    log_probabilities = torch.cat([metric.log_softmax(dim=1) for metric in metrics], dim=1)
    return _cross_entropy(log_probabilities, diags_array(examples.weights[rows]) @ examples.conditions[rows])


def _cross_entropy(log_probabilities: Tensor, targets: csr_array) -> Tensor:
    cells = targets.tocoo()
    rows, columns, weights = map(torch.from_numpy, (cells.row, cells.col, cells.data))
    return -(log_probabilities[rows, columns] * weights).sum()
