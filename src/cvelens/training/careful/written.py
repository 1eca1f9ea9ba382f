"""The model-written texts that supply what CVE records lack, and new texts composed from them."""

import random
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cvelens.knowledge import Knowledge
from cvelens.training.careful.example import Example, Head, from_markup
from cvelens.training.corpus import MODEL_WRITTEN
from cvelens.weaknesses.relatives import Relatives

_FOLDER = MODEL_WRITTEN / "typed"
_HELD_OUT_ONE_IN = 10
_SHORT_TEXT = 240
_PRODUCTS = (
    "the app",
    "the API",
    "the parser",
    "the admin panel",
    "Lumora",
    "Tarnwick 2",
    "the driver",
    "our SDK",
    "Veldrin Server 7.4.1",
    "Oskari CMS before 3.2",
)
_NEUTRAL_GLUE = (" ", " ", " ", "\n", "\n\n", " - ")
_DENIAL_GLUE = (*_NEUTRAL_GLUE, " However: ", " But ", " Note: ", " Update: ")
_CONJUNCTIONS = (" and ", " and ", ", and ", "; ", " + ", ", plus ")
_ADDING_GLUE = (*_NEUTRAL_GLUE, " Also, ", " In addition, ", " Separately: ", " Second: ", "\n2. ", "\n- ")


@dataclass(frozen=True)
class Written:
    """The training part of the written data, or the tenth that is held out for calibration."""

    examples: dict[str, list[Example]]
    """By kind: titles, commits, reports and so on."""
    frames: dict[str, list[str]]
    """By purpose: sentences with slots for the names of flaws."""
    names: list[tuple[str, str]]
    """A label and a phrase that names it. Names are never held out."""

    @classmethod
    def load(cls, *, held_out: bool = False) -> Written:
        tables = {
            file.stem: [line.split("\t") for line in file.read_text("utf-8").splitlines()]
            for file in sorted(_FOLDER.glob("*.tsv"))
        }
        names = [(label, name) for label, name in tables.pop("names")]
        others = (MODEL_WRITTEN / "other_texts.txt").read_text("utf-8").splitlines()
        tables["no_flaw"] += [["none", text] for text in others]
        part = {
            kind: [(key, text) for key, text in rows if _is_held_out(text) == held_out]
            for kind, rows in tables.items()
        }
        frames = defaultdict(list)
        for purpose, frame in part.pop("frames"):
            frames[purpose].append(frame)
        return cls({kind: [from_markup(*row) for row in rows] for kind, rows in part.items()}, frames, names)

    @property
    def every_example(self) -> list[Example]:
        return [example for examples in self.examples.values() for example in examples]


