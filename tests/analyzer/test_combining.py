import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from cvelens import Analyzer
from cvelens.analyzer.combining import Combiner
from cvelens.domain.vulnerability import Vulnerability

FLAWS = (
    "SQL injection in the login form",
    "A heap overflow in the parser",
    "Stored XSS in comments",
    "Hello",
)


def crowd(names):
    """Each name's future, and the size of each batch. The first batch lasts until all the others wait."""
    sizes = []

    def work(records):
        while not sizes and len(records) + len(combiner._waiting) < len(names):
            time.sleep(0.001)
        sizes.append(len(records))
        return [int(record.id) for record in records]

    combiner = Combiner(work)
    with ThreadPoolExecutor(len(names)) as pool:
        return [pool.submit(combiner, [Vulnerability(name)]) for name in names], sizes


def test_calls_that_wait_are_served_as_one_batch():
    futures, sizes = crowd(list(map(str, range(12))))
    assert [future.result() for future in futures] == [[number] for number in range(12)]
    assert sum(sizes) == 12 and len(sizes) <= 2


def test_one_call_that_fails_spoils_no_other():
    (*good, bad), _ = crowd(["1", "2", "3", "four"])
    assert [future.result() for future in good] == [[1], [2], [3]]
    with pytest.raises(ValueError, match="four"):
        bad.result()


def test_a_report_holds_nothing_of_those_made_beside_it(models):
    analyzer, texts = Analyzer(models=models, cwe_engine="fast"), FLAWS * 4
    with ThreadPoolExecutor(len(texts)) as pool:
        assert list(pool.map(analyzer.map, texts)) == list(map(analyzer.map, texts))
