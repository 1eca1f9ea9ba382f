"""A trained V2W-LLM model as it is kept: LoRA weights, and the names of the models that they go with."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from cvelens.domain.errors import ModelError
from cvelens.knowledge import Knowledge
from cvelens.models.arrays import Tensors
from cvelens.models.calibration import Calibration
from cvelens.models.folder import ModelFolder, pack_bytes, unpack_bytes
from cvelens.models.pretrained import from_hub
from cvelens.weaknesses.v2w.answer_tree import Branch
from cvelens.weaknesses.v2w.generation import Generator
from cvelens.weaknesses.v2w.prompts import Wording


class V2wSettings(msgspec.Struct, frozen=True):
    language_model: str
    encoder: str
    wording: Wording
    rank: int
    alpha: float
    training_counts: dict[str, int] = msgspec.field(name="taught")
    """How many training rows each entry had."""
    losses: list[tuple[int, float]]
    """The training loss by step."""
    calibration: Calibration = Calibration()


def load_tokenizer(name: str) -> Any:
    from transformers import AutoTokenizer

    return from_hub(AutoTokenizer.from_pretrained, name)


def load_language_model(name: str, bf16: bool | None = None) -> Any:
    """By default in bfloat16 only on a GPU: a processor without it is many times slower."""
    import torch
    from transformers import AutoModelForCausalLM

    if bf16 is None:
        bf16 = torch.cuda.is_available() and torch.cuda.is_bf16_supported()
    return from_hub(AutoModelForCausalLM.from_pretrained, name, dtype="bfloat16" if bf16 else "float32")


def with_lora(model: Any, rank: int, alpha: float, dropout: float = 0) -> Any:
    from peft import LoraConfig, get_peft_model

    lora = LoraConfig(
        task_type="CAUSAL_LM",
        r=rank,
        lora_alpha=alpha,  # type: ignore[arg-type]
        lora_dropout=dropout,
        target_modules="all-linear",
    )
    return get_peft_model(model, lora)


def pack_lora(model: Any) -> Tensors:
    from peft import get_peft_model_state_dict

    tensors: Tensors = {}
    for name, weights in get_peft_model_state_dict(model, save_embedding_layers=False).items():
        tensors |= pack_bytes(name, weights.float().cpu().numpy())
    return tensors


@dataclass(frozen=True)
class Adapter:
    tensors: Tensors
    settings: V2wSettings

    @classmethod
    def load(cls, folder: Path) -> Adapter:
        if not folder.is_dir():
            raise ModelError(f"{folder.parent}: no v2w model; add one with `cvelens train --cwe-engine v2w`")
        return cls(*ModelFolder(folder).load(V2wSettings))

    @cached_property
    def tokenizer(self) -> Any:
        return load_tokenizer(self.settings.language_model)

    @cached_property
    def merged(self) -> Any:
        """The language model with the adapter folded in."""
        import torch
        from peft import set_peft_model_state_dict

        settings = self.settings
        model = with_lora(load_language_model(settings.language_model), settings.rank, settings.alpha)
        names = (name for name in self.tensors if not name.endswith(".scale"))
        weights = {name: torch.from_numpy(unpack_bytes(name, self.tensors)) for name in names}
        loaded: Any = set_peft_model_state_dict(model, weights)
        if loaded.unexpected_keys:
            raise ModelError(f"the v2w adapter does not fit {settings.language_model}; train it again")
        return model.merge_and_unload().to("cuda" if torch.cuda.is_available() else "cpu").eval()

    def generator(self, knowledge: Knowledge, ids: Sequence[str], *, free: bool) -> Generator:
        """Strategies A and B can stop early only where the store has the definitions."""
        from cvelens.weaknesses.v2w.decoding import LocalGenerator

        wording, tree = self.settings.wording, None
        if not free:
            openings = [wording.answer(knowledge, cwe)[0] for cwe in ids]
            tree = Branch.build(
                self.tokenizer, openings, [self.settings.training_counts.get(cwe, 0) for cwe in ids]
            )
        return LocalGenerator(self.merged, self.tokenizer, wording, tree, len(ids))

    def export(self, folder: Path) -> None:
        """As a Hugging Face model, for vLLM or for conversion to GGUF."""
        self.tokenizer.chat_template = self.settings.wording.chat_template
        self.tokenizer.save_pretrained(folder)
        self.merged.save_pretrained(folder)
