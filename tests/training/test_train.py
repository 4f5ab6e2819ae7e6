import io
import json

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from safetensors import safe_open

import anne
from anne.models import build_network
from tests.helpers import form_of

NAMES = np.array(["=1+1", "NA", "cat"], dtype=object)


def blobs(count=120, seed=0):
    random = np.random.default_rng(seed)
    truth = np.arange(count) % 3
    return 4 * np.eye(3, 24)[truth] + random.normal(size=(count, 24)), truth


def images(count=24, shape=(8, 8, 3)):
    return np.random.default_rng(0).integers(0, 256, (count, *shape), np.uint8)


def train(data=None, **options):
    x, y = blobs()
    data = x if data is None else data
    defaults = {"labels": y[: len(data)], "epochs": 2, "progress": False, "device": "cpu"}
    defaults["learner"] = "network"  # test_learners.py has the others, which take longer.
    return anne.train(data, **defaults | options)


def same_weights(first, second):
    pairs = zip(first.state_dict().values(), second.state_dict().values(), strict=True)
    return all(torch.equal(*pair) for pair in pairs)


def test_anne_trains_through_noise_that_plain_training_memorises():
    (x, y), (test, test_labels) = blobs(450), blobs(600, seed=1)
    common = {"labels": y, "test": test, "test_labels": test_labels, "noise": "sym:0.5"}
    ours, plain = (train(x, method=m, epochs=20, **common).summary for m in ("anne", "ce"))
    assert ours["last_accuracy"] > max(92, plain["last_accuracy"] + 8)
    assert ours["wrong_labels_caught"] > 0.8 * ours["wrong_labels"]
    assert ours["wrong_labels"] == round(450 * ours["real_noise_rate"])


def test_the_run_folder_holds_the_whole_run(tmp_path):
    x, y = blobs()
    run = train(
        labels=NAMES[y], test=x, test_labels=NAMES[y], noise="sym:0.3", epochs=12, out=tmp_path
    )
    stored = json.loads((tmp_path / "settings.json").read_text())
    assert stored["format_version"] == 1 and stored["settings"] == run.settings
    metrics = [json.loads(line) for line in (tmp_path / "metrics.jsonl").read_text().splitlines()]
    assert [record["epoch"] for record in metrics] == list(range(1, 13))
    assert [record["warmup"] for record in metrics[2:4]] == [True, False]
    assert metrics[2]["relabelled"] == 0 < metrics[-1]["relabelled"]
    timings = {f"{phase}_seconds" for phase in ("features", "selection", "training")}
    assert {"precision", "recall", "clean"} | timings <= metrics[-1].keys()

    summary = json.loads((tmp_path / "summary.json").read_text())
    accuracies = [record["test_accuracy"] for record in metrics]
    assert summary["best_accuracy"] == max(accuracies)
    assert summary["last_accuracy"] == accuracies[-1]
    assert summary["last10_accuracy"] == pytest.approx(np.mean(accuracies[2:]), abs=1e-3)

    samples = pd.read_csv(tmp_path / "samples.csv", keep_default_na=False)
    assert samples["id"].tolist() == list(range(120))
    assert set(samples["given_label"]) == {"'=1+1", "NA", "cat"}
    assert (samples["given_label"] != samples["true_label"]).sum() == summary["wrong_labels"]
    assert Image.open(tmp_path / "curves.png").width > 1000

    with safe_open(tmp_path / "model.safetensors", "pt") as file:
        about, keys = json.loads(file.metadata()["anne"]), file.keys()
        weights = {key: file.get_tensor(key) for key in keys}
    shape, classes = tuple(about["input_shape"]), about["classes"]
    model = build_network(
        about["model"], form_of(shape), len(classes), torch.zeros(24), torch.ones(24)
    )
    model.load_state_dict(weights)
    predicted = np.array(classes)[model.eval()(torch.tensor(x).float()).argmax(1)]
    assert 100 * (predicted == NAMES[y]).mean() == pytest.approx(accuracies[-1], abs=1e-3)


