"""The votes of crowd workers, and the one label that a sample gets from them."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from anne.errors import InputError, some


def vote_table(rows: Any, workers: Any, labels: Any) -> pd.DataFrame:
    """Workers are numbered as they first appear, which keeps their accounts' ids out."""
    names = [f"w{number:02}" for number in pd.factorize(workers)[0]]
    return pd.DataFrame({"id": rows, "annotator": names, "label": labels})


def draw_labels(votes: pd.DataFrame, count: int, path: Path) -> list[str]:
    """One vote for each sample, as if only one worker had been paid to label it."""
    given = votes.groupby("id")["label"].agg(list)
    if without := sorted(set(range(count)) - set(given.index)):
        raise InputError(f"{path} has no vote for the training rows {some(without)}.")
    random = np.random.default_rng(0)
    return [labels[random.integers(len(labels))] for labels in given]
