import json
import shutil
from functools import partial

import pytest
import tiny_data
from msgspec.structs import replace

from cvelens import Analyzer
from cvelens.analyzer.models import Models
from cvelens.domain.errors import ModelError
from cvelens.domain.options import Labeller
from cvelens.knowledge.files import read_catalogues
from cvelens.training.careful.recipe import EncoderRecipe, Stage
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
    assert [(row["weaknesses"][0]["id"], row["techniques"][0]["id"]) for row in rows] == [
        (f"CWE-{number}", technique[:5]) for number, (*_, technique) in tiny_data.WEAKNESSES.items()
    ]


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
    assert (crash.weaknesses[0].id, crash.techniques[0].id) == ("CWE-476", "T2002")


def test_training_reuses_the_shipped_encoder_with_a_blend_of_its_own(trained, models):
    own = Models(trained)
    assert own.encoder_version == models.encoder_version
    assert own.careful.settings.blends != models.careful.settings.blends


def test_a_new_encoder_resumes_after_an_interruption_and_keeps_its_first_stage(tmp_path, models):
    tiny_data.write_data(tmp_path, year=2022)
    stages = Stage(2023, 300, 40, 0.02, 1, 5e-4), Stage(None, 300, 40, 0.02, 1, 5e-4)
    encoder = EncoderRecipe(
        layers=(0,), added_words=20, first=stages[0], second=stages[1], calibration_texts=40
    )
    folder, shares = tmp_path / "mine", []
    train = partial(
        train_release, Corpus.load(tmp_path), folder, replace(RECIPE, encoder=encoder), new_encoder=True
    )

    def stop_in_the_second_stage(share):
        if (folder / "to-2023" / "careful").exists():
            raise InterruptedError

    with pytest.raises(InterruptedError):
        train(advance=stop_in_the_second_stage)
    train(advance=shares.append)
    assert max(shares) > 0.4, "the first stage was not trained again"
    assert not (folder / "checkpoints").exists()

    own = Models(folder)
    assert len({own.encoder_version, Models(folder / "to-2023").encoder_version, models.encoder_version}) == 3
    texts = [f"In another product, {text}." for _, _, text, _ in tiny_data.WEAKNESSES.values()]
    logits = own.careful.encoder.logits(own.careful.encoder.encode(texts), Labeller.ANY)
    assert [own.careful.ids[column] for column in logits.argmax(axis=1)] == [
        f"CWE-{number}" for number in tiny_data.WEAKNESSES
    ]


def test_a_folder_without_data_is_named(cli):
    done = cli("train", ".", "-o", "mine")
    assert (done.returncode, "cves.parquet: no such file" in done.stderr) == (2, True)
