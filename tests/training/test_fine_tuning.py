"""Models of transformers, and items that are dicts."""

import datasets
import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from torch import nn
from torch.utils.data import StackDataset

import anne
from anne.augment.basic import Randomness
from anne.augment.views import SequenceViews
from tests.models.tiny_encoders import SIZES, WORDS, text_encoder
from tests.training.test_resume import stop_after

RANDOM = np.random.default_rng(0)
NUMBERS = np.arange(90) % 3
LABELS = np.array(["ball", "vote", "cake"])[NUMBERS].tolist()
TEXTS = [" ".join(RANDOM.choice(WORDS[12 * n :][:12], RANDOM.integers(2, 9))) for n in NUMBERS]
QUICK = {"epochs": 2, "progress": False}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return text_encoder(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="module")
def tokenizer(folder):
    return transformers.AutoTokenizer.from_pretrained(folder)


def classifier(folder, **options):
    torch.manual_seed(0)
    options = {"num_labels": 3} | options
    return transformers.AutoModelForSequenceClassification.from_pretrained(folder, **options)


def test_every_form_of_the_same_tokens_gives_the_same_run(folder, tokenizer, tmp_path):
    ragged = dict(tokenizer(TEXTS, return_token_type_ids=False))
    padded = tokenizer(TEXTS, padding=True, return_tensors="pt", return_token_type_ids=False)
    table = pd.DataFrame(ragged | {"text": TEXTS, "labels": LABELS})
    table.to_parquet(tmp_path / "tokens.parquet")
    forms = [
        {"data": TEXTS, "labels": LABELS},
        {"data": padded, "labels": LABELS},
        {"data": table},
        {"data": table.to_dict("records")},
        {"data": tmp_path / "tokens.parquet"},
        {"data": datasets.Dataset.from_pandas(table)},
        {"data": StackDataset(**padded, label=LABELS)},
    ]
    runs = [anne.train(**form, model=classifier(folder), **QUICK) for form in forms]
    assert len({tuple(record["loss"] for record in run.metrics) for run in runs}) == 1
    assert (runs[0].settings["optimiser"], runs[0].settings["lr"]) == ("adamw", 5e-5)


@pytest.mark.parametrize("family", ["Bert", "Roberta", "DistilBert", "GPT2"])
def test_a_run_predicts_as_the_model_alone_does(family, tokenizer):
    sizes = {"hidden_dim" if family == "DistilBert" else "intermediate_size": 32} | SIZES
    config = getattr(transformers, f"{family}Config")(
        vocab_size=len(tokenizer), pad_token_id=0, num_labels=3, **sizes
    )
    model = transformers.AutoModelForSequenceClassification.from_config(config)
    tokens = tokenizer(TEXTS, padding=True, return_tensors="pt", return_token_type_ids=False)
    run = anne.train(tokens, labels=LABELS, model=model, lr=1e-3, variant="paper", **QUICK)
    ours = run.classifier.predict_proba(tokens, progress=False)
    np.testing.assert_allclose(ours, model(**tokens).logits.softmax(1).detach(), atol=1e-5)
    assert [model.config.id2label[n] for n in range(3)] == ours.columns.tolist()


def test_a_named_model_learns_resumes_and_loads_without_its_folder(tmp_path, monkeypatch):
    name = text_encoder(tmp_path / "bert")
    options = {"data": TEXTS, "labels": LABELS, "model": name, "lr": 1e-2, "batch_size": 6}
    options |= {"epochs": 20, "progress": False, "test": TEXTS[:5], "test_labels": LABELS[:5]}
    alone = anne.train(**options)
    stop_after(monkeypatch, 3, **options, out=tmp_path / "run")
    anne.train(**options, out=tmp_path / "run", resume=True)
    (tmp_path / "bert").rename(tmp_path / "gone")
    texts = [*TEXTS, "ball1 " * 500]
    loaded = anne.load(tmp_path / "run")
    predicted = loaded.predict(texts, progress=False)
    pd.testing.assert_frame_equal(predicted, alone.classifier.predict(texts, progress=False))
    assert (predicted["label"][:90] == LABELS).mean() > 0.9
    with pytest.raises(anne.InputError, match="save_pretrained"):
        loaded.export(tmp_path / "model.onnx")


def test_a_head_that_knows_the_classes_in_another_order_keeps_what_it_knows(folder, tokenizer):
    model = classifier(folder, id2label=dict(enumerate(["vote", "ball", "cake"])))
    before = model(**tokenizer(TEXTS[:1], return_tensors="pt")).logits.softmax(1)[0].tolist()
    run = anne.train(TEXTS, labels=LABELS, model=model, lr=1e-12, **QUICK)
    after = run.classifier.predict_proba(TEXTS[:1], progress=False)[["vote", "ball", "cake"]]
    assert after.iloc[0].tolist() == pytest.approx(before, abs=1e-6)


