"""Learning which CAPEC pattern CNAs choose for a weakness: a softmax over each weakness's candidates."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl
import torch
from sklearn.feature_extraction import DictVectorizer

from cvelens.knowledge import Kind, Knowledge, Relation
from cvelens.training.corpus import Corpus
from cvelens.training.minimise import minimise
from cvelens.weaknesses.attack_patterns import PatternTable, cues_of, searchable, varied_parents

_MOST_CANDIDATES = 5
_LEAST_EXAMPLES = 100
_PENALTY = 1.0
# Searching for cues is most of a prediction's time, so the weak ones go, unless they set a variant apart.
_LEAST_CUE_WEIGHT = 0.5
# A word in more of the descriptions than this, such as "through", starts with no credit as a cue.
_COMMON_SHARE = 0.25

type Features = dict[str, float]


class Example(NamedTuple):
    cwe: str
    text: str
    patterns: list[str]


def labelled_rows(corpus: Corpus, knowledge: Knowledge, split: str) -> pl.DataFrame:
    """The CVEs whose CNA gave both a current weakness and a current pattern."""
    return (
        corpus.live(pl.col("split") == split)
        .select(
            "id",
            "description",
            pl.col("cwe_cna").list.filter(pl.element().is_in(knowledge.ids(Kind.WEAKNESS))),
            pl.col("capec_cna").list.filter(pl.element().is_in(knowledge.ids(Kind.PATTERN))),
        )
        .filter(pl.col("cwe_cna").list.len() > 0, pl.col("capec_cna").list.len() > 0)
    )


def train_patterns(corpus: Corpus, knowledge: Knowledge) -> PatternTable | None:
    """None if the corpus has too few CVEs with a pattern."""
    rows = labelled_rows(corpus, knowledge, "train").explode("cwe_cna")
    examples = [Example(cwe, searchable(text), patterns) for _, text, cwe, patterns in rows.iter_rows()]
    if len(examples) < _LEAST_EXAMPLES:
        return None
    evidence = _Evidence(examples, knowledge)
    weights = _fit(examples, evidence)

    def logit(features: Features) -> float:
        return round(math.fsum(weights.get(name, 0) * value for name, value in features.items()), 2)

    logits = {
        cwe: {pattern: logit(features) for pattern, features in candidates.items()}
        for cwe in knowledge.ids(Kind.WEAKNESS)
        if (candidates := evidence.candidates(cwe))
    }
    cues = {
        pattern: {
            cue: logit(features)
            for cue, features in evidence.cues(pattern).items()
            if abs(logit(features)) >= _LEAST_CUE_WEIGHT or varied_parents(knowledge, pattern)
        }
        for pattern in sorted({pattern for candidates in logits.values() for pattern in candidates})
    }
    return PatternTable(logits, cues)


class _Evidence:
    """What speaks for a pattern: CNAs' choices for the weakness and its relatives, and CAPEC's own links."""

    def __init__(self, examples: list[Example], knowledge: Knowledge) -> None:
        self._knowledge = knowledge
        self._chosen: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for cwe, _, patterns in examples:
            self._chosen[cwe].update(patterns)
        self._overall = Counter(pattern for example in examples for pattern in example.patterns)
        self._texts_with = Counter(cue for example in examples for cue in cues_of(example.text))
        self._texts = len(examples)

    def candidates(self, cwe: str, without: Iterable[str] = ()) -> dict[str, Features]:
        """The likeliest patterns. `without` takes an example's own labels out of the counts."""
        own = self._chosen[cwe] - Counter(without)
        parents = self._knowledge.targets(cwe, Relation.CHILD_OF)
        relatives = [*parents, *self._knowledge.sources(Relation.CHILD_OF, cwe)]
        of_relatives = sum((self._chosen[relative] for relative in relatives), Counter[str]())
        linked = self._knowledge.targets(cwe, Relation.EXPLOITED_BY)
        overall = self._overall - Counter(without)
        name = cues_of(self._knowledge[cwe].name)
        found = {
            pattern: {
                "bias": 1.0,
                "times chosen": math.log1p(own[pattern]),
                "share chosen": own[pattern] / (own.total() + 1),
                "share chosen for relatives": of_relatives[pattern] / (of_relatives.total() + 1),
                "times chosen for any": math.log1p(overall[pattern]),
                "linked": float(pattern in linked),
                "share of links": (pattern in linked) / max(len(linked), 1),
                "alike in name": len(name & (cues := cues_of(self._knowledge[pattern].name))) / len(cues),
            }
            for pattern in sorted({*own, *linked, *of_relatives})
            if self._knowledge[pattern].active
        }
        likeliest = sorted(found, key=lambda pattern: -_plausibility(found[pattern]))
        return {pattern: found[pattern] for pattern in likeliest[:_MOST_CANDIDATES]}

    def cues(self, pattern: str) -> dict[str, Features]:
        """Each word of the pattern's name counts by its rarity and its share of the name, and by itself.

        A word that its parents have is theirs alone: "XSS" is no reason to choose Stored XSS.
        """
        parents = self._knowledge.targets(pattern, Relation.CHILD_OF)
        own, *inherited = (cues_of(self._knowledge[id].name) for id in (pattern, *parents))
        cues = sorted(own.difference(*inherited))
        rarity = {
            cue: max(math.log(_COMMON_SHARE * self._texts / (self._texts_with[cue] + 1)), 0) for cue in cues
        }
        return {
            cue: {"cue": 1 / len(cues), "rare cue": rarity[cue] / len(cues), f"{pattern}:{cue}": 1.0}
            for cue in cues
        }


def _plausibility(features: Features) -> float:
    """A rough order, to choose the candidates before their weights are known."""
    return (
        features["times chosen"]
        + features["share chosen for relatives"]
        + features["linked"] * (0.5 + features["alike in name"] + 0.1 * features["times chosen for any"])
    )


def _fit(examples: list[Example], evidence: _Evidence) -> dict[str, float]:
    """The weight of each feature. Each example has a slot for each candidate, and a last for any other."""
    slots = _MOST_CANDIDATES + 1
    cells: list[Counter[str]] = [Counter() for _ in range(len(examples) * slots)]
    used, right = torch.zeros(2, len(examples), slots, dtype=torch.bool)
    for row, (cwe, text, patterns) in enumerate(examples):
        candidates = evidence.candidates(cwe, without=patterns)
        for slot, (pattern, features) in enumerate(candidates.items()):
            cell = cells[row * slots + slot]
            cell.update(features)
            for cue, of_cue in evidence.cues(pattern).items():
                if cue in text:
                    cell.update(of_cue)
            used[row, slot], right[row, slot] = True, pattern in patterns
    used[:, -1], right[:, -1] = True, ~right.any(dim=1)

    vectorizer = DictVectorizer(dtype=np.float32)
    matrix = vectorizer.fit_transform(cells).tocoo()
    rows, columns, values = (torch.from_numpy(part) for part in (matrix.row, matrix.col, matrix.data))
    weights = torch.zeros(matrix.shape[1], requires_grad=True)

    def loss() -> torch.Tensor:
        logits = torch.zeros(len(cells)).index_add(0, rows, values * weights[columns]).reshape(-1, slots)
        of_right, of_all = (logits.masked_fill(~mask, -torch.inf).logsumexp(dim=1) for mask in (right, used))
        return (of_all - of_right).sum() + _PENALTY * weights.square().sum()

    minimise(loss, [weights])
    return dict(zip(vectorizer.feature_names_, weights.tolist(), strict=True))
