import numpy as np

from cvelens.domain.options import Scope
from cvelens.weaknesses.scope import admitted_columns
from cvelens.weaknesses.second_opinion import SecondOpinion


def broader(models, **scores):
    engine, knowledge = models.weaknesses, models.knowledge
    current = {cwe: column for cwe, column in engine.columns.items() if knowledge[cwe].active}
    admitted = admitted_columns(Scope.ALLOWED, knowledge, engine.ids)
    row = np.zeros((1, len(engine.ids)), np.float32)
    for name, score in scores.items():
        row[0, engine.columns[name.replace("_", "-")]] = score
    [answer], [rivals] = SecondOpinion(engine, knowledge, engine.ids, current, admitted).broader(
        row, np.ones(1, bool)
    )
    return answer and answer.id, rivals


def test_siblings_that_split_the_vote_give_their_parent(models):
    assert broader(models, CWE_121=0.46, CWE_122=0.44) == ("CWE-787", ("CWE-121", "CWE-122"))


def test_unrelated_rivals_and_weak_siblings_give_none(models):
    assert broader(models, CWE_121=0.46, CWE_352=0.44) == (None, ())
    assert broader(models, CWE_121=0.2, CWE_122=0.2) == (None, ())


def test_a_likely_entry_out_of_scope_is_given_unless_it_is_deprecated(models):
    assert broader(models, CWE_20=0.7) == ("CWE-20", ())
    assert broader(models, CWE_92=0.7) == (None, ())
