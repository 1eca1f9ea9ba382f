"""A pytest plugin: with `--no-skips`, a test that skips fails, so that CI cannot pass by leaving tests out.

The one exception is the data folder, which is not public. Tests may skip for it where it is wholly absent.
"""

import pytest
from project import data_folder

NO_DATA_FOLDER = "there is no data folder; set CVELENS_DATA"


def pytest_addoption(parser):
    parser.addoption(
        "--no-skips", action="store_true", help="fail tests that skip, unless for the data folder"
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _failed_if_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _failed_if_skipped((yield), collector.config)


def _failed_if_skipped(report, config):
    if report.skipped and config.getoption("--no-skips") and not hasattr(report, "wasxfail"):
        _file, _line, reason = report.longrepr
        if not reason.endswith(NO_DATA_FOLDER) or data_folder().exists():
            report.outcome, report.longrepr = "failed", f"--no-skips forbids this. {reason}"
    return report
