"""Download the pretrained models that the tests of the v2w and trace engines need.

Run it with the Python of the environment that runs the tests.
"""

import shutil
import subprocess
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub import hf_hub_download

from cvelens.models.pretrained import limit_hub_timeout

SPACY_MODEL = "en_core_web_sm"
_TRANSFORMER = ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")
# Each file is named, because some mirrors of the hub serve a model's files but not their listing.
HUB_FILES = {
    "sentence-transformers/all-MiniLM-L6-v2": (
        *_TRANSFORMER,
        "modules.json",
        "sentence_bert_config.json",
        "config_sentence_transformers.json",
        "1_Pooling/config.json",
    ),
    "HuggingFaceTB/SmolLM2-135M-Instruct": (*_TRANSFORMER, "generation_config.json"),
}


def install_spacy_model() -> None:
    """From conda-forge where micromamba is installed, and otherwise from spaCy's releases on GitHub."""
    if not shutil.which("micromamba"):
        subprocess.run([sys.executable, "-m", "spacy", "download", SPACY_MODEL], check=True)
        return
    with TemporaryDirectory() as folder:
        prefix = Path(folder, "model")
        options = ["--yes", "--quiet", "--no-deps", "--channel", "conda-forge", "--prefix", str(prefix)]
        subprocess.run(["micromamba", "create", *options, f"spacy-model-{SPACY_MODEL}"], check=True)
        for package in prefix.glob(f"{SPACY_MODEL}*"):
            shutil.copytree(package, Path(sysconfig.get_path("purelib"), package.name), dirs_exist_ok=True)


if __name__ == "__main__":
    limit_hub_timeout()
    for repository, files in HUB_FILES.items():
        for file in files:
            hf_hub_download(repository, file)
    if not find_spec(SPACY_MODEL):
        install_spacy_model()
