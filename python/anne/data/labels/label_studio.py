"""Label Studio's exports (JSON, JSON-MIN and CSV) as a table with a row for each annotation."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from anne.data.tables.table import Table
from anne.errors import InputError, some
from anne.runtime.files import read_text, reading

# Keys of a task's data. Its exports have an `id` of their own, which is the task's number.
ID_KEY, ROW_KEY, GIVEN_KEY = "anne_id", "anne_row", "given_label"
CHOICES_NAME = "label"


def read_json_export(path: Path) -> Table | None:
    """None unless the file is one JSON array."""
    if path.suffix.lower() != ".json" or not path.is_file():
        return None
    if not (text := read_text(path)).lstrip().startswith("["):
        return None
    with reading(path, "a JSON export of Label Studio"):
        tasks = json.loads(text)
        rows = [(n, row) for n, task in enumerate(tasks, start=1) for row in _annotations(task)]
        frame = pd.DataFrame([row for _, row in rows], dtype=object)
    frame = frame.where(frame.notna(), None)
    return Table(str(path), frame, np.array([number for number, _ in rows]), "task")


def is_export(table: Table) -> bool:
    return bool(table.find(ID_KEY) or (table.find("annotation_id") and table.find("annotator")))


def as_answers(table: Table) -> Table:
    """With the columns `id`, `label`, and `given_label` and `row` where the tasks had them."""
    if (id_column := table.find(ID_KEY)) is None:
        raise InputError(
            f"{table.name} is an export of Label Studio whose `id` numbers its tasks, and not the "
            f"samples. Make the tasks with `anne export`, or give each the sample's id as {ID_KEY}."
        )
    label_column = table.find(CHOICES_NAME, "choice")
    labels = [None] * len(table) if label_column is None else table.frame[label_column].tolist()
    for row, label in enumerate(labels):
        # Several choices are exported as JSON.
        if isinstance(label, dict | list) or str(label).startswith('{"choices"'):
            raise InputError(
                f"{table.name}, {table.place(row)} has several choices. A sample takes one label."
            )
    if label_column is None and table.find("annotation_id") and table.frame["annotation_id"].any():
        raise InputError(
            f"{table.name} has no choices named {CHOICES_NAME!r}, only: "
            f"{some(map(repr, table.columns), most=20)}."
        )
    cells = {"id": table.frame[id_column].tolist(), "label": labels}
    for name, key in (("row", ROW_KEY), ("given_label", GIVEN_KEY)):
        if column := table.find(key):
            cells[name] = table.frame[column].tolist()
    return Table(table.name, pd.DataFrame(cells, dtype=object), table.places, table.unit)


def _annotations(task: dict[str, Any]) -> list[dict[str, Any]]:
    if "annotations" not in task:  # JSON-MIN has a flat record for each already.
        return [task]
    rows = []
    for annotation in task["annotations"]:
        if annotation.get("was_cancelled"):  # The annotator skipped the task.
            continue
        results = (part for part in annotation["result"] if part.get("type") == "choices")
        picked = [choice for part in results for choice in part["value"]["choices"]]
        label = picked[0] if len(picked) == 1 else picked or None
        about = {"annotation_id": annotation.get("id"), "annotator": annotation.get("completed_by")}
        rows.append(task["data"] | about | {CHOICES_NAME: label})
    return rows or [task["data"] | {"annotation_id": None, "annotator": None, CHOICES_NAME: None}]
