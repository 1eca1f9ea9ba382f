"""The fast technique engine as tensors, and back again under whichever ATT&CK release is loaded."""

from collections.abc import Sequence

import msgspec
import numpy as np
from scipy.sparse import csr_array

from cvelens.knowledge import Kind, Knowledge
from cvelens.models.arrays import Floats, Tensors
from cvelens.models.calibration import Calibration
from cvelens.models.folder import pack_bytes, pack_sparse, unpack_bytes, unpack_sparse
from cvelens.techniques.detail import ROLES, Detailer, usual_role
from cvelens.techniques.facts import Bridge
from cvelens.techniques.fast import FastTechniques
from cvelens.techniques.reranker import Reranker
from cvelens.techniques.retrieval import Precedents, Retriever, Votes, technique_profiles
from cvelens.weaknesses.fast import FastWeaknesses

# Having no label is no mark against a new technique, so it starts above most old ones.
_NEW_TECHNIQUE_STANDING = 0.9


class TechniqueSettings(msgspec.Struct, frozen=True):
    ids: list[str]
    calibration: Calibration
    precedents: list[str]
    subtechniques: list[str]
    encoder: str = ""
    """The version of the weakness model whose vectors it was trained on."""


def pack(engine: FastTechniques) -> tuple[Tensors, TechniqueSettings]:
    retriever, detailer = engine.retriever, engine.detailer
    groups = {
        "with_text": retriever.with_text,
        "without_text": retriever.without_text,
        "reranker": engine.reranker,
    }
    tensors = {
        "typical_conditions": engine.typical_conditions.astype(np.float32),
        "terms": retriever.terms,
        **pack_bytes("term_weights", retriever.term_weights, levels=31),
        **pack_bytes("precedent_places", retriever.precedents.places),
        **pack_sparse("precedent_labels", csr_array(retriever.precedents.labels)),
        **pack_sparse("profiles", retriever.profiles),
        "habit": retriever.habit,
        "familiarity": retriever.familiarity,
        "roles": detailer.roles.astype(np.float16),
        "subtechniques": detailer.subtechnique_weights.astype(np.float16),
        **{
            f"{group}.{name}": layer.astype(np.float16)
            for group, layers in groups.items()
            for name, layer in msgspec.structs.asdict(layers).items()
        },
    }
    precedents, subtechniques = retriever.precedents.ids, list(detailer.subtechniques)
    return tensors, TechniqueSettings(engine.ids, engine.calibration, precedents, subtechniques)


def unpack(
    tensors: Tensors, settings: TechniqueSettings, encoder: FastWeaknesses, knowledge: Knowledge
) -> FastTechniques:
    """A revoked technique hands its weights to its successor, and a new one ranks by its text and links."""
    ids = knowledge.ids(Kind.TECHNIQUE)
    move = _Succession(settings.ids, ids, knowledge)

    def layers(group: str, names: Sequence[str]) -> dict[str, Floats]:
        return {name: tensors[f"{group}.{name}"].astype(np.float32) for name in names}

    def votes(group: str) -> Votes:
        parts = layers(group, Votes.__struct_fields__)
        parts["weaknesses"] = np.pad(
            parts["weaknesses"], [(0, len(encoder.ids) - len(parts["weaknesses"])), (0, 0)]
        )
        return Votes(**{name: move.summed(part) for name, part in parts.items()})

    profiles = unpack_sparse("profiles", tensors)
    if ids != settings.ids:
        described = all(technique in knowledge.prose for technique in ids)
        profiles = (
            technique_profiles(encoder.vocabulary, knowledge, ids) if described else move.sparse(profiles)
        )
    labels = np.minimum(move.summed(unpack_sparse("precedent_labels", tensors).toarray()), 1)
    retriever = Retriever(
        move.summed(unpack_bytes("term_weights", tensors)),
        votes("with_text"),
        votes("without_text"),
        Precedents(settings.precedents, unpack_bytes("precedent_places", tensors), labels),
        profiles,
        Bridge.build(knowledge, encoder.ids, ids),
        move.inherited(tensors["habit"], np.quantile(tensors["habit"], _NEW_TECHNIQUE_STANDING)),
        move.inherited(tensors["familiarity"], np.quantile(tensors["familiarity"], _NEW_TECHNIQUE_STANDING)),
        tensors["terms"],
        move.unlearned,
    )
    reranker = layers("reranker", Reranker.__struct_fields__)
    reranker["technique"] = move.inherited(reranker["technique"], 0)
    roles = move.inherited(tensors["roles"], 0)
    for column in np.flatnonzero(~roles.any(axis=(1, 2))):
        roles[column, ROLES.index(usual_role(knowledge, ids[column])), -1] = 1
    parents = np.array([move.column_of(technique) for technique in settings.subtechniques], np.intp)
    detailer = Detailer(roles, settings.subtechniques, parents, tensors["subtechniques"].astype(np.float32))
    typical = tensors["typical_conditions"]
    return FastTechniques(
        ids, settings.calibration, encoder, knowledge, typical, retriever, Reranker(**reranker), detailer
    )


class _Succession:
    """Carries arrays from the techniques that a model was trained on to those of a catalogue."""

    def __init__(self, trained: list[str], ids: list[str], knowledge: Knowledge) -> None:
        self._knowledge, self._unchanged = knowledge, trained == ids
        self._columns: dict[str | None, int] = {technique: column for column, technique in enumerate(ids)}
        self._heirs = np.zeros((len(trained), len(ids)), np.float32)
        for row, technique in enumerate(trained):
            if (column := self.column_of(technique)) >= 0:
                # A technique that stays outranks those folded into it.
                self._heirs[row, column] = 1 + (technique == ids[column])

    @property
    def unlearned(self) -> tuple[int, ...]:
        return tuple(np.flatnonzero(~self._heirs.any(axis=0)).tolist())

    def column_of(self, technique: str) -> int:
        return self._columns.get(self._knowledge.parent_technique(technique), -1)

    def summed(self, by_column: Floats) -> Floats:
        return by_column if self._unchanged else by_column @ np.sign(self._heirs)

    def sparse(self, by_column: csr_array) -> csr_array:
        return csr_array(by_column @ csr_array(np.sign(self._heirs)))

    def inherited(self, by_row: Floats, default: float) -> Floats:
        rows: Floats = by_row[self._heirs.argmax(axis=0)].astype(np.float32)
        rows[list(self.unlearned)] = default
        return rows