@pytest.mark.parametrize("named_by", ["model", "dataset", "model, for numbers"])
def test_a_model_s_outputs_keep_the_order_of_the_caller_s_labels(named_by, folder, tokenizer):
    names = ["ball", "vote", "cake"]
    data = datasets.Dataset.from_dict(dict(tokenizer(TEXTS)) | {"label": NUMBERS})
    if named_by != "model, for numbers":
        data = data.cast_column("label", datasets.ClassLabel(names=names))
    own = {} if named_by == "dataset" else {"id2label": dict(enumerate(names))}
    model = classifier(folder, **own)
    run = anne.train(data, model=model, test=data, **QUICK | {"lr": 1e-2, "epochs": 6})
    predicted = model(**tokenizer(TEXTS, padding=True, return_tensors="pt")).logits.argmax(1)
    right = 100 * (predicted.numpy() == NUMBERS).mean()
    assert run.summary["last_accuracy"] == pytest.approx(right, abs=0.01) and right > 60
    assert list(model.config.id2label.values()) == names


def test_weights_in_half_precision_are_trained_in_float32(folder):
    model = classifier(folder, dtype=torch.bfloat16)
    notes = anne.train(TEXTS, labels=LABELS, model=model, **QUICK).summary["notes"]
    assert model.dtype == torch.float32 and any("float32" in note for note in notes)


@pytest.mark.parametrize(
    ("ids", "message"), [([5] * 600, "cannot take inputs of"), ([5, 9999], "knows")]
)
def test_tokens_that_the_model_cannot_read_are_refused_everywhere(ids, message, folder, tokenizer):
    tokens = dict(tokenizer(TEXTS, return_token_type_ids=False))
    unfit = {"input_ids": [ids], "attention_mask": [[1] * len(ids)]}
    options = QUICK | {"labels": LABELS, "model": classifier(folder)}
    with pytest.raises(anne.InputError, match=message):
        anne.train(tokens, test=unfit, test_labels=["ball"], **options)
    with pytest.raises(anne.InputError, match=message):
        anne.train(tokens, **options).classifier.predict(unfit, progress=False)


def test_a_plain_module_gets_the_fields_by_keyword(tokenizer):
    class Bag(nn.Module):
        def __init__(self):
            super().__init__()
            self.words, self.head = nn.Embedding(len(tokenizer), 8), nn.Linear(8, 3)

        def forward(self, *, input_ids, attention_mask, token_type_ids):
            return self.head((self.words(input_ids) * attention_mask[..., None]).sum(1))

    torch.manual_seed(0)
    run = anne.train(
        tokenizer(TEXTS), labels=LABELS, model=Bag(), batch_size=10, epochs=20, progress=False
    )
    assert (run.samples["predicted_label"] == LABELS).mean() > 0.9


def test_items_may_hold_pixel_values_or_a_vector():
    pixels = torch.tensor(NUMBERS).view(-1, 1, 1, 1) + torch.rand(90, 1, 8, 8)
    config = transformers.ViTConfig(
        image_size=8, patch_size=4, num_channels=1, num_labels=3, intermediate_size=32, **SIZES
    )
    model = transformers.ViTForImageClassification(config)
    items = StackDataset(pixel_values=pixels, labels=NUMBERS)
    run = anne.train(items, model=model, **QUICK)
    ours = run.classifier.predict_proba([items[0], items[1]], progress=False)
    np.testing.assert_allclose(ours, model(pixels[:2]).logits.softmax(1).detach(), atol=1e-5)

    vectors = pixels.flatten(1)
    keyed = anne.train(StackDataset(x=vectors, y=NUMBERS), label_column="y", **QUICK)
    assert keyed.samples.equals(anne.train(vectors, labels=NUMBERS, **QUICK).samples)


def test_the_strong_view_masks_only_inner_tokens():
    inputs = torch.ones(200, 2, 12, dtype=torch.int64)
    inputs[:, 1, 10:] = 0
    masked = SequenceViews(0.25)(inputs, "strong", Randomness.seeded(torch.device("cpu"), 0))
    assert masked[:, 0].all() and masked[:, 1, [0, 9]].all() and not masked[:, 1, 10:].any()
    assert masked[:, 1, 1:9].float().mean() == pytest.approx(0.75, abs=0.03)


def test_mistakes_are_named(folder, tokenizer):
    tokens = tokenizer(TEXTS, padding=True)
    huge = dict(tokens) | {"input_ids": 1000 * np.array(tokens["input_ids"])}
    short = dict(tokens) | {"attention_mask": [[1]] * 90}
    for data, model, message in (
        (tokens, classifier(folder, num_labels=2), "num_labels=3"),
        (tokens, transformers.AutoModel.from_pretrained(folder), "Load it with a head"),
        (tokens, None, "need a model of transformers"),
        (np.array(tokens["input_ids"]), classifier(folder), "no attention_mask"),
        (huge, classifier(folder), "own tokenizer"),
        (short, classifier(folder), "attention_mask of row 0"),
        (StackDataset(a=torch.eye(90), b=torch.eye(90)), None, "several inputs: 'a', 'b'"),
    ):
        with pytest.raises(anne.InputError, match=message):
            anne.train(data, labels=LABELS, model=model, **QUICK)
