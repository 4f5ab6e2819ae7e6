"""Audio descriptors of songs, whose genres crowd workers named."""

import pandas as pd

from anne.errors import InputError, some
from anne.runtime.files import reading
from bench.prepare_data.job import Job, numbered, read_table
from bench.prepare_data.votes import draw_labels, vote_table


def prepare(job: Job) -> None:
    gold_path, test_path, votes_path = job.find(
        *(f"music_genre_{name}.csv" for name in ("gold", "test", "mturk"))
    )
    gold = read_table(gold_path, "id", "class")
    test = read_table(test_path, *gold.columns)
    answers = read_table(votes_path, "id", "annotator", "class")

    rows = answers["id"].map({song: row for row, song in enumerate(gold["id"])})
    if rows.isna().any():
        unknown = some(answers["id"][rows.isna()].unique())
        raise InputError(f"{votes_path} names songs that {gold_path} lacks: {unknown}.")
    votes = vote_table(rows, answers["annotator"], answers["class"])
    train = pd.DataFrame(
        {"label": draw_labels(votes, len(gold), votes_path), "true_label": gold["class"]}
    )

    descriptors = gold.columns.drop(["id", "class"])
    with reading(gold_path, "a table of numbers"):
        known = gold[descriptors].astype(float)
    with reading(test_path, "a table of numbers"):
        both = pd.concat([known, test[descriptors].astype(float)])
    vectors = ((both - known.mean()) / known.std().replace(0, 1)).to_numpy()

    test = pd.DataFrame({"label": test["class"]})
    job.write_splits(numbered(train), numbered(test, start=len(train)), vectors)
    job.write_table("votes", votes)
