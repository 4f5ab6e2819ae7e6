"""From the user's samples to what a run learns from and is scored on."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from anne.data.dataset import Dataset
from anne.data.inputs.network import NetworkInputs
from anne.data.labels.classes import encode, find_classes
from anne.data.labels.noise import corrupt, parse_noise
from anne.data.labels.suitability import label_warnings, require_classes
from anne.data.loading import Loaded
from anne.errors import InputError, some
from anne.methods.settings import Settings
from anne.runtime.randomness import RandomPurpose

OPEN_SET = "(open set)"  # the true label of a sample whose input was replaced


@dataclass(frozen=True)
class Split:
    """Samples with their labels as class numbers. A class unknown to training is −1."""

    samples: Dataset
    labels: NDArray[np.int64]

    @property
    def inputs(self) -> NetworkInputs:
        inputs = self.samples.inputs
        assert isinstance(inputs, NetworkInputs)  # Any other kind has been through an encoder.
        return inputs

    @property
    def verified(self) -> NDArray[np.bool_]:
        marks = self.samples.verified
        return np.zeros(len(self.labels), bool) if marks is None else marks

    def take(self, chosen: NDArray[np.bool_]) -> "Split":
        samples = self.samples if chosen.all() else self.samples.take(chosen)
        return Split(samples, self.labels[chosen])


@dataclass
class Splits:
    classes: list[Any]
    train: Split
    scored: dict[str, Split] = field(default_factory=dict)  # "test" first, "holdout" last
    facts: dict[str, Any] = field(default_factory=dict)  # for the summary
    reader_notes: list[str] = field(default_factory=list)  # which the user has seen
    notes: list[str] = field(default_factory=list)  # which are yet to be shown
    noisy_labels: pd.DataFrame | None = None  # with synthetic noise: a table that `--labels` reads
    has_default_encoder: bool = False  # whether photos were embedded without the user asking
    image_size: tuple[int, int] | None = None  # that the embedded images shared, if they did
    pixel_ranges: dict[str, list[float]] | None = None  # the state of the images' `PixelRule`

    def reorder_classes(self, classes: list[Any]) -> None:
        numbers = np.append(encode(self.classes, classes), -1)
        self.classes, self.train = classes, Split(self.train.samples, numbers[self.train.labels])
        self.scored = {k: Split(v.samples, numbers[v.labels]) for k, v in self.scored.items()}


def make_splits(loaded: Loaded, outside: NetworkInputs | None, settings: Settings) -> Splits:
    """`outside` holds the inputs that open-set noise draws from."""
    notes: list[str] = []
    samples, labels = _labelled(loaded.data, "training", "--labels", notes)
    classes = require_classes(labels, "Training")
    notes += [f"Warning: {warning['message']}" for warning in label_warnings(labels)]
    splits = Splits(classes, Split(samples, encode(labels, classes)), notes=notes)
    parts = (loaded.data, *loaded.tests.values())
    splits.reader_notes = list(dict.fromkeys(note for part in parts for note in part.notes))
    if settings.noise is not None and not parse_noise(settings.noise).column:
        _corrupt(splits, settings.noise, settings.seed, outside)
        splits.noisy_labels = _label_table(splits, loaded.data, settings.limit)
    for name, test in loaded.tests.items():
        _add_test(splits, name, test)
    if settings.holdout:
        _hold_out(splits, settings.holdout, settings.seed)
    return splits


def _labelled(
    samples: Dataset, role: str, flag: str, notes: list[str]
) -> tuple[Dataset, NDArray[np.object_]]:
    labels = np.full(len(samples), None) if samples.labels is None else samples.labels
    present = np.array([label is not None for label in labels], dtype=bool)
    if not present.any():
        raise InputError(f"The {role} data has no labels. Give a table of them with {flag}.")
    if present.all():
        return samples, labels
    notes.append(f"Left out {(~present).sum():,} of {len(samples):,} {role} rows: no label.")
    return samples.take(present), labels[present]


def _corrupt(splits: Splits, text: str, seed: int, outside: NetworkInputs | None) -> None:
    samples, labels, noise = splits.train.samples, splits.train.labels, parse_noise(text)
    noisy = corrupt(
        noise, labels, splits.classes, seed=seed, inputs=splits.train.inputs, outside=outside
    )
    assert noisy.inputs is not None and samples.labels is not None
    truth = (samples.labels if samples.true_labels is None else samples.true_labels).copy()
    truth[noisy.is_open] = OPEN_SET
    labels = np.where(splits.train.verified, labels, noisy.labels)
    if samples.verified is not None:  # The answers are then corrections of this noise.
        before = np.array(splits.classes, dtype=object)[noisy.labels]
        samples = replace(samples, labels_before_answers=before)
    splits.train = Split(replace(samples, inputs=noisy.inputs, true_labels=truth), labels)
    splits.facts |= {"nominal_noise_rate": noisy.nominal_rate, "real_noise_rate": noisy.real_rate}
    replaced = noisy.is_open.sum()
    splits.notes.append(
        f"Noise {noise}: the nominal rate is {noisy.nominal_rate:.1%} of the labels, "
        f"and {noisy.real_rate:.1%} ended up wrong"
        + (f", counting the {replaced:,} samples whose input was replaced." if replaced else ".")
    )


def _label_table(splits: Splits, read: Dataset, limit: int | None) -> pd.DataFrame:
    """Samples that were skipped or had no label keep a row, so that row numbers still match."""
    train = splits.train
    labels = np.array(splits.classes, dtype=object)[train.labels]
    columns = {"label": labels, "true_label": train.samples.true_labels}
    table = pd.DataFrame(columns, pd.Index(train.samples.ids, dtype=object), dtype=object)
    ids = read.ids.tolist()
    if read.ids.dtype != object:
        ids = sorted([*ids, *(row for row, _ in read.unreadable)])
    table = table.reindex(pd.Index(ids, dtype=object))
    # Ids that only the first table knew could not place the rows of one that stops at --limit.
    if limit and read.has_borrowed_ids:
        table = table.reset_index(drop=True)
    return table.reset_index(names="id")


def _add_test(splits: Splits, name: str, test: Dataset) -> None:
    test, labels = _labelled(test, "test", "--test-labels", splits.notes)
    encoded = encode(labels, splits.classes)
    unseen = find_classes(labels[encoded < 0])
    if (encoded < 0).all():
        raise InputError(
            f"The test set's classes ({some(unseen)}) and the training set's "
            f"({some(splits.classes)}) have none in common."
        )
    if unseen:
        splits.notes.append(
            f"Classes that appear only in the {name} set: {some(unseen)}. "
            f"Their {(encoded < 0).sum():,} samples count as errors."
        )
    splits.facts[f"{name}_only_classes"] = unseen
    splits.scored[name] = Split(test, encoded)


def _hold_out(splits: Splits, share: float, seed: int) -> None:
    labels = splits.train.labels
    order = np.random.default_rng((seed, RandomPurpose.HOLDOUT)).permutation(len(labels))
    # One sample of each class stays, so that no class is lost to training.
    spare = np.delete(order, np.unique(labels[order], return_index=True)[1])
    spare = spare[~splits.train.verified[spare]]  # An answer is worth more to learn from.
    count = round(share * len(labels))
    if not 0 < count <= min(len(spare), len(labels) - 2):
        outcome = "too few to train on" if count else "none to score"
        if count and (answers := int(splits.train.verified.sum())):
            outcome += f", or takes some of the {answers:,} verified ones, which are never held out"
        raise InputError(f"holdout {share:g} of {len(labels):,} samples leaves {outcome}.")
    held = np.isin(np.arange(len(labels)), spare[:count])
    splits.scored["holdout"], splits.train = splits.train.take(held), splits.train.take(~held)
    splits.notes.append(
        f"Holding out {count:,} samples. They are scored against their given labels, which are "
        "noisy too: random mistakes lower the score, and those that the model shares raise it."
    )
    if splits.train.verified.any():
        splits.notes.append(
            "Warning: the holdout score may be far too high. Labels that an audit fixed agree with "
            "any model of the same features, and the verified samples, often the hard ones, are "
            "never held out. For a true score, give --test labels that a person checked."
        )
