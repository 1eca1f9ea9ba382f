"""Writing text from inputs into GitHub's Markdown so that it stays text.

Backslashes are not enough: GitHub finds @mentions, #references and addresses after it has read the escapes.
It leaves only code alone.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

from cvelens.domain.ids import is_cve, public_id
from cvelens.text.display import one_line

_LONGEST_NAME = 80
_LONGEST_SENTENCE = 600
# A word, number or technique id with its punctuation: nothing that Markdown or GitHub gives a meaning.
_PLAIN_WORD = re.compile(r"\(?(?:[^\W_]+(?:[-'][^\W_]+)*|T?\d[\d.,]*%?|ATT&CK)[).,;:]{0,3}…?")
_BACKTICKS = re.compile("`+")


def code(name: str, longest: int = _LONGEST_NAME) -> str:
    """A name, such as a package's, as inline code on one line. A long one is cut."""
    return _code_span(cut(name, longest))


def prose(text: str, longest: int = _LONGEST_SENTENCE) -> str:
    """A sentence that may hold text from an input. Whatever is not a plain word becomes inline code."""
    runs = groupby(cut(text, longest).split(), key=lambda word: bool(_PLAIN_WORD.fullmatch(word)))
    return " ".join(" ".join(words) if is_plain else _quoted(" ".join(words)) for is_plain, words in runs)


def table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table whose cells are Markdown already. A bar ends a cell even within code, unless it is escaped."""
    lines = [headers, ["---"] * len(headers), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def advisory_url(name: str) -> str | None:
    """The page of a CVE or a GitHub advisory. Only an id in its canonical form gets one."""
    if is_cve(name):
        return f"https://www.cve.org/CVERecord?id={name}"
    return (
        f"https://github.com/advisories/{name}"
        if name.startswith("GHSA-") and public_id(name) == name
        else None
    )


def cut(text: str, longest: int) -> str:
    """On one line, and no longer than `longest`."""
    line = one_line(text)
    return line if len(line) <= longest else line[: longest - 1].rstrip() + "…"


def _quoted(words: str) -> str:
    """As code, but for the punctuation that joins it to the sentence."""
    bare = words.rstrip(".,;:")
    return _code_span(bare) + words[len(bare) :] if bare and not bare.endswith(" ") else _code_span(words)


def _code_span(text: str) -> str:
    """Code ends at a run of backticks as long as the one that opened it, and loses a space at each end."""
    if "`" not in text:
        return f"`{text}`" if text else ""
    fence = "`" * (max(map(len, _BACKTICKS.findall(text))) + 1)
    return f"{fence} {text} {fence}"
