"""Nuclei's results, as JSON Lines or as a list. Early versions spell the members otherwise."""

import re
from collections.abc import Iterator

from cvelens.domain.incomplete import Cause, Incomplete
from cvelens.domain.vulnerability import FindingState, Row, Severity
from cvelens.readers.findings import scanned
from cvelens.readers.layout import Level, text_at
from cvelens.readers.node import Node
from cvelens.readers.words import severity_of

_HOST = re.compile(r"(?:\w+://(?:[^/@]*@)?)?(\[[^\]]*\]|[^/?#]*?)(?::\d+)?(?:[/?#]|$)")


def read(result: Node) -> Iterator[Row]:
    """With `-matcher-status`, Nuclei also writes the templates that did not match."""
    if result.at("matcher-status").value is not False:
        yield from _MATCH.read(result)
    elif result.text("error"):
        yield Incomplete(Cause.SCAN, f"Nuclei could not run every template against {_host(result)}")
    else:
        yield from scanned(_host(result), on=result.text("timestamp"))


def _host(result: Node) -> str:
    """The host's name, from a target that may be a URL. A scan of files has a path instead."""
    target = text_at(result, "host | ip | path")
    host = _HOST.match(target)
    is_bare_ipv6 = "://" not in target and target.count(":") > 1 and not target.startswith("[")
    return host[1].strip("[]") if host and host[1] and not is_bare_ipv6 else target


def _location(result: Node) -> str:
    """Without the query, whose payload differs from scan to scan, and without a password."""
    return re.sub(r"(?<=://)[^/@]*@", "", text_at(result, "matched-at | matched").partition("?")[0], count=1)


def _state(result: Node) -> str:
    return FindingState.INFORMATIONAL if severity_of(result.text("info", "severity")) is Severity.NONE else ""


_MATCH = Level(
    id="template-id | templateID",
    aliases="info.classification.cve-id",
    title="info.name",
    description="info.description",
    cwe="info.classification.cwe-id",
    cvss="info.classification.cvss-metrics",
    epss="info.classification.epss-score",
    asset=_host,
    location=_location,
    fix="info.remediation",
    check="info.name",
    severity="info.severity",
    state=_state,
)
