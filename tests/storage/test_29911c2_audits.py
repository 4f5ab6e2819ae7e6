"""The audits, decisions and cache of commit 29911c2 still serve, and new audits keep their form."""

import hashlib
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.storage.support import (
    APPLICATIONS,
    AUDITS,
    assert_keys,
    assert_leading_columns,
    command,
    named,
    read_cells,
    read_json,
)

FINDINGS = "given_label suggested_label error_probability is_error"


@pytest.mark.parametrize("name", APPLICATIONS)
def test_apply_writes_the_table_that_it_did(stored, name):
    command(f"apply {APPLICATIONS[name]} --out fixed.csv")
    assert Path("fixed.csv").read_bytes() == Path(f"expected/applied-{name}.csv").read_bytes()


@pytest.mark.parametrize(
    ("suffix", "write", "write_options", "read", "read_options"),
    [
        ("tsv", "to_csv", {"sep": "\t", "index": False}, "read_csv", {"sep": "\t"}),
        ("jsonl", "to_json", {"orient": "records", "lines": True}, "read_json", {"lines": True}),
        ("xlsx", "to_excel", {"index": False}, "read_excel", {}),
        ("parquet", "to_parquet", {}, "read_parquet", {}),
    ],
    ids=["tsv", "jsonl", "xlsx", "parquet"],
)
def test_apply_keeps_the_kind_of_table(stored, suffix, write, write_options, read, read_options):
    getattr(read_cells("inputs/photos.csv"), write)(f"labels.{suffix}", **write_options)
    command(f"apply labels.{suffix} decisions/photos.csv --out fixed.{suffix}")
    fixed = getattr(pd, read)(f"fixed.{suffix}", **read_options).fillna("")
    assert fixed.to_dict("list") == read_cells("expected/applied-reviewed.csv").to_dict("list")


def test_decisions_need_only_three_columns(stored):
    decisions = read_cells("decisions/photos.csv")[["id", "decision", "new_label"]]
    decisions.to_csv("short.csv", index=False)
    command("apply inputs/photos.csv short.csv --out fixed.csv")
    assert Path("fixed.csv").read_bytes() == Path("expected/applied-reviewed.csv").read_bytes()


def test_a_new_audit_replaces_the_old_folder(stored):
    command(f"audit {AUDITS['features']} --out audits/photos")
    assert read_json("audits/photos/summary.json")["kind"] == "features"
    assert len(read_cells("audits/photos/findings.csv")) == 48


def test_a_new_audit_spares_an_old_folder_that_was_edited(stored):
    findings = Path("audits/photos/findings.csv")
    findings.write_bytes(edited := findings.read_bytes().replace(b"True", b"False"))
    command(f"audit {AUDITS['features']} --out audits/photos", status=1)
    assert findings.read_bytes() == edited


@pytest.mark.parametrize("name", ["photos", "texts"])
def test_the_old_cache_is_hit(stored, monkeypatch, name):
    monkeypatch.setenv("ANNE_CACHE", str(stored / "cache"))
    command(f"audit {AUDITS[name]} --out new")
    assert read_json("new/summary.json")["embedded"] == 0


def cached_vectors(path):
    with closing(sqlite3.connect(path)) as database:
        rows = database.execute("SELECT digest, vector FROM embeddings").fetchall()
    return {digest: np.frombuffer(vector, "<f4") for digest, vector in rows}


@pytest.mark.parametrize(("name", "kind"), [("photos", "images"), ("texts", "texts")])
def test_new_vectors_can_stand_beside_cached_ones(stored, monkeypatch, name, kind):
    monkeypatch.setenv("ANNE_CACHE", str(stored / "fresh"))
    command(f"audit {AUDITS[name]} --device cpu --out new")
    (file,) = Path("fresh/embeddings-v1").glob(f"{kind}-*.sqlite")
    new, old = cached_vectors(file), cached_vectors(f"cache/embeddings-v1/{file.name}")
    assert read_json("new/summary.json")["embedded"] == len(new) > 0
    np.testing.assert_allclose(list(new.values()), [old[digest] for digest in new], atol=1e-4)


@pytest.mark.parametrize("name", AUDITS)
def test_a_new_audit_names_the_samples_as_the_old_one(stored, name):
    command(f"audit {AUDITS[name]} --out new")
    new, old = read_cells("new/findings.csv"), read_cells(f"audits/{name}/findings.csv")
    columns = [column for column in ("id", "given_label", "row") if column in old]
    assert sorted(new[columns].to_numpy().tolist()) == sorted(old[columns].to_numpy().tolist())
    new, old = read_json("new/summary.json"), read_json(f"audits/{name}/summary.json")
    for key in ("format", "format_version", "kind", "samples", "unlabelled", "test_samples"):
        assert new[key] == old[key]
    assert new["inputs"].items() >= old["inputs"].items()


def test_an_audit_has_the_documented_files_keys_and_columns(stored):
    Path("inputs/photos/ant/03.png").write_bytes(b"damaged")
    Path("inputs/photos/unlisted.png").write_bytes(Path("inputs/photos/bee/01.png").read_bytes())
    command(f"audit {AUDITS['photos']} --out new")

    assert_leading_columns(read_cells("new/findings.csv"), f"id {FINDINGS}")
    duplicates = "id given_label group set match labels_differ"
    assert_leading_columns(read_cells("new/duplicates.csv"), duplicates)
    assert_leading_columns(read_cells("new/outliers.csv"), "id given_label similarity")
    summary = read_json("new/summary.json")
    assert_keys(summary, "encoder embedded suspects outliers estimated_error_rate notes")
    assert_keys(summary["classes"][0], "label samples suspects estimated_error_rate")
    assert_keys(summary["confusions"][0], "given_label suggested_label suspects")
    assert_keys(summary["duplicates"], "groups exact with_different_labels shared_with_test")
    assert_keys(summary["unreadable"][0], "set id reason")
    assert summary["unlisted"][0].items() >= {"set": "data", "id": "unlisted.png"}.items()
    for file in ("findings.csv", "duplicates.csv", "outliers.csv", "report.html"):
        assert summary["files"][file] == hashlib.sha256(Path("new", file).read_bytes()).hexdigest()


def test_an_audit_takes_a_limit_and_a_labelled_test_set(stored):
    np.save("test-labels.npy", named(np.arange(9) % 3))
    command(
        "audit inputs/features.npz --limit 30 --show 5 --out new "
        "--test inputs/new-features.npy --test-labels test-labels.npy"
    )
    summary = read_json("new/summary.json")
    assert (summary["samples"], summary["test_samples"]) == (30, 9)
