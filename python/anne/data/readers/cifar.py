"""CIFAR's class names, and the files in which CIFAR-10N and -100N give people's labels."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from anne.data.tables.table import Table
from anne.errors import InputError
from anne.runtime.files import reading

CIFAR10_CLASSES = (
    *("airplane", "automobile", "bird", "cat", "deer"),
    *("dog", "frog", "horse", "ship", "truck"),
)

CIFAR100_SUPERCLASSES = (
    ("beaver", "dolphin", "otter", "seal", "whale"),
    ("aquarium_fish", "flatfish", "ray", "shark", "trout"),
    ("orchid", "poppy", "rose", "sunflower", "tulip"),
    ("bottle", "bowl", "can", "cup", "plate"),
    ("apple", "mushroom", "orange", "pear", "sweet_pepper"),
    ("clock", "keyboard", "lamp", "telephone", "television"),
    ("bed", "chair", "couch", "table", "wardrobe"),
    ("bee", "beetle", "butterfly", "caterpillar", "cockroach"),
    ("bear", "leopard", "lion", "tiger", "wolf"),
    ("bridge", "castle", "house", "road", "skyscraper"),
    ("cloud", "forest", "mountain", "plain", "sea"),
    ("camel", "cattle", "chimpanzee", "elephant", "kangaroo"),
    ("fox", "porcupine", "possum", "raccoon", "skunk"),
    ("crab", "lobster", "snail", "spider", "worm"),
    ("baby", "boy", "girl", "man", "woman"),
    ("crocodile", "dinosaur", "lizard", "snake", "turtle"),
    ("hamster", "mouse", "rabbit", "shrew", "squirrel"),
    ("maple_tree", "oak_tree", "palm_tree", "pine_tree", "willow_tree"),
    ("bicycle", "bus", "motorcycle", "pickup_truck", "train"),
    ("lawn_mower", "rocket", "streetcar", "tank", "tractor"),
)

# CIFAR numbers its classes in alphabetical order.
CIFAR100_CLASSES = tuple(sorted(name for group in CIFAR100_SUPERCLASSES for name in group))


def read_human_labels(path: Path) -> Table:
    """`CIFAR-10_human.pt` or `CIFAR-100_human.pt` as a table of class names."""
    arrays = _load_arrays(path)
    if not isinstance(arrays, dict) or not {"aggre_label", "noisy_label"} & set(arrays):
        raise InputError(f"{path} is not CIFAR-10_human.pt or CIFAR-100_human.pt.")
    names = np.array(CIFAR100_CLASSES if "noisy_label" in arrays else CIFAR10_CLASSES, dtype=object)
    columns = {}
    for key, values in arrays.items():
        if "coarse" in str(key):
            continue
        numbers = np.asarray(values)
        if numbers.ndim != 1 or not np.isin(numbers, np.arange(len(names))).all():
            raise InputError(f"{path}: {key} must hold class numbers under {len(names)}.")
        columns[str(key)] = names[numbers.astype(np.intp)]
    if len({len(column) for column in columns.values()}) > 1:
        raise InputError(f"{path}: its arrays differ in length.")
    frame = pd.DataFrame(columns, dtype=object)
    return Table(str(path), frame, np.arange(len(frame)), "row")


def _load_arrays(path: Path) -> Any:
    import torch

    allowed: list[Any] = [np.ndarray, np.dtype]
    allowed += {type(np.dtype(code)) for code in np.typecodes["AllInteger"]}
    # The published files were written by NumPy 1, which kept its constructors in another module.
    for example in (np.empty(0), np.int64(0)):
        build: Any = example.__reduce__()[0]
        allowed += [(build, f"numpy.{m}.multiarray.{build.__name__}") for m in ("core", "_core")]
    with reading(path, "a CIFAR-N label file"), torch.serialization.safe_globals(allowed):
        try:
            return torch.load(path, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError as error:
            raise InputError(
                f"{path} holds something other than arrays of integers, and is not loaded."
            ) from error
