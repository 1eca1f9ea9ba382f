"""What the arguments of `cvelens map` stand for."""

import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from cvelens.domain.errors import CvelensError
from cvelens.domain.files import NamedFile
from cvelens.domain.ids import public_id
from cvelens.domain.vulnerability import Vulnerability


def named_inputs(names: list[str] | None) -> list[Path | NamedFile | Vulnerability]:
    """Files, folders, ids and `-`. None stands for standard input, unless that is a terminal."""
    if names is None and (sys.stdin is None or sys.stdin.isatty()):
        raise CvelensError("nothing to map: give a file, an id, --text, or - for standard input")
    return list(map(_named_input, ["-"] if names is None else names))


def typed_ids(words: Iterable[str]) -> frozenset[str]:
    """The public ids on the command line itself."""
    return frozenset(found for word in words if (found := public_id(word)) and not _exists(word))


def _named_input(name: str) -> Path | NamedFile | Vulnerability:
    if name == "-":
        return NamedFile("stdin", sys.stdin.buffer)
    if _exists(name):
        return Path(name)
    if public_id(name):
        return Vulnerability.of(name)
    if not re.search(r"[/\\]|\.\w+$", name):
        raise CvelensError(f"{name[:80]}: no such file, and not an id; give a description with --text")
    return Path(name)


def _exists(name: str) -> bool:
    return os.path.exists(name)  # noqa: PTH110 (Path.exists raises on a name that is too long or forbidden)
