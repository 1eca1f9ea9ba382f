"""Measure cvelens against its targets for speed and size, beside two peers. It prints Markdown.

    python benchmarks/speed.py DATA [PART...] [--rows 100000]

The parts are bulk, single, xlsx, tenfold, size and training. By default all but the last run, in about ten
minutes on two cores. It needs the `dev` extra and a clone with its history, and downloads a tokenizer.
"""

import argparse
import compileall
import json
import os
import statistics
import subprocess
import tarfile
import time
from collections.abc import Callable
from functools import partial
from io import BytesIO
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import inputs
import peers
import server
from interfaces import run_python

import cvelens

ROOT = Path(__file__).parent.parent
RELEASE_0_2 = "349e8a3"
PARTS = ("bulk", "single", "xlsx", "tenfold", "size", "training")
TURNS = 2


class Bench:
    """Each part prints its table."""

    def __init__(self, data: Path, folder: Path, rows: int) -> None:
        self._data, self._folder, self._rows = data, folder, rows
        self._items = inputs.fresh_items(data, rows)

    def bulk(self) -> None:
        rows, few, fewer = self._rows, self._rows // 500, self._rows // 5
        table = inputs.table(self._items)
        weaknesses, everything = (cvelens.Analyzer(cwe_engine="fast", only=only) for only in ("cwe", None))
        to_jsonl = "every answer, file to JSONL with evidence, whole process"
        timed = {
            "scikit-learn, CWE": peers.scikit_learn([item.text for item in self._items]),
            "`fast`, CWE alone, `map_table`": partial(weaknesses.map_table, table),
            "`fast`, every answer, `map_table`": partial(everything.map_table, table),
            f"`fast`, {to_jsonl}": partial(self._map, self._file("JSONL", rows), "fast", ".jsonl"),
        }
        # In turns, so that a busy spell of the machine does not fall on one alone.
        turns = [list(map(seconds_of, timed.values())) for _ in range(TURNS)]
        rates = {name: rows / min(times) for name, *times in zip(timed, *turns, strict=True)}
        seconds, _ = self._map(self._file("JSONL", fewer), "careful", ".jsonl")
        rates[f"`careful`, {to_jsonl}"] = fewer / seconds

        # A processor without bfloat16 is faster in float32, and the peer gets the better of the two.
        dtype = min(("bfloat16", "float32"), key=partial(self._roberta_seconds, 1))
        transformer = rates[f"roberta-base, {dtype}"] = few / self._roberta_seconds(few, dtype)
        linear = rates["scikit-learn, CWE"]
        heading("Work", "A second", "Against scikit-learn", "Against roberta-base")
        for name, rate in rates.items():
            row(name, f"{rate:,.0f}", f"{rate / linear:.2f}x", f"{rate / transformer:,.0f}x")

    def single(self) -> None:
        texts = [item.text for item in self._items]
        numpy, cold = [], []
        for text in texts[:21]:
            numpy.append(run_python("-c", "import numpy")[0])
            cold.append(run_python("-m", "cvelens", "map", f"--text={text}")[0])
        analyzer = cvelens.Analyzer()
        in_python = [seconds_of(partial(analyzer.map, text)) for text in texts[:300]]
        with server.server(os.environ["CVELENS_HOME"]) as (port, _):
            served = server.client(port, server.during(3), cycle(texts))
        times = {
            "`import numpy`, whole process": numpy,
            "`cvelens map --text`, whole process": cold,
            "`Analyzer.map`": in_python,
            "`POST /v1/map`, to a warm server": served,
        }
        heading("One description", "Median", "Against `import numpy`")
        for name, seconds in times.items():
            median = statistics.median(seconds)
            row(name, f"{1000 * median:.1f} ms", f"{median / statistics.median(numpy):.2f}x")

    def xlsx(self) -> None:
        file, earlier = self._file("JSONL", self._rows), self._folder / "earlier"
        archive = subprocess.check_output(["git", "archive", RELEASE_0_2, "src"], cwd=ROOT)
        with tarfile.open(fileobj=BytesIO(archive)) as sources:
            sources.extractall(earlier)
        compileall.compile_dir(earlier, quiet=1)
        before = run_python(
            "-m", "cvelens", "map", file, "-o", earlier / "out.xlsx", PYTHONPATH=str(earlier / "src")
        )
        costs = {"cvelens 0.2.0": before[:2], "`fast`": self._map(file, "fast", ".xlsx")}
        heading(f"XLSX, {self._rows:,} results", "Seconds", "Against 0.2.0", "MB")
        for name, (seconds, megabytes) in costs.items():
            row(name, f"{seconds:.1f}", f"{seconds / before[0]:.2f}x", megabytes)

    def tenfold(self) -> None:
        """The corpus is too small, so descriptions come round again under new ids. None is cached."""
        costs, file = {}, self._folder / "repeated.jsonl"
        for rows in (self._rows, 10 * self._rows):
            with file.open("w", encoding="utf-8") as out:
                for number, item in enumerate(islice(cycle(self._items), rows), 10_000):
                    print(json.dumps({"id": f"CVE-2099-{number}", "description": item.text}), file=out)
            command = ("map", file, "--cwe-engine", "fast", "-f", "jsonl", "-o", os.devnull)
            costs[rows] = run_python("-m", "cvelens", *command)
        heading("JSONL rows", "Seconds", "Against the first", "MB")
        for rows, (seconds, megabytes, _) in costs.items():
            row(f"{rows:,}", f"{seconds:.1f}", f"{seconds / costs[self._rows][0]:.1f}x", megabytes)

    def size(self) -> None:
        wheels, installed = self._folder / "wheels", self._folder / "installed"
        run_python("-m", "pip", "wheel", "--no-deps", "--wheel-dir", wheels, ROOT)
        run_python("-m", "pip", "install", "--target", installed, *wheels.iterdir())
        heading("Size", "MB")
        for name, folder in (("The wheel", wheels), ("Installed with its dependencies, compiled", installed)):
            row(name, sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) // 10**6)

    def training(self) -> None:
        seconds, megabytes, _ = run_python(
            "-m", "cvelens", "train", self._data, "-o", self._folder / "models"
        )
        heading("Training", "Minutes", "MB")
        row("`cvelens train`, without a new encoder", f"{seconds / 60:.1f}", megabytes)

    def _file(self, format: str, rows: int) -> Path:
        suffix, write = inputs.FORMATS[format]
        path = self._folder / f"{rows}{suffix}"
        write(self._items[:rows], path)
        return path

    def _map(self, file: Path, engine: str, suffix: str) -> tuple[float, int]:
        """The seconds and megabytes of the command."""
        output = self._folder / f"output{suffix}"
        seconds, megabytes, _ = run_python("-m", "cvelens", "map", file, "--cwe-engine", engine, "-o", output)
        output.unlink()
        return seconds, megabytes

    def _roberta_seconds(self, rows: int, dtype: str) -> float:
        return float(run_python(peers.__file__, dtype, self._file("Lines of text", rows))[2])


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def heading(*names: str) -> None:
    print(f"\n| {' | '.join(names)} |\n{'|---' * len(names)}|")


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", choices=PARTS)
    about = "`careful` gets a fifth as many, and roberta-base one in 500"
    parser.add_argument("--rows", type=int, default=100_000, help=about)
    options = parser.parse_intermixed_args()
    if options.rows < 500:
        parser.error("--rows must be at least 500")
    # As an installer leaves it.
    compileall.compile_dir(Path(cvelens.__file__).parent, quiet=1)
    with TemporaryDirectory() as folder:
        os.environ["CVELENS_HOME"] = str(Path(folder, "home"))
        bench = Bench(options.data, Path(folder), options.rows)
        for part in options.parts or PARTS[:-1]:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