@pytest.mark.parametrize("name", ["settings.json", "samples.csv"])
def test_no_file_of_a_run_is_overwritten(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(anne.InputError, match="already holds a run"):
        train(out=tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("method", ["anne", "ce"])
def test_a_loss_that_turns_nan_stops_the_run(tmp_path, method):
    with pytest.raises(anne.InputError, match=r"diverged in epoch 1.*lower learning rate"):
        train(lr=1e30, batch_size=8, method=method, epochs=5, out=tmp_path)
    assert not (tmp_path / "summary.json").exists()


def test_the_seed_alone_decides_a_run_and_global_generators_are_left_alone():
    state = torch.get_rng_state()
    first = train(images(), noise="sym:0.5")
    assert torch.equal(torch.get_rng_state(), state)
    torch.manual_seed(99)
    assert same_weights(first.model, train(images(), noise="sym:0.5").model)
    assert not same_weights(first.model, train(images(), noise="sym:0.5", seed=1).model)


def test_true_labels_and_the_test_set_do_not_steer(tmp_path):
    x, y = blobs()
    given = np.where(np.arange(120) % 4, y, 0)
    pd.DataFrame({"label": given, "truth": y}).to_csv(tmp_path / "labels.csv", index=False)
    scored = train(labels=tmp_path / "labels.csv", true_label_column="truth", test=x, test_labels=y)
    assert scored.summary["wrong_labels"] == (given != y).sum()
    assert same_weights(scored.model, train(labels=given).model)


def test_precision_and_recall_count_the_selected_labels():
    # κ = 0 selects every given label.
    run = train(noise="sym:0.6", kappa=0)
    right = 100 * (1 - run.summary["real_noise_rate"])
    assert (run.metrics[-1]["precision"], run.metrics[-1]["recall"]) == (round(right, 3), 100)


@pytest.mark.parametrize(
    "options",
    [
        {"variant": "paper", "warmup": 1},
        {"variant": "released", "warmup": 1, "strong_view": "autoaugment"},
        {"method": "ssr", "image_size": 12},
        {"model": "preact-resnet18", "epochs": 1},
    ],
    ids=str,
)
def test_variants_and_networks_train_on_images(options):
    run = train(images(), **options)
    assert np.isfinite(run.metrics[-1]["loss"])
    # Only the paper's warm-up does without selection.
    assert ("clean" in run.metrics[0]) == (options.get("variant") != "paper")


def test_images_of_many_sizes_are_brought_to_one(tmp_path):
    def encoded(row):
        file = io.BytesIO()
        Image.new("RGB", (10 + row, 20), ("red", "blue")[row % 2]).save(file, "PNG")
        return {"bytes": file.getvalue(), "path": f"{row}.png"}

    path = tmp_path / "images.parquet"
    pd.DataFrame({"image": map(encoded, range(16)), "label": [0, 1] * 8}).to_parquet(path)
    run = anne.train(path, test=path, epochs=15, method="ce", image_size=8, progress=False)
    assert run.summary["last_accuracy"] == 100


def test_holdout_is_kept_from_training_and_called_noisy():
    run = train(holdout=0.25)
    assert len(run.samples) == 90
    assert run.summary["scored_on"] == "holdout"
    assert run.summary["last_accuracy"] == run.metrics[-1]["holdout_accuracy"]
    assert "noisy too" in " ".join(run.summary["notes"])


def test_unlabelled_rows_are_left_out_and_counted():
    labels = NAMES[blobs()[1]]
    labels[[0, 7]] = None
    run = train(labels=labels)
    assert run.samples["id"].tolist() == [row for row in range(120) if row not in (0, 7)]
    assert "Left out 2 of 120 training rows" in run.summary["notes"][0]


def test_a_class_only_in_the_test_set_is_reported_and_counts_as_wrong():
    x, y = blobs()
    run = train(test=x, test_labels=np.where(y == 2, 9, y), epochs=10)
    assert run.summary["test_only_classes"] == [9]
    assert 60 < run.summary["last_accuracy"] < 66.7
    assert "only in the test set: 9" in run.summary["notes"][0]


def test_three_samples_and_constant_features_are_enough():
    run = train(np.ones((3, 1)), labels=[0, 1, 1])
    assert len(run.samples) == 3 and np.isfinite(run.metrics[-1]["loss"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": None}, "training data has no labels.*--labels"),
        ({"labels": [4] * 120}, "two classes or more"),
        ({"labels": range(120)}, "No two samples share a label"),
        ({"method": "magic"}, "method must be one of anne"),
        ({"model": "small-cnn"}, "model must be mlp"),
        ({"epochs": 0}, "epochs cannot be 0"),
        ({"lr": "nan"}, "lr cannot be 'nan'"),
        ({"data": images(), "shift": 10**6}, "shift cannot be 1000000"),
        ({"noise": "lots"}, "--noise lots"),
        ({"holdout": 0.001}, "none to score"),
        ({"holdout": 0.999}, "too few to train on"),
        ({"device": "cuda:99"}, "no device 'cuda:99'"),
        ({"test_labels": [0]}, "give --test too"),
        ({"test": np.ones((2, 24))}, "test data has no labels.*--test-labels"),
        ({"test": np.ones((2, 24)), "test_labels": ["a", "b"]}, "none in common"),
        ({"test": np.ones((2, 5)), "test_labels": [0, 1]}, "5 features, but .* 24 features"),
        ({"test": images(2), "test_labels": [0, 1]}, "colour images, but"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_folder(tmp_path, options, message):
    with pytest.raises(anne.InputError, match=message):
        train(out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()
