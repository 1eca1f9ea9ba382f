"""Which of a result's answers are good enough to count, to fail a build on, or to publish."""

from collections.abc import Sequence

from cvelens.domain.report import Answer, Result, Role, Source, Status, Technique, Verdict, Weakness

CREDIBLE = 0.3
"""The confidence from which a prediction counts in summaries and paths."""
LIKELY = 0.5
"""The confidence from which a prediction in a `sure` list is published, and trips a gate."""
SURE_ALONE = 0.8
"""The confidence from which a predicted technique trips a gate, even in a list that is not `sure`."""


def weight(answer: Weakness | Technique) -> float:
    """1 for a fact, whatever the model thinks of it, and the confidence for a prediction."""
    return answer.confidence if answer.source is Source.PREDICTED else 1.0


def is_speculative(answer: Answer) -> bool:
    """Whether this is a predicted secondary impact. What attackers do next cannot be told from a description.

    Such an answer stays in a result's `techniques`, and counts for no gate, summary or advice.
    """
    return (
        isinstance(answer, Technique)
        and answer.source is Source.PREDICTED
        and answer.role is Role.SECONDARY_IMPACT
    )


def flaw_verdict(answer: Weakness | Technique) -> Verdict | None:
    """The verdict on the flaw that this answer leads, where a text describes several flaws."""
    return answer.verdict if isinstance(answer, Weakness) else None


def credible[Mapped: (Weakness, Technique)](result: Result, answers: Sequence[Mapped]) -> list[Mapped]:
    """Those of the result's `answers` that count in summaries and paths.

    These are each sure flaw and, in a `mapped` result, the facts and the predictions of at least 0.3
    that are not speculative.
    """
    mapped = result.status is Status.MAPPED
    return [
        answer
        for answer in answers
        if (mapped and weight(answer) >= CREDIBLE and not is_speculative(answer))
        or flaw_verdict(answer) is Verdict.SURE
    ]


def publishable[Mapped: (Weakness, Technique)](
    answers: Sequence[Mapped], verdict: Verdict | None
) -> list[Mapped]:
    """The answers to write into a record: the facts or, failing those, what the model is sure of.

    Where a text describes several flaws, each is judged by its own verdict, and the sure ones join the facts.
    """
    if any(map(flaw_verdict, answers)):
        return [a for a in answers if a.source is not Source.PREDICTED or flaw_verdict(a) is Verdict.SURE]
    if verdict is not Verdict.SURE:
        return []
    facts = [answer for answer in answers if answer.source is not Source.PREDICTED]
    return facts or [
        answer
        for rank, answer in enumerate(answers)
        if (rank == 0 or answer.confidence >= LIKELY) and not is_speculative(answer)
    ]
