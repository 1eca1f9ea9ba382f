"""A language model and a sentence encoder with random weights, small enough to fine-tune in seconds."""

import tiny_data
import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import BertConfig, BertModel, LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

SHAPE = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 4}


def _tokenizer():
    texts = [
        f"Vulnerability: In, {says}.\nWeakness: {name}\n{says}"
        for name, _, says, _ in tiny_data.WEAKNESSES.values()
    ]
    pieces = ByteLevelBPETokenizer()
    pieces.train_from_iterator(texts, 600, min_frequency=1, special_tokens=["<end>"], show_progress=False)
    return PreTrainedTokenizerFast(tokenizer_object=pieces._tokenizer, eos_token="<end>", pad_token="<end>")


def write_language_model(folder):
    torch.manual_seed(0)
    tokenizer = _tokenizer()
    ends = {"bos_token_id": None, "eos_token_id": 0, "pad_token_id": 0}
    config = LlamaConfig(vocab_size=len(tokenizer), num_hidden_layers=2, **SHAPE, **ends)
    model = LlamaForCausalLM(config)
    # LoRA leaves the head frozen, so it must be able to give a confident answer as it is.
    torch.nn.init.normal_(model.lm_head.weight, std=0.3)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def write_encoder(folder, seed=0):
    torch.manual_seed(seed)
    tokenizer = _tokenizer()
    model = BertModel(BertConfig(vocab_size=len(tokenizer), num_hidden_layers=1, **SHAPE))
    # Without positions it compares texts by their words alone.
    torch.nn.init.zeros_(model.embeddings.position_embeddings.weight)
    torch.nn.init.zeros_(model.embeddings.token_type_embeddings.weight)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)
