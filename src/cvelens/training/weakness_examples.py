"""What the weakness model learns from: CVEs, the catalogue's own text, and text that is no vulnerability."""

import string
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import csr_array, diags_array

from cvelens.domain.cvss import CONDITIONS, parse_cvss
from cvelens.knowledge import Knowledge
from cvelens.models.arrays import Floats, Ints, Mask
from cvelens.training.corpus import LABELLERS, MODEL_WRITTEN, label_matrix

NO_VULNERABILITY = "none"
# Labelling practice changes, so a CVE's weight halves with each such period by which it is older.
_HALF_LIFE_YEARS = 2.2
_LEAST_WEIGHT = 0.08
_NVD_HALF_LIFE_YEARS = 6.0
# CVEs of entries with fewer labels than this weigh a little more.
_COMMON_COUNT, _RARITY_POWER = 500, 0.25
# Old CVEs without a label are many, and little like those that users map.
_OLDEST_UNLABELLED_YEARS = 7
_UNLABELLED_STRIDE = 6
_OTHER_TEXT_COPIES = 4


@dataclass(frozen=True)
class Examples:
    texts: list[str]
    cves: int
    """How many of the texts, from the first on, are CVEs' descriptions."""
    targets: csr_array
    """Rows by ids and NO_VULNERABILITY. A row without a target is only known to be a vulnerability."""
    weights: Floats
    nvd_targets: csr_array
    """NVD's labels alone. Old CVEs train a separate NVD-only output, as NVD's practice has changed."""
    nvd_weights: Floats
    conditions: csr_array
    written: Mask
    """Rows written to illustrate an entry, which cover entries far more evenly than CVEs do."""
    written_odds: Floats
    """For each class, the logarithm of how much commoner it is among those rows."""
    described: dict[str, list[str]]
    """For each entry, the examples that are not CVE descriptions."""

    @property
    def teachable(self) -> Ints:
        """The rows with a target, and a sample of the others."""
        sampled = np.arange(len(self.texts)) % _UNLABELLED_STRIDE == 0
        return np.flatnonzero((self.targets.sum(axis=1) > 0) | sampled)


def gather_examples(
    cves: pl.DataFrame, knowledge: Knowledge, ids: Sequence[str], unseen: Collection[str], seed: int
) -> Examples:
    """`unseen` are the CVEs whose labels must not be learned, from the catalogue's examples either."""
    random = np.random.default_rng(seed)
    labelled = pl.concat_list(LABELLERS).list.eval(pl.element().is_in(list(ids))).list.any()
    newest = cves.filter(labelled).select(pl.col("year").quantile(0.8)).item()
    cves = cves.filter(labelled | (pl.col("year") >= newest - _OLDEST_UNLABELLED_YEARS))
    age = np.maximum(newest - cves["year"].to_numpy(), 0)
    described = described_examples(knowledge, ids, unseen)
    written = [(text, cwe) for cwe in ids for text in (*catalogue_texts(knowledge, cwe), *described[cwe])]
    written += [(text, NO_VULNERABILITY) for text in _other_texts(random)]
    rows = pl.concat(
        [
            cves.with_columns(
                weight=np.maximum(0.5 ** (age / _HALF_LIFE_YEARS), _LEAST_WEIGHT),
                nvd_weight=0.5 ** (age / _NVD_HALF_LIFE_YEARS),
            ),
            pl.DataFrame(written, ["description", "cwe_cna"], orient="row").with_columns(
                pl.concat_list("cwe_cna"),
                # The NVD output learns from NVD's labels alone, and from text about no vulnerability.
                cwe_nvd=pl.when(pl.col("cwe_cna") == NO_VULNERABILITY).then(pl.concat_list("cwe_cna")),
                weight=1.0,
                nvd_weight=1.0,
            ),
        ],
        how="diagonal",
    )
    classes = [*ids, NO_VULNERABILITY]
    votes = [_shares(label_matrix(rows[labeller], classes)) for labeller in LABELLERS]
    targets = _shares(sum(votes[1:], votes[0]))
    counts = targets[: len(cves)].sum(axis=0)
    boost = targets @ np.minimum((counts + 5) / _COMMON_COUNT, 1) ** -_RARITY_POWER
    boost[len(cves) :] = 1
    illustrates = (np.arange(len(rows)) >= len(cves)) & (targets[:, -1].toarray() == 0)
    among_written, among_cves = (
        targets[part][:, :-1].sum(axis=0) + 1 for part in (illustrates, slice(len(cves)))
    )
    odds = np.log(among_written / among_written.sum() * among_cves.sum() / among_cves)
    return Examples(
        rows["description"].to_list(),
        len(cves),
        targets,
        (rows["weight"].to_numpy() * np.maximum(boost, 1)).astype(np.float32),
        votes[0],
        rows["nvd_weight"].to_numpy().astype(np.float32),
        label_matrix(pl.Series([_conditions(v) for v in rows["cvss"]], dtype=pl.List(str)), CONDITIONS),
        illustrates,
        np.append(odds, np.float32(0)).astype(np.float32),
        described,
    )


def _shares(labels: csr_array) -> csr_array:
    return csr_array(diags_array(1 / np.maximum(labels.sum(axis=1), 1)) @ labels, dtype=np.float32)


def _conditions(vector: str | None) -> list[str]:
    """Version 2 scores the same flaw too differently to learn from."""
    parsed = parse_cvss(vector) if vector and vector.startswith("CVSS:") else None
    return list(parsed.conditions) if parsed else []


def catalogue_texts(knowledge: Knowledge, cwe: str) -> list[str]:
    name, prose = knowledge[cwe].name, knowledge.prose[cwe]
    return list(filter(None, [cwe, f"{cwe} {name}", name, prose.definition, prose.details, *prose.terms]))


def described_examples(
    knowledge: Knowledge, ids: Sequence[str], unseen: Collection[str]
) -> dict[str, list[str]]:
    described: dict[str, list[str]] = defaultdict(list)
    for cwe in ids:
        observed = knowledge.prose[cwe].examples
        described[cwe] += [seen.text for seen in observed if not any(cve in unseen for cve in seen.cves)]
    written = pl.read_csv(MODEL_WRITTEN / "weakness_examples.tsv", separator="\t", quote_char=None)
    for cwe, text in written.iter_rows():
        described[cwe].append(text)
    return described


def _other_texts(random: np.random.Generator) -> list[str]:
    """Written texts, the same joined into longer ones, their words shuffled, and keyboard noise."""
    written = (MODEL_WRITTEN / "other_texts.txt").read_text("utf-8").splitlines()
    words = " ".join(written).split()
    letters = list(string.ascii_lowercase + string.digits + " " * 8)
    made = [
        glue.join(random.choice(parts, random.integers(shortest, longest)))
        for parts, glue, shortest, longest in (
            (written, " ", 2, 12),
            (words, " ", 1, 40),
            (letters, "", 3, 300),
        )
        for _ in range(len(written) // 2)
    ]
    return written * _OTHER_TEXT_COPIES + made
