"""The fast technique engine as tensors, and back again under whichever ATT&CK release is loaded."""

from collections.abc import Callable

import msgspec
import numpy as np

from cvelens.knowledge import Kind, Knowledge
from cvelens.models.arrays import Floats, Tensors
from cvelens.models.calibration import Calibration
from cvelens.models.embeddings import Table, as_floats
from cvelens.models.folder import pack_bytes, pack_sparse, quantised, unpack_bytes, unpack_sparse
from cvelens.models.sparse import Sparse, as_dense, from_dense, with_columns_moved
from cvelens.techniques.detail import ROLES, Detailer, usual_role
from cvelens.techniques.exposure import ExposureModel, Implied
from cvelens.techniques.facts import Bridge
from cvelens.techniques.fast import FastTechniques
from cvelens.techniques.regression import DenseWeights, Regression
from cvelens.techniques.reranker import Reranker
from cvelens.techniques.retrieval import LabelledCves, Retriever, technique_profiles
from cvelens.weaknesses.fast import FastWeaknesses

# A new technique has had no chance to be labelled, so it counts as more frequent than this share of the old.
_NEW_TECHNIQUE_QUANTILE = 0.9
# The names of two tensors in a model folder.
_CONVENTION_FREQUENCY, _OVERALL_FREQUENCY = "habit", "familiarity"
_EXPOSURE = "exposure."


class TechniqueSettings(msgspec.Struct, frozen=True):
    ids: list[str]
    calibration: Calibration
    labelled_cves: list[str] = msgspec.field(name="precedents")
    """The ids of the labelled CVEs among which neighbours are found."""
    subtechniques: list[str]
    encoder: str = ""
    """The version of the weakness model whose vectors it was trained on."""
    impacts: list[str] | None = None
    """Those of the exposure model. cvelens 0.2 trained none."""


def pack(engine: FastTechniques) -> tuple[Tensors, TechniqueSettings]:
    retriever, detailer = engine.retriever, engine.detailer
    tensors = {
        "typical_conditions": engine.typical_conditions.astype(np.float32),
        **_pack_regression("", retriever.regression),
        **(_pack_regression(_EXPOSURE, engine.exposure.logits) if engine.exposure else {}),
        **pack_bytes("precedent_places", retriever.labelled_cves.vectors),
        **pack_sparse("precedent_labels", from_dense(retriever.labelled_cves.labels)),
        **pack_sparse("profiles", retriever.profiles),
        _CONVENTION_FREQUENCY: retriever.convention_frequency,
        _OVERALL_FREQUENCY: retriever.overall_frequency,
        "roles": detailer.roles.astype(np.float16),
        "subtechniques": detailer.subtechnique_weights.astype(np.float16),
        **_pack_layers("reranker", engine.reranker),
    }
    return tensors, TechniqueSettings(
        engine.ids,
        engine.calibration,
        retriever.labelled_cves.ids,
        list(detailer.subtechniques),
        impacts=list(engine.exposure.impacts) if engine.exposure else None,
    )


def _pack_regression(prefix: str, regression: Regression) -> Tensors:
    return {
        f"{prefix}terms": regression.terms,
        **pack_bytes(f"{prefix}term_weights", regression.term_weights, levels=31),
        **_pack_layers(f"{prefix}with_text", regression.with_text),
        **_pack_layers(f"{prefix}without_text", regression.without_text),
    }


def _pack_layers(group: str, layers: DenseWeights | Reranker) -> Tensors:
    named = zip(layers.__struct_encode_fields__, msgspec.structs.astuple(layers), strict=True)
    return {f"{group}.{name}": layer.astype(np.float16) for name, layer in named}


def unpack(
    tensors: Tensors, settings: TechniqueSettings, encoder: FastWeaknesses, knowledge: Knowledge
) -> FastTechniques:
    """The engine for the techniques that `knowledge` has today.

    A revoked technique hands its weights to its successor, and a new one ranks by its text and links.
    """
    ids = knowledge.ids(Kind.TECHNIQUE)
    change = _CatalogueChange(settings.ids, ids, knowledge)

    exposure = None
    if "with_text.exposure" not in tensors:
        tensors = _without_exposure(tensors)
    if settings.impacts is not None:
        logits = _unpack_regression(_EXPOSURE, tensors, encoder)
        exposure = ExposureModel(logits, settings.impacts, ids, knowledge)

    def frequency(name: str) -> Floats:
        usual = np.quantile(tensors[name], _NEW_TECHNIQUE_QUANTILE) if change.new_columns else 0
        return change.inherited(tensors[name], usual)

    profiles: Sparse = unpack_sparse("profiles", tensors)
    if ids != settings.ids:
        described = all(technique in knowledge.prose for technique in ids)
        profiles = (
            technique_profiles(encoder.vocabulary, knowledge, ids) if described else change.sparse(profiles)
        )
    labels = np.minimum(change.summed(as_dense(unpack_sparse("precedent_labels", tensors))), 1)
    retriever = Retriever(
        _unpack_regression("", tensors, encoder, None if ids == settings.ids else change.summed),
        LabelledCves(settings.labelled_cves, unpack_bytes("precedent_places", tensors), labels),
        profiles,
        Bridge.build(knowledge, encoder.ids, ids),
        frequency(_CONVENTION_FREQUENCY),
        frequency(_OVERALL_FREQUENCY),
        change.new_columns,
    )
    reranker = _unpack_layers("reranker", tensors, Reranker)
    reranker["technique"] = change.inherited(reranker["technique"], 0)
    roles = change.inherited(tensors["roles"], 0)
    for column in np.flatnonzero(~roles.any(axis=(1, 2))):
        roles[column, ROLES.index(usual_role(knowledge, ids[column])), -1] = 1
    parents = np.array([change.column_of(technique) for technique in settings.subtechniques], np.intp)
    detailer = Detailer(roles, settings.subtechniques, parents, tensors["subtechniques"].astype(np.float32))
    typical = tensors["typical_conditions"]
    return FastTechniques(
        ids,
        settings.calibration,
        encoder,
        knowledge,
        typical,
        retriever,
        Reranker(**reranker),
        detailer,
        exposure,
    )


