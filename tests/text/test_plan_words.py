"""The words that every format uses for the patch plan."""

import pytest
from scans import flaw, found

from cvelens.domain.vulnerability import Finding
from cvelens.text.plan import plan_headline, step_title


@pytest.mark.parametrize(
    ("more", "headline"),
    [
        ([], "This upgrade closes every exploited flaw and 100% of the exposure"),
        (
            [flaw(1, found("b", "other"), kev=True)],
            "This upgrade closes 50% of the exposure, but 1 exploited flaw stays open",
        ),
        ([flaw(2, kev=True)], "This upgrade closes 1 of 2 exploited flaws"),
        (
            [flaw(n, found("a", f"p{n}", fix="2")) for n in range(2, 9)],
            "These 5 upgrades close every exploited flaw and 75%",
        ),
        (
            [flaw(n, found("a", f"p{n}", fix="2"), kev=True) for n in range(2, 9)],
            "These 8 upgrades close every",
        ),
    ],
)
def test_the_headline_claims_only_what_its_steps_close(analyzer, more, headline):
    report = analyzer.map(flaw(1, found(fix="1.1"), kev=True), more)
    assert plan_headline(report.plan, report.unfixed).startswith(headline)


@pytest.mark.parametrize(
    "check", ["Acme Server Remote Code Execution " * n for n in (1, 3, 20)] + ["x" * 300]
)
def test_a_title_fits_a_ticket_and_still_says_what_to_do(analyzer, check):
    solution = "Apply the vendor's patch. " + "See the advisory for each edition. " * 20
    (step,) = analyzer.map(flaw(1, Finding("web", fix=solution, check=check))).plan
    title = step_title(step)
    assert len(title) < 255
    assert title.startswith(check[:30])
    assert ": Apply the vendor's patch." in title
    assert title.endswith("edition. …")
