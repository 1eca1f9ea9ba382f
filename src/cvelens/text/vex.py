"""What VEX statements did, in words."""

from cvelens.domain.vex import VexSummary
from cvelens.domain.vulnerability import Finding
from cvelens.text.display import counted, one_line


def vex_line(summary: VexSummary) -> str:
    """`VEX ruled out 2 findings; 1 of 3 statements matched nothing`."""
    ruled_out = f"VEX ruled out {counted(len(summary.suppressed), 'finding')}"
    return f"{ruled_out}; {summary.unmatched:,} of {counted(summary.statements, 'statement')} matched nothing"


def justification(finding: Finding) -> str:
    """Why a finding is closed: `not affected: code not reachable. Only the tests load it.`"""
    state, analysis = finding.state.replace("_", " "), finding.analysis
    if not analysis:
        return state
    reason = f"{state}: {analysis.justification.replace('_', ' ')}" if analysis.justification else state
    return one_line(f"{reason}. {analysis.detail}" if analysis.detail else reason)
