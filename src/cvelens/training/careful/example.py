"""One text for the encoder to learn from, and the markup in which such texts are written."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from cvelens.text.negation import Span

_PASSAGE = re.compile("«(?P<denied>-?)(?P<label>[^|«»]*)\\|(?P<text>[^«»]*)»")


class Head(StrEnum):
    """The encoder has an output for each way of labelling, so that one does not blur another."""

    ANY = "any"
    """Today's CVE records, and the project's written examples."""
    NVD = "nvd"
    GITHUB = "github"
    REDHAT = "redhat"
    CATALOGUE = "catalogue"
    """Texts that illustrate an entry, among which rare entries are as frequent as common ones."""


@dataclass(frozen=True)
class Example:
    text: str
    labels: Mapping[Head, Mapping[str, float]] = field(default_factory=dict)
    """For each head, the weight of each right CWE. Empty where the text describes no flaw."""
    denials: tuple[Span, ...] = ()
    flaws: tuple[Span, ...] = ()
    """The passage of each flaw, where there are several."""
    published: bool = False
    """Nobody has marked its passages."""
    like_a_record: bool = False
    """A published description or advisory, and not a title or a written text."""
    cvss: str | None = None

    def then(self, other: Example, glue: str, *, separate_flaws: bool = False) -> Example:
        """This text followed by the other, with the labels and passages of both."""
        shift = len(self.text) + len(glue)
        text = self.text + glue + other.text
        labels = [dict(part.labels.get(Head.ANY, {})) for part in (self, other) if part.labels]
        merged = {cwe: sum(part.get(cwe, 0) for part in labels) / len(labels) for p in labels for cwe in p}
        denials = (*self.denials, *_shifted(other.denials, shift))
        flaws = (*self.flaws, *_shifted(other.flaws, shift))
        if separate_flaws:
            flaws = (*(self.flaws or [(0, len(self.text))]), (shift, len(text)))
        return Example(text, {Head.ANY: merged} if merged else {}, denials, flaws)


def shares_of(label: str) -> dict[str, float]:
    """From `79`, `639,862` (either is right, the first is best), `79+89` (separate flaws) or `none`."""
    shares: dict[str, float] = {}
    flaws = [] if label == "none" else [flaw.split(",") for flaw in label.split("+")]
    for best, *others in flaws:
        for number in (best, best, best, *others):
            cwe = f"CWE-{number}"
            shares[cwe] = shares.get(cwe, 0) + 1 / (3 + len(others)) / len(flaws)
    return shares


def from_markup(label: str, marked: str) -> Example:
    """`«-89|...»` marks a denial, `«79|...»` one of several flaws, and `¶` a line break."""
    text, read_to = "", 0
    denials: list[Span] = []
    flaws: list[Span] = []
    for passage in _PASSAGE.finditer(marked):
        text += marked[read_to : passage.start()]
        span = (len(text), len(text) + len(passage["text"]))
        (denials if passage["denied"] else flaws).append(span)
        text, read_to = text + passage["text"], passage.end()
    text += marked[read_to:]
    shares = shares_of(label)
    return Example(
        text.replace("¶", "\n"), {Head.ANY: shares} if shares else {}, tuple(denials), tuple(flaws)
    )


def _shifted(spans: tuple[Span, ...], shift: int) -> list[Span]:
    return [(start + shift, end + shift) for start, end in spans]
