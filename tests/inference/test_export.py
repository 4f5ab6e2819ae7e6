"""An export gives the run's own probabilities, when fed as docs/export.md says."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import torch
from PIL import Image
from torch import nn

import anne
from anne.data.inputs.features import Features
from anne.data.inputs.texts import Texts
from anne.encoders.ngrams import NgramEncoder
from anne.encoders.pretrained import PretrainedEncoder
from anne.inference.exporting import api
from anne.inference.exporting.graph import Graph
from anne.inference.exporting.photos import _sized_by
from anne.inference.exporting.running import ExportedModel
from anne.inference.exporting.texts import encode_texts
from anne.inference.model_file import ModelCard
from anne.models.ensemble import ENSEMBLE, ensemble, linear
from tests.models.test_ensemble import every_kind
from tests.models.tiny_encoders import WORDS, image_encoder, sentence_encoder
from tests.storage.conftest import stored  # noqa: F401
from tests.storage.support import NEW_DATA, clusters, command, own_module, pictures

PAGE = (Path(__file__).parents[2] / "docs/export.md").read_text(encoding="utf-8")
FOR_ARRAYS, FOR_COLUMNS = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
QUICK = {"epochs": 1, "progress": False, "method": "ce"}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ANNE_CACHE", str(tmp_path / "cache"))


def example(code):
    exec(code, names := {})
    return names


def probabilities(batch):
    return example(FOR_ARRAYS)["session"].run(None, {"input": np.float32(batch)})[0]


def released(name):
    return pd.read_csv(f"expected/{name}-probabilities.csv", index_col="id")


def text_vectors(encoder, texts, width):
    graph = Graph()
    vectors = encode_texts(graph, "text", encoder)
    graph.metadata["anne"] = json.dumps({"input_shape": None, "inputs": graph.holds})
    model = ExportedModel(graph.finished(vectors, "vectors", width).SerializeToString())
    return model.probabilities(texts)


def test_every_kind_of_learner_takes_a_batch_of_any_size(capfd):
    network = every_kind()
    anne.Classifier(network, ModelCard(ENSEMBLE, (3,), ["a", 7])).export("model.onnx")
    about = example(FOR_ARRAYS)["about"]
    assert (about["classes"], about["input_shape"]) == (["a", 7], [3])
    for batch in (torch.randn(1, 3), torch.randn(50, 3)):
        expected = network(batch).softmax(1).detach()
        np.testing.assert_allclose(probabilities(batch.numpy()), expected, atol=1e-5)
    assert not capfd.readouterr().err
    assert b"site-packages" not in Path("model.onnx").read_bytes()


@pytest.mark.usefixtures("stored")
@pytest.mark.parametrize("name", ["pixels", "parquet", "texts"])
def test_a_run_of_the_release_exports(name):
    printed = command(f"export runs/{name} --out model.onnx --test {NEW_DATA[name]}")
    assert f"On {len(released(name))} test samples" in printed
    if name == "texts":
        labels = example(FOR_COLUMNS)["predict"]({"text": pd.read_csv(NEW_DATA[name])["body"]})
        assert labels == released(name).idxmax(axis=1).tolist()
        return
    if name == "parquet":
        batch = pd.read_parquet(NEW_DATA[name])[example(FOR_ARRAYS)["about"]["columns"]]
        assert np.isfinite(probabilities(batch * np.nan)).all()
    else:
        batch = np.load(NEW_DATA[name]).transpose(0, 3, 1, 2)
    np.testing.assert_allclose(probabilities(batch), released(name), atol=5e-4)


def test_the_recipes_network_exports():
    pixels, labels = pictures(6, 8, 8)
    run = anne.train(pixels, labels=labels, model="preact-resnet18", **QUICK)
    run.classifier.export("model.onnx")
    expected = run.classifier.predict_proba(pixels, progress=False)
    np.testing.assert_allclose(probabilities(pixels.transpose(0, 3, 1, 2)), expected, atol=1e-3)


def test_photos_of_any_size_go_through_the_encoder(monkeypatch):
    monkeypatch.setenv("ANNE_PHOTO_ENCODER", image_encoder("dino"))
    pixels, labels = pictures(12, 20, 30)
    classifier = anne.train(list(map(Image.fromarray, pixels)), labels=labels, **QUICK).classifier
    classifier.export("model.onnx")
    assert example(FOR_ARRAYS)["about"]["input_shape"] == [3, 20, 30]
    for size in ((20, 30), (168, 168), (100, 169), (224, 224), (400, 300)):
        pixels = pictures(3, *size)[0]
        expected = classifier.predict_proba(pixels)
        np.testing.assert_allclose(probabilities(pixels.transpose(0, 3, 1, 2)), expected, atol=2e-3)


@pytest.mark.parametrize("name", ["ViT", "CLIP", "ConvNext"])
def test_other_encoders_photos_are_sized_as_their_processors_do(name):
    import transformers

    processor, graph = getattr(transformers, f"{name}ImageProcessor")(), Graph()
    sized, _ = _sized_by(processor, graph.input("x", "pixels", np.float32, 3, "h", "w"), name)
    model = graph.finished(sized.op("Flatten"), "y", 3 * 224 * 224)
    pixels = pictures(1, 301, 250)[0]
    (found,) = onnxruntime.InferenceSession(model.SerializeToString()).run(
        None, {"x": np.float32(pixels.transpose(0, 3, 1, 2))}
    )
    expected = processor(Image.fromarray(pixels[0]), do_rescale=False, do_normalize=False)
    assert np.abs(found - np.ravel(expected["pixel_values"][0])).mean() < 0.05


def test_ngrams_are_counted_alike_in_any_script():
    awkward = ["", " ", "a", "a b  c", "İSTANBUL'da", "ΟΔΟΣ ΣΑΣ. Σ", "新闻\u3000🙂", "aaaaaa\n\tÉ"]
    texts = Texts(np.array([*awkward, "Kuri'arsa ƙasa", "half \ud83d"], dtype=object))
    encoder = NgramEncoder.fit(texts, "ngrams")
    expected = encoder.encode(texts).vectors
    np.testing.assert_allclose(text_vectors(encoder, texts, expected.shape[1]), expected, atol=1e-5)


def test_long_texts_are_read_in_the_same_windows_with_the_same_prompt_and_pooling():
    random = np.random.default_rng(0)
    lengths = (0, 1, 60, 61, 121, 200, 60 * 45 + 7)
    texts = Texts(np.array([" ".join(random.choice(WORDS, n)) for n in lengths], dtype=object))
    modes = ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]
    general = {"prompts": {"a": "vote1 cake2 "}, "default_prompt_name": "a", "truncate_dim": 190}
    pooling = {"pooling_mode": modes, "include_prompt": False}
    folder = sentence_encoder("bert", pooling, ["Normalize"], general=general)
    encoder = PretrainedEncoder.fit(texts, folder)
    expected = encoder.encode(texts).vectors
    np.testing.assert_allclose(text_vectors(encoder, texts, 190), expected, atol=1e-5)


def test_records_of_every_column_type():
    random = np.random.default_rng(0)

    def cells(choices):
        return [choices[pick] for pick in random.integers(len(choices), size=80)]

    times = np.datetime64("2021-03-01T00:00") + random.integers(10**6, size=40)
    columns = {
        "probabilities": cells([*random.lognormal(5, 3, 30), None]),
        "is new": cells([True, False]),
        "street": cells(["Straße", "STRASSE", " new  york", "New York", "a.c", "abc", "É", None]),
        "seen": cells([*map(str, times), None]),
        "note": cells([*(" ".join(random.choice(WORDS, 5)) for _ in range(40)), None]),
    }
    frame = pd.DataFrame(columns)
    classifier = anne.train(frame, labels=random.integers(3, size=80), **QUICK).classifier
    classifier.export("model.onnx")
    names = example(FOR_COLUMNS)
    holds = names["about"]["inputs"]
    assert list(holds.values()) == ["numbers", "booleans", "categories", "dates", "text"]
    feed = {name: names["as_input"](columns[name], holds[name]) for name in holds}
    expected = classifier.predict_proba(frame)
    np.testing.assert_allclose(names["session"].run(None, feed)[0], expected, atol=1e-4)
    assert names["predict"](columns) == expected.idxmax(axis=1).tolist()


@pytest.mark.usefixtures("stored")
def test_the_callers_module_exports_from_python_unless_it_fails_the_check(monkeypatch):
    assert "model=module" in command("export runs/own --out model.onnx", status=1)
    classifier = anne.load("runs/own", model=own_module())
    classifier.export("model.onnx")
    found = probabilities(np.load(NEW_DATA["features"]))
    np.testing.assert_allclose(found, released("own"), atol=5e-4)

    monkeypatch.setattr(api, "build", lambda *_: onnx.load("model.onnx"))
    classifier.model.head.bias.data += torch.tensor([1.0, 0, 0])
    with pytest.raises(anne.InputError, match="differs from the run"):
        classifier.export("wrong.onnx")
    assert not list(Path().glob("*wrong*"))


def test_an_input_on_the_edge_of_a_favoured_class_may_fall_either_way(monkeypatch):
    members = {"linear": (linear(torch.eye(2), torch.zeros(2)), 1.0)}
    network = ensemble(
        members, torch.zeros(2), torch.tensor([0, 1.0]), torch.zeros(2), torch.ones(2)
    )

    def export(x, out):
        monkeypatch.setattr(api, "make_probes", lambda *_: [Features(np.float32([[x, 0]]))])

        def run(probe):  # as if its resizing had moved the input a little
            return network(torch.tensor([[0.999, 0]])).softmax(dim=1).detach()

        api.export_onnx(network, ModelCard(ENSEMBLE, (2,), ["a", "b"]), None, run, Path(out), None)

    export(1.001, "edge.onnx")
    with pytest.raises(anne.InputError, match="differs from the run"):
        export(-1, "far.onnx")


def test_a_module_that_branches_on_its_data_is_refused():
    class Branching(nn.Linear):
        def forward(self, inputs):
            return super().forward(inputs if inputs.sum() > 0 else -inputs)

    features, labels = clusters()
    run = anne.train(features, labels=labels, model=Branching(6, 4), **QUICK)
    with pytest.raises(anne.InputError, match="cannot convert your module"):
        run.classifier.export("model.onnx")


@pytest.mark.usefixtures("stored")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("runs/features --out taken.onnx", "already exists"),
        ("runs/features --out model.pt", "*.onnx"),
        ("killed/npz --out model.onnx", "has finished"),
        ("audits/features --out tasks", "--to label-studio"),
        ("runs/texts --out model.onnx --test inputs/new-features.npy", "not texts"),
    ],
)
def test_mistakes_are_explained(arguments, message):
    Path("taken.onnx").write_text("mine")
    assert message in command(f"export {arguments}", status=1)
    assert [path.read_text() for path in Path().glob("*.onnx")] == ["mine"]
