"""Reports with known answers, and a way to write them."""

import io

from msgspec.structs import replace

from cvelens.defences.references import References
from cvelens.domain.report import (
    Evidence,
    EvidenceKind,
    Report,
    Result,
    Role,
    Source,
    Status,
    Technique,
    Verdict,
    Weakness,
)
from cvelens.domain.vulnerability import Finding, FindingState, Severity, Vulnerability
from cvelens.knowledge import Relation
from cvelens.writers import FORMATS, Layout

SQL = "SQL injection in the login form lets remote attackers run arbitrary SQL commands."
HOSTILE = (
    '=cmd|"/c calc"!A1',
    "</script><script>window.ran=1</script><!--",
    '<img src=x onerror="window.ran=1">',
    "<r><t>&</t></r>",
    "@SUM(1) \x1b[2J\x00[/bold]\u202e {{ 7*7 }}",
)


def written(report, format, **layout):
    out = io.BytesIO()
    FORMATS[format].write([report], out, Layout(len(report), **layout))
    return out.getvalue()


def mixed_rows():
    """One of every status, state and source."""
    findings = [
        Finding("web-1", "acme-db", "1.0", "1.1", Severity.HIGH),
        Finding("web-2", "acme-db", "1.0", state=FindingState.FIXED),
        Finding("web-3"),
    ]
    unaffected = [Finding(package="acme-ui", state=FindingState.NOT_AFFECTED)]
    vector = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"
    return [
        Vulnerability.of(
            "CVE-2099-0001", SQL, None, vector, aliases=["GHSA-aaaa-bbbb-cccc"], findings=findings, kev=True
        ),
        Vulnerability.of(
            "ACME-2", "Stored XSS in the comment form.", "CWE-79", findings=unaffected, epss=0.2
        ),
        Vulnerability.of("ACME-3", "The lemon cake recipe is on the wiki."),
        Vulnerability.of("ACME-4", "** REJECT ** Withdrawn."),
        Vulnerability.of("CVE-2099-0005"),
        Vulnerability.of("CVE-2021-44228"),
        Vulnerability.invalid("line 7", "cut short"),
    ]


def hostile_rows():
    return [
        Vulnerability.of(text, f"{text} {SQL} {text}", findings=[Finding(text, text, text, text)])
        for text in HOSTILE
    ]


class Invent:
    """Results whose answers do not depend on a model. An answer is a confidence, or a fact's Source."""

    def __init__(self, knowledge):
        self._knowledge = knowledge

    def result(self, id, answers, **fields):
        weaknesses, techniques = [], []
        for entry, given in answers.items():
            confidence, source = (0.01, given) if isinstance(given, Source) else (given, Source.PREDICTED)
            common = (entry, self._knowledge[entry].name, confidence, source)
            if entry.startswith("CWE"):
                weaknesses.append(Weakness(*common, self._knowledge[entry].usage))
            else:
                mitigations = tuple(self._knowledge.sources(Relation.MITIGATES, entry))
                techniques.append(
                    Technique(*common, Role.EXPLOITATION, ("Execution",), mitigations=mitigations)
                )
        sure = {"weakness_verdict": Verdict.SURE, "technique_verdict": Verdict.SURE}
        return replace(Result(id, (), Status.MAPPED, tuple(weaknesses), tuple(techniques), **sure), **fields)

    def report(self, *results):
        answers = [answer for result in results for answer in (*result.weaknesses, *result.techniques)]
        narrower = [sub for answer in answers for sub in getattr(answer, "subtechniques", ())]
        catalogue = References(self._knowledge, with_prose=False).behind({a.id for a in answers + narrower})
        return Report(versions=self._knowledge.versions, results=list(results), catalogue=catalogue)


def three_flaws(knowledge):
    """A report on one text with two sure flaws, one of them of low confidence, and an unsure one."""
    invent = Invent(knowledge)
    flaws = {
        "CWE-89": ("The search box builds its SQL query from raw input", Verdict.SURE),
        "CWE-79": ("comments are shown without escaping <script> tags", Verdict.SURE),
        "CWE-22": ("the export name may leave its folder", Verdict.UNSURE),
    }
    text = "{}. Separately, {}, and {}.".format(*(passage for passage, _ in flaws.values()))
    answers = {"CWE-89": 0.9, "CWE-79": 0.25, "CWE-22": 0.55, "CWE-564": 0.02, "T1190": 0.7}
    result = invent.result("ACME-9", answers, description=text)
    weaknesses = list(result.weaknesses)
    for place, (passage, verdict) in enumerate(flaws.values()):
        span = (text.index(passage), text.index(passage) + len(passage))
        cited = Evidence(EvidenceKind.PHRASE, passage, span)
        weaknesses[place] = replace(weaknesses[place], passage=cited, verdict=verdict)
    return invent.report(replace(result, weaknesses=tuple(weaknesses)))
