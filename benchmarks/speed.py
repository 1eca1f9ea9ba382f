"""Time every feature through the command line, Python and HTTP, beside two peers. It prints Markdown.

    python benchmarks/speed.py DATA [targets] [readers] [writers] [engines] [store] [--largest 100000]

It needs the `dev` extra, and downloads roberta-base and the papers' small models.
"""

import argparse
import compileall
import os
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import inputs
import interfaces
import peers
import server
from interfaces import Job, run_python

import cvelens
from cvelens.writers import FORMATS

PARTS = ("targets", "readers", "writers", "engines", "store")
TRANSFORMER_ITEMS = 200
CAREFUL_ITEMS = 20_000
WHOLE_PROCESS = "file to JSONL with both answers and evidence, whole process"
FAST = {"cwe_engine": "fast"}
LEAST_WORK = {**FAST, "only": "cwe", "explain": False}

Case = tuple[str, Job, list[Path]]


class Bench:
    def __init__(self, data: Path, folder: Path, largest: int) -> None:
        self.folder, self.sizes = folder, [1, 1000, largest]
        self._items = inputs.fresh_items(data, sum(self.sizes))

    def items(self, size: int) -> inputs.Items:
        """No two of the three sizes share an item."""
        start = sum(smaller for smaller in self.sizes[:2] if smaller < size)
        return self._items[start : start + size]

    def file(self, format: str, size: int) -> Path:
        suffix, write = inputs.FORMATS[format]
        path = self.folder / f"{format} {size}{suffix}"
        if not path.exists():
            write(self.items(size), path)
        return path

    def files(self, format: str = "JSONL") -> list[Path]:
        return [self.file(format, size) for size in self.sizes]

    def readers(self) -> Iterator[Case]:
        for format in [name for name in inputs.FORMATS if name != "Ids"]:
            options = LEAST_WORK | ({"lines": True} if format == "Lines of text" else {})
            yield format, Job("map", options), self.files(format)

    def writers(self) -> Iterator[Case]:
        return ((format, Job("map", FAST, format), self.files()) for format in FORMATS)

    def engines(self) -> Iterator[Case]:
        few = [self.file("JSONL", size) for size in (1, TRANSFORMER_ITEMS)]
        yield "fast, CWE with evidence", Job("map", {**FAST, "only": "cwe"}), self.files()
        yield "fast, both without evidence", Job("map", {**FAST, "explain": False}), self.files()
        yield "careful, both with evidence (1, 1,000)", Job("map", {}), self.files()[:2]
        yield f"v2w (1, {TRANSFORMER_ITEMS})", Job("map", {"only": "cwe", "cwe_engine": "v2w"}), few
        yield f"trace (1, {TRANSFORMER_ITEMS})", Job("map", {"attack_engine": "trace"}), few

    def store(self) -> Iterator[Case]:
        yield "update from an NVD feed", Job("update", {}), self.files("NVD")
        yield "ids, from the store", Job("map", LEAST_WORK), self.files("Ids")
        entries = [entry.id for entry in cvelens.Analyzer().models.knowledge.entries if entry.active]
        lists = [self.folder / f"entries {size}" for size in self.sizes[:2]]
        for path, size in zip(lists, self.sizes, strict=False):
            path.write_text("\n".join(islice(cycle(entries[::3]), size)))
        yield "show (1, 1,000)", Job("show", {}), lists


def features(bench: Bench, part: str) -> None:
    print(f"\n| {part.title()} | Command | MB | Python | MB | HTTP | MB |\n{'|---' * 7}|")
    output = bench.folder / "output"
    with server.server(os.environ["CVELENS_HOME"]) as running:
        for name, job, files in getattr(bench, part)():
            costs = [interfaces.by_command(job, files, output)]
            if job.action == "update":
                Path(os.environ["CVELENS_HOME"], "store.sqlite").unlink()
            costs += [interfaces.by_python(job, files, output), interfaces.by_http(job, files, running)]
            cells = (
                f"{' / '.join(map(rounded, cost.seconds))} | {cost.megabytes:,}" if cost else " | "
                for cost in costs
            )
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


