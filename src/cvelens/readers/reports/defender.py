"""Microsoft Defender for Endpoint: the vulnerabilities that its API and advanced hunting return.

Members start in lower case in the API's replies, and in upper case in exports and in hunting. Its CSV needs
no reader of its own: the columns are read as a user's would be.
"""

import re
from collections.abc import Iterator

from cvelens.domain.incomplete import Cause, Incomplete
from cvelens.domain.vulnerability import Row
from cvelens.readers.layout import Level, text_at
from cvelens.readers.node import Node

_SERVICE = re.compile(r"securitycenter|security\.microsoft|vulnerabilit", re.IGNORECASE)


def is_reply(reply: Node) -> bool:
    if reply.at("value").value == []:
        return _SERVICE.search(reply.text("@odata.context")) is not None
    first = reply.first("value")
    return "cveId" in first or "exposedMachines" in first or _is_device(first)


def is_hunt(reply: Node) -> bool:
    return "CveId" in reply.gather(("Schema", "Name")) + reply.gather(("schema", "name"))


def read(reply: Node) -> Iterator[Row]:
    if "value" in reply and _is_device(reply.first("value")):
        yield Incomplete(Cause.SCAN, "a list of devices, not of their vulnerabilities; leave it out")
    else:
        yield from _REPLY.read(reply)


def _is_device(item: Node) -> bool:
    return "computerDnsName" in item and "cveId" not in item


def _is_vulnerable(item: Node) -> bool:
    """The assessment by device also lists the software that has no vulnerability."""
    is_software = "softwareName" in item or "SoftwareName" in item
    return not (is_software and any(name in item and not item.at(name) for name in ("cveId", "CveId")))


def _fix(item: Node) -> str:
    """The number of a Knowledge Base article, or else the update's name."""
    number = text_at(item, "fixingKbId | recommendedSecurityUpdateId | RecommendedSecurityUpdateId")
    if number.isdecimal():
        return f"KB{number}"
    return text_at(item, "recommendedSecurityUpdate | RecommendedSecurityUpdate") or number


ITEM = Level(
    only=_is_vulnerable,
    id=lambda item: item.text("id") if "exposedMachines" in item else text_at(item, "cveId | CveId"),
    description="description | VulnerabilityDescription",
    cvss="cvssVector",
    epss="epss",
    asset="deviceName | DeviceName | machineId | deviceId | DeviceId",
    package="productName | softwareName | SoftwareName",
    version="productVersion | softwareVersion | SoftwareVersion",
    fix=_fix,
    severity="severity | vulnerabilitySeverityLevel | VulnerabilitySeverityLevel",
    # In the changes since a date, a vulnerability is `New`, `Updated` or `Fixed`.
    state=lambda item: text_at(item, "eventTimestamp | EventTimestamp") and text_at(item, "status | Status"),
)
_REPLY = Level("value | Results | results", ITEM)
