"""Which results are doubtful enough to queue for an analyst's review."""

from cvelens.defences.risk import is_exposed, risk
from cvelens.domain.report import FlagKind, Report, Result, Status, Verdict
from cvelens.domain.vulnerability import Vulnerability
from cvelens.store.decisions import Decisions
from cvelens.writers.result_view import is_stray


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


def queue_doubtful(
    decisions: Decisions, part: Report, records: list[Vulnerability], total: int, *, uploaded: bool
) -> None:
    """Queue the records behind a part's doubtful results. With its first argument bound, it is a `Watcher`.

    An uploaded stray file is left out.
    """
    decisions.enqueue(
        (record, risk(result))
        for record, result in zip(records, part, strict=True)
        if doubt(result) and not (uploaded and is_stray(result, total))
    )
