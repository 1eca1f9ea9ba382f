"""The first defence: what removes the flaw."""

import re
from collections.abc import Iterator, Sequence

from cvelens.defences.cwe_advice import best_sentence
from cvelens.defences.fixes import Remedy, remedy_for
from cvelens.defences.flaws import Flaw, correction, flaw_of
from cvelens.defences.situation import Situation
from cvelens.domain.defence import Defence, Purpose
from cvelens.domain.exposure import Product
from cvelens.domain.ids import is_published, public_id
from cvelens.domain.plan import Action
from cvelens.domain.report import Result
from cvelens.knowledge import Knowledge
from cvelens.text.display import gist, one_line, short_name

UPDATE, RECONFIGURE = "M1051", "M1054"
_NAME_AND_COUNTERMEASURE = {
    UPDATE: ("Update Software", "D3-SU"),
    RECONFIGURE: ("Software Configuration", "D3-ACH"),
}
_PACKAGES_NAMED = 2
_VERSION = (
    r"v?\d{1,9}(?:\.\d{1,9}){1,5}(?:[-_.+~]?[A-Za-z\d]{1,20}){0,4}"
    r"(?: (?i:build|update|patch|hotfix|SP) ?\d{1,14})?"
)
_FIXED_IN = re.compile(
    rf" (?:before|prior to|(?<!not )(?<!ly )(?:fixed|patched) in) (?:versions? )?({_VERSION})"
)
_ANOTHER_VERSION = re.compile(r".{0,40}?\d\.\d")
_NAMES_A_RELEASE = re.compile(r"\d\.\d|CVE-\d")
_IS_AN_UPDATE = re.compile(
    r"up(?:grad|dat)|patch|hotfix|\binstall|\bKB\d|fixed|release|^\W*v?\d", re.IGNORECASE
)
_LONGEST_SOLUTION = 400
_WITHOUT_FIX = {
    Action.NO_FIX: "No fix is out yet: use the other defences, and update as soon as there is one",
    Action.WILL_NOT_FIX: "The vendor will not fix it: move to a supported release or another product",
}


class Fixes:
    def __init__(self, knowledge: Knowledge) -> None:
        self._knowledge = knowledge
        self._corrections: dict[str, Defence] = {}

    def of(self, result: Result, causes: Sequence[str], situation: Situation) -> Iterator[Defence]:
        """The update or, for a flaw that nobody has published, the correction of each cause too."""
        remedies = _remedies(result)
        if scanners_fix := _upgrades(remedies) or _solution(result, remedies):
            yield scanners_fix
        elif Flaw.MALICIOUS in situation.flaws:
            yield _fix(UPDATE, "Remove the affected releases, and go to one that is known to be clean")
        elif unfixed := next((r.action for r in remedies if r.action in _WITHOUT_FIX), None):
            yield _fix(UPDATE, _WITHOUT_FIX[unfixed])
        elif _is_released(result):
            yield _fix(UPDATE, _described_fix(result.description) or _usual_fix(situation))
        else:
            known = [cause for cause in causes if cause in self._knowledge]
            corrections = list(map(self._correction, known if result.flaws else known[:1]))
            if _is_in_use(result, situation) or not corrections:
                reason = _described_fix(result.description) or _usual_fix(situation)
                yield from (_fix(UPDATE, reason), *corrections)
            else:
                yield from (*corrections, _fix(UPDATE, "Bring the fix to every installation"))

    def _correction(self, cwe: str) -> Defence:
        if cwe not in self._corrections:
            flaw = flaw_of(cwe, self._knowledge)
            ours = correction(flaw) if flaw else ""
            reason = f"{ours or 'Correct the root cause'}. {self._advice(cwe, ours)}"
            name = short_name(self._knowledge[cwe].name)
            self._corrections[cwe] = Defence(cwe, name, reason, Purpose.FIX)
        return self._corrections[cwe]

    def _advice(self, cwe: str, like: str) -> str:
        prose = self._knowledge.prose.get(cwe)
        if prose and (sentence := best_sentence(prose.mitigations, like)):
            return f"CWE's advice (© MITRE): “{gist(sentence)}”"
        return f"CWE's advice: cwe.mitre.org/data/definitions/{cwe.removeprefix('CWE-')}.html"


def is_awaited(defence: Defence) -> bool:
    """Whether it only says that there is no fix to install."""
    return defence.reason in _WITHOUT_FIX.values()


def _fix(mitigation: str, reason: str) -> Defence:
    name, countermeasure = _NAME_AND_COUNTERMEASURE[mitigation]
    return Defence(mitigation, name, reason, Purpose.FIX, None, (countermeasure,))


def _remedies(result: Result) -> list[Remedy]:
    """What the scanner says of the open findings or, if none is open, of the closed ones."""
    findings = [finding for finding in result.findings if finding.exposed] or result.findings
    distinct = {(f.package, f.version, f.fix, f.fix_state): f for f in findings}
    return list(map(remedy_for, distinct.values()))


def _upgrades(remedies: list[Remedy]) -> Defence | None:
    """Each package to the lowest version above its own that fixes this flaw."""
    upgrades = list(
        dict.fromkeys(f"{r.package.name} to {r.versions[0]}" for r in remedies if r.package and r.versions)
    )
    more = f"; and {len(upgrades) - _PACKAGES_NAMED:,} more" if len(upgrades) > _PACKAGES_NAMED else ""
    return (
        _fix(UPDATE, one_line(f"Upgrade {'; '.join(upgrades[:_PACKAGES_NAMED])}{more}")) if upgrades else None
    )


def _solution(result: Result, remedies: list[Remedy]) -> Defence | None:
    if not (solution := next((remedy.solution for remedy in remedies if remedy.solution), None)):
        return None
    solution = gist(one_line(solution[:_LONGEST_SOLUTION]))
    # A network scanner also reports settings, such as an open share, which no update mends.
    is_update = public_id(result.id) or _IS_AN_UPDATE.search(solution)
    return _fix(UPDATE if is_update else RECONFIGURE, solution)


def _is_released(result: Result) -> bool:
    """Whether the flaw is in someone else's product, so that the reader waits for its vendor."""
    return any(map(is_published, (result.id, *result.aliases))) or any(f.package for f in result.findings)


def _is_in_use(result: Result, situation: Situation) -> bool:
    """A text without an id may still be a vendor's: it names versions or a platform, or is about hardware."""
    names_release = _NAMES_A_RELEASE.search(result.description)
    return bool(names_release or situation.platforms) or situation.product is Product.HARDWARE


def _described_fix(description: str) -> str | None:
    """The fixed version, where the description gives one. With one for each branch, it names none."""
    if not (bound := _FIXED_IN.search(description)):
        return None
    if _ANOTHER_VERSION.match(description, bound.end()) or _FIXED_IN.search(description, bound.end()):
        return "The description names the fix for each branch"
    # The words before the version say whose it is, as in "runc, as used in Docker before 18.09.2".
    owner = description[max(bound.start() - 60, 0) : bound.start()].split()[-2:]
    return one_line(f"Install {bound[1]} or later (“{' '.join(owner)}{bound[0]}”)")


def _usual_fix(situation: Situation) -> str:
    if situation.product is Product.HARDWARE:
        return "Install the firmware or microcode update, and the operating system's"
    if situation.product in (Product.DEVICE, Product.INDUSTRIAL):
        return "Only the vendor's fixed firmware or software removes the flaw"
    return "Only the vendor's fix removes the flaw"
