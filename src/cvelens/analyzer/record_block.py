"""A CVE record block with the answers that an analyst chooses, who may know more than the models."""

from collections.abc import Collection

from msgspec.structs import replace

from cvelens.analyzer.models import Models
from cvelens.domain.attack_pattern import AttackPattern
from cvelens.domain.errors import CvelensError
from cvelens.domain.report import NO_FLAW_REASONS, Result, Source, Verdict, Weakness
from cvelens.domain.vulnerability import Vulnerability
from cvelens.knowledge import Knowledge
from cvelens.writers.cve_record import Selection, block_of, reliable


def candidates(result: Result, knowledge: Knowledge) -> list[Weakness]:
    """The weaknesses that may go into the result's block: its own, and any broader one that it supports."""
    found = list(result.weaknesses)
    if (broader := result.broader) and all(weakness.id != broader.id for weakness in found):
        usage = knowledge[broader.id].usage
        found.append(Weakness(broader.id, broader.name, broader.confidence, Source.PREDICTED, usage))
    return [weakness for weakness in found if weakness.usage != "Prohibited"]


def proposed(result: Result, knowledge: Knowledge) -> list[str]:
    """The ids to start from: the reliable answers, and the likeliest weakness where none is reliable."""
    weaknesses, _, techniques, _ = reliable(result)
    if not weaknesses and result.reason not in NO_FLAW_REASONS:
        weaknesses = candidates(result, knowledge)[:1]
    return [answer.id for answer in (*weaknesses, *techniques)]


def chosen_block(
    result: Result, ids: Collection[str], models: Models, *, with_patterns: bool, with_metrics: bool
) -> dict[str, object]:
    """The block with these of the result's `candidates` and techniques. Raises if an id is neither."""
    weaknesses = [weakness for weakness in candidates(result, models.knowledge) if weakness.id in ids]
    techniques = [technique for technique in result.techniques if technique.id in ids]
    if unknown := set(ids).difference(answer.id for answer in (*weaknesses, *techniques)):
        raise CvelensError(f"{min(unknown)[:80]} is not among the answers; accept it first")
    patterns = _patterns(result, weaknesses, models) if with_patterns else []
    selection = Selection(weaknesses, patterns, techniques, with_metrics)
    return block_of(result, selection, models.versions["attack"])


def _patterns(result: Result, weaknesses: list[Weakness], models: Models) -> list[AttackPattern]:
    """Those that the record states, or else a likely one for each weakness, taken as sure."""
    if stated := [pattern for pattern in result.attack_patterns if not pattern.predicted_for]:
        return stated
    records = [Vulnerability(result.id, result.description)] * len(weaknesses)
    alone = ([replace(weakness, verdict=None)] for weakness in weaknesses)
    found = models.patterns.of(records, alone, [Verdict.SURE] * len(weaknesses))
    return [pattern for patterns in found for pattern in patterns]
