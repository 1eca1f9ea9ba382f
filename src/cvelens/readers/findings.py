"""What scanners have in common: findings, packages, vectors, and bulletins that list several CVEs."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from sys import intern
from urllib.parse import unquote

from msgspec.structs import replace

from cvelens.domain.asset import Asset
from cvelens.domain.cvss import parse_cvss
from cvelens.domain.ids import cves_in, is_cve
from cvelens.domain.incomplete import Cause, Incomplete
from cvelens.domain.vulnerability import Finding, FixState, Vulnerability
from cvelens.readers.ecosystems import ecosystem_of
from cvelens.readers.node import FailedScanError
from cvelens.readers.words import dismissal_of, iso_date, severity_of, state_of

# A bulletin's item ends with the CVEs that it is about: `- A flaw in ... (CVE-1, CVE-2)`.
_ITEM_START = re.compile(r"^[ \t]*[-*] ", re.MULTILINE)
_ITEM_END = re.compile(r"\((CVE-[-CVE\d,/\s]+)\)")


def finding(
    asset: str = "",
    package: str = "",
    version: str = "",
    fix: str = "",
    severity: str = "",
    state: str = "",
    location: str = "",
    purl: str = "",
    *,
    ecosystem: str = "",
    if_unfixed: FixState | None = None,
    check: str = "",
) -> Finding:
    """A finding from a scanner's own words. `if_unfixed` is what an empty `fix` means in its format."""
    if purl and not package:
        package, installed = package_of(purl)
        version = version or installed
    has_purl = purl.startswith("pkg:")
    return Finding(
        _interned(asset),
        _interned(package),
        _interned(version),
        _interned(fix),
        severity_of(severity),
        state_of(state),
        _interned(location) if location != asset else None,
        _interned(purl) if has_purl else None,
        analysis=dismissal_of(state),
        ecosystem=ecosystem_of(ecosystem) if package and not has_purl else None,
        fix_state=None if fix.strip() else if_unfixed,
        check=_interned(check),
    )


def _interned(text: str) -> str | None:
    # A large scan repeats the same few names a million times.
    return intern(text.strip()) or None


def scanned(*assets: str, on: str = "") -> list[Asset]:
    """The rows that say which assets a scan covered, so that one with no findings counts as clean.

    `on` is the scan's date or time in ISO 8601, where the report has one.
    """
    return [Asset(name, scanned=iso_date(on)) for asset in assets if (name := asset.strip())]


def port_of(port: str, protocol: str) -> str:
    """Scanners write port 0 for the host as a whole."""
    return "" if port in ("", "0") else f"{port}/{protocol.lower()}".rstrip("/")


def failed_scan(cause: str, *, has_results: bool) -> Incomplete:
    """The notice that a scan failed in part. Where it found nothing before it failed, this raises instead."""
    cause = " ".join(cause.split())[:300]
    if not has_results:
        raise FailedScanError(f"the scan failed: {cause}")
    return Incomplete(Cause.SCAN, f"the scan is not complete: {cause}")


def issued_by(tool: str, row: Vulnerability) -> Vulnerability:
    """A row whose id, unless it is a CVE, holds in all that tool's reports and not only in this file."""
    return row if row.error or is_cve(row.id) else replace(row, issued=True, scope=row.scope or tool)


def qualified_name(group: str, name: str) -> str:
    """A package's name with its group: `org.acme:core` in Maven, `@acme/core` in npm."""
    return f"{group}{'/' if group.startswith('@') else ':'}{name}" if group else name


def image_digest(*references: str) -> str:
    """The digest in the first reference to an image, such as `acme/shop@sha256:...`, that is given."""
    return next(filter(None, references), "").rpartition("@")[2]


def package_of(reference: str) -> tuple[str, str]:
    """The name and version in a package URL. Any other reference is a name."""
    purl = re.match(r"pkg:[^/]+/(@?[^@?#]+)(?:@([^?#]+))?", unquote(reference))
    return (purl[1], purl[2] or "") if purl else (reference, "")


def best_vector(vectors: Iterable[str]) -> str | None:
    """The first valid vector of version 3, which most records use, else of 4, else of 2.

    If all are broken, the first is returned, so that the result can note it.
    """
    return min(filter(None, vectors), key=_preference, default=None)


def _preference(vector: str) -> int:
    """Lower is better."""
    parsed = parse_cvss(vector)
    return {"CVSS:3": 0, "CVSS:4": 1}.get(parsed.vector[:6], 2) if parsed else 3


def prose(*parts: str) -> str:
    """A title and its text as one description, without a part that another repeats."""
    texts = list(dict.fromkeys(filter(None, map(str.strip, parts))))
    return "\n\n".join(
        text
        for text in texts
        if not any(len(other) > len(text) and text.rstrip(". ") in other for other in texts)
    )


def bulletin(
    check: str, cves: str, text: str, cwe: str, cvss: str | None, found: Finding
) -> Iterator[Vulnerability]:
    """A network scanner's check: one row for each CVE that it lists, or one under the check's own id."""
    return (replace(row, findings=(found,)) for row in _split(check, cves, text, cwe, cvss))


@lru_cache(maxsize=1024)
def _split(check: str, listed: str, text: str, cwe: str, cvss: str | None) -> list[Vulnerability]:
    cves, passages = cves_in(listed), dict(_passages(text))
    if not cves:
        return [replace(Vulnerability.of(check, text, cwe, cvss), issued=True)]
    if len({*cves, *passages}) == 1:
        return [Vulnerability.of(cves[0], passages.get(cves[0], text), cwe, cvss)]
    # The bulletin's CWEs and vector belong to some of its CVEs, and it does not say which.
    return [Vulnerability(cve, passages.get(cve, text), borrowed=cve not in passages) for cve in cves]


def _passages(text: str) -> Iterable[tuple[str, str]]:
    for item in _ITEM_START.split(text)[1:]:
        for end in list(_ITEM_END.finditer(item))[-1:]:
            if passage := " ".join(item[: end.start()].split()):
                yield from ((cve, passage) for cve in cves_in(end[1]))
