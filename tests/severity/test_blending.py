from types import SimpleNamespace

import numpy as np
import pytest

from cvelens.severity.blending import blended, signals
from cvelens.severity.settings import Blend
from cvelens.severity.vectors import VALUES, Candidates

REMOTE = "CVSS:3.1/AV:N/AC:L/PR:L/UI:N/S:U/C:H/I:H/A:H"


def test_the_encoder_shifts_the_odds_of_the_vectors_that_have_a_value():
    candidates = Candidates({REMOTE: 8.8, REMOTE.replace("AV:N", "AV:L"): 7.8})
    of_vectors = np.array([[0.75, 0.25]] * 2, np.float32)
    undecided, local = np.zeros((2, len(VALUES)), np.float32)
    local[VALUES.index("AV:L")] = np.log(9)
    encoded = [SimpleNamespace(cvss=logits) for logits in (undecided, local)]
    weighed = signals(of_vectors, candidates.choose(of_vectors).of_values, encoded)
    together = blended(Blend(vectors=1, values=0, encoder=1, bias=[0] * len(VALUES)), candidates, weighed)
    assert together == pytest.approx(np.array([[0.75, 0.25], [0.25, 0.75]]), abs=0.01)
