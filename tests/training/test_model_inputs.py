"""`run.model` takes plain arrays, whatever form the training data had."""

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from torch import nn

import anne
from tests.storage.support import (
    clusters,
    named,
    pictures,
)

QUICK = {"method": "ce", "epochs": 1, "device": "cpu", "progress": False}
FEATURES, TRUTH = clusters()
LABELS = named(TRUTH)
# Not in sorted order, which a reader must not impose.
COLUMNS = ["width", "depth", "mass", "age", "legs", "speed"]


class Items(torch.utils.data.Dataset):
    def __init__(self, items):
        self.items = items

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        return self.items[index]


def probabilities_of(model, inputs):
    with torch.no_grad():
        return model(torch.tensor(inputs, dtype=torch.float32)).softmax(dim=1).numpy()


@pytest.mark.parametrize(
    ("data", "labels"),
    [
        (torch.from_numpy(FEATURES), torch.from_numpy(TRUTH)),
        (FEATURES.astype(np.float64), TRUTH.tolist()),
        (FEATURES, pd.Series(TRUTH, dtype="category")),
        (Items(list(zip(torch.from_numpy(FEATURES), TRUTH, strict=True))), None),
    ],
    ids=["tensors", "list-of-labels", "categories", "dataset"],
)
def test_features_train_alike_in_any_container(data, labels):
    run = anne.train(data, labels=labels, **QUICK)
    assert run.classes == [0, 1, 2]
    assert_trained_as_on(FEATURES, run, TRUTH)


def assert_trained_as_on(array, run, labels=LABELS):
    """The model takes the raw columns, and so does the classifier, from a plain array."""
    expected = probabilities_of(anne.train(array, labels=labels, **QUICK).model, array)
    np.testing.assert_allclose(probabilities_of(run.model, array), expected, atol=1e-4)
    np.testing.assert_allclose(run.classifier.predict_proba(array), expected, atol=1e-4)


def numeric_frame():
    frame = pd.DataFrame(100 + 10 * FEATURES, columns=COLUMNS, index=range(500, 548))
    return frame.assign(legs=np.arange(48) % 4)


def test_a_numeric_dataframe_is_an_array_of_features(tmp_path):
    frame = numeric_frame()
    run = anne.train(frame, labels=LABELS, out=tmp_path, **QUICK)
    assert_trained_as_on(frame.to_numpy(), run)
    assert run.samples["id"].tolist() == frame.index.tolist()
    for data, ids in ((frame, frame.index), (frame.to_numpy(), range(48))):
        table = anne.load(tmp_path).predict_proba(data)
        assert table.index.tolist() == list(ids)
        np.testing.assert_allclose(table, probabilities_of(run.model, frame.to_numpy()), atol=1e-5)


def test_numeric_parquet_is_an_array_of_features(tmp_path):
    frame = numeric_frame()
    frame.assign(label=LABELS).to_parquet(tmp_path / "table.parquet", index=False)
    run = anne.train(tmp_path / "table.parquet", out=tmp_path / "run", **QUICK)
    assert_trained_as_on(frame.to_numpy(), run)
    table = anne.load(tmp_path / "run").predict_proba(frame.to_numpy())
    np.testing.assert_allclose(table, probabilities_of(run.model, frame.to_numpy()), atol=1e-5)


def test_parquet_may_hold_a_column_of_vectors(tmp_path):
    pd.DataFrame({"embedding": list(FEATURES), "label": LABELS}).to_parquet(tmp_path / "v.parquet")
    assert_trained_as_on(FEATURES, anne.train(tmp_path / "v.parquet", **QUICK))


@pytest.mark.parametrize("method", ["ce", "anne"])
def test_integers_reach_a_linear_module_as_floats(tmp_path, method):
    counts, module = np.rint(3 * FEATURES).astype(np.int64), nn.Linear(6, 3)
    run = anne.train(
        counts, labels=LABELS, model=module, out=tmp_path, **QUICK | {"method": method}
    )
    expected = probabilities_of(module, counts)
    np.testing.assert_allclose(probabilities_of(run.model, counts), expected, atol=1e-5)
    loaded = anne.load(tmp_path, model=nn.Linear(6, 3))
    np.testing.assert_allclose(loaded.predict_proba(counts), expected, atol=1e-5)


def test_a_module_without_a_head_is_given_one():
    run = anne.train(FEATURES, labels=LABELS, model=nn.Linear(6, 10), **QUICK)
    assert probabilities_of(run.model, FEATURES).shape == (48, 3)


PIXELS = pictures(12)[0]
CHANNELS_FIRST = PIXELS.transpose(0, 3, 1, 2)


@pytest.mark.parametrize(
    ("data", "model_input"),
    [
        (PIXELS, CHANNELS_FIRST),
        (CHANNELS_FIRST, CHANNELS_FIRST),
        (PIXELS[..., 0], CHANNELS_FIRST[:, :1]),
        (Items([Image.fromarray(image) for image in PIXELS]), CHANNELS_FIRST),
        (Items(torch.tensor(CHANNELS_FIRST)), CHANNELS_FIRST),
        (Items(torch.tensor(CHANNELS_FIRST) / 255), CHANNELS_FIRST / 255),
    ],
    ids=["channels-last", "channels-first", "grey", "pillow", "uint8-tensors", "float-tensors"],
)
def test_the_model_of_images_takes_channels_first(data, model_input):
    run = anne.train(data, labels=TRUTH[:12], model="small-cnn", **QUICK)
    table = run.classifier.predict_proba(data)
    assert table.index.tolist() == list(range(12))
    np.testing.assert_allclose(table, probabilities_of(run.model, model_input), atol=1e-5)
