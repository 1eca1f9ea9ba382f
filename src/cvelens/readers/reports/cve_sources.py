"""Files from NVD, the CVE list and CISA's KEV catalogue."""

from collections.abc import Callable, Iterator
from typing import Any

from cvelens.domain.cve_record import CveRecord
from cvelens.domain.vulnerability import Vulnerability
from cvelens.readers.node import Node, ReportError


def reader(
    parse: Callable[[dict[str, Any]], CveRecord], *path: str
) -> Callable[[Node], Iterator[Vulnerability]]:
    """Reads one item, or those listed at `path`."""

    def read(node: Node) -> Iterator[Vulnerability]:
        for item in node.each(*path) if path else (node,):
            try:
                yield parse(item.whole()).vulnerability()
            except ValueError as error:
                raise ReportError(str(error)) from error

    return read


def is_nvd_reply(reply: Node) -> bool:
    items = reply.at("vulnerabilities")
    return reply.text("format") == "NVD_CVE" or (items.is_list and is_nvd_item(items.first()))


def is_nvd_item(item: Node) -> bool:
    return "cve" in item and "descriptions" in item.at("cve")


def is_old_nvd_item(item: Node) -> bool:
    return "CVE_data_meta" in item.at("cve")


def is_old_nvd_reply(reply: Node) -> bool:
    return "CVE_Items" in reply.at("result")


def is_bare_nvd_item(item: Node) -> bool:
    return item.at("descriptions").is_list and "value" in item.first("descriptions")
