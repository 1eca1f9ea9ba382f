"""Applying gates to a whole report. A gate passes only if it could examine every exposed result."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from cvelens.defences.baseline import is_new
from cvelens.defences.gates import Gate
from cvelens.defences.gates_on_scores import EPSS, EpssGate, SeverityGate, unrated
from cvelens.defences.risk import is_exposed
from cvelens.domain.gate_result import GateResult, GateState, Match
from cvelens.domain.incomplete import EXAMPLES, Cause, Incomplete, first_ids
from cvelens.domain.report import Report, Result, Settings
from cvelens.domain.vulnerability import Finding
from cvelens.text.display import counted

# What a vulnerability without findings is judged by: it is open, and nobody has said where.
_SOMEWHERE = (Finding(),)


@dataclass
class _Seen:
    """What one gate has met so far."""

    breaches: list[Match] = field(default_factory=list)
    near_misses: list[Match] = field(default_factory=list)
    waived: list[Match] = field(default_factory=list)
    blind_spots: defaultdict[Cause, list[str]] = field(default_factory=lambda: defaultdict(list))
    """The ids that it could not examine, by cause."""
    unrated: set[tuple[str, str | None]] = field(default_factory=set)
    """The id and asset of each finding that a gate on severity met without one."""


class Gatekeeper:
    """Watches a report go by, and then says how each gate ended.

    With `only_new`, gates pass over what the baseline had; with `only_fixable`, over what has no fix.
    """

    def __init__(
        self,
        gates: Iterable[Gate],
        settings: Settings | None,
        *,
        only_new: bool = False,
        only_fixable: bool = False,
    ) -> None:
        self._settings, self._only_new, self._only_fixable = settings, only_new, only_fixable
        self._seen = {gate: _Seen() for gate in gates}
        self._rated_assets: set[str] = set()
        self._has_epss = False

    @property
    def needed(self) -> set[Cause]:
        """The causes that would keep any of the gates from passing."""
        return {cause for gate in self._seen for cause in gate.blocked_by}

    def add(self, part: Report) -> None:
        self._has_epss |= EPSS in part.versions
        for result in part if self._seen else ():
            self._rated_assets.update(f.asset for f in result.findings if f.asset and f.severity)
            if is_exposed(result):
                self._judge(result)

    def left_out(self) -> Iterator[Incomplete]:
        """What the report lacks that only these gates need."""
        hindered = [gate.condition for gate, seen in self._seen.items() if Cause.OPTIONS in seen.blind_spots]
        if hindered:
            yield Incomplete(
                Cause.OPTIONS,
                f"the report lacks answers that --fail-on {','.join(hindered)} needs, through --only, --top, "
                "--no-curated or --no-decisions; run `cvelens map` on the saved report with this gate",
            )
        if not self._has_epss and any(isinstance(gate, EpssGate) for gate in self._seen):
            why = "as the store had no copy when the report was made"
            yield Incomplete(Cause.EPSS, f"EPSS was not checked, {why}; run `cvelens update` and map again")
        if ids := sorted({name for seen in self._seen.values() for name in self._blocking_unrated(seen)}):
            number = counted(len(ids), "exposed vulnerability has", "exposed vulnerabilities have")
            remedy = "give a severity or a CVSS vector, or run `cvelens update`"
            message = f"{number} no severity ({first_ids(ids, len(ids))}); {remedy}"
            yield Incomplete(Cause.SEVERITY, message, tuple(ids[:EXAMPLES]))

    def results(self, incomplete: Iterable[Incomplete], allowed: set[Cause]) -> list[GateResult]:
        causes, results = {item.cause for item in incomplete}, []
        for gate, seen in self._seen.items():
            unchecked = (causes & gate.blocked_by) | set(seen.blind_spots)
            if self._blocking_unrated(seen):
                unchecked.add(Cause.SEVERITY)
            blocking = sorted(unchecked - allowed)
            if seen.breaches:
                state = GateState.TRIPPED
            else:
                state = GateState.INCOMPLETE if blocking else GateState.PASSED
            results.append(
                GateResult(
                    gate.condition,
                    gate.name,
                    state,
                    seen.breaches,
                    seen.near_misses,
                    blocked_by=blocking,
                    allowed=sorted(unchecked & allowed),
                    waived=seen.waived,
                )
            )
        return results

    def _judge(self, result: Result) -> None:
        exposed = tuple(finding for finding in result.findings if finding.exposed) or _SOMEWHERE
        judged, waivers = exposed, []
        if self._only_new:
            judged = tuple(finding for finding in exposed if is_new(finding, result))
            waivers += ["in the baseline"] * (len(judged) < len(exposed))
        # A format that says nothing of fixes leaves `fix_state` unset, and its findings are judged.
        if self._only_fixable and any(finding.fix_state for finding in judged):
            judged = tuple(finding for finding in judged if not finding.fix_state)
            waivers.append("no fix")
        whole, narrowed = replace(result, findings=exposed), replace(result, findings=judged)
        for gate, seen in self._seen.items():
            if judged and (why := gate.breach(narrowed)):
                seen.breaches.append(Match(result.id, why))
                continue
            if waivers and (why := gate.breach(whole)):
                seen.waived.append(Match(result.id, f"{why}; {' or '.join(waivers)}"))
            if judged:
                self._note_doubts(gate, narrowed)

    def _note_doubts(self, gate: Gate, result: Result) -> None:
        """For a result that does not trip the gate."""
        seen = self._seen[gate]
        if why := gate.near_miss(result):
            seen.near_misses.append(Match(result.id, why))
        if cause := gate.blind_spot(result, self._settings):
            seen.blind_spots[cause].append(result.id)
        if isinstance(gate, SeverityGate):
            seen.unrated.update((result.id, finding.asset) for finding in unrated(result))

    def _blocking_unrated(self, seen: _Seen) -> set[str]:
        """The ids whose want of a severity blocks a gate.

        A scanner that rated other findings on the asset has looked, and says that this one has no rating
        yet, as happens in most real scans. If it rated none, the gate has had nothing to go by.
        """
        unseen = {name for name, asset in seen.unrated if asset not in self._rated_assets}
        return unseen.union(seen.blind_spots.get(Cause.SEVERITY, ()))
