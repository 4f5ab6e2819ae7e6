"""From the user's samples to what a run learns from and is scored on."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from anne.data.dataset import Inputs, Samples
from anne.data.labels.classes import encode, find_classes, some
from anne.data.labels.noise import add_noise, parse_noise
from anne.errors import InputError
from anne.methods.settings import Settings
from anne.training.reading import Material
from anne.training.trainer import Stream

OPEN_SET = "(open set)"  # the true label of a sample whose input was replaced


@dataclass(frozen=True)
class Split:
    """Samples with their labels as class numbers. A class unknown to training is −1."""

    samples: Samples
    labels: NDArray[np.int64]

    def take(self, chosen: NDArray[np.bool_]) -> "Split":
        samples = self.samples if chosen.all() else self.samples.take(chosen)
        return Split(samples, self.labels[chosen])


@dataclass
class Problem:
    classes: list[Any]
    train: Split
    scored: dict[str, Split] = field(default_factory=dict)  # "test" first, "holdout" last
    facts: dict[str, Any] = field(default_factory=dict)  # for the summary
    notes: list[str] = field(default_factory=list)  # for the user
    noisy_labels: pd.DataFrame | None = None  # with synthetic noise: a table that `--labels` reads


def pose(material: Material, settings: Settings) -> Problem:
    notes = list(material.samples.notes)
    samples, labels = _labelled(material.samples, "training", "--labels", notes)
    classes = find_classes(labels)
    if len(classes) < 2:
        raise InputError(f"Training needs two classes or more, but every label is {classes[0]!r}.")
    if len(classes) == len(samples):
        raise InputError(
            "No two samples share a label. Does --label-column name a column of ids or numbers?"
        )
    problem = Problem(classes, Split(samples, encode(labels, classes)), notes=notes)
    if settings.noise is not None:
        _corrupt(problem, settings.noise, settings.seed, material.outside)
        problem.noisy_labels = _label_table(problem, material)
    for name, test in material.tests.items():
        _add_test(problem, name, test)
    if settings.holdout:
        _hold_out(problem, settings.holdout, settings.seed)
    return problem


def _labelled(
    samples: Samples, role: str, flag: str, notes: list[str]
) -> tuple[Samples, NDArray[np.object_]]:
    labels = np.full(len(samples), None) if samples.labels is None else samples.labels
    present = np.array([label is not None for label in labels], dtype=bool)
    if not present.any():
        raise InputError(f"The {role} data has no labels. Give a table of them with {flag}.")
    if present.all():
        return samples, labels
    notes.append(f"Left out {(~present).sum():,} of {len(samples):,} {role} rows: no label.")
    return samples.take(present), labels[present]


def _corrupt(problem: Problem, text: str, seed: int, outside: Inputs | None) -> None:
    samples, labels, noise = problem.train.samples, problem.train.labels, parse_noise(text)
    noisy = add_noise(
        noise, labels, problem.classes, seed=seed, inputs=samples.inputs, outside=outside
    )
    assert noisy.inputs is not None and samples.labels is not None
    truth = (samples.labels if samples.true_labels is None else samples.true_labels).copy()
    truth[noisy.is_open] = OPEN_SET
    problem.train = Split(replace(samples, inputs=noisy.inputs, true_labels=truth), noisy.labels)
    problem.facts |= {"nominal_noise_rate": noisy.nominal_rate, "real_noise_rate": noisy.real_rate}
    replaced = noisy.is_open.sum()
    problem.notes.append(
        f"Noise {noise}: the nominal rate is {noisy.nominal_rate:.1%} of the labels, "
        f"and {noisy.real_rate:.1%} ended up wrong"
        + (f", counting the {replaced:,} samples whose input was replaced." if replaced else ".")
    )


def _label_table(problem: Problem, material: Material) -> pd.DataFrame:
    """Samples that were skipped or had no label keep a row, so that row numbers still match."""
    train, read = problem.train, material.samples
    labels = np.array(problem.classes, dtype=object)[train.labels]
    columns = {"label": labels, "true_label": train.samples.true_labels}
    table = pd.DataFrame(columns, pd.Index(train.samples.ids, dtype=object), dtype=object)
    ids = read.ids.tolist()
    if read.ids.dtype != object:
        ids = sorted([*ids, *(row for row, _ in read.unreadable)])
    table = table.reindex(pd.Index(ids, dtype=object))
    # Ids that only the first table knew could not place the rows of one that stops at --limit.
    if material.borrowed_ids:
        table = table.reset_index(drop=True)
    return table.reset_index(names="id")


def _add_test(problem: Problem, name: str, test: Samples) -> None:
    problem.notes += [note for note in test.notes if note not in problem.notes]
    test, labels = _labelled(test, "test", "--test-labels", problem.notes)
    encoded = encode(labels, problem.classes)
    unseen = find_classes(labels[encoded < 0])
    if (encoded < 0).all():
        raise InputError(
            f"The test set's classes ({some(unseen)}) and the training set's "
            f"({some(problem.classes)}) have none in common."
        )
    if unseen:
        problem.notes.append(
            f"Classes that appear only in the {name} set: {some(unseen)}. "
            f"Their {(encoded < 0).sum():,} samples count as errors."
        )
    problem.facts[f"{name}_only_classes"] = unseen
    problem.scored[name] = Split(test, encoded)


def _hold_out(problem: Problem, share: float, seed: int) -> None:
    labels = problem.train.labels
    order = np.random.default_rng((seed, Stream.HOLDOUT)).permutation(len(labels))
    # One sample of each class stays, so that no class is lost to training.
    spare = np.delete(order, np.unique(labels[order], return_index=True)[1])
    count = round(share * len(labels))
    if not 0 < count <= min(len(spare), len(labels) - 2):
        outcome = "too few to train on" if count else "none to score"
        raise InputError(f"holdout {share:g} of {len(labels):,} samples leaves {outcome}.")
    held = np.isin(np.arange(len(labels)), spare[:count])
    problem.scored["holdout"], problem.train = problem.train.take(held), problem.train.take(~held)
    problem.notes.append(
        f"Holding out {count:,} samples. They are scored against their given labels, "
        "which are noisy too, so even a perfect classifier stays under 100%."
    )
