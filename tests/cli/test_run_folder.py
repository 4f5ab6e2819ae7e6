"""A new run's files have what docs/formats.md lists."""

import contextlib
import json

import numpy as np
import pandas as pd
import pytest
import safetensors

from tests.storage.support import (
    STORED,
    assert_keys,
    assert_leading_columns,
    command,
    read_cells,
    read_json,
    read_metrics,
)

# Over five, for the top-5 scores.
SIX_CLASSES = ["a", "b", "c", "d", "e", "f"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Trained with nearly every flag, so that it has every optional key."""
    folder, random = tmp_path_factory.mktemp("flags"), np.random.default_rng(0)
    for name, count in (("train", 90), ("test", 12)):
        truth = np.arange(count) % 6
        np.save(folder / f"{name}.npy", 4 * np.eye(6)[truth] + random.normal(size=(count, 6)))
        labels = np.array(SIX_CLASSES)[truth]
        table = {"key": [f"s{row}" for row in range(count)], "crowd": labels, "expert": labels}
        pd.DataFrame(table).to_csv(folder / f"{name}.csv", index=False)
    with contextlib.chdir(folder):
        command(
            "train train.npy --labels train.csv --label-column crowd --id-column key "
            "--true-label-column expert --test test.npy --test-labels test.csv --holdout 0.25 "
            "--method anne --variant paper --model mlp --noise sym:0.3 --epochs 2 --limit 80 "
            "--seed 3 --set kmin=3 --set probs_memory=0.5 --device cpu --resume --out run"
        )
    return folder / "run"


def test_settings_json_records_the_flags(run):
    recorded = read_json(run / "settings.json")
    assert (recorded["format_version"], recorded["device"]) == (1, "cpu")
    assert_keys(recorded, "data")
    inputs = {"data": "train.npy", "labels": "train.csv", "test": "test.npy"}
    inputs |= {"label_column": "crowd", "id_column": "key", "true_label_column": "expert"}
    inputs |= {"test_labels": "test.csv", "text_column": None, "encoder": None}
    assert recorded["inputs"].items() >= inputs.items()
    settings = {"method": "anne", "variant": "paper", "model": "mlp", "noise": "sym:0.3"}
    settings |= {"holdout": 0.25, "epochs": 2, "limit": 80, "seed": 3, "kmin": 3}
    assert recorded["settings"].items() >= settings.items()


def test_metrics_have_the_documented_keys(run):
    metrics = read_metrics(run)
    assert [record["epoch"] for record in metrics] == [1, 2]
    assert_keys(
        metrics[-1],
        "warmup lr loss features_seconds selection_seconds training_seconds test_accuracy "
        "holdout_accuracy test_top5 holdout_top5 clean relabelled mean_k threshold high_samples "
        "low_samples high_clean low_clean precision recall high_precision high_recall "
        "low_precision low_recall",
    )


def test_the_summary_has_the_documented_keys(run):
    summary = read_json(run / "summary.json")
    known = {"format_version": 1, "method": "anne", "epochs": 2, "samples": 60}
    known |= {"classes": SIX_CLASSES, "scored_on": "test", "nominal_noise_rate": 0.3}
    assert summary.items() >= known.items()
    assert summary["last_accuracy"] == read_metrics(run)[-1]["test_accuracy"]
    assert sum(summary["verdicts"].values()) == 60
    assert_keys(
        summary,
        "seconds notes best_accuracy last10_accuracy best_top5 last_top5 last10_top5 "
        "test_only_classes real_noise_rate wrong_labels wrong_labels_caught right_labels_flagged",
    )


def test_the_tables_have_the_documented_columns(run):
    samples, noisy = read_cells(run / "samples.csv"), read_cells(run / "noisy_labels.csv")
    assert_leading_columns(samples, "id given_label verdict predicted_label confidence true_label")
    assert set(samples["verdict"]) <= {"clean", "relabelled", "noisy"}
    assert_leading_columns(noisy, "id label true_label")
    assert set(samples["id"]) < {f"s{row}" for row in range(80)}
    assert len(noisy) == 80
    assert (run / "curves.png").read_bytes().startswith(b"\x89PNG")


def names_and_about(path):
    with safetensors.safe_open(path, "np") as file:
        return file.keys(), json.loads(file.metadata()["anne"])


def test_the_model_file_has_the_documented_tensors_and_keys(run):
    names, about = names_and_about(run / "model.safetensors")
    assert set(names) >= set(names_and_about(STORED / "runs/features/model.safetensors")[0])
    known = {"format_version": 1, "classes": SIX_CLASSES, "model": "mlp", "input_shape": [6]}
    assert about.items() >= known.items()


def test_the_checkpoint_has_the_documented_tensors_and_keys(run):
    names, about = names_and_about(run / "checkpoint.safetensors")
    assert_keys(names, "objective.network.head.weight selection.clean selection.labels")
    assert_keys({name.partition(".")[0] for name in names}, "momentum memory")
    assert (about["format_version"], about["history"]) == (1, read_metrics(run))
    assert_keys(about, "seconds")
