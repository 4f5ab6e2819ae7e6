import json
import shutil

import numpy as np
import pandas as pd
import pytest

from tests.auditing.commands import (
    WRONG,
    clusters,
    refuse,
    rows_of,
    succeed,
    true_and_given,
    write_pictures,
    write_rows,
)
from tests.models.tiny_encoders import WORDS, text_encoder


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text())


def groups_of(folder):
    groups = {}
    for row in rows_of(folder / "duplicates.csv"):
        groups.setdefault((row["group"], row["match"]), set()).add(f"{row['set']} {row['id']}")
    return [(match, members) for (_, match), members in groups.items()]


def test_planted_faults_in_features_are_found(here):
    truth, given = true_and_given(200)
    x = clusters(truth)
    x[100], x[104] = x[0], x[108] + 0.01
    x[150] = x[151] = np.random.default_rng(9).normal(size=48)
    labels = given.astype(object)
    labels[199] = None
    test = clusters(truth[:30], seed=5)
    test[3], test[8] = x[43] - 0.01, test[9]
    np.save("x.npy", x)
    np.save("test.npy", test)
    write_rows("y.csv", [["label"], *([label] for label in labels)])
    succeed("audit", "x.npy", "--labels", "y.csv", "--test", "test.npy", "--out", "out")

    findings = pd.read_csv("out/findings.csv", dtype={"given_label": str, "suggested_label": str})
    assert [*findings][:4] == ["id", "given_label", "suggested_label", "error_probability"]
    assert findings.error_probability[:-1].is_monotonic_decreasing
    assert findings.iloc[-1][["id", "suggested_label"]].tolist() == [199, "3"]
    flagged = findings[findings.is_error & ~findings.id.isin([150, 151])]
    assert dict(zip(flagged.id, flagged.suggested_label, strict=True)) == {
        row: str(truth[row]) for row in WRONG
    }
    assert groups_of(here / "out") == [
        ("exact", {"data 0", "data 100"}),
        ("exact", {"data 150", "data 151"}),
        ("near", {"test 3", "data 43"}),
        ("near", {"data 104", "data 108"}),
    ]
    assert rows_of("out/duplicates.csv")[0]["id"] == "100"  # The copy with the right label.
    assert [row["id"] for row in rows_of("out/outliers.csv")][:2] == ["150", "151"]

    summary = summary_of(here / "out")
    assert summary["format_version"] == 1 and summary["outliers"] < 8
    assert summary["duplicates"] == {
        "groups": 4,
        "exact": 2,
        "with_different_labels": 2,
        "shared_with_test": 1,
    }
    suspects = findings.groupby("given_label").is_error.sum().to_dict()
    assert {c["label"]: c["suspects"] for c in summary["classes"]} == suspects
    pairs = findings[findings.is_error].value_counts(["given_label", "suggested_label"]).to_dict()
    assert pairs == {
        (c["given_label"], c["suggested_label"]): c["suspects"] for c in summary["confusions"]
    }

    succeed(
        "apply", "y.csv", "out/findings.csv", "--min-probability", 0.5, "--out", "z.csv",
        "--drop-duplicates",
    )  # fmt: skip
    fixed = [row["label"] for row in rows_of("z.csv")]
    assert [fixed[row] for row in (0, 100, 43, 5, 199)] == ["", "0", "", "1", ""]
    assert sorted([fixed[104], fixed[108]]) == ["", "0"]


def test_a_folder_is_audited_once_and_left_as_it_was(here, dino):
    write_pictures(here)
    (here / "images/-30.png").write_bytes(b"cut short")
    (here / "images/-31.png").unlink()
    shutil.copy("images/-40.png", "images/-44.png")
    shutil.copy("images/-40.png", "images/extra.png")
    before = {path: path.read_bytes() for path in (here / "images").iterdir()}
    command = ["audit", "images", "--labels", "labels.csv", "--encoder", dino, "--out", "out"]
    assert "Embedded 117 images" in succeed(*command)
    first = (here / "out/findings.csv").read_bytes()
    flagged = {row["id"] for row in rows_of("out/findings.csv") if row["is_error"] == "True"}
    assert flagged == {f"'-{row}.png" for row in WRONG}  # A spreadsheet would run -0.png.
    assert b"'=1+1" in first and b",=1+1" not in first
    summary = summary_of(here / "out")
    assert {entry["id"] for entry in summary["unreadable"]} == {"-30.png", "-31.png"}
    assert summary["unlisted"] == [{"set": "data", "id": "extra.png"}]
    assert ("exact", {"data '-40.png", "data '-44.png"}) in groups_of(here / "out")

    assert "Embedded 0 images" in succeed(*command)
    assert (here / "out/findings.csv").read_bytes() == first
    assert before == {path: path.read_bytes() for path in (here / "images").iterdir()}


