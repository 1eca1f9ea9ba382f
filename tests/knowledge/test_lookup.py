import pytest

from cvelens.knowledge import Kind
from cvelens.knowledge.lookup import parse_id, search, suggest


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("79", "CWE-79"),
        (" capec_066 ", "CAPEC-66"),
        ("t1059/7", "T1059.007"),
        ("ta1", "TA0001"),
        ("https://attack.mitre.org/techniques/T1059/007/", "T1059.007"),
        ("https://cwe.mitre.org/data/definitions/79.html", "CWE-79"),
        ("xss", None),
    ],
)
def test_ids_however_they_are_typed(text, expected):
    assert parse_id(text) == expected


@pytest.mark.parametrize(
    ("text", "entry"), [("xss", "CWE-79"), ("uaf", "CWE-416"), ("T11900", "T1190"), ("phising", "T1566")]
)
def test_suggestions(models, text, entry):
    assert entry in [found.id for found in suggest(models.knowledge, text)[:3]]


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("79", ["CWE-79"]),
        ("CWE-79: Cross-site Scripting", ["CWE-79"]),
        ("1190", ["CWE-1190", "T1190"]),
        ("t1059", ["T1059", "T1059.001"]),
        ("command injection", ["CWE-77", "CWE-78"]),
        ("path traversal", ["CWE-22"]),
        ("useafterfree", ["CWE-416"]),
        ("auth bypass", ["CWE-287"]),
        ("info", ["CWE-200"]),
        ("SSRF", ["CWE-918"]),
        ("idor", ["CWE-639"]),
        ("clickjacking", ["CWE-1021"]),
        ("null deref", ["CWE-476"]),
        ("powershell", ["T1059.001"]),
    ],
)
def test_a_search_finds_ids_names_abbreviations_and_terms_without_the_store(models, text, first):
    found = search(models.knowledge, text, [Kind.WEAKNESS, Kind.TECHNIQUE, Kind.SUBTECHNIQUE])
    assert [entry.id for entry in found[: len(first)]] == first


def test_a_search_narrows_the_catalogue_before_it_picks_the_best(models):
    assert [entry.id for entry in search(models.knowledge, "1190", [Kind.TECHNIQUE])] == ["T1190"]
    assert "T1055" in [entry.id for entry in search(models.knowledge, "injection", [Kind.TECHNIQUE])]
