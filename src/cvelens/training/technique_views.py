"""Labelled records as the technique models see them: with their descriptions, and without."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from cvelens.domain.cvss import CONDITIONS
from cvelens.domain.vulnerability import Vulnerability
from cvelens.models.arrays import Floats
from cvelens.models.batch import Batch
from cvelens.techniques.observation import Observation, observe
from cvelens.weaknesses.fast import FastWeaknesses


@dataclass(frozen=True)
class View:
    records: list[Vulnerability]
    observation: Observation


def as_vulnerabilities(records: pl.DataFrame) -> list[Vulnerability]:
    rows = records.select("id", "description", "cwe", "cvss", "capec").iter_rows()
    return [Vulnerability(id, text, tuple(cwe), cvss, tuple(capec)) for id, text, cwe, cvss, capec in rows]


def views_of(records: list[Vulnerability], encoder: FastWeaknesses) -> tuple[View, View]:
    """The records as they are, and then without their descriptions."""
    batch = Batch(records)
    predicted = encoder.score(batch)
    typical = typical_conditions(observe(encoder, batch, predicted, np.zeros(len(CONDITIONS), np.float32)))
    with_text = observe(encoder, batch, predicted, typical)
    textless = [
        _without_text(row, record, encoder.ids[best])
        for row, (record, best) in enumerate(zip(records, predicted.argmax(axis=1), strict=True))
    ]
    batch = Batch(textless)
    without_text = observe(encoder, batch, encoder.score(batch), typical)
    return View(records, with_text), View(textless, without_text)


def typical_conditions(observation: Observation) -> Floats:
    """The CVSS conditions to assume where a record has neither a vector nor a description."""
    described = observation.conditions[observation.described]
    # A word model that learned from very little may recognise none of the texts.
    typical: Floats = described.sum(axis=0) / max(len(described), 1)
    return typical


def _without_text(row: int, record: Vulnerability, predicted: str) -> Vulnerability:
    """A training record that has only its weaknesses, only its CVSS vector, or both, depending on its row."""
    # Of eight rows, one keeps only its vector, four only their weaknesses, and three both.
    keeps_weaknesses, keeps_vector = row % 8 != 0, row % 2 == 0
    weaknesses = record.cwe or (predicted,)
    return Vulnerability(
        "", "", weaknesses if keeps_weaknesses else (), record.cvss if keeps_vector else None
    )