def test_texts_are_audited_and_fixed_across_empty_rows(here):
    rng = np.random.default_rng(0)
    truth = np.arange(90) % 3
    texts = [" ".join(rng.choice(WORDS[12 * c : 12 * c + 12], 20)) for c in truth]
    rows = [["text", "topic"], *([text, "abc"[c]] for text, c in zip(texts, truth, strict=True))]
    rows.insert(3, [])
    write_rows("right.csv", rows)
    wrong = [10, 23, 35, 48, 61, 72]
    for row in wrong:
        rows[row + 2][1] = "abc"[(truth[row] + 1) % 3]
    write_rows("t.csv", rows)
    encoder = text_encoder(here / "bert")
    succeed("audit", "t.csv", "--text-column", "text", "--encoder", encoder, "--out", "out")
    assert sorted(int(row["id"]) for row in rows_of("out/findings.csv")[:6]) == wrong
    assert texts[48] in (here / "out/report.html").read_text()
    succeed(
        "apply", "t.csv", "out/findings.csv", "--text-column", "text", "--min-probability", 0.5,
        "--out", "fixed.csv",
    )  # fmt: skip
    assert (here / "fixed.csv").read_bytes() == (here / "right.csv").read_bytes()


@pytest.mark.parametrize("x", [np.eye(3), np.zeros((3, 40)), np.ones((40, 40))])
def test_tiny_and_constant_data_can_be_audited(here, x):
    np.savez("d.npz", x=x, y=np.arange(len(x)) % 2)
    succeed("audit", "d.npz", "--out", "out")
    assert len(rows_of("out/findings.csv")) == len(x) and not rows_of("out/outliers.csv")


def test_mistakes_are_named_and_no_file_is_lost(here):
    truth, given = true_and_given(40)
    np.savez("d.npz", x=clusters(truth), y=given)
    np.savez("one.npz", x=clusters(truth), y=0 * given)
    np.save("x.npy", np.ones((40, 3)))
    for words, message in [
        (["x.npy"], "no labels"),
        (["one.npz"], "two classes"),
        (["d.npz", "--test", "x.npy"], "vectors of 3 features"),
        (["d.npz", "--encoder", "any"], "holds feature vectors"),
        (["d.npz", "--test-labels", "y.csv"], "give --test"),
    ]:
        assert message in refuse("audit", *words, "--out", "out")
    assert not (here / "out").exists()
    assert "is a file" in refuse("audit", "d.npz", "--out", "x.npy/out")

    (here / "summary.json").write_text("mine")
    assert "not an audit's" in refuse("audit", "d.npz", "--out", ".")
    succeed("audit", "d.npz", "--out", "out")
    (here / "out/findings.csv").write_text("my notes")
    assert "findings.csv was edited" in refuse("audit", "d.npz", "--out", "out")
    (here / "out/summary.json").write_text('{"format": "anne-audit", "format_version": 2}')
    assert "later release" in refuse("audit", "d.npz", "--out", "out")
    assert (here / "out/findings.csv").read_text() == "my notes"


def test_samples_with_no_label_are_counted_aloud(here):
    truth, given = true_and_given(40)
    np.save("x.npy", clusters(truth))
    write_rows("y.csv", [["id", "label"], *enumerate(["", "", *given[2:]])])
    output = succeed("audit", "x.npy", "--labels", "y.csv", "--out", "out")
    assert "Samples with no label, which get only a suggestion: 2." in output
