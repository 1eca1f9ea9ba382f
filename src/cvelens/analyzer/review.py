"""Which results are doubtful enough to queue for an analyst's review."""

from cvelens.defences.risk import is_exposed
from cvelens.domain.report import FlagKind, Result, Status, Verdict


def doubt(result: Result) -> str | None:
    """Why the result belongs in the queue, if it does."""
    if not is_exposed(result):
        return None
    if any(flag.kind is FlagKind.CONTRADICTED for flag in result.flags):
        return "contradicted"
    if result.status is Status.UNSURE:
        return "unsure"
    if any(flaw.verdict is Verdict.UNSURE for flaw in result.flaws):
        return "unsure of a flaw"
    return "unsure of the weakness" if result.weakness_verdict is Verdict.UNSURE else None
