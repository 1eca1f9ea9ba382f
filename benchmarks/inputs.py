"""The same vulnerabilities, written in each format that cvelens reads."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from xml.sax.saxutils import escape, quoteattr

import polars as pl


class Item(NamedTuple):
    id: str
    text: str
    number: int

    @property
    def package(self) -> str:
        return f"package-{self.number % 5000}"

    @property
    def host(self) -> str:
        return f"host-{self.number % 200}"


Items = list[Item]
Writer = Callable[[Items, Path], object]


def fresh_items(data: Path, count: int) -> Items:
    """Distinct descriptions of 2022 on, in a seeded order."""
    rows = (
        pl.read_parquet(data / "cves.parquet", columns=["id", "description", "rejected"])
        .filter(~pl.col("rejected"), pl.col("id") >= "CVE-2022")
        .select("id", pl.col("description").str.replace_all(r"[\x00-\x08\x0b-\x1f]", " "))
        .unique("description", keep="first", maintain_order=True)
        .sample(count, shuffle=True, seed=0)
    )
    return [Item(id, text, number) for number, (id, text) in enumerate(rows.iter_rows())]


def table(items: Items) -> pl.DataFrame:
    return pl.DataFrame({"id": [item.id for item in items], "description": [item.text for item in items]})


def _json(entry: Callable[[Item], object], document: Callable[[list[Any]], object] = list) -> Writer:
    return lambda items, path: path.write_text(json.dumps(document(list(map(entry, items)))))


def _lines(lines: Callable[[Items], Iterable[str]]) -> Writer:
    return lambda items, path: path.write_text("\n".join(lines(items)), "utf-8")


def _english(item: Item) -> list[dict[str, str]]:
    return [{"lang": "en", "value": item.text}]


def _sarif(entries: list[Item]) -> object:
    rules = [{"id": item.id, "fullDescription": {"text": item.text}} for item in entries]
    results = [{"ruleId": item.id, "message": {"text": f"Package: {item.package}"}} for item in entries]
    return {"version": "2.1.0", "runs": [{"tool": {"driver": {"rules": rules}}, "results": results}]}


def _nessus(items: Items) -> Iterator[str]:
    yield "<NessusClientData_v2><Report>"
    for item in items:
        yield (
            f'<ReportHost name={quoteattr(item.host)}><ReportItem pluginID="{item.number + 1}" severity="3">'
            f"<cve>{item.id}</cve><description>{escape(item.text)}</description></ReportItem></ReportHost>"
        )
    yield "</Report></NessusClientData_v2>"


def _rapid7(items: Items) -> Iterator[str]:
    yield "<NexposeReport><nodes>"
    for item in items:
        yield f'<node address="{item.host}"><tests><test id="t{item.number}" status="vv"/></tests></node>'
    yield "</nodes><VulnerabilityDefinitions>"
    for item in items:
        yield (
            f'<vulnerability id="t{item.number}" severity="7"><description>{escape(item.text)}</description>'
            f'<references><reference source="CVE">{item.id}</reference></references></vulnerability>'
        )
    yield "</VulnerabilityDefinitions></NexposeReport>"


def _cyclonedx_xml(items: Items) -> Iterator[str]:
    yield '<bom xmlns="http://cyclonedx.org/schema/bom/1.6"><vulnerabilities>'
    for item in items:
        yield (
            f"<vulnerability><id>{item.id}</id><description>{escape(item.text)}</description>"
            f"<affects><target><ref>pkg:npm/{item.package}@1</ref></target></affects></vulnerability>"
        )
    yield "</vulnerabilities></bom>"


def _scanner_table(items: Items, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = [(item.number + 1, item.id, "High", item.host, item.text) for item in items]
        csv.writer(file).writerows([("Plugin ID", "CVE", "Risk", "Host", "Description"), *rows])


def _workbook(items: Items, path: Path) -> None:
    from xlsxwriter import Workbook

    with Workbook(path, {"strings_to_urls": False, "strings_to_formulas": False}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([("id", "description"), *(item[:2] for item in items)]):
            sheet.write_row(number, 0, row)


# By the name of the reader: the file's suffix, and what writes it.
FORMATS: dict[str, tuple[str, Writer]] = {
    "JSONL": (".jsonl", lambda items, path: table(items).write_ndjson(path)),
    "JSON rows": (".json", lambda items, path: table(items).write_json(path)),
    "CSV": (".csv", lambda items, path: table(items).write_csv(path)),
    "XLSX": (".xlsx", _workbook),
    "Parquet": (".parquet", lambda items, path: table(items).write_parquet(path)),
    "Lines of text": (".txt", _lines(lambda items: (" ".join(item.text.split()) for item in items))),
    "Ids": (".txt", _lines(lambda items: (item.id for item in items))),
    "Trivy": (
        ".json",
        _json(
            lambda item: {"VulnerabilityID": item.id, "PkgName": item.package, "Description": item.text},
            lambda found: {"SchemaVersion": 2, "Results": [{"Target": "app", "Vulnerabilities": found}]},
        ),
    ),
    "Grype": (
        ".json",
        _json(
            lambda item: {
                "vulnerability": {"id": item.id, "description": item.text},
                "artifact": {"name": item.package},
            },
            lambda found: {"matches": found},
        ),
    ),
    "OSV-Scanner": (
        ".json",
        _json(
            lambda item: {
                "package": {"name": item.package},
                "vulnerabilities": [
                    {"id": f"GO-2030-{item.number}", "aliases": [item.id], "details": item.text}
                ],
            },
            lambda found: {"results": [{"packages": found}]},
        ),
    ),
    "pip-audit": (
        ".json",
        _json(
            lambda item: {"name": item.package, "vulns": [{"id": item.id, "description": item.text}]},
            lambda found: {"dependencies": found},
        ),
    ),
    "npm audit": (
        ".json",
        _json(
            lambda item: (f"p{item.number}", {"via": [{"source": item.number, "title": item.text}]}),
            lambda found: {"auditReportVersion": 2, "vulnerabilities": dict(found)},
        ),
    ),
    "Dependabot": (
        ".json",
        _json(
            lambda item: {
                "security_advisory": {"cve_id": item.id, "description": item.text},
                "dependency": {"package": {"name": item.package}},
            }
        ),
    ),
    "SARIF": (".sarif", _json(lambda item: item, _sarif)),
    "CycloneDX": (
        ".json",
        _json(
            lambda item: {"id": item.id, "description": item.text, "affects": [{"ref": item.package}]},
            lambda found: {"bomFormat": "CycloneDX", "vulnerabilities": found},
        ),
    ),
    "CycloneDX XML": (".xml", _lines(_cyclonedx_xml)),
    "CSAF": (
        ".json",
        _json(
            lambda item: {
                "cve": item.id,
                "notes": [{"category": "description", "text": item.text}],
                "product_status": {"known_affected": [item.package]},
            },
            lambda found: {"document": {"csaf_version": "2.0"}, "vulnerabilities": found},
        ),
    ),
    "OpenVEX": (
        ".json",
        _json(
            lambda item: {
                "vulnerability": {"name": item.id, "description": item.text},
                "products": [{"@id": item.package}],
                "status": "affected",
            },
            lambda found: {"@context": "https://openvex.dev/ns/v0.2.0", "statements": found},
        ),
    ),
    "Nessus XML": (".nessus", _lines(_nessus)),
    "Rapid7 XML": (".xml", _lines(_rapid7)),
    # It stands for all the reports that are read by a layout.
    "Snyk": (
        ".json",
        _json(
            lambda item: {
                "id": f"SNYK-JS-P-{item.number}",
                "identifiers": {"CVE": [item.id]},
                "description": item.text,
                "packageName": item.package,
            },
            lambda found: {"ok": False, "vulnerabilities": found},
        ),
    ),
    "Scanner CSV": (".csv", _scanner_table),
    "NVD": (
        ".json",
        _json(
            lambda item: {"cve": {"id": item.id, "descriptions": _english(item)}},
            lambda found: {"format": "NVD_CVE", "totalResults": len(found), "vulnerabilities": found},
        ),
    ),
    "CVE records": (
        ".json",
        _json(
            lambda item: {
                "cveMetadata": {"cveId": item.id},
                "containers": {"cna": {"descriptions": _english(item)}},
            }
        ),
    ),
    "KEV": (
        ".json",
        _json(
            lambda item: {"cveID": item.id, "shortDescription": item.text},
            lambda found: {"catalogVersion": "2030.01.01", "vulnerabilities": found},
        ),
    ),
}
