"""Time cvelens beside its peers, in one run, on distinct descriptions of 2022 on.

    python benchmarks/speed.py DATA_FOLDER [--transformer]

The transformer peer needs the `transformers` package and downloads roberta-base.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer

from cvelens import Analyzer

ROWS, TRANSFORMER_ROWS, PEER_CLASSES = 100_000, 200, 400
ROBERTA = """
import sys, time, torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer
name = "FacebookAI/roberta-base"
tokenizer = AutoTokenizer.from_pretrained(name)
model = AutoModelForSequenceClassification.from_pretrained(name, dtype=getattr(torch, sys.argv[1])).eval()
texts = sorted(sys.stdin.read().split("\\0"), key=len)
start = time.perf_counter()
with torch.inference_mode():
    for i in range(0, len(texts), 16):
        model(**tokenizer(texts[i : i + 16], padding=True, truncation=True, return_tensors="pt"))
print(time.perf_counter() - start)
"""


def best_seconds(work: Callable[[], object], runs: int = 3) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return min(once() for _ in range(runs))


def python(*arguments: str, stdin: str = "") -> str:
    command = [sys.executable, *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=True).stdout


def scikit_learn_peer(texts: list[str]) -> Callable[[], object]:
    """Words and pairs into a linear model. Its weights are random: only its speed is measured."""
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), max_features=150_000, dtype=np.float32).fit(texts[::2])
    weights = np.random.default_rng(0).random((len(vectorizer.vocabulary_), PEER_CLASSES), np.float32)
    return lambda: (vectorizer.transform(texts) @ weights).argmax(axis=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--transformer", action="store_true", help="also time roberta-base")
    options = parser.parse_args()
    table = (
        pl.read_parquet(options.data / "cves.parquet")
        .filter(~pl.col("rejected"), pl.col("id") >= "CVE-2022")
        .unique("description", keep="first", maintain_order=True)
        .sample(ROWS, shuffle=True, seed=0)
        .select("id", "description")
    )
    texts = table["description"].to_list()
    weaknesses, both = Analyzer(only="cwe"), Analyzer()
    rates = {"scikit-learn peer, CWE": ROWS / best_seconds(scikit_learn_peer(texts))}
    rates["map_table, CWE"] = ROWS / best_seconds(lambda: weaknesses.map_table(table))
    rates["map_table, CWE and ATT&CK"] = ROWS / best_seconds(lambda: both.map_table(table))
    with tempfile.TemporaryDirectory() as folder:
        table.write_ndjson(f"{folder}/in.jsonl")
        command = ("-m", "cvelens", "map", f"{folder}/in.jsonl", "-o", f"{folder}/out.jsonl")
        rates["file to JSONL with evidence"] = ROWS / best_seconds(lambda: python(*command))
    single = {
        "cvelens map --text": best_seconds(lambda: python("-m", "cvelens", "map", "--text", texts[0])),
        "Analyzer.map, warm": best_seconds(lambda: both.map(texts[0]), runs=100),
    }
    if options.transformer:
        # Processors without bfloat16 instructions are faster in float32; the peer gets the better.
        probe, sample = "\0".join(texts[:2]), "\0".join(texts[:TRANSFORMER_ROWS])
        dtype = min(
            ("bfloat16", "float32"), key=lambda dtype: float(python("-c", ROBERTA, dtype, stdin=probe))
        )
        rates[f"roberta-base peer, {dtype}"] = TRANSFORMER_ROWS / float(
            python("-c", ROBERTA, dtype, stdin=sample)
        )
        single["roberta-base peer"] = best_seconds(
            lambda: python("-c", ROBERTA, dtype, stdin=texts[0]), runs=2
        )

    for name, rate in rates.items():
        print(
            f"{name:<36}{rate:>10,.0f} a second {rate / rates['scikit-learn peer, CWE']:>8.3f}x scikit-learn"
        )
    for name, time_taken in single.items():
        print(f"{name:<36}{1000 * time_taken:>10,.1f} ms for one description")


if __name__ == "__main__":
    main()
