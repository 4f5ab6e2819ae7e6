"""Labels that are given apart from the inputs: a file, a DataFrame or a sequence."""

from pathlib import Path

import pandas as pd

from anne.data.labels.matching import attach_table
from anne.data.listing import Listing
from anne.data.readers.arrays import labels_for, read_npy
from anne.data.readers.cifar import read_human_labels
from anne.data.readers.request import Request, is_path
from anne.data.tables.frames import frame_table
from anne.data.tables.reading import read_table
from anne.data.tables.table import Table
from anne.errors import InputError


def attach_labels(listing: Listing, request: Request) -> Listing:
    labels = request.labels
    if labels is None:
        return listing
    if isinstance(labels, str) and not Path(labels).suffix and not Path(labels).exists():
        raise InputError(
            f"{labels} does not exist. To take the labels from a column of the data, "
            "name it with --label-column."
        )
    if (table := label_table(request)) is not None:
        attach_table(listing, table, request.columns, request.limit)
    elif is_path(labels):
        listing.labels = labels_for(listing, read_npy(Path(labels).expanduser()), str(labels))
    else:
        listing.labels = labels_for(listing, labels, "labels")
    return listing


def label_table(request: Request, *, of_paths: bool = False) -> Table | None:
    """The labels, if they come as a table. With `of_paths`, any file must be one."""
    labels = request.labels
    if isinstance(labels, pd.DataFrame) and labels.shape[1] > 1:
        table = frame_table(labels, "labels")
        # Without a column for them, its columns are more likely one for each class.
        return table if table.find(request.columns.label, "label", "id", "path") else None
    if not is_path(labels):
        return None
    path = Path(labels).expanduser()
    if of_paths or path.suffix.lower() not in (".npy", ".pt"):
        return read_table(path, request.columns.names)
    return read_human_labels(path) if path.suffix.lower() == ".pt" else None