def _unpack_regression(
    prefix: str,
    tensors: Tensors,
    encoder: FastWeaknesses,
    to_outputs: Callable[[Floats], Floats] | None = None,
) -> Regression:
    """`to_outputs` turns the trained columns of a matrix into today's, where they differ."""

    def dense_weights(group: str) -> DenseWeights:
        parts = _unpack_layers(prefix + group, tensors, DenseWeights)
        new_weaknesses = len(encoder.ids) - len(parts["weaknesses"])
        parts["weaknesses"] = np.pad(parts["weaknesses"], [(0, new_weaknesses), (0, 0)])
        return DenseWeights(*map(to_outputs, parts.values()) if to_outputs else parts.values())

    term_weights: Table = quantised(f"{prefix}term_weights", tensors)
    return Regression(
        tensors[f"{prefix}terms"],
        len(encoder.vocabulary),
        to_outputs(as_floats(term_weights)) if to_outputs else term_weights,
        dense_weights("with_text"),
        dense_weights("without_text"),
    )


def _unpack_layers(group: str, tensors: Tensors, layers: type[DenseWeights | Reranker]) -> dict[str, Floats]:
    return {name: tensors[f"{group}.{name}"].astype(np.float32) for name in layers.__struct_encode_fields__}


def _without_exposure(tensors: Tensors) -> Tensors:
    """The tensors of cvelens 0.2 in today's shape, with no weight on what an exposure model would give."""
    signals = len(Implied._fields)
    no_inputs = np.zeros((0, len(tensors["with_text.bias"])), np.float32)
    return tensors | {
        "with_text.exposure": no_inputs,
        "without_text.exposure": no_inputs,
        "reranker.pooling": np.insert(tensors["reranker.pooling"], -1, np.zeros(signals)),
        "reranker.candidate": np.pad(tensors["reranker.candidate"], [(0, signals), (0, 0)]),
    }


class _CatalogueChange:
    """Carries arrays from the techniques that a model was trained on to those of a catalogue."""

    def __init__(self, trained: list[str], ids: list[str], knowledge: Knowledge) -> None:
        self._knowledge, self._unchanged = knowledge, trained == ids
        self._columns: dict[str | None, int] = {technique: column for column, technique in enumerate(ids)}
        # Trained techniques by current ones: 1 where the first is, or has become, the second.
        self._becomes = np.zeros((len(trained), len(ids)), np.float32)
        # For each current technique, the trained one to copy from: itself, else the first merged into it.
        self._origins: dict[int, int] = {}
        for row, technique in enumerate(trained):
            if (column := self.column_of(technique)) >= 0:
                self._becomes[row, column] = 1
                if technique == ids[column] or column not in self._origins:
                    self._origins[column] = row

    @property
    def new_columns(self) -> tuple[int, ...]:
        """The columns of the techniques that no trained one has become."""
        return tuple(np.flatnonzero(~self._becomes.any(axis=0)).tolist())

    def column_of(self, technique: str) -> int:
        """The column of the parent technique that an id stands for today, or -1."""
        return self._columns.get(self._knowledge.parent_technique(technique), -1)

    def summed(self, by_column: Floats) -> Floats:
        """A column for each current technique: the sum of those that have become it."""
        return by_column if self._unchanged else by_column @ self._becomes

    def sparse(self, by_column: Sparse) -> Sparse:
        columns = np.where(self._becomes.any(axis=1), self._becomes.argmax(axis=1), -1)
        return with_columns_moved(by_column, columns, len(self._columns))

    def inherited(self, by_row: Floats, default: float) -> Floats:
        """A row for each current technique: a copy of its origin's, or `default` for a new one."""
        rows = np.full((len(self._columns), *by_row.shape[1:]), default, np.float32)
        rows[list(self._origins)] = by_row[list(self._origins.values())]
        return rows