class Composer:
    """Fills frames with names, and joins texts, so that the same words occur as denied, meant and added."""

    def __init__(self, written: Written, records: Sequence[Example], knowledge: Knowledge, seed: int) -> None:
        self._written, self._random = written, random.Random(seed)
        self._related = Relatives(knowledge).related
        self._without_flaw = [e for e in written.every_example if not e.labels and not e.denials]
        passages = [e.text[start:end] for e in written.every_example for start, end in e.denials]
        self._denying_sentences = [text for text in passages if text[0].isupper() and text.endswith(".")]
        self._single = [
            example
            for example in (*written.every_example, *records)
            if Head.ANY in example.labels
            and not (example.denials or example.flaws)
            and len(example.text) < _SHORT_TEXT
            and example.text.strip()
        ]
        self._by_entry = defaultdict(list)
        for example in self._single:
            self._by_entry[_best(example)].append(example)

    def compose(self, count: int) -> list[Example]:
        shares: dict[Callable[[], Example], int] = {
            self._bare_denial: 10,
            self._denial_beside_a_flaw: 17,
            self._correction: 9,
            self._affirmation: 13,
            self._several_in_one_frame: 14,
            self._chain: 7,
            self._two_flaws_joined: 14,
            self._one_flaw_told_twice: 10,
            self._flaw_among_chatter: 4,
            self._chatter: 2,
        }
        return [make() for make in self._random.choices(list(shares), list(shares.values()), k=count)]

    def _bare_denial(self) -> Example:
        return self._denial_of(self._random.choice(self._written.names)[1])

    def _denial_beside_a_flaw(self) -> Example:
        flaw = self._random.choice(self._single) if self._random.random() < 0.8 else self._affirmation()
        return self._in_any_order(flaw, self._denial_of(self._name_unlike(_best(flaw))[1]), _DENIAL_GLUE)

    def _correction(self) -> Example:
        (_, denied), (label, meant) = self._two_names()
        return from_markup(label, self._fill("correct", denied, meant))

    def _affirmation(self) -> Example:
        label, name = self._random.choice(self._written.names)
        return from_markup(label, self._fill("affirm", name))

    def _several_in_one_frame(self) -> Example:
        (first_label, first), (second_label, second) = self._two_names()
        return from_markup(f"{first_label}+{second_label}", self._fill("several", first, second))

    def _chain(self) -> Example:
        (label, cause), (_, consequence) = self._two_names()
        return from_markup(label, self._fill("chain", cause, consequence))

    def _two_flaws_joined(self) -> Example:
        first, second = self._random.sample(self._single, 2)
        while self._related(_best(first), _best(second)):
            second = self._random.choice(self._single)
        return self._added(first, second, separate_flaws=True)

    def _one_flaw_told_twice(self) -> Example:
        """Without these, any change of voice would come to mean a second flaw."""
        first = self._random.choice(self._single)
        return self._added(first, self._random.choice(self._by_entry[_best(first)]), separate_flaws=False)

    def _flaw_among_chatter(self) -> Example:
        flaw = self._random.choice(self._single)
        return self._in_any_order(flaw, self._random.choice(self._without_flaw), _NEUTRAL_GLUE)

    def _chatter(self) -> Example:
        first, second = self._random.sample(self._without_flaw, 2)
        return self._in_any_order(first, second, _NEUTRAL_GLUE)

    def _denial_of(self, name: str) -> Example:
        """A frame filled with the name or, at times, a written sentence that denies some flaw."""
        framed = self._random.random() < 0.65
        text = self._fill("deny", name) if framed else self._random.choice(self._denying_sentences)
        return Example(text, denials=((0, len(text)),))

    def _added(self, first: Example, second: Example, *, separate_flaws: bool) -> Example:
        """In one sentence where the first has no full stop, and otherwise in two."""
        if first.text[-1].isalnum() and self._random.random() < 0.6:
            return first.then(second, self._random.choice(_CONJUNCTIONS), separate_flaws=separate_flaws)
        return _sentence(first).then(second, self._random.choice(_ADDING_GLUE), separate_flaws=separate_flaws)

    def _in_any_order(self, one: Example, other: Example, glues: Sequence[str]) -> Example:
        first, second = self._random.sample([one, other], 2)
        return _sentence(first).then(second, self._random.choice(glues))

    def _fill(self, purpose: str, a: str, b: str = "") -> str:
        slots = {"a": a, "b": b, "p": self._random.choice(_PRODUCTS)}
        frame = self._random.choice(self._written.frames[purpose])
        return re.sub(r"\{([abp])\}", lambda slot: slots[slot[1]], frame)

    def _two_names(self) -> tuple[tuple[str, str], tuple[str, str]]:
        first = self._random.choice(self._written.names)
        return first, self._name_unlike(_first_entry(first[0]))

    def _name_unlike(self, cwe: str) -> tuple[str, str]:
        while True:
            label, name = self._random.choice(self._written.names)
            if not self._related(cwe, _first_entry(label)):
                return label, name


def _is_held_out(text: str) -> bool:
    return zlib.crc32(text.encode()) % _HELD_OUT_ONE_IN == 0


def _best(example: Example) -> str:
    shares = example.labels[Head.ANY]
    return max(shares, key=shares.__getitem__)


def _first_entry(label: str) -> str:
    return f"CWE-{label.partition(',')[0]}"


def _sentence(example: Example) -> Example:
    """With a full stop, so that another text can follow."""
    return example.then(Example(""), "" if example.text.endswith((".", "!", "?")) else ".")
