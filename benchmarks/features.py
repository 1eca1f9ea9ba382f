"""Time every feature through the command line, Python and HTTP. It prints Markdown.

    python benchmarks/features.py DATA [readers] [writers] [engines] [store] [--largest 10000]

It needs the `dev` extra, and downloads the papers' small models.
"""

import argparse
import compileall
import os
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import inputs
import interfaces
import server
from interfaces import Job

import cvelens
from cvelens.writers import FORMATS

PARTS = ("readers", "writers", "engines", "store")
TRANSFORMER_ITEMS = 200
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
        yield "fast, every answer without evidence", Job("map", {**FAST, "explain": False}), self.files()
        yield "careful, every answer with evidence (1, 1,000)", Job("map", {}), self.files()[:2]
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


def rounded(seconds: float) -> str:
    return f"{seconds:.{3 if seconds < 0.1 else 2 if seconds < 1 else 1}f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; by default all")
    parser.add_argument("--largest", type=int, default=10_000)
    options = parser.parse_args()
    if set(options.parts) - set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    # As an installer leaves it.
    compileall.compile_dir(Path(cvelens.__file__).parent, quiet=1)
    with TemporaryDirectory() as folder:
        bench = Bench(options.data, Path(folder), options.largest)
        for part in options.parts or PARTS:
            os.environ["CVELENS_HOME"] = str(Path(folder, f"home for {part}"))
            features(bench, part)


if __name__ == "__main__":
    main()
