"""CVE ids that stand in a known report where its reader does not look, as a new version may put them."""

import re
from collections.abc import Iterator, Set

from msgspec import Raw

from cvelens.domain.ids import is_cve
from cvelens.readers.cve_values import is_about_others
from cvelens.readers.node import Node

_QUOTED_CVE = re.compile(rb'"(CVE-\d{4}-\d{4,19})"')


def stray_cves(report: Node, read: Set[str]) -> Iterator[tuple[str, str]]:
    """Each CVE that is a whole value or a member's name, and is not in `read`, with the path to it."""
    return _strays(report.value, read, "")


def _strays(value: object, read: Set[str], path: str) -> Iterator[tuple[str, str]]:
    # A search of its bytes spares most of a large report from being decoded again.
    if type(value) is Raw and any(cve.decode() not in read for cve in _QUOTED_CVE.findall(memoryview(value))):
        value = Node(value).value
    if type(value) is list:
        for item in value:
            yield from _strays(item, read, path)
    elif type(value) is dict:
        for name, member in value.items():
            if _is_stray(name, read):
                yield name, path
            if (_is_stray(member, read) or type(member) in (dict, list, Raw)) and not is_about_others(name):
                yield from _strays(member, read, f"{path}.{name}" if path else name)
    elif _is_stray(value, read):
        yield str(value), path


def _is_stray(value: object, read: Set[str]) -> bool:
    return type(value) is str and value.startswith("CVE-") and value not in read and is_cve(value)
