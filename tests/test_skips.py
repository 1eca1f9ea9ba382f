"""CI's guard against tests that silently do not run."""

import subprocess
import sys

import pytest
from project import ROOT
from skips import NO_DATA_FOLDER

SKIPPING = {
    "in a test": "def test(): pytest.skip('no tool')",
    "by a mark": "@pytest.mark.skipif(True, reason='no tool')\ndef test(): pass",
    "on import": "pytest.importorskip('no_such_tool')",
    "for the data": f"def test(): pytest.skip({NO_DATA_FOLDER!r})",
}


@pytest.mark.parametrize(
    ("options", "data_exists", "outcome"),
    [
        ([], True, "4 skipped"),
        (["--no-skips"], False, "1 skipped, 2 errors"),
        (["--no-skips"], True, "2 failed, 2 errors"),
    ],
)
def test_only_an_absent_data_folder_excuses_a_skip(tmp_path, monkeypatch, options, data_exists, outcome):
    for number, source in enumerate(SKIPPING.values()):
        (tmp_path / f"test_{number}.py").write_text(f"import pytest\n{source}\n")
    monkeypatch.setenv("CVELENS_DATA", str(tmp_path if data_exists else tmp_path / "absent"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests" / "support"))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    command = [sys.executable, "-m", "pytest", "-p", "skips", "--continue-on-collection-errors", *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert outcome in done.stdout.splitlines()[-1] and (done.returncode != 0) == bool(options)
