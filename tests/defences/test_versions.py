import pytest
from hypothesis import given
from hypothesis import strategies as st

from cvelens.defences.fixes import remedies_for
from cvelens.defences.versions import in_order, lowest_fixing_all
from cvelens.domain.plan import Action
from cvelens.domain.vulnerability import Finding

ECOSYSTEMS = [None, "npm", "pypi", "maven", "deb", "rpm", "apk", "alpm", "gem", "golang", "nuget", "conan"]


@pytest.mark.parametrize(
    ("ecosystem", "versions"),
    [
        ("npm", "1.9.0 1.10.0-beta.2 1.10.0-beta.11 1.10.0"),
        ("pypi", "2.0.dev1 2.0rc1 2.0 2.0.post1 10.0"),
        ("maven", "9.0.0.M1 9.0.0 9.0.9.Final 9.0.10.Final"),
        ("deb", "3.0~rc1-1 3.0-1 3.0-1+deb12u9 3.0-1+deb12u10 1:1.0-1"),
        ("rpm", "3.0-9.el9 3.0-10.el9 3.0-10.el9_2 1:1.0-1.el9"),
        ("apk", "1.2_rc1-r0 1.2-r9 1.2-r10 1.2_p1-r0"),
        ("apk", "1.2_git20300101-r9 1.2_git20300101-r10"),
        ("golang", "v0.0.0-20300101000000-abcdef123456 0.9.0 v0.10.0+incompatible go1.21.3"),
        ("gem", "6.0.3.rc1 6.0.3 6.0.3.1"),
        ("composer", "2.4.5-RC1 2.4.5 2.4.5-p2 2.4.5-p10"),
        (None, "1.0.2t 1.1.0-rc1 1.1.0 1.1.0.1 v1.10"),
    ],
)
def test_versions_stand_in_their_ecosystems_order(ecosystem, versions):
    assert in_order(reversed(versions.split()), ecosystem) == versions.split()


@pytest.mark.parametrize(
    ("fixes", "lowest"),
    [
        (["1.2.0", "1.10.0"], "1.10.0"),
        (["2.12.2 2.16.0", "2.12.4 2.17.1"], "2.12.4"),
        (["2.12.2 2.16.0", "2.15.0"], "2.16.0"),
        (["5.7.2 6.3.1", "5.8.0"], "5.8.0"),
        (["5.7.2 6.3.1", "6.0.0"], "6.3.1"),
        (["5.2.4 5.2.4.3 6.0.3"], "5.2.4.3"),
    ],
)
def test_a_release_between_two_fixed_branches_is_not_taken_for_fixed(fixes, lowest):
    assert lowest_fixing_all([listed.split() for listed in fixes], "maven") == lowest


@pytest.mark.parametrize(
    ("installed", "fix", "versions"),
    [
        ("3.2.9", "2.2.25, 3.1.14, 4.0.1, 3.2.10", ("3.2.10", "4.0.1")),
        ("2.7.1", ">=2.8.9 <3.0.0 || >= 3.0.8", ("2.8.9", "3.0.8")),
        ("1.0", "~> 1.4, ^2.0", ("1.4", "2.0")),
        ("1.0-1", "1.0-2~deb12u1", ("1.0-2~deb12u1",)),
        ("1.0", "Upgrade to version 1.5 or later.", ("1.5",)),
        (None, "1.2, 2.1", ("2.1",)),
        ("3.0", "2.9", ()),
        ("3.0", "<0.0.0", ()),
    ],
)
def test_a_fix_is_read_as_scanners_write_it_and_is_never_a_downgrade(installed, fix, versions):
    (remedy,) = remedies_for([Finding("web", "acme", installed, fix)])
    assert remedy.versions == versions
    assert remedy.action is (Action.UPGRADE if versions else Action.FIX_UNKNOWN)


spellings = st.text("019arv.:~+_^é\n-", max_size=10).map("1".__add__)


@given(spellings, st.lists(spellings, min_size=1, max_size=3), st.sampled_from(ECOSYSTEMS))
def test_any_spelling_has_an_order(installed, fixes, ecosystem):
    assert set(in_order([installed, *fixes], ecosystem)) == {installed, *fixes}
    (remedy,) = remedies_for([Finding("web", "acme", installed, ", ".join(fixes), ecosystem=ecosystem)])
    if remedy.versions:
        assert lowest_fixing_all([remedy.versions], ecosystem) in remedy.versions
