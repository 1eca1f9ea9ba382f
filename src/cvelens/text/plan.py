"""The patch plan and the changes since a baseline, in words that every format shares."""

import math
import re
from collections.abc import Sequence

from cvelens.domain.change import Changed, Changes
from cvelens.domain.plan import Action, PlanStep, Work
from cvelens.text.display import counted, one_line

_FEWEST_HEADLINED, _MOST_HEADLINED = 5, 10
_LONGEST_SUBJECT, _LONGEST_SOLUTION = 150, 160
_LONGEST_TITLE = 254  # Jira refuses a longer summary.
_SENTENCES = re.compile(r".{20,}\.(?= )")
_WORDS = re.compile(r".+(?= )")
NO_FIX_WORDS = {
    Action.NO_FIX: "no fix yet",
    Action.WILL_NOT_FIX: "will not be fixed",
    Action.FIX_UNKNOWN: "the scan names no fix",
}


def leading_steps(plan: Sequence[PlanStep]) -> Sequence[PlanStep]:
    """The steps that make the headline: five, or up to ten where more close exploited flaws."""
    with_exploited = sum(bool(step.exploited) for step in plan)
    return plan[: min(max(with_exploited, _FEWEST_HEADLINED), _MOST_HEADLINED)]


def plan_headline(plan: Sequence[PlanStep], unfixed: Sequence[PlanStep]) -> str:
    """Such as `These 5 upgrades close every exploited flaw and 80% of the exposure`."""
    steps = leading_steps(plan)
    if not steps:
        return "The scan names no fix for what is exposed" if unfixed else "There is nothing to patch"
    noun = "upgrade" if all(step.action is Action.UPGRADE for step in steps) else "step"
    subject = f"This {noun} closes" if len(steps) == 1 else f"These {len(steps)} {noun}s close"
    rest = (*plan[len(steps) :], *unfixed)
    exploited = {id for step in (*steps, *rest) for id in step.exploited}
    closed = exploited.difference(id for step in rest for id in step.exploited)
    exposure = f"{share_of(sum(step.share for step in steps))} of the exposure"
    if not exploited:
        return f"{subject} {exposure}"
    if not closed:
        left = counted(len(exploited), "exploited flaw stays", "exploited flaws stay")
        return f"{subject} {exposure}, but {left} open"
    if closed == exploited:
        return f"{subject} every exploited flaw and {exposure}"
    return f"{subject} {len(closed):,} of {counted(len(exploited), 'exploited flaw')} and {exposure}"


def share_of(share: float) -> str:
    """A percentage that is 100% only for the whole."""
    if share < 0.01:
        return "<1%"
    return "100%" if math.isclose(share, 1, abs_tol=1e-6) else f"{min(share, 0.99):.0%}"


def step_title(step: PlanStep) -> str:
    """What to do, such as `Upgrade lodash to 4.17.21`; or what has no fix, and why."""
    if step.action is Action.UPGRADE:
        return one_line(f"Upgrade {step.package} to {step.fix}")
    subject = step.package or step.check
    if step.action is Action.PATCH:
        solution = step.fix or ""
        if solution[:1].isdigit() and " " not in solution:
            solution = f"Update to {solution}"
        opening = f"{_shortened(subject, _LONGEST_SUBJECT)}: " if subject else ""
        return opening + _shortened(solution, min(_LONGEST_SOLUTION, _LONGEST_TITLE - len(opening)))
    return f"{_shortened(subject or step.vulnerabilities[0], _LONGEST_SUBJECT)}: {NO_FIX_WORDS[step.action]}"


def _shortened(text: str, width: int) -> str:
    """One line of at most `width` characters, cut after a sentence if possible, or else after a word."""
    line = one_line(text[:1000])
    if len(line) <= width:
        return line
    room = line[: width - 1]
    whole = _SENTENCES.match(room) or _WORDS.match(room)
    return f"{whole[0] if whole else room[:-1]} …"


def vulnerabilities_in(work: Work) -> str:
    """Such as `4 vulnerabilities, 1 exploited`."""
    number = counted(len(work.vulnerabilities), "vulnerability", "vulnerabilities")
    return f"{number}, {len(work.exploited):,} exploited" if work.exploited else number


def first_of(names: Sequence[str], most: int) -> str:
    """Such as `web-1, web-2 and 3 more`."""
    named = one_line(", ".join(names[:most]))
    return f"{named} and {len(names) - most:,} more" if len(names) > most else named


def lists_of(changes: Changes) -> dict[str, list[Changed]]:
    """Each kind of change, under the words for it."""
    return {
        "new": changes.new,
        "newly exploited": changes.newly_exploited,
        "fixed": changes.fixed,
        "ruled out": changes.ruled_out,
        "not scanned again": changes.not_rescanned,
    }


def changes_line(changes: Changes) -> str:
    """Such as `Since the baseline: 2 new, 1 newly exploited, 5 fixed; 40 still open`."""
    counts = [f"{len(changed):,} {words}" for words, changed in lists_of(changes).items() if changed]
    if not changes.new:
        counts.insert(0, "nothing new")
    unchanged = f"; {changes.unchanged:,} still open" if changes.unchanged else ""
    return f"Since the baseline: {', '.join(counts)}{unchanged}"
