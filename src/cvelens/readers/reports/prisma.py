"""Prisma Cloud, formerly Twistlock: twistcli's report, the API's images and hosts, and its CSV."""

from collections.abc import Iterator

from cvelens.domain.vulnerability import FixState
from cvelens.readers.layout import Level, text_at
from cvelens.readers.node import Node

_ABANDONED = ("will not fix", "won't fix", "out of support scope", "end-of-life", "ignored")


def is_report(report: Node) -> bool:
    first = report.first("results")
    return (
        "vulnerabilityDistribution" in first
        or "entityInfo" in first
        or ("distro" in first and "packageName" in first.first("vulnerabilities"))
    )


def is_ci_scan(scan: Node) -> bool:
    return "vulnerabilityDistribution" in scan.at("entityInfo")


def _status(flaw: Node) -> dict[str, object]:
    """The vendor's status is `fixed in 1.2, 2.1`, or a word such as `open`, `needed` or `will not fix`."""
    status = text_at(flaw, "status | fixstatus")
    if status.lower().startswith("fixed in"):
        return {"fix": status[len("fixed in") :]}
    if status.lower().startswith("fixed") or ("cveid" in flaw and "fixstatus" not in flaw):
        return {}
    return {"if_unfixed": FixState.WILL_NOT_FIX if status.lower() in _ABANDONED else FixState.NO_FIX}


def _image(registry: str, repository: str, tag: str) -> str:
    name = "/".join(filter(None, (registry, repository)))
    return repository and ":".join(filter(None, (name, tag)))


def _asset(result: Node) -> str:
    tagged = _image(*(result.text("repoTag", part) for part in ("registry", "repo", "tag")))
    return tagged or text_at(result, "name | hostname | id | _id")


def _flaws(result: Node) -> Iterator[Node]:
    """Each vulnerability with its package's `ecosystem`, which only the list of packages may give."""
    kinds = {
        (package.text("name"), package.text("version")): text_at(group, "type | pkgsType")
        for group in result.objects(("packages",))
        for package in list(group.objects(("pkgs",))) or [group]
    }
    for flaw in result.objects(("vulnerabilities",)):
        name, _, binaries = flaw.text("packageName").partition(" (used in ")
        listed = kinds.get((name, flaw.text("packageVersion")), "os" if binaries else "")
        kind = flaw.text("packageType") or listed
        ecosystem = result.text("distro") if kind.lower() in ("os", "package") else kind
        yield Node(flaw.whole() | {"packageName": name, "ecosystem": ecosystem})


def _results(report: Node) -> Iterator[Node]:
    """Some versions of twistcli, and the API's list of CI scans, put each result in `entityInfo`."""
    results = report.objects(("results",)) if "results" in report else [report]
    return (result.at("entityInfo") or result for result in results)


def _table_asset(row: Node) -> str:
    tagged = _image(*map(row.text, ("registry", "repository", "tag")))
    return tagged or text_at(row, "hostname | name | id")


_FLAWS = Level(
    _flaws,
    more=_status,
    id="cve | id",
    description="description",
    cvss="vector | vecStr",
    package="packageName",
    version="packageVersion",
    ecosystem="ecosystem",
    location="packagePath",
    severity="severity",
)
REPORT = Level(_results, _FLAWS, asset=_asset, release="digest", scan_date="scanTime", failure="err")
_TABLE_FLAW = Level(
    # The other rows are compliance checks, or images in which nothing was found.
    only=lambda row: bool(row.text("cveid")),
    more=_status,
    id="cveid",
    description="description",
    package="sourcepackage | packages | packagename",
    version="packageversion",
    purl="purl",
    ecosystem=lambda row: row.text("distro" if row.text("type").lower() == "os" else "type"),
    location="packagepath",
    severity="severity",
)
TABLE_ROW = Level("", _TABLE_FLAW, asset=_table_asset, scan_date="scantime")
