"""The v2w engine's decoding against calling `generate` row by row, on a seeded sample of year2024.

python benchmarks/decoding.py DATA [--rows 256] [--single-rows 64]
"""

import argparse
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from cvelens.analyzer.models import Models
from cvelens.evaluation.setup import Setup
from cvelens.evaluation.weaknesses import answerable, scored_rows
from cvelens.training.corpus import Corpus
from cvelens.training.weaknesses import score_texts
from cvelens.weaknesses.v2w import V2w
from cvelens.weaknesses.v2w.decoding import LocalGenerator
from cvelens.weaknesses.v2w.generation import MOST_TOKENS, Generation


def row_by_row(local: LocalGenerator, inputs: Sequence[str]) -> list[Generation]:
    generations = []
    for input in inputs:
        prompt = local.tokenizer(local.wording.prompt(input), return_tensors="pt").to(local.model.device)
        tokens = local.model.generate(**prompt, max_new_tokens=MOST_TOKENS, do_sample=False)
        answer = tokens[0, prompt["input_ids"].shape[1] :]
        generations.append(Generation(local.tokenizer.decode(answer, skip_special_tokens=True).strip()))
    return generations


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, default=256)
    parser.add_argument("--single-rows", type=int, default=64)
    options = parser.parse_args()
    setup = Setup(Corpus.load(options.data), Models())
    rows, fine = scored_rows(setup, "year2024").sample(options.rows, seed=1), answerable(setup, "year2024")
    early = V2w().load(setup.models.folder, setup.knowledge)
    early.encoder(["Loaded before the clock starts."])
    free = replace(early, generate=replace(early.generate, tree=None))
    single = replace(early, generate=lambda inputs: row_by_row(free.generate, inputs))
    print(
        f"| Decoding | Rows | A second | Right, of the first {options.single_rows} | Of all |\n{'|---' * 5}|"
    )
    for name, engine, part in (
        ("`generate`, row by row", single, rows.head(options.single_rows)),
        ("In batches, to the end", free, rows),
        ("In batches, stopping early", early, rows),
    ):
        start = time.perf_counter()
        scores = score_texts(engine, part["description"].to_list())
        rate = len(part) / (time.perf_counter() - start)
        answers = np.array(fine)[scores[:, list(map(engine.ids.index, fine))].argmax(axis=1)]
        right = answers == part["gold"].list.first().to_numpy()
        first = right[: options.single_rows].sum()
        print(f"| {name} | {len(part)} | {rate:.2f} | {first} | {right.mean():.1%} |", flush=True)


if __name__ == "__main__":
    main()
