"""Finding and opening MITRE's catalogue files."""

import gzip
import re
import zipfile
from pathlib import Path

import msgspec
from defusedxml import DefusedXmlException, ElementTree

from cvelens.domain.errors import InputError
from cvelens.knowledge.attack import parse_attack
from cvelens.knowledge.graph import Knowledge
from cvelens.knowledge.mitre_xml import parse_capec, parse_cwe


def read_catalogues(folder: Path, attack_version: str | None = None) -> Knowledge:
    """The newest CWE, CAPEC and ATT&CK releases in a folder, found by MITRE's file names."""
    attack = f"enterprise-attack-{attack_version}.json*" if attack_version else "enterprise-attack*.json*"
    patterns = ("cwec_*.xml*", "capec_*.xml*", attack)
    return Knowledge.union(read_catalogue(_newest(folder, pattern)) for pattern in patterns)


def read_catalogue(path: Path) -> Knowledge:
    """One catalogue: plain, gzipped or zipped."""
    try:
        content = _unpack(path)
        if ".json" in path.suffixes:
            return parse_attack(content, ".".join(map(str, _version(path))) or "unknown")
        root = ElementTree.fromstring(content)
        return parse_cwe(root) if root.tag.endswith("Weakness_Catalog") else parse_capec(root)
    except (
        OSError,
        EOFError,
        KeyError,
        zipfile.BadZipFile,
        ElementTree.ParseError,
        DefusedXmlException,
        msgspec.DecodeError,
    ) as error:
        raise InputError(path, f"not a readable CWE, CAPEC or ATT&CK catalogue ({error})") from error


def _newest(folder: Path, pattern: str) -> Path:
    found = max(folder.glob(pattern), key=_version, default=None)
    if found is None:
        raise InputError(folder, f"no catalogue named {pattern}")
    return found


def _version(path: Path) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", path.name)]


def _unpack(path: Path) -> bytes:
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            return archive.read(max(archive.infolist(), key=lambda member: member.file_size))
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
