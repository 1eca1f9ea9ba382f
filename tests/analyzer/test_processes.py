import os
from functools import partial

import psutil
import pytest

from cvelens import Options, run
from cvelens.analyzer import batches
from cvelens.analyzer.pipeline import Pipeline
from cvelens.analyzer.processes import Processes
from cvelens.analyzer.resources import Resources
from cvelens.domain.decision import Action, Decision
from cvelens.store import Store
from cvelens.store.decisions import Decisions

FLAWS = ("SQL injection in the login form", "A heap overflow in the parser", "Stored XSS in comments")
ROWS = [{"id": f"CVE-2030-{1000 + n}", "description": f"{FLAWS[n % 3]} of Acme 1.{n}"} for n in range(250)]


def test_processes_give_the_report_that_threads_do(models, monkeypatch):
    Decisions(Store()).record(Decision(id="CVE-2030-1200", action=Action.ACCEPT, answer="CWE-22"))
    # So many answers make batches of at most 100 rows.
    options = Options(cwe_engine="fast", top=50, explain=False, fail_on="T1190")
    by_threads = run(ROWS, options, Resources(models, Store()))

    before = psutil.Process().children()
    monkeypatch.setattr(batches, "_WORTH_PROCESSES", len(ROWS))
    monkeypatch.setattr(os, "process_cpu_count", lambda: 2)
    monkeypatch.setattr(Pipeline, "report", lambda *_: pytest.fail("a batch was mapped in this process"))
    by_processes = run(ROWS, options, Resources(models, Store(), processes=True))

    assert by_processes.report == by_threads.report
    assert by_processes.report[200].weaknesses[0].source == "analyst"
    assert psutil.Process().children() == before


def test_an_error_is_raised_as_it_would_have_been_and_later_calls_still_work():
    with Processes(int, partial(partial, int), 1) as parse:
        assert parse("1") == 1
        with pytest.raises(ValueError, match="two"):
            parse("two")
        assert parse("3") == 3
