"""The lines of a plain text, without its lists of related, referenced or ignored ids."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from cvelens.domain.ids import TYPED_CVE
from cvelens.readers.cve_values import is_about_others

LINE_END = re.compile(r"\r\n?|\n")
BULLET = re.compile(r"(?:[-*•]|\d+[.)]|\[\d+\])\s+")

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_HEADING_WORDS = 5
_KIND_OF_ITEM = re.compile(r"(?i)cves?|ids|vulnerabilities|advisories|findings|issues|links|reading")


@dataclass
class _List:
    """The list under a heading such as `References`."""

    indent: int
    """Its heading's, and then its first item's."""
    has_items: bool = False
    has_bullets: bool = False
    after_gap: bool = False

    def takes(self, line: str, indent: int) -> bool:
        """Whether the list goes on with this line. A scanner's next finding can follow it without a gap."""
        if not line.strip("=-~"):
            self.after_gap = self.has_items
            return True
        if indent < self.indent or not _is_item(line):
            return False
        is_bullet, after_gap, self.after_gap = bool(BULLET.match(line)), self.after_gap, False
        if not self.has_items:
            self.indent, self.has_items, self.has_bullets = indent, True, is_bullet
        return (is_bullet or indent > self.indent) if self.has_bullets else not after_gap


def lines_but_references(text: str) -> Iterator[tuple[int, str]]:
    """Each other line, stripped, with its number.

    A heading that opens the file is its title: the user asks for that list.
    """
    skipped: _List | None = None
    has_begun = False
    for number, coloured in enumerate(LINE_END.split(text), 1):
        raw = _COLOUR.sub("", coloured).rstrip()
        line = raw.lstrip()
        indent = len(raw) - len(line)
        if skipped and skipped.takes(line, indent):
            continue
        if has_begun and _opens_references(line):
            skipped = _List(indent)
        else:
            skipped, has_begun = None, has_begun or bool(line)
            yield number, line


def _opens_references(line: str) -> bool:
    """Whether a line is such a heading, alone or with items that run on into the next line."""
    heading, _, items = line.partition(":")
    if items.strip(" *_") and not items.endswith(","):
        return False
    words = heading.partition("(")[0].strip("#*_= ").split()
    if not 0 < len(words) <= _HEADING_WORDS or heading.endswith(".") or _is_item(heading):
        return False
    # A line of a log, such as `Loaded ignore file`, has the telling word in its middle.
    is_of_ids = _KIND_OF_ITEM.fullmatch(words[-1]) or not is_about_others(" ".join(words[1:-1]))
    return bool(is_of_ids) and is_about_others(" ".join(words))


def _is_item(line: str) -> bool:
    return bool(BULLET.match(line) or TYPED_CVE.search(line) or "://" in line)
