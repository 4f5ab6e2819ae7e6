"""The commands' flags, and the files of a new run."""

import contextlib
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors
from PIL import Image

from tests.release.support import (
    STORED,
    TEXT_COLUMNS,
    assert_keys,
    assert_leading_columns,
    command,
    read_cells,
    read_json,
    read_metrics,
)

FLAGS = {
    "train": "out labels label-column id-column text-column encoder true-label-column test "
    "test-labels holdout method variant recipe model noise epochs limit seed set device resume",
    "predict": "out id-column text-column split device",
    "audit": "out labels label-column id-column text-column encoder test test-labels limit show "
    "device",
    "apply": "out label-column id-column text-column min-probability drop-duplicates "
    "drop-outliers audit",
    "plot": "out",
    "demo": "out seed",
    "recipes": "help",
    "doctor": "help",
    "": "help version",
}
# Over five, for the top-5 scores.
SIX_CLASSES = ["a", "b", "c", "d", "e", "f"]


@pytest.mark.parametrize("name", FLAGS)
def test_help_lists_every_flag(name):
    assert_keys(re.findall("--([a-z-]+)", command(f"{name} -h")), FLAGS[name])


def test_version_is_printed_alone():
    assert re.fullmatch(r"\d+\.\d+\S*\n", command("--version"))


def test_doctor_passes():
    assert command("--version").strip() in command("doctor")


def test_demo_spares_an_earlier_picture(stored):
    Path("demo.png").write_text("mine")
    command("demo --out . --seed 1", status=1)
    assert Path("demo.png").read_text() == "mine"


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


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("texts", f"inputs/texts.csv {TEXT_COLUMNS} --encoder encoders/texts"),
        ("embedded-photos", "inputs/photos --encoder encoders/images"),
    ],
    ids=["texts", "photos"],
)
def test_training_on_embeddings_records_the_encoder(stored, name, arguments):
    command(f"train {arguments} --epochs 1 --out run")
    _, new = names_and_about("run/model.safetensors")
    _, old = names_and_about(f"runs/{name}/model.safetensors")
    assert new["encoder"].items() >= old["encoder"].items()
    assert new.get("text_column") == old["text_column"]
    ids = read_cells(f"runs/{name}/samples.csv")["id"]
    assert read_cells("run/samples.csv")["id"].tolist() == ids.tolist()


def test_predict_takes_a_split_and_an_id_column(stored):
    table = pd.read_parquet("inputs/table.parquet").rename(columns={"id": "key"})
    for split, rows in (("train", table[:40]), ("test", table[40:])):
        Path("splits", split).mkdir(parents=True)
        rows.to_parquet(f"splits/{split}/part.parquet", index=False)
    command("predict runs/parquet splits --split test --id-column key --device cpu --out new.csv")
    assert read_cells("new.csv")["id"].tolist() == table["key"][40:].tolist()


def test_a_known_data_set_is_found_by_name(stored, monkeypatch):
    for folder in ("training", "testing"):
        Path("known/animal10n", folder).mkdir(parents=True)
        for number in range(6):
            image = Image.new("RGB", (4, 4), (200 * (number % 2), 0, 0))
            image.save(f"known/animal10n/{folder}/{number % 2}_img_{number}.jpg")
    monkeypatch.setenv("ANNE_DATA", "known")
    command("train animal10n --method ce --model small-cnn --epochs 1 --out run")
    summary = read_json("run/summary.json")
    assert (summary["classes"], summary["scored_on"]) == ([0, 1], "test")
    command("predict run animal10n:known/animal10n --split test --out new.csv")
    assert read_cells("new.csv")["id"].str.startswith("testing/").tolist() == [True] * 6


@pytest.mark.parametrize(
    "line",
    [
        "train inputs/features.npz --out runs/features",
        "predict runs/features inputs/new-features.npy --out inputs/photos.csv",
        "apply inputs/photos decisions/photos.csv --out inputs/photos.csv",
    ],
    ids=lambda line: line.split()[0],
)
def test_an_output_that_exists_is_refused(stored, line):
    command(line, status=1)
