"""Fitting a general encoder's word pieces to the language of vulnerabilities."""

import json
from collections import Counter
from collections.abc import Sequence

import numpy as np
from tokenizers import Tokenizer

from cvelens.models.arrays import Floats
from cvelens.models.encoder_input import MAX_CHARACTERS, EncoderInput, without_noise
from cvelens.training.careful.example import Example

_LEAST_COUNT = 25
_SMOOTHING = 6.0


def adapt_vocabulary(
    general: Tokenizer, texts: Sequence[str], added_words: int
) -> tuple[Tokenizer, list[list[int]]]:
    """A tokenizer without other scripts and with the field's common words, such as `xss`, kept whole.

    Also gives, for each of its tokens, the general tokenizer's pieces that it stands for.
    """
    general.no_truncation()
    general.no_padding()
    pieces = {
        token: [place]
        for token, place in sorted(general.get_vocab().items(), key=lambda item: item[1])
        if token.isascii() and not token.startswith("[unused")
    }
    counts = Counter(word for text in texts for word in set(without_noise(text).lower().split()))
    common = {
        word: general.encode(word, add_special_tokens=False).ids
        for word, count in counts.items()
        if count >= _LEAST_COUNT and word.isascii() and word.isalnum() and not word.isdigit()
        if word not in pieces
    }
    by_tokens_saved = sorted(common, key=lambda word: (-counts[word] * (len(common[word]) - 1), word))
    pieces |= {word: common[word] for word in by_tokens_saved[:added_words]}
    definition = json.loads(general.to_str())
    definition["model"]["vocab"] = {token: place for place, token in enumerate(pieces)}
    # Without added tokens, a user's text that holds "[SEP]" stays text.
    definition |= {"added_tokens": [], "post_processor": None}
    return Tokenizer.from_str(json.dumps(definition)), list(pieces.values())


def fit_salience(tokenizer: Tokenizer, examples: Sequence[Example], ids: Sequence[str]) -> Floats:
    """For each token, the divergence between the labels of the texts that hold it and those of all texts."""
    columns = {cwe: column for column, cwe in enumerate(ids)}
    reader = EncoderInput(tokenizer, np.zeros(tokenizer.get_vocab_size(), np.float32))
    counts = np.zeros((tokenizer.get_vocab_size(), len(ids)), np.float32)
    for example in examples:
        tokens = np.unique(reader.read(example.text, MAX_CHARACTERS).ids)
        for shares in example.labels.values():
            for cwe, share in shares.items():
                counts[tokens, columns[cwe]] += share
    prior = (counts.sum(axis=0) + 1) / (counts.sum() + len(ids))
    given_token = (counts + _SMOOTHING * prior) / (counts.sum(axis=1, keepdims=True) + _SMOOTHING)
    divergence = (given_token * np.log(given_token / prior)).sum(axis=1)
    # A token seen a few times diverges by chance alone.
    seen = counts.sum(axis=1)
    salience: Floats = (divergence * seen / (seen + _SMOOTHING)).astype(np.float32)
    return salience
