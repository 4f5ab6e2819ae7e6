"""UCI Adult: census records with numbers, categories and empty cells."""

from anne.errors import InputError
from bench.prepare_data.job import Job, numbered, read_table

ROWS = 8000
COLUMNS = (
    *("age", "workclass", "fnlwgt", "education", "education_num", "marital_status"),
    *("occupation", "relationship", "race", "sex", "capital_gain", "capital_loss"),
    *("hours_per_week", "native_country", "label"),
)


def prepare(job: Job) -> None:
    for split, path in zip(("train", "test"), job.find("adult.data", "adult.test"), strict=True):
        # adult.test opens with a comment, and ends each label with a full stop.
        table = read_table(
            path, header=None, comment="|", skipinitialspace=True, dtype=str, nrows=ROWS
        )
        if table.shape[1] != len(COLUMNS):
            raise InputError(f"{path} has {table.shape[1]} columns, not {len(COLUMNS)}.")
        table = table.set_axis(list(COLUMNS), axis="columns").replace("?", "")
        table["label"] = table["label"].str.removesuffix(".")
        if not table["label"].isin(["<=50K", ">50K"]).all():
            raise InputError(f"{path} has a row that does not end in <=50K or >50K.")
        job.write_table(split, numbered(table))
