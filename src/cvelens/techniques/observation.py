"""The fast technique engine's inputs for a batch, the same in training and in use."""

from dataclasses import dataclass, fields

import numpy as np

from cvelens.domain.cvss import METRICS
from cvelens.models.arrays import Floats, Ints, Mask, unit_rows
from cvelens.models.batch import Batch
from cvelens.models.sparse import SparseRows, has_values
from cvelens.techniques.facts import indicator, stated_conditions
from cvelens.weaknesses.fast import FastWeaknesses

# Stated values and the text's own prediction are blended: labels are noisy, and so are predictions.
_STATED_WEAKNESS_SHARE = 0.5
_STATED_CONDITION_SHARE = 0.7
_WHOLE = np.float32(1)
_METRIC_OF_CONDITION = np.repeat(np.arange(len(METRICS)), [len(values) for values in METRICS.values()])
_SAME_METRIC = (_METRIC_OF_CONDITION[:, None] == _METRIC_OF_CONDITION).astype(np.float32)


@dataclass(frozen=True)
class Observation:
    """Each field has a row for each record."""

    described: Mask
    """The text describes a vulnerability. Other records are judged by what they state alone."""
    terms: SparseRows
    embedding: Floats
    """The encoder's vector at unit length; without a description, that of the stated weaknesses."""
    weaknesses: Floats
    """The share of each CWE: a blend of those stated and those predicted."""
    conditions: Floats
    """The share of each value of each CVSS metric, blended likewise."""
    stated_conditions: Floats
    relevance: Floats
    """The probability that there is a vulnerability to judge."""
    exposure: Floats
    """The exposure model's probabilities. It has no columns until that model has added them."""

    def dense_parts(self) -> tuple[Floats, Floats, Floats, Floats]:
        """A regression's inputs, other than the terms."""
        return self.embedding, np.sqrt(self.weaknesses), self.conditions, self.exposure

    def of_rows(self, rows: Ints) -> Observation:
        return Observation(*(getattr(self, field.name)[rows] for field in fields(self)))


def observe(
    encoder: FastWeaknesses,
    batch: Batch,
    predicted: Floats,
    typical: Floats,
    conditions: Floats | None = None,
) -> Observation:
    """`typical` are the CVSS conditions to assume where there is neither a vector nor a description.

    `conditions` are those that the descriptions suggest: by default, the word model's own estimate.
    """
    encoding = batch.once(encoder.encode)
    conditions = encoder.predict_conditions(encoding) if conditions is None else conditions
    stating = [row for row, record in enumerate(batch.records) if record.cwe]
    stated = indicator([batch.records[row].cwe for row in stating], encoder.columns)
    counts = np.zeros((len(batch), 1), np.float32)
    counts[stating, 0] = stated.sum(axis=1)
    vector = stated_conditions(batch.records)
    has_facts = (counts[:, 0] > 0) | vector.any(axis=1)
    # The word model alone fails to recognise some titles and jargon, which the predicted weaknesses show.
    any_weakness = np.minimum(np.einsum("ij->i", predicted), 1) * has_values(encoding.bags.terms)
    overruled = (encoding.irrelevance >= 0.5) & (any_weakness > 0.5)
    relevance = np.where(overruled, any_weakness, 1 - encoding.irrelevance)
    described = relevance > 0.5
    has_text = described[:, None].astype(np.float32)

    # Without a description, what is stated has the whole share.
    share = np.where(counts > 0, np.where(described[:, None], _STATED_WEAKNESS_SHARE, _WHOLE), 0)
    weaknesses = predicted * ((1 - share) * has_text)
    weaknesses[stating] += stated * (share / np.maximum(counts, 1))[stating]
    estimated = np.where(described[:, None], conditions, typical)
    share = (vector @ _SAME_METRIC) * np.where(described[:, None], _STATED_CONDITION_SHARE, _WHOLE)
    embedding = encoding.vectors.copy()
    embedding[~described] = encoder.blend(weaknesses[~described])
    return Observation(
        described,
        encoding.bags.terms,
        unit_rows(embedding),
        weaknesses,
        share * vector + (1 - share) * estimated,
        vector,
        np.where(has_facts, 1, relevance).astype(np.float32),
        np.zeros((len(batch), 0), np.float32),
    )
