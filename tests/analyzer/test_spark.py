import os
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from project import ROOT

pytestmark = pytest.mark.slow


@pytest.mark.skipif(not shutil.which("java"), reason="Spark needs Java 17 or later")
def test_the_spark_example_gives_what_map_table_does(analyzer, tmp_path):
    texts = [
        "SQL injection in the login form.",
        "A use-after-free in the renderer.",
        None,
        "** REJECT ** No.",
    ]
    table = pl.DataFrame({"id": [f"A-{number:02}" for number in range(40)], "description": texts * 10})
    (tmp_path / "in").mkdir()
    for number, part in enumerate(table.iter_slices(10)):
        part.write_parquet(tmp_path / "in" / f"{number}.parquet")
    example, programs = ROOT / "examples" / "spark.py", Path(sys.executable).parent
    options = ["--master", "local[2]", "--conf", "spark.ui.enabled=false", "--py-files", example]
    on_loopback = {"SPARK_LOCAL_IP": "127.0.0.1", "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        [programs / "spark-submit", *options, example, "in", "out"],
        cwd=tmp_path,
        env=os.environ | on_loopback,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, (done.stdout + done.stderr)[-5000:]
    mapped = pl.read_parquet(tmp_path / "out" / "*.parquet").sort("id")
    assert mapped.to_dicts() == analyzer.map_table(table).to_dicts()
