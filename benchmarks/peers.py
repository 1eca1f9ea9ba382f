"""What cvelens is measured against. Only their speed counts, so their weights are random.

Run as a script, it is the transformer: it scores the lines of a file, and prints the seconds that took.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

ROBERTA, CLASSES = "FacebookAI/roberta-base", 400


def scikit_learn(texts: list[str]) -> Callable[[], object]:
    """TF-IDF of words and pairs into a linear model."""
    import numpy as np
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(ngram_range=(1, 2), max_features=150_000, dtype=np.float32).fit(texts[::4])
    weights = np.random.default_rng(0).random((len(vectorizer.vocabulary_), CLASSES), np.float32)
    return lambda: (vectorizer.transform(texts) @ weights).argmax(axis=1)


def _roberta(dtype: str, texts: list[str]) -> float:
    import torch
    from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

    from cvelens.models.pretrained import from_hub

    tokenizer, config = (from_hub(part.from_pretrained, ROBERTA) for part in (AutoTokenizer, AutoConfig))
    model = AutoModelForSequenceClassification.from_config(config, dtype=getattr(torch, dtype)).eval()
    texts, start = sorted(texts, key=len), time.perf_counter()
    with torch.inference_mode():
        for first in range(0, len(texts), 16):
            model(**tokenizer(texts[first : first + 16], padding=True, truncation=True, return_tensors="pt"))
    return time.perf_counter() - start


if __name__ == "__main__":
    print(_roberta(sys.argv[1], Path(sys.argv[2]).read_text("utf-8").split("\n")))
