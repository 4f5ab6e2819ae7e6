"""Runs that commit 29911c2 wrote still open, and give what they gave then."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import anne
from tests.storage.support import (
    NEW_DATA,
    command,
    own_module,
    read_cells,
    read_json,
    read_metrics,
)

pytestmark = pytest.mark.usefixtures("stored")

# Another CPU rounds differently, and `anne predict` keeps four decimals.
TOLERANCE = 5e-4


def released(name):
    return pd.read_csv(f"expected/{name}-probabilities.csv", index_col="id")


def assert_same_probabilities(table, expected):
    assert table.index.tolist() == expected.index.tolist()
    assert list(map(str, table.columns)) == expected.columns.tolist()
    np.testing.assert_allclose(table, expected, atol=TOLERANCE)


def assert_same_table(path, expected_path):
    """But for the rounding of `confidence`, and for columns added at the end."""
    expected = read_cells(expected_path).astype({"confidence": float})
    table = read_cells(path).iloc[:, : expected.shape[1]].astype({"confidence": float})
    pd.testing.assert_frame_equal(table, expected, atol=TOLERANCE)


def assert_model_gives(model, expected):
    with torch.no_grad():
        logits = model(torch.from_numpy(np.load(NEW_DATA["features"])))
    np.testing.assert_allclose(logits.softmax(dim=1), expected, atol=TOLERANCE)


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("[!.]*")}


@pytest.mark.parametrize("name", NEW_DATA)
def test_a_run_predicts_as_it_did(name):
    classifier = anne.load(f"runs/{name}")
    assert classifier.classes == read_json(f"runs/{name}/summary.json")["classes"]
    assert_same_probabilities(classifier.predict_proba(NEW_DATA[name]), released(name))


@pytest.mark.parametrize("name", NEW_DATA)
def test_the_command_predicts_as_it_did(name):
    command(f"predict runs/{name} {NEW_DATA[name]} --out predictions.csv")
    assert_same_table("predictions.csv", f"expected/{name}-predictions.csv")


def test_the_model_file_alone_is_enough():
    classifier = anne.load(Path("runs/features/model.safetensors").rename("alone.safetensors"))
    assert_model_gives(classifier.model, released("features"))


def test_a_run_of_the_callers_module_loads_into_another_like_it():
    classifier = anne.load("runs/own", model=own_module(), device="cpu")
    assert_same_probabilities(classifier.predict_proba(NEW_DATA["features"]), released("own"))


def test_a_run_of_texts_takes_a_list_or_another_column():
    texts = pd.read_csv(NEW_DATA["texts"])
    texts.rename(columns={"body": "message"}).to_csv("renamed.csv", index=False)
    classifier = anne.load("runs/texts")
    assert_same_probabilities(classifier.predict_proba(texts["body"].tolist()), released("texts"))
    renamed = classifier.predict_proba("renamed.csv", text_column="message")
    assert_same_probabilities(renamed, released("texts"))
    command("predict runs/texts renamed.csv --text-column message --out predictions.csv")
    assert_same_table("predictions.csv", "expected/texts-predictions.csv")


def test_a_run_of_parquet_needs_only_its_numeric_columns():
    numbers = pd.read_parquet(NEW_DATA["parquet"]).drop(columns="habitat")
    numbers.iloc[:, ::-1].to_parquet("reordered.parquet")
    classifier, expected = anne.load("runs/parquet"), released("parquet")
    assert_same_probabilities(classifier.predict_proba("reordered.parquet"), expected)
    from_array = classifier.predict_proba(numbers.drop(columns="id").to_numpy())
    assert_same_probabilities(from_array, expected.reset_index(drop=True))


def test_a_changed_encoder_is_refused():
    with Path("encoders/texts/config.json").open("a") as config:
        config.write("\n")
    with pytest.raises(anne.InputError):
        anne.load("runs/texts").predict(NEW_DATA["texts"])


@pytest.mark.parametrize(
    ("runs", "suffix", "signature"),
    [
        (" ".join(f"runs/{name}" for name in NEW_DATA), "png", b"\x89PNG"),
        ("killed/npz", "pdf", b"%PDF"),
        ("runs/own", "svg", b"<?xml"),
    ],
    ids=["finished", "killed", "own-module"],
)
def test_runs_are_plotted(runs, suffix, signature):
    command(f"plot {runs} --out curves.{suffix}")
    assert Path(f"curves.{suffix}").read_bytes().startswith(signature)


@pytest.mark.parametrize("name", NEW_DATA)
def test_resuming_a_finished_run_writes_nothing(name):
    before = contents(f"runs/{name}")
    command(f"train --out runs/{name} --resume")
    assert contents(f"runs/{name}") == before


def assert_ends_as_if_left_alone(name, logged_before, probabilities):
    alone, metrics = f"expected/left-alone-{name}", read_metrics(f"killed/{name}")
    # The timings tell a resumed run from one that began again.
    for record, before in zip(metrics[:-1], logged_before, strict=True):
        assert record.items() >= before.items()
    last = {key: value for key, value in read_metrics(alone)[-1].items() if "seconds" not in key}
    assert {key: metrics[-1][key] for key in last} == pytest.approx(last, abs=2e-3)
    assert_same_table(f"killed/{name}/samples.csv", f"{alone}/samples.csv")
    expected = pd.read_csv(f"{alone}/probabilities.csv", index_col="id")
    assert_same_probabilities(probabilities, expected)


@pytest.mark.parametrize("again", ["", "inputs/features.npz --noise sym:0.1 --epochs 3"])
def test_a_killed_run_resumes(again):
    logged = read_metrics("killed/npz")
    command(f"train {again} --out killed/npz --resume --device cpu")
    probabilities = anne.load("killed/npz").predict_proba(NEW_DATA["features"])
    assert_ends_as_if_left_alone("npz", logged, probabilities)


def test_a_killed_run_of_parquet_resumes_without_its_string_column():
    logged, out = read_metrics("killed/parquet"), "killed/parquet"
    anne.train("inputs/table.parquet", model=own_module(), out=out, resume=True, device="cpu")
    probabilities = anne.load(out, model=own_module()).predict_proba(NEW_DATA["parquet"])
    assert_ends_as_if_left_alone("parquet", logged, probabilities)


@pytest.mark.parametrize("change", ["--set lr=0.3", "other.npz"])
def test_a_killed_run_refuses_other_settings_or_data(change):
    with np.load("inputs/features.npz") as arrays:
        np.savez("other.npz", x=arrays["x"] + 1, y=arrays["y"])
    before = contents("killed/npz")
    command(f"train {change} --out killed/npz --resume", status=1)
    assert contents("killed/npz") == before
