"""Training TRACE: Step 1's preservation model, then Step 2's head on the pools that it gives."""

import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
import torch
from torch import Tensor

from cvelens.domain.errors import CvelensError
from cvelens.domain.report import Role
from cvelens.knowledge import Knowledge
from cvelens.models.arrays import Floats, Mask, pick
from cvelens.models.calibration import Calibration
from cvelens.models.folder import ModelFolder, Provenance
from cvelens.techniques.detail import usual_role
from cvelens.techniques.pool import PoolRule
from cvelens.techniques.trace import SUBFOLDER, require_extra
from cvelens.techniques.trace.cache import Cache
from cvelens.techniques.trace.engine import TraceTechniques
from cvelens.techniques.trace.networks import HeadDesign, ScoringHead, preservation_model
from cvelens.techniques.trace.packing import pack
from cvelens.techniques.trace.reading import PRESETS, Encoders, Reader, queries
from cvelens.techniques.trace.retrieval import Retriever
from cvelens.techniques.trace.steps import PAPER_POOL, Pool, rerank, select_pool
from cvelens.training.calibrate import calibrate_rankings
from cvelens.training.corpus import Corpus, label_matrix
from cvelens.training.technique_labels import labelled_records
from cvelens.training.technique_views import as_vulnerabilities
from cvelens.training.techniques import SURE_PRECISION
from cvelens.training.trace_fitting import Loss, Schedule, fit, margin_loss, preservation_loss
from cvelens.training.trace_index import build_index

VALIDATION_SETS = ("kev", "atcm")
_SAMPLED_SETS = ("enisa", "cgvm2")


class TraceRecipe(msgspec.Struct, frozen=True):
    encoders: Encoders = PRESETS["small"]
    sample: int = 1000
    """How many CVEs of enisa, and of cgvm2, take part."""
    shares: dict[str, float] = msgspec.field(default_factory=lambda: {"kev": 0.4, "atcm": 0.4, "enisa": 0.2})
    """The datasets to learn from, and the share of each in a batch."""
    loss_weights: dict[str, float] = msgspec.field(default_factory=lambda: {"enisa": 0.25})
    pool: PoolRule = PAPER_POOL
    head: HeadDesign = HeadDesign()
    margin: float = 1.0
    step_one: Schedule = Schedule(steps=400, rate=1e-2, positives=8, negatives=32)
    step_two: Schedule = Schedule(steps=400, rate=1e-3, positives=4, negatives=12)

    def sampled(self, records: pl.DataFrame) -> pl.Expr:
        """Selects rows of `records`, by a hash of the id, so the same ones on every run."""
        large = records.filter(pl.col("dataset").is_in(_SAMPLED_SETS)).select("dataset", "id")
        hashes = pl.Series([zlib.crc32(cve.encode()) for cve in large["id"]], dtype=pl.Int64)
        chosen = large.sort(hashes).group_by("dataset").head(self.sample)
        return ~pl.col("dataset").is_in(_SAMPLED_SETS) | pl.struct("dataset", "id").is_in(
            chosen.to_struct().implode()
        )


class _Rows:
    """Labelled records as both steps see them."""

    def __init__(self, rows: pl.DataFrame, retriever: Retriever) -> None:
        records = as_vulnerabilities(rows)
        self.datasets = rows["dataset"].to_numpy()
        self.gold: Mask = label_matrix(rows["parents"], retriever.index.ids).toarray() > 0
        self.candidates = retriever(records)
        self.queries = retriever.reader.context(queries(records, retriever.knowledge))

    def macro(self, values: Floats) -> float:
        return float(np.mean([values[self.datasets == name].mean() for name in np.unique(self.datasets)]))

    def quality(self, scores: Floats) -> float:
        """The NDCG of the whole ranking, by which checkpoints are chosen."""
        gains = 1 / np.log2(np.arange(scores.shape[1]) + 2)
        reached = pick(self.gold, np.argsort(-scores, axis=1)) @ gains
        return self.macro(reached / gains.cumsum()[self.gold.sum(axis=1) - 1])


