"""Photos of eight kinds of scene, which crowd workers named."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd

from anne.errors import InputError, some
from anne.runtime.files import read_text, reading
from bench.prepare_data.job import Job, class_names, numbered
from bench.prepare_data.votes import draw_labels, vote_table

# In the order of the numbers in answers.txt.
CLASSES = (
    *("highway", "insidecity", "tallbuilding", "street"),
    *("forest", "coast", "mountain", "opencountry"),
)
NO_VOTE = -1


def prepare(job: Job) -> None:
    answers_path, names_path = job.find("answers.txt", "filenames_train.txt")
    root, names = names_path.parent, read_text(names_path).split()
    by_name = {photo.name: photo for photo in _photos(root / "train")}
    if missing := [name for name in names if name not in by_name]:
        raise InputError(f"{root / 'train'} lacks {some(missing)}.")
    with reading(answers_path, "a matrix of numbers"):
        answers = np.loadtxt(answers_path, ndmin=2)
    if len(answers) != len(names):
        raise InputError(f"{answers_path} needs a row for each of the names in {names_path}.")

    rows, workers = np.nonzero(answers != NO_VOTE)
    votes = vote_table(rows, workers, class_names(answers[rows, workers], CLASSES, answers_path))
    train_photos, test_photos = [by_name[name] for name in names], _photos(root / "test")
    train, test = _copy(train_photos, job.out, "train"), _copy(test_photos, job.out, "test")
    train = train.assign(
        label=draw_labels(votes, len(names), answers_path), true_label=train["label"]
    )
    job.write_splits(train, test, job.embed([*train_photos, *test_photos]))
    job.write_table("votes", votes)


def _photos(folder: Path) -> list[Path]:
    # An archive made on a Mac has a hidden "._" file beside each photo.
    photos = sorted(photo for name in CLASSES for photo in folder.glob(f"{name}/[!.]*.jpg"))
    if not photos:
        raise InputError(f"{folder} lacks photos in class folders, such as {CLASSES[0]}/.")
    return photos


def _copy(photos: list[Path], out: Path, split: str) -> pd.DataFrame:
    """Under new names, since the published ones give away the true class."""
    (out / "images").mkdir(exist_ok=True)
    paths = [f"images/{split}_{row:04}.jpg" for row in range(len(photos))]
    for photo, path in zip(photos, paths, strict=True):
        shutil.copyfile(photo, out / path)
    return numbered(pd.DataFrame({"path": paths, "label": [p.parent.name for p in photos]}))
