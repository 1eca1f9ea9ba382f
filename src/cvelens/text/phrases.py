"""From each term's effect on an answer to the clause that is quoted as its evidence."""

import numpy as np

from cvelens.domain.report import Evidence, EvidenceKind
from cvelens.models.arrays import Floats, Ints, first_of_runs
from cvelens.models.sparse import Sparse, SparseRows
from cvelens.text.clauses import Clauses
from cvelens.text.names import product_names
from cvelens.text.tokens import TERM_REACH
from cvelens.text.vocabulary import Bags
from cvelens.text.words import Words

Cited = list[tuple[Evidence, ...]]
"""The evidence for each answer of each text, text after text."""

_REACH = np.array(TERM_REACH, np.int32)
_PUNCTUATION = ".,;:!?"
_BRACKETS = (("(", ")"), ("[", "]"), ("“", "”"))
_QUOTATION_MARKS = "\"'`"


class Phrases:
    """The clauses of a batch that can be quoted, cut once for every question.

    `profiles` are CWE's term profiles, terms by entries. They tell words about flaws from product names.
    """

    def __init__(self, bags: Bags, profiles: Sparse) -> None:
        self._bags, words = bags, Words(bags.texts, bags.tokens)
        tokens, kinds = np.divmod(bags.found.astype(np.int32), len(TERM_REACH))
        name = product_names(words, bags, profiles, tokens, kinds)
        self.clauses = clauses = Clauses(words, name)

        # A term counts for a clause only if all of it is in the part to quote, and none of it is a name.
        clause_of_token = np.where(clauses.quoted & ~name, clauses.of_word, -1).take(words.of_token)
        clause = clause_of_token.take(tokens)
        whole = clause == clause_of_token.take(tokens + _REACH.take(kinds))
        counted = np.flatnonzero(whole & (clause >= 0))
        self._clause_of_occurrence = clause = clause.take(counted)
        terms, owners = bags.columns.take(counted), clauses.owner.take(clause)
        weights = bags.weights.take(terms) * bags.scale.take(owners)
        bounds = np.searchsorted(owners, np.arange(len(bags.texts) + 1))
        self.occurrences = SparseRows(weights, terms, bounds, bags.terms.width)
        """Texts by terms, with a value for each time that a term stands in a clause."""

    def totals(self, effects: Floats, of: Ints | slice = slice(None)) -> Floats:
        """From answers by occurrences to clauses by answers. `of` gives the occurrences, if not all."""
        clauses = self._clause_of_occurrence[of]
        firsts = np.flatnonzero(first_of_runs(clauses))
        totals = np.zeros((len(self.clauses), len(effects)), np.float32)
        totals[clauses.take(firsts)] = np.add.reduceat(effects, firsts, axis=1).T
        return totals

    def cite(self, merit: Floats) -> Cited:
        """Quote for each answer the clause of most `merit`, if any is above 0. It is clauses by answers."""
        answers = merit.shape[1]
        cited: Cited = [()] * (len(self._bags.texts) * answers)
        clauses, ranks = np.nonzero(merit > 0)
        slots = self.clauses.owner[clauses] * answers + ranks
        order = np.lexsort((-merit[clauses, ranks], slots))
        best = order[first_of_runs(slots[order])]
        distinct, places = np.unique(clauses[best], return_inverse=True)
        quotes = self._quotes(distinct)
        for slot, place in zip(slots[best].tolist(), places.tolist(), strict=True):
            cited[slot] = quotes[place]
        return cited

    def quotes_of(self, row: int) -> list[Evidence]:
        """Every clause of one text that could be quoted."""
        first, end = np.searchsorted(self.clauses.owner, [row, row + 1])
        return [quote for (quote,) in self._quotes(first + np.flatnonzero(self.clauses.quotable[first:end]))]

    def _quotes(self, chosen: Ints) -> Cited:
        rows, texts = self.clauses.owner[chosen], self._bags.texts
        starts, ends = (edge[chosen] - self._bags.tokens.offsets[rows] for edge in self.clauses.spans)
        spans = zip(rows.tolist(), starts.tolist(), ends.tolist(), strict=True)
        return [(_quote(texts[row], start, end),) for row, start, end in spans]


def _quote(text: str, start: int, end: int) -> Evidence:
    """The span without the punctuation at its ends, but for brackets and quotation marks that pair up."""
    quote = text[start:end].rstrip(_PUNCTUATION)
    if not (quote[0] + quote[-1]).isalnum() or quote.count("(") != quote.count(")"):
        quote = _balanced(quote)
        start = text.index(quote, start)
    return Evidence(EvidenceKind.PHRASE, quote, (start, start + len(quote)))


def _balanced(quote: str) -> str:
    for opening, closing in _BRACKETS:
        excess = quote.count(opening) - quote.count(closing)
        if excess > 0:
            # Leave out an aside that does not end in the quote.
            quote = quote[1:] if quote.startswith(opening) else quote.rpartition(f" {opening}")[0] or quote
        elif excess < 0:
            quote = quote.removesuffix(closing).rstrip(_PUNCTUATION)
    for mark in _QUOTATION_MARKS:
        if quote.count(mark) == 1:
            quote = quote.strip(mark).rstrip(_PUNCTUATION)
    return quote
