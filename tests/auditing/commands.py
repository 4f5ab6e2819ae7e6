"""Running `anne` in this process, and small data sets with known faults."""

import contextlib
import csv
import io
import sys
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image

from anne.cli import main

CLASSES = ["=1+1", "</script><script>window.ran=1</script>", "007", 'café, "NA"']
WRONG = [0, 5, 10, 15, 16, 21]


def anne(*words):
    """The exit status, and all that was printed."""
    output = io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["anne", *map(str, words)]),
        contextlib.redirect_stdout(output),
        contextlib.redirect_stderr(output),
    ):
        try:
            main()
        except SystemExit as stop:
            return stop.code, output.getvalue()


def succeed(*words):
    status, output = anne(*words)
    assert status == 0, output
    return output


def refuse(*words):
    status, output = anne(*words)
    assert status == 1, output
    return output


def rows_of(path):
    with Path(path).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def write_rows(path, rows):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def true_and_given(count):
    truth = np.arange(count) % 4
    given = truth.copy()
    given[WRONG] = (truth[WRONG] + 1) % 4
    return truth, given


def clusters(truth, seed=0):
    centres = np.random.default_rng(0).normal(size=(4, 48))
    return centres[truth] + 0.5 * np.random.default_rng(seed + 1).normal(size=(len(truth), 48))


def write_pictures(folder, count=120):
    """Blotchy images with a colour for each class, and labels.csv, in which WRONG are wrong."""
    truth, given = true_and_given(count)
    colours = np.array([[200, 50, 50], [50, 200, 50], [50, 50, 200], [200, 200, 50]])
    rng = np.random.default_rng(0)
    (folder / "images").mkdir()
    rows = [["path", "label", "note"]]
    for row in range(count):
        pixels = colours[truth[row]] + rng.integers(-50, 50, size=(4, 4, 3))
        image = Image.fromarray(pixels.astype(np.uint8)).resize((24, 24))
        image.save(folder / "images" / f"-{row}.png")
        rows.append([f"-{row}.png", CLASSES[given[row]], f"note {row}"])
    write_rows(folder / "labels.csv", rows)
