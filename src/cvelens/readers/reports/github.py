"""Dependabot alerts and advisories from GitHub's REST and GraphQL APIs, which differ mostly in spelling."""

from collections.abc import Iterable, Iterator

from cvelens.domain.vulnerability import Finding, FindingState, FixState, Row, Vulnerability
from cvelens.readers.findings import best_vector, finding, prose, scanned
from cvelens.readers.node import Node, ReportError


def is_query(reply: Node) -> bool:
    return any(True for _ in _repositories(reply.at("data")))


def read_query(reply: Node) -> Iterator[Row]:
    if reply.at("errors"):
        raise ReportError(f"the query failed: {reply.first('errors').text('message')}")
    for repository in _repositories(reply.at("data")):
        name = repository.text("nameWithOwner") or repository.text("name")
        yield from scanned(name)
        for alert in _items(repository.at("vulnerabilityAlerts")):
            yield from read_alert(alert, name)


def read_alert(alert: Node, repository: str = "") -> Iterator[Vulnerability]:
    flaw = _either(alert, "security_vulnerability", "securityVulnerability")
    advisory = _either(alert, "security_advisory", "securityAdvisory") or flaw.at("advisory")
    if not advisory:
        raise ReportError("an alert has no advisory; ask for `securityAdvisory` in the query")
    manifest = alert.text("dependency", "manifest_path") or alert.text("vulnerableManifestPath")
    from_link = alert.text("html_url").partition("/security/")[0].split("/", 3)[3:]
    repository = _either(alert.at("repository"), "full_name", "nameWithOwner").text() or repository
    requirement = alert.text("vulnerableRequirements")
    found = finding(
        repository or "".join(from_link) or manifest,
        flaw.text("package", "name") or alert.text("dependency", "package", "name"),
        requirement.removeprefix("= "),
        _either(flaw, "first_patched_version", "firstPatchedVersion").text("identifier"),
        flaw.text("severity") or advisory.text("severity"),
        alert.text("state") or _state_by_date(alert),
        manifest,
        ecosystem=flaw.text("package", "ecosystem") or alert.text("dependency", "package", "ecosystem"),
        # A GraphQL query may not have asked for the fix.
        if_unfixed=FixState.NO_FIX
        if "first_patched_version" in flaw or "firstPatchedVersion" in flaw
        else None,
    )
    return read_advisory(advisory, [found])


def read_advisory(advisory: Node, findings: Iterable[Finding] = ()) -> Iterator[Vulnerability]:
    names = [_either(advisory, "ghsa_id", "ghsaId").text(), advisory.text("cve_id")]
    names = list(filter(None, [*names, *(entry.text("value") for entry in advisory.each("identifiers"))]))
    scores = [score for _, score in _either(advisory, "cvss_severities", "cvssSeverities").members()]
    epss = advisory.at("epss")
    yield Vulnerability.of(
        next(iter(names), None),
        prose(advisory.text("summary"), advisory.text("description")),
        ", ".join(_either(cwe, "cwe_id", "cweId").text() for cwe in _items(advisory.at("cwes"))),
        best_vector(
            _either(s, "vector_string", "vectorString").text() for s in (advisory.at("cvss"), *scores)
        ),
        aliases=names,
        findings=findings,
        rejected=bool(_either(advisory, "withdrawn_at", "withdrawnAt")),
        is_record=True,
        epss=(epss.first() if epss.is_list else epss).number("percentage"),
    )


def _state_by_date(alert: Node) -> FindingState:
    if alert.at("fixedAt"):
        return FindingState.FIXED
    return (
        FindingState.DISMISSED if _either(alert, "dismissedAt", "autoDismissedAt") else FindingState.AFFECTED
    )


def _either(node: Node, name: str, other: str) -> Node:
    return node.at(name) or node.at(other)


def _items(connection: Node) -> Iterable[Node]:
    """A REST list, or a GraphQL connection in either of its forms."""
    if connection.is_list:
        return connection.each()
    return [*connection.each("nodes"), *(edge.at("node") for edge in connection.each("edges"))]


def _repositories(node: Node) -> Iterator[Node]:
    """The query decides how deep they lie: under `repository`, `search` or `organization`."""
    if "vulnerabilityAlerts" in node:
        yield node
    elif node.is_object or node.is_list:
        for child in node.each() if node.is_list else dict(node.members()).values():
            yield from _repositories(child)
