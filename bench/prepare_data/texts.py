"""NoisyAG-News, labelled by crowd workers, and Hausa headlines, labelled by keyword rules."""

import pandas as pd

from anne.errors import InputError
from bench.prepare_data.job import Job, class_names, numbered, read_table

AGNEWS_CLASSES = ("World", "Sports", "Business", "SciTech")
AGNEWS_TEST_ROWS = 3000


def agnews(job: Job) -> None:
    train_path, test_path = job.find("samples10000valMed.csv", "samplesTest.csv")
    train = read_table(train_path, "text", "label", "gt")
    test = read_table(test_path, "text", "gt", nrows=AGNEWS_TEST_ROWS)
    train = train[["text"]].assign(
        label=class_names(train["label"], AGNEWS_CLASSES, train_path),
        true_label=class_names(train["gt"], AGNEWS_CLASSES, train_path),
    )
    _write(
        job, train, test[["text"]].assign(label=class_names(test["gt"], AGNEWS_CLASSES, test_path))
    )


def hausa(job: Job) -> None:
    # The repository's other tasks have files of the same names.
    names = "train_clean_noisy_labels", "train_clean", "test"
    paths = job.find(*(f"hausa_newsclass/{name}.tsv" for name in names))
    noisy, clean, test = (
        read_table(path, "news_title", "label", sep="\t")[["news_title", "label"]].rename(
            columns={"news_title": "text"}
        )
        for path in paths
    )
    if not noisy["text"].str.strip().equals(clean["text"].str.strip()):
        raise InputError(f"{paths[0]} and {paths[1]} must list the same headlines in one order.")
    # MiniLM was trained on English.
    _write(job, noisy.assign(true_label=clean["label"]), test, "ngrams")


def _write(job: Job, train: pd.DataFrame, test: pd.DataFrame, encoder: str | None = None) -> None:
    vectors = job.embed([*train["text"], *test["text"]], encoder)
    job.write_splits(numbered(train), numbered(test), vectors)
