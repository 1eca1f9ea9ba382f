"""The structured evidence that every engine draws on: weaknesses, CAPEC patterns and CVSS conditions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvelens.domain.cvss import CONDITIONS, parse_cvss
from cvelens.domain.report import Evidence, EvidenceKind
from cvelens.domain.vulnerability import Vulnerability
from cvelens.knowledge import Kind, Knowledge, Relation
from cvelens.models.arrays import Floats, Ints
from cvelens.models.exact import Exact

_CONDITION_COLUMNS = {condition: column for column, condition in enumerate(CONDITIONS)}


def indicator(lists: Sequence[Iterable[str]], columns: Mapping[str, int]) -> Floats:
    """A row for each list, with a 1 in the column of each item that has one."""
    cells = [
        row * len(columns) + columns[i] for row, items in enumerate(lists) for i in items if i in columns
    ]
    matrix = np.zeros((len(lists), len(columns)), np.float32)
    matrix.ravel()[cells] = 1
    return matrix


def stated_conditions(records: Sequence[Vulnerability]) -> Floats:
    """Records by CONDITIONS."""
    parsed = (parse_cvss(record.cvss) if record.cvss else None for record in records)
    return indicator([vector.conditions if vector else () for vector in parsed], _CONDITION_COLUMNS)


@dataclass(frozen=True)
class Bridge:
    """The catalogues' paths from a weakness through an attack pattern to a parent technique."""

    patterns: dict[tuple[str, str], str]
    """For a CWE or CAPEC id and a technique, the pattern that joins them."""
    from_weaknesses: Floats
    from_patterns: dict[str, list[int]]

    @classmethod
    def build(cls, knowledge: Knowledge, weaknesses: Sequence[str], techniques: Sequence[str]) -> Bridge:
        row_of = {cwe: row for row, cwe in enumerate(weaknesses)}
        column_of = {technique: column for column, technique in enumerate(techniques)}
        bridge = cls({}, np.zeros((len(weaknesses), len(techniques)), np.float32), {})
        for capec in knowledge.ids(Kind.PATTERN):
            parents = map(knowledge.parent_technique, knowledge.targets(capec, Relation.MAPS_TO))
            for technique in (parent for parent in parents if parent and parent in column_of):
                bridge.from_patterns.setdefault(capec, []).append(column_of[technique])
                bridge.patterns[capec, technique] = capec
                for cwe in filter(row_of.__contains__, knowledge.sources(Relation.EXPLOITED_BY, capec)):
                    bridge.patterns.setdefault((cwe, technique), capec)
                    bridge.from_weaknesses[row_of[cwe], column_of[technique]] = 1
        # A broad weakness links to dozens of techniques, and says little about each.
        bridge.from_weaknesses[:] /= np.sqrt(np.maximum(bridge.from_weaknesses.sum(axis=1, keepdims=True), 1))
        return bridge

    def evidence(self, knowledge: Knowledge, origin: str, technique: str) -> Evidence | None:
        """The path from a CWE or a CAPEC pattern to a technique, in words, if there is one."""
        if not (capec := self.patterns.get((origin, technique))):
            return None
        from_pattern = f"{capec} {knowledge[capec].name} → {technique}"
        return Evidence(EvidenceKind.PATH, from_pattern if origin == capec else f"{origin} → {from_pattern}")

    def strength(self, records: Sequence[Vulnerability], weaknesses: Floats) -> Floats:
        """Records by techniques, from each record's weaknesses and its own CAPEC ids."""
        linked, links = self._linked
        strength = links(weaknesses.take(linked, axis=1))
        for row, record in enumerate(records):
            for capec in record.capec:
                strength[row, self.from_patterns.get(capec, [])] = 1
        return strength

    @cached_property
    def _linked(self) -> tuple[Ints, Exact]:
        """The weaknesses that have any path, as most have none, and their rows."""
        linked = np.flatnonzero(self.from_weaknesses.any(axis=1))
        return linked, Exact(self.from_weaknesses[linked])