def targets(bench: Bench) -> None:
    size = bench.sizes[-1]
    items, output = bench.items(size), bench.folder / "output.jsonl"
    table = inputs.table(items)
    weaknesses, both = cvelens.Analyzer(only="cwe", **FAST), cvelens.Analyzer(**FAST)

    def whole_process(file: Path, engine: str) -> None:
        run_python("-m", "cvelens", "map", file, "--cwe-engine", engine, "-o", output)

    timed = {
        "scikit-learn, CWE": peers.scikit_learn([item.text for item in items]),
        "`fast`, `map_table`, CWE": lambda: weaknesses.map_table(table),
        "`fast`, `map_table`, CWE and ATT&CK": lambda: both.map_table(table),
        f"`fast`, {WHOLE_PROCESS}": partial(whole_process, bench.file("JSONL", size), "fast"),
    }
    # In turns, so that a busy spell of the machine does not fall on one alone.
    rounds = []
    for _ in range(3):
        output.unlink(missing_ok=True)
        rounds.append([seconds_of(work) for work in timed.values()])
    rates = {name: size / min(times) for name, times in zip(timed, zip(*rounds, strict=True), strict=True)}
    fewer = min(CAREFUL_ITEMS, size)
    rates[f"`careful`, {WHOLE_PROCESS}"] = fewer / seconds_of(
        whole_process, bench.file("JSONL", fewer), "careful"
    )

    one, few = (bench.file("Lines of text", size) for size in (1, TRANSFORMER_ITEMS))
    # A processor without bfloat16 is faster in float32, and the peer gets the better of the two.
    single = {dtype: run_python(peers.__file__, dtype, one) for dtype in ("bfloat16", "float32")}
    dtype = min(single, key=lambda dtype: float(single[dtype][2]))
    linear = rates["scikit-learn, CWE"]
    transformer = rates[f"roberta-base, {dtype}"] = TRANSFORMER_ITEMS / float(
        run_python(peers.__file__, dtype, few)[2]
    )
    print("\n| Work | A second | Against scikit-learn | Against roberta-base |\n|---|---|---|---|")
    for name, rate in rates.items():
        print(f"| {name} | {rate:,.0f} | {rate / linear:.2f}x | {rate / transformer:,.0f}x |")

    texts, default = [item.text for item in items[:300]], cvelens.Analyzer()
    with server.server(os.environ["CVELENS_HOME"]) as (port, _):
        served = server.client(port, server.during(2), iter(item.text for item in items))
    times = {
        "roberta-base, whole process": min(seconds for seconds, *_ in single.values()),
        "`import numpy`, whole process": statistics.median(
            run_python("-c", "import numpy")[0] for _ in range(5)
        ),
        "`cvelens map --text`, whole process": statistics.median(
            run_python("-m", "cvelens", "map", "--text", text)[0] for text in texts[:15]
        ),
        "`Analyzer.map`, median": statistics.median(seconds_of(default.map, text) for text in texts),
        "`POST /v1/map`, median": statistics.median(served),
    }
    print("\n| One description | Seconds |\n|---|---|")
    for name, seconds in times.items():
        print(f"| {name} | {seconds:.3g} |", flush=True)


def seconds_of(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def rounded(seconds: float) -> str:
    return f"{seconds:.{3 if seconds < 0.1 else 2 if seconds < 1 else 1}f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; by default all")
    parser.add_argument("--largest", type=int, default=100_000)
    options = parser.parse_args()
    if set(options.parts) - set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    # As an installer leaves it.
    compileall.compile_dir(Path(cvelens.__file__).parent, quiet=1)
    with TemporaryDirectory() as folder:
        bench = Bench(options.data, Path(folder), options.largest)
        for part in options.parts or PARTS:
            os.environ["CVELENS_HOME"] = str(Path(folder, f"home for {part}"))
            if part == "targets":
                targets(bench)
            else:
                features(bench, part)


if __name__ == "__main__":
    main()
