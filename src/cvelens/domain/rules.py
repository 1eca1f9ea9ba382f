"""Which of a team's detection rules bear on a vulnerability."""

import msgspec


class Rule(msgspec.Struct, frozen=True, gc=False):
    """A Sigma rule, or a Navigator layer."""

    title: str
    file: str


class SharedRules(msgspec.Struct, frozen=True, gc=False):
    """The rules that are tagged with a technique, and written for no CVE in particular."""

    technique: str
    count: int
    first: tuple[Rule, ...]
    """A few of them: a public rule set has hundreds for one technique."""


class RuleMatches(msgspec.Struct, frozen=True, gc=False):
    for_this_cve: tuple[Rule, ...]
    """Their `cve.` tag names it."""
    by_technique: tuple[SharedRules, ...]
    """For each credible technique that has any. Such a rule may well miss this exploit."""