@dataclass(frozen=True)
class TraceTrainer:
    """`train` and `validation` are rows of `labelled_records`."""

    retriever: Retriever
    train: pl.DataFrame
    validation: pl.DataFrame
    recipe: TraceRecipe
    seed: int = 0

    def step_one(self) -> TraceTechniques:
        """An engine that leaves its pool in Step 1's order."""
        learned, held = self._rows()
        index, features = self.retriever.index, torch.from_numpy(learned.candidates.features)
        torch.manual_seed(self.seed)
        network = preservation_model()

        def loss(rows: Tensor, positives: Tensor, negatives: Tensor) -> Tensor:
            return preservation_loss(
                *(network(features[rows[:, None], side]) for side in (positives, negatives))
            )

        def validate() -> float:
            return held.quality(select_pool(held.candidates, index, network, self.recipe.pool).preserved)

        right = learned.gold[:, index.family]
        # A label names a parent, so a family counts once however many members it has.
        candidate_weights = learned.candidates.retrieved / np.bincount(index.family)[index.family]
        self._fit(network, self.recipe.step_one, loss, validate, right, candidate_weights)
        return TraceTechniques(self.retriever, network, self.recipe.pool, None, self._roles(), Calibration())

    def step_two(self, engine: TraceTechniques) -> TraceTechniques:
        learned, held = self._rows()
        index = self.retriever.index
        pool, held_pool = (
            select_pool(rows.candidates, index, engine.preservation, engine.rule) for rows in (learned, held)
        )
        counts = np.log1p(learned.gold.sum(axis=0), dtype=np.float32)
        torch.manual_seed(self.seed)
        head = ScoringHead(
            torch.tensor(index.contexts), torch.tensor(counts / counts.max()), self.recipe.head
        )
        vectors, columns, scalars = map(torch.tensor, (learned.queries, pool.columns, pool.scalars))

        def loss(rows: Tensor, positives: Tensor, negatives: Tensor) -> Tensor:
            cells = rows[:, None], torch.cat([positives, negatives], dim=1)
            scores = head(vectors[rows], columns[cells], scalars[cells])
            return margin_loss(
                scores[:, : positives.shape[1]], scores[:, positives.shape[1] :], self.recipe.margin
            )

        def validate() -> float:
            return held.quality(rerank(held_pool, held.queries, head)[0])

        self._fit(head, self.recipe.step_two, loss, validate, pick(learned.gold, pool.columns), pool.kept)
        return replace(engine, head=head, calibration=_calibration(held, held_pool, head))

    def _rows(self) -> tuple[_Rows, _Rows]:
        return _Rows(self.train, self.retriever), _Rows(self.validation, self.retriever)

    def _fit(
        self,
        network: torch.nn.Module,
        schedule: Schedule,
        loss: Loss,
        validate: Callable[[], float],
        right: Mask,
        candidate_weights: Floats | Mask,
    ) -> None:
        names, sizes = self.train["dataset"], Counter(self.train["dataset"])
        record_weights = np.array([self.recipe.shares[name] / sizes[name] for name in names])
        weights = np.array([self.recipe.loss_weights.get(name, 1) for name in names])
        fit(
            network,
            schedule,
            loss,
            validate,
            right=right,
            candidate_weights=candidate_weights,
            record_weights=record_weights,
            weights=weights,
        )

    def _roles(self) -> list[Role]:
        """The paper has no roles, so each technique gets its commonest."""
        commonest = commonest_roles(self.train)
        return [
            Role(commonest.get(technique) or usual_role(self.retriever.knowledge, technique))
            for technique in self.retriever.index.ids
        ]


def commonest_roles(records: pl.DataFrame) -> dict[str, str]:
    """For each technique that has labels with a role, the role that they give most often."""
    seen = records["labels"].explode().struct.unnest().drop_nulls("role")
    return {
        parent: role for (parent, role), _ in reversed(Counter(seen["parent", "role"].rows()).most_common())
    }


def _calibration(held: _Rows, pool: Pool, head: ScoringHead) -> Calibration:
    ranked, _ = rerank(pool, held.queries, head)
    return calibrate_rankings(ranked, held.gold, SURE_PRECISION)


def retriever_for(knowledge: Knowledge, encoders: Encoders, cache: Cache) -> Retriever:
    require_extra()
    reader = Reader.of(encoders, cache)
    return Retriever(build_index(knowledge, reader), reader, knowledge)


def train_trace(corpus: Corpus, folder: Path, recipe: TraceRecipe, *, cache: Cache, seed: int = 0) -> None:
    """Add the trace engine to a folder of models. Fold 0 of kev and atcm chooses its checkpoints."""
    knowledge = corpus.knowledge()
    records = labelled_records(corpus, knowledge).filter(pl.col("dataset").is_in(list(recipe.shares)))
    records = records.filter(recipe.sampled(records))
    validation = records.filter(pl.col("dataset").is_in(VALIDATION_SETS), fold=0)
    train = records.filter(~pl.col("id").is_in(validation["id"].implode()))
    if validation.is_empty() or train.is_empty():
        raise CvelensError("the trace engine needs technique labels from kev or atcm, in fold 0 and another")
    try:
        (folder / SUBFOLDER).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise CvelensError(f"cannot write {folder}: {error.strerror}") from error
    trainer = TraceTrainer(retriever_for(knowledge, recipe.encoders, cache), train, validation, recipe, seed)
    provenance = Provenance(seed, knowledge.versions, corpus.published_checksums, msgspec.to_builtins(recipe))
    ModelFolder(folder / SUBFOLDER).save(*pack(trainer.step_two(trainer.step_one())), provenance)
