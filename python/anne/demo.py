"""The demo: plain training and ANNE, side by side, on digits with scrambled labels."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from sklearn.datasets import load_digits

from anne.errors import InputError
from anne.methods.settings import check_choices
from anne.runs.curves import plot_curves
from anne.runs.folder import RunFolder
from anne.training.api import train
from anne.training.run import Run

PICTURE = "demo.png"
_TRAINING_DIGITS = 1400  # of 1,797; the rest are the test set
_EPOCHS = 45  # fewer than the default, to end well within a minute
_SHOWN = (2, 14)


def run_demo(out: Path, seed: int = 0) -> dict[str, Run]:
    """Trains both methods into subfolders of `out`, and draws the picture beside them."""
    check_choices({"seed": seed})
    methods = ("ce", "anne")
    for method in methods:
        RunFolder(out / method).earlier()  # refuses now what it would refuse after the first run
    if (out / PICTURE).exists():
        raise InputError(f"{out / PICTURE} already exists. Choose another --out.")

    digits = load_digits()
    order = np.random.default_rng(seed).permutation(len(digits.target))
    images, test = np.split((digits.images[order] * 255 / 16).astype(np.uint8), [_TRAINING_DIGITS])
    labels, test_labels = np.split(digits.target[order], [_TRAINING_DIGITS])
    runs = {
        method: train(
            images,
            labels=labels,
            test=test,
            test_labels=test_labels,
            method=method,
            noise="sym:0.5",
            epochs=_EPOCHS,
            seed=seed,
            device="cpu",  # digits this small would leave a GPU idle
            out=out / method,
        )
        for method in methods
    }
    _draw(runs, images).savefig(out / PICTURE)
    return runs


def _draw(runs: dict[str, Run], images: NDArray[np.uint8]) -> Figure:
    figure = Figure(figsize=(14, 6.4), dpi=110, layout="constrained")
    grid = figure.add_gridspec(2, 1, height_ratios=(1.2, 1), hspace=0.06)
    above, below = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    plot_curves(above, {method: run.metrics for method, run in runs.items()})

    below.suptitle(
        "The first labels that anne changed: given → new (red where the new one is wrong)"
    )
    cells = below.subplots(*_SHOWN).ravel()
    changed = runs["anne"].samples.query("verdict == 'relabelled'").to_dict("records")
    for cell in cells:
        cell.set_axis_off()
    for cell, row in zip(cells, changed, strict=False):
        cell.imshow(images[row["id"]], cmap="gray_r")
        colour = "black" if row["predicted_label"] == row["true_label"] else "red"
        cell.set_title(f"{row['given_label']} → {row['predicted_label']}", color=colour)
    return figure
