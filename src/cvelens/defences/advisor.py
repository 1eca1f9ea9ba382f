"""The last step for each result: its defences and detections."""

from collections.abc import Iterator
from functools import cache, lru_cache, partial

from msgspec.structs import replace

from cvelens.defences.detections import Detections
from cvelens.defences.fix import Fixes
from cvelens.defences.flaws import flaw_of
from cvelens.defences.playbook import chosen_rules
from cvelens.defences.situation import Situation, root_causes, situation_of
from cvelens.domain.defence import Defence, Detection
from cvelens.domain.report import NO_FLAW_REASONS, Catalogue, Reference, Report, Result, Status
from cvelens.knowledge import Knowledge
from cvelens.knowledge.d3fend import d3fend


class Advisor:
    """Threads can share it. `with_prose` adds MITRE's definitions to the catalogue, where there are any."""

    def __init__(self, knowledge: Knowledge, *, with_prose: bool = False) -> None:
        self._knowledge, self._with_prose = knowledge, with_prose
        self._flaw_of = cache(partial(flaw_of, knowledge=knowledge))
        self._fixes, self._detections = Fixes(knowledge), Detections(knowledge)
        self._mitigations = lru_cache(maxsize=8192)(self._mitigations_for)

    def advised(self, report: Report) -> Report:
        """The report with each result's `defences` and `detections`, and their entries in its catalogue."""
        results = [self._advised(result) if _has_a_flaw(result) else result for result in report]
        defences = {(d.id, d.countermeasures) for result in results for d in result.defences}
        detections = {detection for result in results for detection in result.detections}
        added: Catalogue = {}
        for entry, countermeasures in defences:
            added[entry] = self._reference(entry)
            added |= {
                found: Reference(d3fend()[found].name, url=d3fend()[found].url) for found in countermeasures
            }
        for detection in detections:
            added.update(self._behind(detection))
        missing = {entry: added[entry] for entry in sorted(added.keys() - report.catalogue.keys())}
        return replace(report, results=results, catalogue=report.catalogue | missing)

    def completed(self, saved: Report) -> Report:
        """A saved report as it is, or with advice added if it is from before results had any."""
        is_older = any(result.techniques for result in saved) and not any(result.defences for result in saved)
        return self.advised(saved) if is_older else saved

    def _advised(self, result: Result) -> Result:
        causes = root_causes(result, self._flaw_of)
        situation = situation_of(result, tuple(dict.fromkeys(filter(None, map(self._flaw_of, causes)))))
        # A model folder's own catalogue may lack a mitigation that the rules name.
        fixes = tuple(fix for fix in self._fixes.of(result, causes, situation) if fix.id in self._knowledge)
        others = self._mitigations(situation, fixes[0].id if fixes else None)
        return replace(result, defences=fixes + others, detections=self._detections.of(result, situation))

    def _mitigations_for(self, situation: Situation, fix: str | None) -> tuple[Defence, ...]:
        """Those besides the one that is the fix."""
        return tuple(
            Defence(entry.id, entry.name, rule.reason, rule.purpose, technique, rule.countermeasures)
            for rule, technique in chosen_rules(situation)
            if rule.mitigation != fix and (entry := self._knowledge.get(rule.mitigation))
        )

    def _behind(self, detection: Detection) -> Iterator[tuple[str, Reference]]:
        yield detection.id, self._reference(detection.id)
        for analytic in self._knowledge[detection.id].analytics:
            if analytic.id in detection.analytics:
                definition = self._definition(analytic.id)
                yield (
                    analytic.id,
                    Reference(analytic.platform, definition=definition, log_sources=analytic.log_sources),
                )

    def _reference(self, entry_id: str) -> Reference:
        entry, definition = self._knowledge[entry_id], self._definition(entry_id)
        return Reference(entry.name, stix_id=entry.stix_id, definition=definition, created=entry.created)

    def _definition(self, entry_id: str) -> str:
        prose = self._knowledge.prose.get(entry_id) if self._with_prose else None
        return prose.first_paragraph if prose else ""


def _has_a_flaw(result: Result) -> bool:
    """A scanner's finding has one to fix, even if nothing describes it."""
    if result.status in (Status.REJECTED, Status.INVALID):
        return False
    return bool(result.findings) or not (
        result.status is Status.UNRESOLVED or result.reason in NO_FLAW_REASONS
    )
