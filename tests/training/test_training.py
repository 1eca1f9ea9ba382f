import json
import shutil
from functools import partial

import pytest
import tiny_data

from cvelens import Analyzer
from cvelens.analyzer.models import Models
from cvelens.domain.errors import ModelError
from cvelens.domain.options import Labeller
from cvelens.knowledge.files import read_catalogues
from cvelens.training.careful.recipe import EncoderRecipe
from cvelens.training.careful.release import train_encoder
from cvelens.training.corpus import Corpus
from cvelens.training.release import Recipe, train_release
from cvelens.training.weakness_network import WeaknessRecipe

pytestmark = pytest.mark.slow

RECIPE = Recipe(
    WeaknessRecipe(terms=4000, width=24, hidden=24, batch=64, teachers=1, epochs=2),
    encoder=EncoderRecipe(calibration_texts=100),
)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    tiny_data.write_data(folder)
    return folder


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    train_release(Corpus.load(data), folder, RECIPE, seed=3)
    return folder


def test_the_train_command_writes_models_that_map_uses(cli, data):
    assert cli("train", data, "-o", "mine").returncode == 0
    texts = [f"--text=In another product, {text}." for _, _, text, _ in tiny_data.WEAKNESSES.values()]
    rows = cli("map", *texts, "--models", "mine", "--scope", "all", "-f", "jsonl").rows()
    for row, (number, (*_, technique)) in zip(rows, tiny_data.WEAKNESSES.items(), strict=True):
        assert row["weaknesses"][0]["id"] == f"CWE-{number}"
        assert technique[:5] in [found["id"] for found in row["techniques"][:3]]


def test_a_seed_gives_the_same_models_again(data, trained, tmp_path):
    train_release(Corpus.load(data), tmp_path, RECIPE, seed=3)
    assert Models(tmp_path).versions == Models(trained).versions
    provenance = json.loads((trained / "techniques" / "manifest.json").read_text())["provenance"]
    assert (provenance["seed"], provenance["catalogues"]["cwe"]) == (3, "1.0")
    assert "cves.parquet" in provenance["data"]


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("model.safetensors", lambda content: content[:-1] + b"?", "wrong checksum"),
        ("manifest.json", lambda content: content.replace(b'"format": 1', b'"format": 9'), "model format 9"),
        ("manifest.json", lambda content: content[:20], "damaged"),
    ],
)
def test_a_damaged_model_is_refused(trained, tmp_path, name, change, message):
    path = shutil.copytree(trained, tmp_path / "copy") / "weaknesses" / name
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(ModelError, match=message):
        Analyzer(models=tmp_path / "copy")


def test_newer_catalogues_take_effect_without_training(data, trained, tmp_path):
    folder = shutil.copytree(data / "catalogues", tmp_path / "newer")
    query = tiny_data.WEAKNESSES[89][2]
    text = "The password is sent to the printer over the network."
    (folder / "cwec_v2.0.xml").write_text(
        tiny_data.cwe_xml("2.0", [(2001, "Password Sent", "Allowed", text)])
    )
    techniques = {
        **tiny_data.TECHNIQUES,
        "T2001": ("Quoting", query),
        "T2002": ("Outage", "Crashing."),
    }
    del techniques["T1499"]
    (folder / "enterprise-attack-4.0.json").write_text(
        tiny_data.attack_bundle(techniques, [("T1499", "T2002")])
    )
    analyzer = Analyzer(models=Models(trained, read_catalogues(folder)))
    new, quoted, crash = analyzer.map(text, query, tiny_data.WEAKNESSES[476][2])
    assert new.weaknesses[0].id == "CWE-2001"
    fitting, unfitting = (
        {t.id: t.confidence for t in result.techniques}["T2001"] for result in (quoted, crash)
    )
    assert fitting > unfitting + 0.02
    assert crash.weaknesses[0].id == "CWE-476"
    assert "T2002" in [technique.id for technique in crash.techniques[:3]]


def test_training_reuses_the_shipped_encoder_with_a_blend_of_its_own(trained, models):
    own = Models(trained)
    assert own.encoder_version == models.encoder_version
    assert own.careful.settings.blends != models.careful.settings.blends


def write_base_model(folder):
    """A BERT of two layers with random weights, which knows the invented corpus's words."""
    from tokenizers import BertWordPieceTokenizer
    from transformers import BertConfig, BertModel, PreTrainedTokenizerFast

    pieces = BertWordPieceTokenizer()
    pieces.train_from_iterator([says for _, _, says, _ in tiny_data.WEAKNESSES.values()], min_frequency=1)
    PreTrainedTokenizerFast(tokenizer_object=pieces._tokenizer).save_pretrained(folder)
    shape = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2, "num_hidden_layers": 2}
    BertModel(BertConfig(vocab_size=pieces.get_vocab_size(), **shape)).save_pretrained(folder)
    return str(folder)


def test_a_new_encoder_learns_and_resumes_after_an_interruption(data, trained, tmp_path, models):
    recipe = EncoderRecipe(
        base_model=write_base_model(tmp_path / "base"),
        layers=(1,),
        texts=3000,
        rate=1e-3,
        step_tokens=600,
        max_tokens=32,
        composed_texts=100,
        calibration_texts=40,
    )
    corpus, folder, shares = Corpus.load(data), shutil.copytree(trained, tmp_path / "mine"), []
    train = partial(train_encoder, corpus, corpus.knowledge(), folder, recipe)

    def stop_at_a_checkpoint(share):
        if any(folder.glob("checkpoint-*.pt")):
            raise InterruptedError

    with pytest.raises(InterruptedError):
        train(advance=stop_at_a_checkpoint)
    train(advance=shares.append)
    assert shares == [1], "the saved steps were not trained again"
    assert not any(folder.glob("checkpoint-*"))

    own = Models(folder)
    assert own.encoder_version != models.encoder_version
    texts = [f"In another product, {text}." for _, _, text, _ in tiny_data.WEAKNESSES.values()]
    logits = own.careful.encoder.logits(own.careful.encoder.encode(texts), Labeller.ANY)
    assert [own.careful.ids[column] for column in logits.argmax(axis=1)] == [
        f"CWE-{number}" for number in tiny_data.WEAKNESSES
    ]


def test_a_folder_without_data_is_named(cli):
    done = cli("train", ".", "-o", "mine")
    assert (done.returncode, "cves.parquet: no such file" in done.stderr) == (2, True)
