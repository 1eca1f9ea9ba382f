"""What a run returns."""

from collections import Counter
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING

from cvelens.domain.asset import Asset
from cvelens.domain.change import Changes
from cvelens.domain.errors import CvelensError
from cvelens.domain.gate_result import GateResult, GateState
from cvelens.domain.incomplete import Incomplete, causes_of
from cvelens.domain.report import Report, Status
from cvelens.domain.vex import VexSummary
from cvelens.text.display import counted
from cvelens.writers.formats import Layout

if TYPE_CHECKING:
    from cvelens.defences.fleet import Summary


class ExitCode(IntEnum):
    DONE = 0
    NOT_CHECKED = 2
    """Bad usage or input, or a gate that could not check everything."""
    GATE_TRIPPED = 3


@dataclass(frozen=True)
class Outcome:
    """How a run ended: its exit code and gates, what was incomplete, and its report and summary."""

    exit_code: ExitCode
    statuses: Counter[Status]
    layout: Layout = field(compare=False)
    """How the report was written."""
    _report: Report
    has_results: bool
    """Whether they were kept. Those that go to a stream are not."""

    def __repr__(self) -> str:
        facts = [f"exit code {self.exit_code.value}", counted(self.statuses.total(), "result")]
        facts += [f"{gate.gate} {gate.state}" for gate in self.gates]
        if self.incomplete:
            facts.append(f"incomplete: {', '.join(causes_of(self.incomplete))}")
        return f"<Outcome: {'; '.join(facts)}>"

    @property
    def gates(self) -> list[GateResult]:
        return self._report.gates

    @property
    def incomplete(self) -> list[Incomplete]:
        """What could not be checked, whether or not a gate was asked for."""
        return self._report.incomplete

    @property
    def assets(self) -> list[Asset]:
        return self._report.assets

    @property
    def changes(self) -> Changes | None:
        return self._report.changes

    @property
    def vex(self) -> VexSummary | None:
        return self._report.vex

    @property
    def passed(self) -> bool:
        """Every gate passed and, with `strict`, every row was valid."""
        return self.exit_code is ExitCode.DONE

    @property
    def tripped(self) -> list[GateResult]:
        return [gate for gate in self.gates if gate.state is GateState.TRIPPED]

    @property
    def report(self) -> Report:
        if not self.has_results:
            raise CvelensError("the results went to a stream, and were not kept")
        return self._report

    @cached_property
    def summary(self) -> Summary:
        """The fleet summary, with detection gaps if coverage was given."""
        fleet = self.layout.fleet
        if fleet.is_empty:
            fleet.add(self.report)
        return fleet.summary()


def exit_code(gates: list[GateResult], *, refused_rows: bool) -> ExitCode:
    """`refused_rows` is whether `strict` met an invalid row. That outranks every gate."""
    states = {gate.state for gate in gates}
    if refused_rows:
        return ExitCode.NOT_CHECKED
    if GateState.TRIPPED in states:
        return ExitCode.GATE_TRIPPED
    return ExitCode.NOT_CHECKED if GateState.INCOMPLETE in states else ExitCode.DONE
