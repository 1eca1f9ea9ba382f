"""`cargo audit --json`."""

import re
from collections.abc import Iterator

from cvelens.domain.vulnerability import FindingState, FixState
from cvelens.readers.layout import Level, always
from cvelens.readers.node import Node

# A patched range such as `>=0.13.10, <0.14.0` or `^0.2.3` starts with the version that has the fix.
_RANGE_START = re.compile(r"\s*(?:>=|[\^~=])?\s*(\d[^\s,]*)")


def _fix(entry: Node) -> str:
    # Early versions had the ranges in the advisory.
    ranges = entry.texts("versions", "patched") or entry.texts("advisory", "patched_versions")
    return ", ".join(start[1] if (start := _RANGE_START.match(one)) else one for one in ranges)


def _state(entry: Node) -> str:
    """Code that is unsound can be exploited, unlike a crate that is only unmaintained."""
    is_notice = entry.text("advisory", "informational") in ("unmaintained", "notice")
    return FindingState.INFORMATIONAL if is_notice else ""


def _entries(report: Node) -> Iterator[Node]:
    """Warnings are listed by kind, or in early versions all together. A yanked crate has no advisory."""
    yield from report.objects(("vulnerabilities", "list"))
    warnings = report.objects(("warnings",) if report.at("warnings").is_list else ("warnings", "*"))
    yield from (warning for warning in warnings if warning.at("advisory"))


REPORT = Level(
    _entries,
    id="advisory.id",
    aliases="advisory.aliases",
    title="advisory.title",
    description="advisory.description",
    cvss="advisory.cvss",
    package="package.name",
    version="package.version",
    ecosystem=always("cargo"),
    fix=_fix,
    if_unfixed=always(FixState.NO_FIX),
    state=_state,
)
