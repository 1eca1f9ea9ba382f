"""What the statements of `--vex` did to a report."""

import msgspec

from cvelens.domain.vulnerability import Finding


class VexStatement(msgspec.Struct, frozen=True, gc=False):
    """What one document says of one vulnerability in one product or package."""

    id: str
    document: str
    subject: Finding
    """What it names, with the state and the justification that it gives."""


class RuledOut(msgspec.Struct, frozen=True, gc=False):
    """A finding that was open until a statement closed it. It also stays among its result's findings."""

    id: str
    document: str
    finding: Finding
    """With the statement's state, and its justification in `analysis`."""


class VexSummary(msgspec.Struct, frozen=True):
    statements: int
    """How many were read. A statement on several products counts once for each."""
    suppressed: list[RuledOut]
    unmatched: int
    """How many statements named no finding of the report."""
    unmatched_statements: list[VexStatement]
    """The first of those, as a vendor's document can have many thousands."""
