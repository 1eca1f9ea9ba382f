"""What analysts have dealt with, as a list to search: one item for each vulnerability."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from cvelens.domain.decision import Action, Decision
from cvelens.domain.vulnerability import Vulnerability
from cvelens.knowledge import Knowledge
from cvelens.store.decisions import Decisions, Queued

_NEVER = datetime.min.replace(tzinfo=UTC)
_WORDS_FOR = {
    Action.ACCEPT: "accepted",
    Action.REJECT: "rejected",
    Action.REPLACE: "replaced",
    Action.WITHDRAW: "withdrew withdrawn",
    Action.UNDO: "undid undone",
}


@dataclass(frozen=True)
class Decided:
    """A vulnerability that has a decision, or was marked done without one."""

    key: str
    history: list[Decision]
    """Oldest first."""
    queued: Queued | None

    @property
    def record(self) -> Vulnerability:
        """As it was queued, or else as the last decision describes it."""
        if self.queued:
            return self.queued.record
        return Vulnerability.of(self.history[-1].id, self.description)

    @property
    def description(self) -> str:
        """The text that the analyst last saw."""
        texts = (decision.description for decision in reversed(self.history))
        return next(filter(None, texts), self.queued.record.description if self.queued else "")

    @property
    def dismissed(self) -> datetime | None:
        return self.queued.dismissed if self.queued else None

    @property
    def time(self) -> datetime:
        """When it was last dealt with."""
        times = (self.dismissed, *(decision.time for decision in self.history[-1:]))
        return max(filter(None, times), default=_NEVER)


def find_decided(decisions: Decisions, knowledge: Knowledge, text: str) -> list[Decided]:
    """Those that have every word of the text in an id, a description or a decision. The latest come first."""
    histories = defaultdict[str, list[Decision]](list)
    for decision in decisions.history():
        histories[decision.key()].append(decision)
    reviewed, words = decisions.reviewed(), text.casefold().split()
    found = []
    for key in dict.fromkeys((*histories, *reviewed)):
        item = Decided(key, histories[key], reviewed.get(key))
        searchable = " ".join(_texts(item, knowledge)).casefold() if words else ""
        if all(word in searchable for word in words):
            found.append(item)
    return sorted(found, key=lambda item: item.time, reverse=True)


def _texts(item: Decided, knowledge: Knowledge) -> Iterator[str]:
    record = item.record
    yield from ("" if record.anonymous else record.id, *record.aliases, item.description)
    if item.dismissed:
        yield f"marked done {item.dismissed.date()}"
    for decision in item.history:
        yield from (_WORDS_FOR[decision.action], decision.note, decision.analyst, str(decision.time)[:10])
        for answer in filter(None, (decision.answer, decision.replacement)):
            yield f"{answer} {knowledge[answer].name}" if answer in knowledge else answer
