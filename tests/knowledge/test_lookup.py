import pytest

from cvelens.knowledge.lookup import parse_id, suggest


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
