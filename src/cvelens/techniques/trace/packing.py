"""The trace engine as tensors and settings. It holds weights derived from MITRE's text, and no prose."""

import msgspec
import numpy as np
import torch
from torch import nn

from cvelens.domain.entry_ids import without_subtechnique
from cvelens.domain.report import Role
from cvelens.knowledge import Kind, Knowledge
from cvelens.models.arrays import Tensors
from cvelens.models.calibration import Calibration
from cvelens.models.folder import pack_bytes, pack_sparse, unpack_bytes, unpack_sparse
from cvelens.models.sparse import as_scipy
from cvelens.techniques.pool import PoolRule
from cvelens.techniques.trace.cache import Cache
from cvelens.techniques.trace.engine import TraceTechniques
from cvelens.techniques.trace.index import Index
from cvelens.techniques.trace.networks import HeadDesign, ScoringHead, preservation_model
from cvelens.techniques.trace.reading import Encoders, Reader
from cvelens.techniques.trace.retrieval import Retriever
from cvelens.text.vocabulary import Vocabulary


class TraceSettings(msgspec.Struct, frozen=True):
    encoders: Encoders
    members: list[str]
    weaknesses: list[str]
    roles: list[Role]
    pool: PoolRule
    head: HeadDesign
    calibration: Calibration


def pack(engine: TraceTechniques) -> tuple[Tensors, TraceSettings]:
    index, reader, head = engine.retriever.index, engine.retriever.reader, engine.head
    assert head is not None
    tensors = {
        "terms": index.vocabulary.keys,
        "term_weights": index.vocabulary.weights.astype(np.float16),
        **pack_sparse("profiles", index.profiles),
        **pack_bytes("weakness_matches", index.weakness_matches),
        "vectors": index.vectors.astype(np.float16),
        "contexts": index.contexts.astype(np.float16),
        "frequency": head.frequency.numpy(),
        **{name: values.numpy() for name, values in _both(engine.preservation, head).state_dict().items()},
    }
    encoders = Encoders(reader.phrases.name, reader.context.name)
    return tensors, TraceSettings(
        encoders,
        index.members,
        index.weaknesses,
        [*engine.roles],
        engine.rule,
        head.design,
        engine.calibration,
    )


def unpack(tensors: Tensors, settings: TraceSettings, knowledge: Knowledge) -> TraceTechniques:
    """Entries that `knowledge` has retired since are left out."""
    active = {*knowledge.ids(Kind.TECHNIQUE), *knowledge.ids(Kind.SUBTECHNIQUE)}
    members = np.array([{member, without_subtechnique(member)} <= active for member in settings.members])
    parents = members[["." not in member for member in settings.members]]
    weaknesses = np.array([cwe in knowledge for cwe in settings.weaknesses])
    index = Index(
        np.compress(members, settings.members).tolist(),
        Vocabulary(tensors["terms"], tensors["term_weights"]),
        as_scipy(unpack_sparse("profiles", tensors))[:, members],
        np.compress(weaknesses, settings.weaknesses).tolist(),
        unpack_bytes("weakness_matches", tensors)[weaknesses][:, members],
        tensors["vectors"][members].astype(np.float32),
        tensors["contexts"][parents].astype(np.float32),
    )
    preservation = preservation_model()
    head = ScoringHead(
        torch.tensor(index.contexts), torch.tensor(tensors["frequency"][parents]), settings.head
    )
    both = _both(preservation, head).eval()
    both.load_state_dict({name: torch.tensor(tensors[name]) for name in both.state_dict()})
    retriever = Retriever(index, Reader.of(settings.encoders, Cache()), knowledge)
    roles = [role for role, kept in zip(settings.roles, parents, strict=True) if kept]
    return TraceTechniques(retriever, preservation, settings.pool, head, roles, settings.calibration)


def _both(preservation: nn.Module, head: ScoringHead) -> nn.Module:
    return nn.ModuleDict({"preservation": preservation, "head": head})
