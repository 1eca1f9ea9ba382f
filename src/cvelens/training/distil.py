"""Knowledge distillation: mixing an ensemble's predictions into the labels of each CVE, labelled or not."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.sparse import csr_array, diags_array, vstack
from torch import Tensor

from cvelens.models.arrays import Floats, Ints, best_columns, pick
from cvelens.training.weakness_examples import Examples

Teacher = Callable[[Ints], tuple[Tensor, ...]]
"""From rows of the examples to logits: for any labeller, then for NVD."""

_TEMPERATURE = 1.3
_KEPT_CLASSES = 10
_CHUNK = 4096
_UNLABELLED_WEIGHT = 0.5


@torch.no_grad()
def distil(examples: Examples, teachers: Sequence[Teacher], share: float) -> Examples:
    """`share` is the teachers' part in a labelled row's target."""
    heads: tuple[list[csr_array], ...] = ([], [])
    for rows in np.array_split(np.arange(examples.cves), math.ceil(examples.cves / _CHUNK)):
        outputs = [teacher(rows) for teacher in teachers]
        for head, soft in enumerate(heads):
            logits = torch.stack([output[head][:, :-1] for output in outputs]).mean(dim=0)
            soft.append(_likeliest((logits / _TEMPERATURE).softmax(dim=1).numpy()))
    general, nvd = (csr_array(vstack(soft)) for soft in heads)
    return replace(
        examples,
        targets=_blend(examples.targets, general, share),
        nvd_targets=_blend(examples.nvd_targets, nvd, share),
    )


def _likeliest(shares: Floats) -> csr_array:
    """Each row's few likeliest classes, scaled to sum to 1."""
    columns = best_columns(shares, _KEPT_CLASSES)
    kept = pick(shares, columns)
    kept /= kept.sum(axis=1, keepdims=True)
    bounds = np.arange(len(columns) + 1) * columns.shape[1]
    return csr_array((kept.ravel(), columns.ravel(), bounds), shares.shape)


def _blend(hard: csr_array, soft: csr_array, share: float) -> csr_array:
    """`soft` covers the first rows, which are the CVEs."""
    is_cve = np.arange(hard.shape[0]) < soft.shape[0]
    shares = np.where(hard.sum(axis=1) > 0, share, _UNLABELLED_WEIGHT) * is_cve
    soft = csr_array(
        (soft.data, soft.indices, np.pad(soft.indptr, (0, int((~is_cve).sum())), "edge")), hard.shape
    )
    return csr_array(diags_array(1 - shares) @ hard + diags_array(shares) @ soft).astype(np.float32)
