"""`snyk test --json` and `snyk container test --json`, for one project or a list of them."""

import re

from cvelens.domain.ids import public_id
from cvelens.domain.vulnerability import FindingState, FixState
from cvelens.readers.layout import Level, always, text_at
from cvelens.readers.node import Node

_IMAGE = "docker-image|"
# The sections after the first explain the kind of flaw in general, and list fixes and links.
_LATER_SECTIONS = re.compile(r"\n#+ *(?:Details|Remediation|References|PoC|Workaround)\b", re.IGNORECASE)
_BOILERPLATE = re.compile(
    r"^(?:#+ .*|\*\*_Note:_\*\* _Versions mentioned.*|_See `How to fix.*)$", re.MULTILINE
)


def _asset(project: Node) -> str:
    """An image's tag is only in `path`, where Snyk writes the image's name again after it."""
    name = project.text("projectName")
    if not name.startswith(_IMAGE):
        return name or project.text("path")
    name = name.removeprefix(_IMAGE)
    before, found, after = project.text("path").partition(name)
    return before + name + after.partition("/")[0] if found else name


def _description(flaw: Node) -> str:
    text = _LATER_SECTIONS.split(flaw.text("description"), maxsplit=1)[0]
    # Before these words stands what the package is for.
    _, words, rest = text.partition("Affected versions of this package")
    return words + rest or _BOILERPLATE.sub("", text)


def _package(flaw: Node) -> str:
    """A distribution's package is named `source/binary`, and the binary is what is installed."""
    name = text_at(flaw, "name | packageName")
    return name.rpartition("/")[2] if flaw.text("language") == "linux" else name


def _flaws(path: str, state: str = "") -> Level:
    return Level(
        path,
        only=lambda flaw: flaw.text("type") != "license",
        id="id",
        aliases="identifiers.CVE | identifiers.GHSA",
        title=lambda flaw: "" if public_id(flaw.text("title")) else flaw.text("title"),
        description=_description,
        cwe="identifiers.CWE",
        cvss="CVSSv3 | cvssSources.vector | cvssDetails.cvssV3Vector",
        epss="epssDetails.probability",
        package=_package,
        version="version",
        ecosystem="packageManager",
        fix="fixedIn | nearestFixedInVersion",
        if_unfixed=lambda flaw: FixState.NO_FIX if "fixedIn" in flaw else None,
        severity="severityWithCritical | severity",
        state=always(state),
    )


_LISTS = (
    _flaws("vulnerabilities"),
    _flaws("filtered.ignore", FindingState.DISMISSED),
    _flaws("filtered.patch", FindingState.FIXED),
)
_FILE = "displayTargetFile | targetFile"

PROJECT = Level(
    "",
    *_LISTS,
    Level("applications", *_LISTS, location=_FILE, failure="error"),
    asset=_asset,
    location=_FILE,
    failure="error",
)
FLAW = _flaws("")
"""One member of `vulnerabilities`, as people cut them out of a report."""
