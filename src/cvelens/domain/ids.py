"""Vulnerability, CWE and CAPEC ids, however they are typed."""

import re
from functools import lru_cache

_DASH = r"[-_ \u00a0\u00ad\u200b\u2010-\u2015\u2212\uff0d]"
TYPED_CVE = re.compile(rf"CVE:?{_DASH}{{0,3}}([0-9]{{4}}){_DASH}{{1,3}}([0-9]{{4,19}})", re.IGNORECASE)
"""A CVE id in any case and with any kind of dash. Its groups are the year and the number."""
_CVE = re.compile(rf"(?:https?://\S*?)?{TYPED_CVE.pattern}(?:/?|[?#][\w=&.-]+|\.html)", re.IGNORECASE)
_CANONICAL_CVE = re.compile(r"CVE-[0-9]{4}-[0-9]{4,19}")
_GHSA = re.compile(r"(?:https?://\S*?)?GHSA((?:-[0-9a-z]{4}){3})/?", re.IGNORECASE)
_DATABASES = "GO|PYSEC|RUSTSEC|MAL|OSV|GSD|HSEC|PSF|RSEC|EUVD"
_ADVISORY = re.compile(rf"(?:{_DATABASES})-\d{{4}}-\d+", re.IGNORECASE)
# How all of those begin. This one test spares a ticket's number or a description the other three.
_PUBLIC_PREFIX = re.compile(rf"[\s\u200b\ufeff]*+(?:http|CVE|GHSA|{_DATABASES})", re.IGNORECASE)
# Publishers whose ids mean the same in every file: distributions, vendors, databases and scanners' checks.
_PUBLISHED = re.compile(
    r"(?:DSA|DLA|DTSA|USN|LSN|RH[SBE]A|AL[SBE]A|R[LX]SA|ELSA|CESA|ALAS\w*|GLSA|ASA|MGASA|FEDORA|PHSA|OESA"
    r"|(?:open)?SUSE|UBUNTU|DEBIAN|ALPINE|CGA|BIT|CURL|DRUPAL|JLSEC|SNYK|BDSA|sonatype|WS|GMS|NSWG"
    r"|CNVD|CNNVD|JVNDB|BDU|ZDI|VMSA|ICSA)[-:][\w.]+[-:][\w:.-]+|(?:NESSUS|QID|NPM|XRAY|XSA)-\d+"
    r"|1\.3\.6\.1\.4\.1\.25623\.[\d.]+"  # OpenVAS
)
_PLACEHOLDER = re.compile(r"(?:(?:NVD-)?CWE-)?(?:noinfo|other|unknown)|none|null|nan|n/?a|-1?", re.IGNORECASE)
_SEPARATORS = " \t\r\n,;|/[](){}'\""


def public_id(text: str) -> str | None:
    """The canonical spelling of a CVE or advisory id, or of a link to one; None for anything else."""
    if _CANONICAL_CVE.fullmatch(text):
        return text
    if not _PUBLIC_PREFIX.match(text):
        return None
    text = text.strip().strip("\u200b\ufeff")
    if cve := _CVE.fullmatch(text):
        return f"CVE-{cve[1]}-{cve[2]}"
    if ghsa := _GHSA.fullmatch(text):
        return f"GHSA{ghsa[1].lower()}"
    return text.upper() if _ADVISORY.fullmatch(text) else None


def is_published(canonical_id: str) -> bool:
    """Whether an id means the same in every file, unlike a ticket's number or a tool's rule id."""
    return bool(public_id(canonical_id) or _PUBLISHED.fullmatch(canonical_id))


def cves_in(cell: str) -> list[str]:
    """The CVE ids in a cell or field that exists to list them. In prose they would be mere mentions."""
    return list(dict.fromkeys(f"CVE-{year}-{number}" for year, number in TYPED_CVE.findall(cell)))


def is_cve(canonical_id: str) -> bool:
    return _CANONICAL_CVE.fullmatch(canonical_id) is not None


@lru_cache(maxsize=4096)
def catalogue_ids(cell: str, prefix: str) -> tuple[str, ...] | None:
    """The CWE or CAPEC ids in a cell: `79`, `cwe-79`, `CWE-79: Improper…` or several of them.

    Placeholders such as `NVD-CWE-noinfo` give no ids. None means that the cell holds something else.
    """
    numbers: list[str] = []
    for part in re.split(r"[,;|/\n]", cell):
        labelled = re.findall(rf"(?i){prefix}(?:{_DASH}?ID)?(?:{_DASH}|[:#])*(\d{{1,9}})(?!\d)", part)
        numbers += labelled or _bare_numbers(part.strip(_SEPARATORS))
    ids = tuple(dict.fromkeys(f"{prefix}-{int(number)}" for number in numbers if int(number)))
    if numbers or not _PLACEHOLDER.sub("", cell).strip(_SEPARATORS):
        return ids
    return None


def _bare_numbers(part: str) -> list[str]:
    """`79`, `79 89`, or `79.0` as a spreadsheet saves it, but no number inside a name."""
    matches = [re.fullmatch(r"([0-9]{1,9})(?:\.0+)?", word) for word in part.split()]
    return [match[1] for match in matches if match] if all(matches) else []
