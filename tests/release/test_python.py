"""The documented calls of `anne`, and what a program could rely on beside them."""

import inspect
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn

import anne
from tests.release.support import (
    CLASSES,
    assert_keys,
    assert_leading_columns,
    clusters,
    named,
    own_module,
    pictures,
    read_json,
)

QUICK = {"method": "ce", "epochs": 1, "device": "cpu", "progress": False}
FEATURES, TRUTH = clusters()
LABELS = named(TRUTH)
PROBS = (0.1 + 0.7 * np.eye(3)[TRUTH]).astype(np.float32)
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


def test_the_public_names_are_exported():
    names = (
        "Classifier InputError RobustClassifier Run Selection find_label_errors load select train"
    )
    assert_keys(anne.__all__, names)
    assert all(callable(getattr(anne, name)) for name in names.split())


def test_a_mistake_raises_an_input_error_which_is_a_value_error():
    with pytest.raises(ValueError) as raised:
        anne.train(FEATURES, labels=LABELS, no_such_setting=1)
    assert isinstance(raised.value, anne.InputError)


def test_a_run_has_the_documented_attributes(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    settings = QUICK | {"method": "anne", "epochs": 3, "batch_size": 16}
    run = anne.train(data=FEATURES, labels=LABELS, test=FEATURES, test_labels=LABELS, **settings)

    assert not list(tmp_path.iterdir())
    assert capsys.readouterr() == ("", "")
    assert isinstance(run, anne.Run) and isinstance(run.classifier, anne.Classifier)
    assert run.classes == run.classifier.classes == CLASSES
    assert run.settings["epochs"] == len(run.metrics) == 3
    assert run.summary["last_accuracy"] > 90
    assert_leading_columns(run.samples, "id given_label verdict predicted_label confidence")
    assert not run.model.training and not run.classifier.model.training

    table = run.classifier.predict_proba(data=FEATURES, progress=False)
    assert (table.index.name, table.columns.tolist()) == ("id", CLASSES)
    np.testing.assert_allclose(table, probabilities_of(run.model, FEATURES), atol=1e-5)
    predictions = run.classifier.predict(data=FEATURES, progress=False)
    assert_leading_columns(predictions, "id label confidence")
    assert predictions["label"].tolist() == table.idxmax(axis=1).tolist()


def test_the_flags_are_keywords(stored):
    texts = pd.read_csv("inputs/texts.csv")
    texts.assign(expert=LABELS).to_csv("checked.csv", index=False)
    run = anne.train(
        Path("checked.csv"),
        label_column="topic",
        id_column="key",
        text_column="body",
        true_label_column="expert",
        encoder=Path("encoders/texts"),
        out=Path("run"),
        resume=True,
        **QUICK | {"device": torch.device("cpu")},
    )
    assert run.samples["id"].tolist() == texts["key"].tolist()
    assert run.samples["true_label"].tolist() == LABELS.tolist()
    assert set(run.samples["verdict"]) == {"unjudged"}
    classifier = anne.load(run=Path("run"), device=torch.device("cpu"))
    predictions = classifier.predict("checked.csv", id_column="key", split="train")
    assert predictions["id"].tolist() == texts["key"].tolist()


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
    assert run.samples["id"].tolist() == list(range(len(array)))


def numeric_frame():
    frame = pd.DataFrame(100 + 10 * FEATURES, columns=COLUMNS, index=range(500, 548))
    return frame.assign(legs=np.arange(48) % 4)


def test_a_numeric_dataframe_is_an_array_of_features(tmp_path):
    frame = numeric_frame()
    run = anne.train(frame, labels=LABELS, out=tmp_path, **QUICK)
    assert_trained_as_on(frame.to_numpy(), run)
    for data in (frame, frame.to_numpy()):
        table = anne.load(tmp_path).predict_proba(data)
        assert table.index.tolist() == list(range(48))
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


def test_a_module_is_trained_in_place(tmp_path):
    module = own_module()
    before = module[0].weight.clone()
    anne.train(FEATURES, labels=LABELS, model=module, out=tmp_path, **QUICK)
    assert not torch.equal(module[0].weight, before)
    assert read_json(tmp_path / "settings.json")["settings"]["model"] == "custom"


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


def test_the_estimator_keeps_its_parameters():
    defaults = {"method": "anne", "epochs": None, "settings": None, "random_state": 0}
    assert anne.RobustClassifier().get_params().items() >= (defaults | {"device": None}).items()
    estimator = anne.RobustClassifier(
        "rankmatch", epochs=3, settings={"batch_size": 16}, random_state=1, device="cpu"
    )
    assert estimator.method == "rankmatch"
    assert estimator.fit(X=FEATURES, y=LABELS).score(FEATURES, LABELS) > 0.9
    assert (estimator.classes_.tolist(), estimator.n_features_in_) == (CLASSES, 6)
    assert estimator.predict_proba(X=FEATURES).shape == (48, 3)
    assert len(estimator.verdicts_) == 48
    assert set(estimator.verdicts_) <= {"clean", "relabelled", "noisy"}


def test_the_estimator_fits_in_a_pipeline_and_a_search():
    pipeline = make_pipeline(StandardScaler(), anne.RobustClassifier("ce"))
    search = GridSearchCV(pipeline, {"robustclassifier__epochs": [5]}, cv=2, error_score="raise")
    assert search.fit(pd.DataFrame(FEATURES, columns=COLUMNS), LABELS).best_score_ > 0.9


@pytest.mark.parametrize("method", ["anne", "rankmatch", "ssr", "aknn", "fine", "small-loss"])
def test_select_distrusts_a_wrong_label(method):
    given = TRUTH.copy()
    given[0] = 1
    selection = anne.select(FEATURES, given, PROBS, method, variant="auto", kappa=None, gamma_r=1)
    assert isinstance(selection, anne.Selection) and isinstance(selection.clean, np.ndarray)
    assert not selection.clean[0] and selection.clean.any()
    assert selection.labels.tolist() == given.tolist()


def test_select_relabels_by_the_callers_classes():
    given = LABELS.copy()
    given[0] = "bee"
    selection = anne.select(
        features=FEATURES,
        labels=given,
        probs=PROBS[:, ::-1],
        method="anne",
        classes=CLASSES[::-1],
        plain_probs=PROBS[:, ::-1],
        seed=1,
        group=None,
        variant="released",
        gamma_r=0.7,
        kmin=4,
    )
    assert selection.labels.tolist() == LABELS.tolist()
    assert np.flatnonzero(selection.relabelled).tolist() == [0]


def test_select_gives_tensors_and_diagnostics_for_tensors():
    probs = torch.from_numpy(PROBS.copy())
    probs[24:] = (probs[24:] + 1) / 4
    selection = anne.select(
        torch.from_numpy(FEATURES), torch.from_numpy(TRUTH), probs, variant="paper", kmin=3
    )
    assert selection.clean.dtype == torch.bool
    assert torch.equal(selection.labels, torch.from_numpy(TRUTH))
    assert torch.equal(selection.confidence, probs.amax(dim=1))
    assert 0.45 <= selection.threshold <= 0.8
    assert selection.high_confidence.tolist() == [True] * 24 + [False] * 24
    assert torch.equal(selection.k > 0, ~selection.high_confidence)


def test_a_selection_keeps_the_order_of_its_fields():
    fields = ["clean", "labels", "relabelled", "confidence", "threshold", "high_confidence", "k"]
    assert list(inspect.signature(anne.Selection).parameters)[: len(fields)] == fields
