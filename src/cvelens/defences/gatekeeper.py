"""Applying gates to a whole report. A gate passes only if it could examine every exposed result."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from cvelens.defences.gates import Gate
from cvelens.defences.risk import is_exposed
from cvelens.domain.gate_result import GateResult, GateState, Match
from cvelens.domain.incomplete import Cause, Incomplete
from cvelens.domain.report import Report, Settings


@dataclass
class _Seen:
    breaches: list[Match] = field(default_factory=list)
    near_misses: list[Match] = field(default_factory=list)
    blind_spots: set[Cause] = field(default_factory=set)


class Gatekeeper:
    """Watches a report go by, and then says how each gate ended."""

    def __init__(self, gates: Iterable[Gate], settings: Settings | None) -> None:
        self._settings = settings
        self._seen = {gate: _Seen() for gate in gates}

    @property
    def needed(self) -> set[Cause]:
        """The causes that would keep any of the gates from passing."""
        return {cause for gate in self._seen for cause in gate.blocked_by}

    def add(self, part: Report) -> None:
        for gate, seen in self._seen.items():
            for result in filter(is_exposed, part):
                if why := gate.breach(result):
                    seen.breaches.append(Match(result.id, why))
                    continue
                if why := gate.near_miss(result):
                    seen.near_misses.append(Match(result.id, why))
                if cause := gate.blind_spot(result, self._settings):
                    seen.blind_spots.add(cause)

    def left_out(self) -> Iterator[Incomplete]:
        """What the options of a saved report hid from these gates."""
        hindered = [gate.condition for gate, seen in self._seen.items() if Cause.OPTIONS in seen.blind_spots]
        if hindered:
            yield Incomplete(
                Cause.OPTIONS,
                f"the report lacks answers that --fail-on {','.join(hindered)} needs, through --only, --top, "
                "--no-curated or --no-decisions; run `cvelens map` on the saved report with this gate",
            )

    def results(self, incomplete: Iterable[Incomplete], allowed: set[Cause]) -> list[GateResult]:
        causes, results = {item.cause for item in incomplete}, []
        for gate, seen in self._seen.items():
            unchecked = (causes & gate.blocked_by) | seen.blind_spots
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
                )
            )
        return results
