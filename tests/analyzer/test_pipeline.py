import json
import shutil

import msgspec
import numpy as np
import polars as pl
import pytest

from cvelens import Analyzer, CvelensError
from cvelens.analyzer.models import Models
from cvelens.analyzer.pipeline import Pipeline
from cvelens.analyzer.table import as_table
from cvelens.assets import SHIPPED
from cvelens.domain.decision import Action, Decision
from cvelens.domain.vulnerability import Vulnerability
from cvelens.models.folder import ModelFolder
from cvelens.models.stage import Answers

COMMAND = "The ping page passes the host to a shell, so a remote attacker can run arbitrary OS commands."
STATED = ["CWE-20", "CWE-400", "CWE-502", "CWE-917"]


def ids(answers, source=None):
    return [answer.id for answer in answers if source is None or answer.source == source]


def curated_parents(models, cve):
    return {models.knowledge.parent_technique(label.technique) for label in models.curated[cve]} - {None}


@pytest.mark.parametrize("top", [1, 3, 9])
def test_top_never_cuts_a_fact(models, top):
    cve = max(models.curated, key=lambda cve: len(curated_parents(models, cve)))
    rows = [
        {"id": "A", "description": COMMAND, "cwe": None},
        {"id": cve, "description": COMMAND, "cwe": STATED},
        {"id": "B", "description": None, "cwe": None},
    ]
    analyzer = Analyzer(top=top, models=models)
    plain, known, _ = report = analyzer.map(rows)
    assert sorted(ids(known.weaknesses, "record")) == STATED
    assert set(ids(known.techniques, "curated")) == curated_parents(models, cve)
    assert len(known.techniques) > 5
    assert len(known.weaknesses) == max(top, len(STATED))
    assert (len(plain.weaknesses), len(plain.techniques)) == (top, top)
    assert set(ids(known.weaknesses + known.techniques)) <= report.catalogue.keys()
    for row, result in zip(analyzer.map_table(pl.DataFrame(rows)).to_dicts(), report, strict=True):
        assert [w["id"] for w in row["weaknesses"]] == ids(result.weaknesses)
        assert [t["id"] for t in row["techniques"]] == ids(result.techniques)


def credible(result):
    narrower = [sub for technique in result.techniques for sub in technique.subtechniques]
    listed = (*result.weaknesses, *result.techniques, *narrower)
    cut = (*result.weaknesses_beyond_top, *result.techniques_beyond_top)
    return {answer.id: answer.confidence for answer in (*listed, *cut) if answer.confidence >= 0.3}


def test_every_credible_prediction_is_recorded_whatever_top_says(models):
    row = {"description": "Stored cross-site scripting lets users inject web scripts.", "cwe": "CWE-20"}
    narrow, wide = (Analyzer(top=top, models=models).map(row)[0] for top in (1, 50))
    assert ids(narrow.weaknesses_beyond_top) == ["CWE-79"]
    assert narrow.techniques_beyond_top
    assert (wide.weaknesses_beyond_top, wide.techniques_beyond_top) == ((), ())
    assert credible(narrow) == credible(wide)
    assert "T1059.007" in credible(narrow)


def test_a_stated_cwe_that_an_analyst_rejected_is_marked_and_is_no_answer():
    analyzer = Analyzer(top=1)
    analyzer.decide(Decision(id="CVE-2030-1234", action=Action.REJECT, answer="CWE-78"))
    (result,) = analyzer.map({"id": "CVE-2030-1234", "description": COMMAND, "cwe": "CWE-78, CWE-20"})
    assert (result.cwe, result.rejected_cwe) == (("CWE-78", "CWE-20"), ("CWE-78",))
    assert "CWE-78" not in ids(result.weaknesses + result.weaknesses_beyond_top)


def test_an_accepted_subtechnique_does_not_hide_ctids(models):
    cve = next(cve for cve, labels in models.curated.items() if "T1059.007" in {x.technique for x in labels})
    analyzer = Analyzer()
    analyzer.decide(Decision(id=cve, action=Action.ACCEPT, answer="T1059.009"))
    first = analyzer.map(cve)[0].techniques[0]
    assert {"T1059.007", "T1059.009"} <= set(ids(first.subtechniques))


class Vectors:
    """A question of its own: it answers with a CVSS vector where the text names a shell."""

    verdict_field = "technique_verdict"

    def answer(self, batch):
        vectors = ["AV:N" if "shell" in text else None for text in batch.texts]
        found = np.array([bool(vector) for vector in vectors])
        return Answers(found, found, {"cvss": vectors}, lambda reporting: {"cvss": vectors})


def test_a_new_stage_needs_no_change_to_the_pipeline_or_the_table(models):
    pipeline = Pipeline(
        stages=[Vectors()],
        without_flaw=lambda batch: {},
        explain=False,
        knowledge=models.knowledge,
        versions={},
        decisions=lambda records: {},
    )
    records = [Vulnerability("A", COMMAND), Vulnerability("B")]
    expected = [("mapped", "AV:N"), ("unresolved", None)]
    assert [(result.status, result.cvss) for result in pipeline.report(records)] == expected
    assert (
        as_table([pipeline.analyse(records)], with_supporting=False).select("status", "cvss").rows()
        == expected
    )


def test_ctids_mapping_is_also_read_from_the_settings_of_an_earlier_folder(models, tmp_path):
    shutil.copytree(SHIPPED / "techniques", tmp_path / "techniques")
    shutil.copy(SHIPPED / "knowledge.json", tmp_path)
    with pytest.raises(CvelensError, match=r"cannot read curated\.json"):
        assert Models(tmp_path).curated
    folder = ModelFolder(tmp_path / "techniques")
    settings = folder.settings(dict) | {"curated": json.loads(msgspec.json.encode(models.curated))}
    folder.save({}, settings, folder.manifest().provenance)
    assert Models(tmp_path).curated == models.curated


def test_a_text_that_leaves_every_score_at_zero_lists_facts_alone(models):
    outcome = Analyzer(models=models, cwe_engine="fast").run(
        "zzqqx", {"id": "CVE-2021-44228", "description": "zzqqx"}
    )
    bare, curated = outcome.report
    assert (bare.status, bare.techniques) == ("unsure", ())
    assert {technique.source for technique in curated.techniques} == {"curated"}
    assert "unresolved" not in [item.cause for item in outcome.incomplete]
