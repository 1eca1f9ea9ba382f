"""Finding and opening MITRE's catalogue files."""

import gzip
import re
import zipfile
from pathlib import Path

import msgspec
from defusedxml import DefusedXmlException, ElementTree

from cvelens.domain.errors import InputError
from cvelens.knowledge.attack import parse_attack
from cvelens.knowledge.graph import Knowledge, release_order
from cvelens.knowledge.mitre_xml import parse_capec, parse_cwe

_UNREADABLE = "not a readable CWE, CAPEC or ATT&CK catalogue ({})"


def read_catalogues(folder: Path, attack_version: str | None = None) -> Knowledge:
    """The newest CWE, CAPEC and ATT&CK releases in a folder, found by MITRE's file names."""
    attack = f"enterprise-attack-{attack_version}.json*" if attack_version else "enterprise-attack*.json*"
    patterns = ("cwec_*.xml*", "capec_*.xml*", attack)
    return Knowledge.union(read_catalogue(_newest(folder, pattern)) for pattern in patterns)


def read_catalogue(path: Path) -> Knowledge:
    """One catalogue: plain, gzipped or zipped."""
    try:
        content = _unpack(path)
    except (OSError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(path, _UNREADABLE.format(error)) from error
    return parse_catalogue(content, str(path))


def parse_catalogue(content: bytes, name: str) -> Knowledge:
    """`name` gives the release of an ATT&CK bundle that does not state it."""
    try:
        if content.lstrip().startswith(b"{"):
            named = re.search(r"attack-v?(\d+(?:\.\d+)*)[^/\\]*$", name)
            return parse_attack(content, named[1] if named else "unknown")
        root = ElementTree.fromstring(content)
        return parse_cwe(root) if root.tag.endswith("Weakness_Catalog") else parse_capec(root)
    except (KeyError, ElementTree.ParseError, DefusedXmlException, msgspec.DecodeError) as error:
        raise InputError(name, _UNREADABLE.format(error)) from error


def _newest(folder: Path, pattern: str) -> Path:
    found = max(folder.glob(pattern), key=lambda path: release_order(path.name), default=None)
    if found is None:
        raise InputError(folder, f"no catalogue named {pattern}")
    return found


def _unpack(path: Path) -> bytes:
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            return archive.read(max(archive.infolist(), key=lambda member: member.file_size))
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
