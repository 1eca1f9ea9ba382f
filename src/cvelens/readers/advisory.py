"""The parts of an advisory in plain text: each CVE's own section, and the CWE and vector that it states."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from cvelens.domain.ids import TYPED_CVE, is_cve
from cvelens.readers.findings import best_vector
from cvelens.readers.text_lines import LINE_END, lines_but_references

_FEWEST_WORDS = 5
_LONGEST_FIELD = 500
_MARKUP = r"[\s*_`#|\[•-]*+"
# `Weakness: CWE-79`, `| **CWE** | CWE-79 |`, or `- CWE-79: Cross-site Scripting`.
_CWE_FIELD = re.compile(
    rf"{_MARKUP}(?:(?:cwes?(?: ids?)?|weakness(?:es)?|(?:problem|vulnerability) type)[*_ ]*[:|]"
    r"|CWE-\d+[*_`\]]*(?:$|:| [-\u2013(]|\())",
    re.IGNORECASE,
)
_CWE = re.compile(r"\bCWE-\d{1,9}\b", re.IGNORECASE)
_DENIAL = re.compile(r"\b(?:not|rather than|instead of|unlike)\b", re.IGNORECASE)
_VECTOR = re.compile(r"\bCVSS:[34]\.\d(?:/[A-Z]{1,3}:[A-Za-z]+)+")


def stated_in(text: str, own_cve: str | None) -> dict[str, str]:
    """The `cwe` and `cvss` that one flaw's text states. A CWE in a sentence is only a mention."""
    lines = [line for _, line in lines_but_references(text) if not _speaks_of_another(line, own_cve)]
    fields = (_DENIAL.split(line[:_LONGEST_FIELD])[0] for line in lines)
    cwes = (cwe for field in fields if _CWE_FIELD.match(field) for cwe in _CWE.findall(field))
    vectors = dict.fromkeys(vector for line in lines for vector in _VECTOR.findall(line))
    # Two vectors of one version are two opinions, or two flaws.
    is_agreed = len({vector.partition(".")[0] for vector in vectors}) == len(vectors)
    return {"cwe": ", ".join(cwes), "cvss": (best_vector(vectors) or "") if is_agreed else ""}


def _speaks_of_another(line: str, own_cve: str | None) -> bool:
    return any(mention[0].upper() != own_cve for mention in TYPED_CVE.finditer(line))


def sections(text: str, naming: Mapping[int, Sequence[str]]) -> dict[str, str]:
    """Each CVE's own passages, or nothing unless every CVE has some.

    `naming` gives, by line number, the CVEs that a line names.
    """
    lines = LINE_END.split(text)
    cves = dict.fromkeys(cve for named in naming.values() for cve in named)
    for starts in _ways_to_divide(lines):
        passages = defaultdict(list)
        for start, end in pairwise([0, *starts, len(lines)]):
            named = {cve for place in range(start, end) for cve in naming.get(place + 1, ())}
            passage = "\n".join(lines[start:end]).strip()
            if len(named) == 1 and len(re.findall(r"\w+", TYPED_CVE.sub("", passage))) >= _FEWEST_WORDS:
                passages[named.pop()].append(passage)
        if passages.keys() == cves.keys():
            return {cve: "\n\n".join(passages[cve]) for cve in cves}
    return {}


def _ways_to_divide(lines: list[str]) -> Iterator[list[int]]:
    """The places at which sections may start, from the coarsest division to the finest."""
    levels = {
        place: len(found[1]) for place, line in enumerate(lines) if (found := re.match("(#{1,6}) ", line))
    }
    for deepest in sorted(set(levels.values())):
        yield [place for place, level in levels.items() if level <= deepest]
    paragraphs = [place for place in range(1, len(lines)) if not lines[place - 1].strip()]
    yield [place for place in paragraphs if is_cve(lines[place].strip(" :*"))]
    yield paragraphs
