"""The names that people give to flaws, each with how far it can be trusted."""

from collections import Counter
from collections.abc import Sequence

from cvelens.knowledge import Kind, Knowledge
from cvelens.text.display import short_name
from cvelens.training.careful.example import Example, shares_of
from cvelens.weaknesses.careful.names import FlawName, FlawNames, words_of
from cvelens.weaknesses.relatives import Relatives

# A name that no text has used yet counts as if it had been right in this share of so many texts.
_ASSUMED_RELIABILITY, _ASSUMED_TEXTS = 0.8, 3
_LEAST_RELIABILITY = 0.2


def fit_names(
    written: Sequence[tuple[str, str]], examples: Sequence[Example], knowledge: Knowledge
) -> list[FlawName]:
    """From the catalogue's names and the `written` pairs of a label and a name, judged on labelled texts."""
    entries: dict[str, tuple[str, ...]] = {
        " ".join(words_of(phrase)): (cwe,)
        for cwe in knowledge.ids(Kind.WEAKNESS)
        for phrase in (cwe, knowledge[cwe].name.partition(" ('")[0], short_name(knowledge[cwe].name))
    }
    entries |= {" ".join(words_of(name)): tuple(shares_of(label)) for label, name in written}
    ids = knowledge.ids(Kind.WEAKNESS)
    names = [FlawName(words, cwes, 1.0) for words, cwes in entries.items() if words and cwes[0] in ids]
    finder, related = FlawNames(names, dict.fromkeys(ids, 0)), Relatives(knowledge).related
    used, right = Counter[str](), Counter[str]()
    for example in examples:
        labels = {cwe for shares in example.labels.values() for cwe in shares}
        for name in set(finder.find(example.text)):
            used[name.words] += 1
            right[name.words] += any(related(meant, label) for meant in name.entries for label in labels)

    def judged(name: FlawName) -> FlawName:
        hits = right[name.words] + _ASSUMED_RELIABILITY * _ASSUMED_TEXTS
        return FlawName(name.words, name.entries, round(hits / (used[name.words] + _ASSUMED_TEXTS), 2))

    return [name for name in map(judged, names) if name.reliability >= _LEAST_RELIABILITY]
